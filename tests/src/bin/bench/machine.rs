//! What Linux says about the machine, and about a process's use of it.

use std::collections::HashMap;
use std::process::Command;

use pupca_tests::{pupca_command, read, run};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// The unit of the times in `/proc/PID/stat`.
const TICK: f64 = 0.01;

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

pub fn prepare() {
    assert!(file_system() != "tmpfs", "syncs cost nothing in a tmpfs; set TMPDIR to a folder on a disk");
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).expect("raising the limit on open files");
}

pub fn describe() -> String {
    let has_ifma = field("/proc/cpuinfo", "flags").is_some_and(|flags| flags.contains("avx512ifma"));
    format!(
        "{} on {} cores of {} ({} AVX-512 IFMA), {:.0} GiB, {}, Linux {}. The load generator shares those cores. \
         The load average at the start was {}.",
        run(pupca_command().arg("--version")).success().stdout.trim(),
        cores(),
        field("/proc/cpuinfo", "model name").as_deref().unwrap_or(std::env::consts::ARCH),
        if has_ifma { "with" } else { "without" },
        bytes("/proc/meminfo", "MemTotal") / f64::from(1 << 30),
        file_system(),
        rustix::system::uname().release().to_string_lossy(),
        read("/proc/loadavg").split(' ').next().unwrap_or_default(),
    )
}

pub fn resident_bytes(pid: u32) -> f64 {
    bytes(&format!("/proc/{pid}/status"), "VmRSS")
}

/// The CPU time, user and system, that a process uses from now on.
pub struct CpuMeter {
    pid: u32,
    process: f64,
    threads: HashMap<String, f64>,
}

impl CpuMeter {
    pub fn start(pid: u32) -> Self {
        let stat = read(format!("/proc/{pid}/stat"));
        let after_name = stat.rsplit_once(") ").expect("a process's status").1;
        let ticks: f64 = after_name.split(' ').skip(11).take(2).map(number).sum();
        let thread = |task: std::fs::DirEntry| {
            let nanoseconds = number(&std::fs::read_to_string(task.path().join("schedstat")).ok()?);
            Some((task.file_name().into_string().ok()?, nanoseconds / 1e9))
        };
        let tasks = std::fs::read_dir(format!("/proc/{pid}/task")).expect("a running process");
        Self { pid, process: ticks * TICK, threads: tasks.flatten().filter_map(thread).collect() }
    }

    /// The threads' counters are in nanoseconds, but vanish with them. The process's is coarse, but misses nothing.
    pub fn seconds(&self) -> f64 {
        let now = Self::start(self.pid);
        let fine: f64 = now.threads.iter().map(|(id, time)| time - self.threads.get(id).unwrap_or(&0.0)).sum();
        let coarse = now.process - self.process;
        if coarse - fine > 2.0 * TICK || now.threads.is_empty() { coarse } else { fine }
    }
}

/// Of the folder in which the servers keep their data.
fn file_system() -> String {
    let listing = run(Command::new("df").arg("--output=fstype").arg(std::env::temp_dir())).success().stdout;
    listing.lines().last().unwrap_or_default().trim().to_owned()
}

fn field(file: &str, name: &str) -> Option<String> {
    read(file).lines().find_map(|line| Some(line.strip_prefix(name)?.split_once(':')?.1.trim().to_owned()))
}

fn bytes(file: &str, name: &str) -> f64 {
    1024.0 * number(&field(file, name).unwrap_or_else(|| panic!("{file} has no {name}")))
}

fn number(text: &str) -> f64 {
    text.split(' ').next().and_then(|word| word.parse().ok()).unwrap_or_else(|| panic!("no number in {text:?}"))
}
