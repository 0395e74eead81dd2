//! A black-box harness: pupca as a process, an HTTPS client, and Debian's Puppet programs.
//!
//! Helpers panic on failure with what the program printed. Processes stop and folders vanish when dropped.

mod client;
pub mod lab;
pub mod postgres;
mod process;
mod puppet_api;
mod server;
mod tls;

use std::time::{Duration, Instant};

pub use certs_fixtures as fixtures;
pub use client::{Call, Client, Connection, Response};
pub use process::{Process, Run, run, run_with_input, unused_port};
pub use puppet_api::CA;
pub use server::{Pupca, program, pupca_command};

/// Long enough for anything on a heavily loaded machine. Only a failing test waits this long.
pub const PATIENCE: Duration = Duration::from_secs(120);

/// Polls until `condition` holds, and panics with `what` if it never does.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    assert!(poll(PATIENCE, || condition().then_some(())).is_some(), "gave up waiting until {what}");
}

/// Polls until `attempt` gives a value or `limit` has passed.
pub fn poll<T>(limit: Duration, mut attempt: impl FnMut() -> Option<T>) -> Option<T> {
    let started = Instant::now();
    loop {
        let found = attempt();
        if found.is_some() || started.elapsed() > limit {
            return found;
        }
        std::thread::sleep((started.elapsed() / 10).clamp(Duration::from_millis(2), Duration::from_millis(250)));
    }
}

/// Asserts that two times are no further apart than a slow test can explain.
#[track_caller]
pub fn assert_about(actual: i64, expected: i64) {
    assert!((actual - expected).abs() < 240, "{actual} is {} s from {expected}", actual - expected);
}

/// Runs `job` for each number below `count`, all at once, and returns the results in order.
pub fn in_parallel<T: Send>(count: usize, job: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let (job, gate) = (&job, &std::sync::Barrier::new(count));
    std::thread::scope(|scope| {
        let start = |number| {
            scope.spawn(move || {
                gate.wait();
                job(number)
            })
        };
        let threads: Vec<_> = (0..count).map(start).collect();
        threads.into_iter().map(|thread| thread.join().expect("a parallel job failed")).collect()
    })
}

/// A path as a command-line argument.
pub fn arg(path: impl AsRef<std::path::Path>) -> String {
    path.as_ref().to_str().expect("a UTF-8 path").to_owned()
}

/// Writes a file, creating its folders.
#[track_caller]
pub fn write(path: impl AsRef<std::path::Path>, content: impl AsRef<[u8]>) {
    let path = path.as_ref();
    let written =
        std::fs::create_dir_all(path.parent().expect("a folder")).and_then(|()| std::fs::write(path, content));
    written.unwrap_or_else(|error| panic!("writing {}: {error}", path.display()));
}

/// Writes an executable shell script.
pub fn write_script(path: impl AsRef<std::path::Path>, body: &str) {
    // A file that this process had open for writing could be inherited by another test's fork, and then not run.
    let mut install = std::process::Command::new("sh");
    install.args(["-c", r#"cat >"$0" && chmod +x "$0""#]).arg(path.as_ref());
    run_with_input(&mut install, format!("#!/bin/sh\n{body}\n").as_bytes()).success();
}

/// Reads a text file.
#[track_caller]
pub fn read(path: impl AsRef<std::path::Path>) -> String {
    let path = path.as_ref();
    let bytes = std::fs::read(path).unwrap_or_else(|error| panic!("reading {}: {error}", path.display()));
    String::from_utf8_lossy(&bytes).into_owned()
}
