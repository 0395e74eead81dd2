//! A black-box harness: pupca as a process, an HTTPS client, and Debian's Puppet programs.
//!
//! Helpers panic on failure with what the program printed. Processes stop and folders vanish when dropped.

mod client;
pub mod lab;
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

/// Reads a text file.
#[track_caller]
pub fn read(path: impl AsRef<std::path::Path>) -> String {
    let path = path.as_ref();
    let bytes = std::fs::read(path).unwrap_or_else(|error| panic!("reading {}: {error}", path.display()));
    String::from_utf8_lossy(&bytes).into_owned()
}
