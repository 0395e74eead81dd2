//! Crashes, power cuts, failing disks, crowds and bad input. docs/limits.md says how to run the long versions.

mod crash;
mod crowd;
mod disk;
mod findings;
mod hostile;
mod model;
mod shim;
mod volume;
mod workload;

/// `short` as a rule, and `long` if `TEST_LONG` is set.
fn scaled(short: usize, long: usize) -> usize {
    if std::env::var_os("TEST_LONG").is_some() { long } else { short }
}

/// A signing server with an operations port.
const WATCHED: &[&str] = &["--autosign", "all", "--ops-listen", "127.0.0.1:0"];

/// Lets this process hold thousands of connections.
fn allow_many_files() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).unwrap();
}

/// Asserts that the server has never had 256 MiB resident, and gives its peak in KiB.
#[track_caller]
fn check_memory(pupca: &pupca_tests::Pupca) -> usize {
    let status = pupca_tests::read(format!("/proc/{}/status", pupca.process().pid()));
    let mut words = status.split_whitespace().skip_while(|word| *word != "VmHWM:");
    let peak = words.nth(1).unwrap().parse().unwrap();
    assert!(peak < 256 << 10, "the server took {peak} KiB");
    println!("peak memory: {} MiB", peak >> 10);
    peak
}
