//! Running other programs, to the end or in the background.

use std::fs::File;
use std::io::{Seek, Write};
use std::net::TcpListener;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};

use rustix::process::{Pid, Signal, kill_process};

use crate::{PATIENCE, poll, read};

/// How a finished program ended.
#[derive(Debug)]
pub struct Run {
    pub command: String,
    /// -1 if a signal ended it.
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "exit code of {}\n{}", self.command, self.text());
        self
    }

    /// Asserts that either stream holds `fragment`.
    #[track_caller]
    pub fn says(self, fragment: &str) -> Self {
        assert!(self.text().contains(fragment), "{} did not say {fragment:?}:\n{}", self.command, self.text());
        self
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{}: {error}\n{}", self.command, self.text()))
    }
}

/// Runs a program to its end. A missing program fails the test, and so does one that hangs.
#[track_caller]
pub fn run(command: &mut Command) -> Run {
    run_with_input(command, b"")
}

#[track_caller]
pub fn run_with_input(command: &mut Command, input: &[u8]) -> Run {
    let dir = tempfile::tempdir().expect("a scratch folder");
    let mut stdin = tempfile::tempfile().expect("a scratch file");
    stdin.write_all(input).and_then(|()| stdin.rewind()).expect("writing the input");
    let [stdout, stderr] = ["stdout", "stderr"].map(|name| dir.path().join(name));
    let mut child = spawn(command.stdin(stdin), &stdout, &stderr);
    let Some(status) = poll(5 * PATIENCE, || child.try_wait().expect("waiting")) else {
        child.kill().and_then(|()| child.wait()).expect("ending it");
        panic!("{command:?} did not finish:\n{}{}", read(stdout), read(stderr));
    };
    Run {
        command: format!("{command:?}"),
        code: status.code().unwrap_or(-1),
        stdout: read(stdout),
        stderr: read(stderr),
    }
}

/// A background program. It is killed when dropped, or when the test process dies without dropping it.
pub struct Process {
    child: Child,
    watchdog: Child,
}

impl Process {
    /// Starts `command`, appending its output to the two files, which may be the same.
    #[track_caller]
    pub fn start(command: &mut Command, stdout: &Path, stderr: &Path) -> Self {
        let child = spawn(command.stdin(Stdio::null()), stdout, stderr);
        let mut watchdog = Command::new("sh");
        watchdog.args(["-c", "read -r _; kill -9 $0", &child.id().to_string()]);
        let watchdog = watchdog.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        Self { child, watchdog: watchdog.expect("starting sh") }
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).expect("sending a signal");
    }

    /// How it ended, if it has.
    pub fn exited(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("waiting")
    }

    #[track_caller]
    pub fn wait(&mut self) -> ExitStatus {
        poll(PATIENCE, || self.exited()).expect("the program did not stop")
    }

    /// Sends SIGTERM and waits.
    #[track_caller]
    pub fn stop(mut self) -> ExitStatus {
        if self.exited().is_none() {
            self.signal(Signal::TERM);
        }
        self.wait()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        for child in [&mut self.watchdog, &mut self.child] {
            let _ = child.kill().and_then(|()| child.wait());
        }
    }
}

/// A free loopback port below the ephemeral range, so that no outgoing connection takes it meanwhile.
pub fn unused_port() -> u16 {
    let mut candidates = std::iter::repeat_with(|| fastrand::u16(12_000..32_000)).take(1000);
    candidates.find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).expect("a free port")
}

#[track_caller]
fn spawn(command: &mut Command, stdout: &Path, stderr: &Path) -> Child {
    let open = |path| File::options().create(true).append(true).open(path).expect("a log file");
    let child = command.stdout(open(stdout)).stderr(open(stderr)).spawn();
    child.unwrap_or_else(|error| panic!("cannot run {:?}: {error}. Is it on PATH?", command.get_program()))
}

/// The last lines of a log, for a failing test to print.
pub(crate) fn tail(log: &Path) -> String {
    let text = std::fs::read_to_string(log).unwrap_or_default();
    let lines: Vec<&str> = text.lines().collect();
    lines[lines.len().saturating_sub(25)..].join("\n")
}
