//! The autosign lists and programs on disk.

use crate::files;
use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use pupca_policy::autosign::{List, Mode};
use pupca_policy::{Certname, Span};
use rustix::process::{Pid, Signal, kill_process_group};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::sync::Semaphore;

/// Programs that may run at once. Further requests wait their turn.
const MAX_RUNNING: usize = 16;
/// How long a request may wait for a turn. Agents wait 10 minutes for an answer.
const MAX_WAIT: Duration = Duration::from_secs(300);
/// How much of a program's error output is logged.
const MAX_OUTPUT: u64 = 2048;

pub struct Autosign {
    lists: Vec<WatchedList>,
    programs: Vec<PathBuf>,
    timeout: Span,
    running: Semaphore,
}

/// What shows that a file has changed: its inode, size and change time.
type Stamp = Option<(u64, u64, i64, i64)>;

struct WatchedList {
    path: PathBuf,
    /// The list, and the stamp for which it is known to be right.
    loaded: Mutex<(Option<Stamp>, List)>,
}

fn stamp(path: &Path) -> Stamp {
    std::fs::metadata(path).ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
}

/// The stamp, unless the file is so new that another edit could follow within one tick of the file system's clock.
fn settled(stamp: Stamp) -> Option<Stamp> {
    let now = jiff::Timestamp::now().as_millisecond();
    stamp
        .is_none_or(|(.., seconds, nanoseconds)| now.abs_diff(seconds * 1000 + nanoseconds / 1_000_000) > 50)
        .then_some(stamp)
}

fn read_list(path: &Path) -> Result<List> {
    let list: List = files::read_text(path)?.parse().with_context(|| path.display().to_string())?;
    if !list.skipped.is_empty() {
        let why = "as in Puppet, a line with a space, a # or a * that is not first matches nothing";
        tracing::warn!(file = ?path, lines = ?list.skipped, "{why}");
    }
    Ok(list)
}

impl WatchedList {
    fn matches(&self, name: &str) -> bool {
        let (now, mut loaded) = (stamp(&self.path), self.loaded.lock());
        if loaded.0 != Some(now) {
            let now = settled(now);
            let list = read_list(&self.path)
                .inspect_err(|error| tracing::error!("the autosign list approves nothing: {error:#}"));
            *loaded = (now, list.unwrap_or_default());
        }
        loaded.1.matches(name)
    }
}

/// Finds, without running it, what would stop a program from starting.
fn check_program(path: &Path) -> Result<()> {
    let executable = |path: &Path| path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok();
    let mut start = Vec::new();
    std::fs::File::open(path)?.take(256).read_to_end(&mut start)?;
    ensure!(executable(path), "it is not executable; use `chmod +x`, or list:FILE for a list of names");
    let Some(line) = start.strip_prefix(b"#!").and_then(|rest| rest.split(|byte| *byte == b'\n').next()) else {
        ensure!(start.contains(&0), "it does not start with a #! line");
        return Ok(());
    };
    ensure!(!line.ends_with(b"\r"), "its #! line ends with a carriage return; save it with Unix line ends");
    let line = String::from_utf8_lossy(line);
    let mut words = line.split_whitespace();
    let interpreter = words.next().unwrap_or_default();
    ensure!(executable(interpreter.as_ref()), "its interpreter {interpreter:?} is not installed here");
    if let Some(program) = words.next().filter(|word| interpreter.ends_with("/env") && !word.starts_with('-')) {
        let on_path = std::env::var_os("PATH")
            .is_none_or(|all| std::env::split_paths(&all).any(|dir| executable(&dir.join(program))));
        ensure!(on_path, "its interpreter {program:?} is not on the PATH");
    }
    Ok(())
}

/// Ends a program, and all that it started, if it is abandoned.
struct ProcessGroup(Option<Pid>);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        if let Some(leader) = self.0 {
            _ = kill_process_group(leader, Signal::KILL);
        }
    }
}

/// Puppet's contract: the certname as the argument, the request on standard input, and exit code 0 to sign.
async fn run(program: &Path, name: &Certname, pem: &[u8]) -> std::io::Result<bool> {
    let mut command = tokio::process::Command::new(program);
    command.arg(&**name).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).process_group(0);
    // The server's own settings may hold a password.
    for (variable, _) in std::env::vars_os().filter(|(variable, _)| variable.as_encoded_bytes().starts_with(b"PUPCA_"))
    {
        command.env_remove(variable);
    }
    let mut child = command.spawn()?;
    let mut group = ProcessGroup(child.id().and_then(|id| Pid::from_raw(id.cast_signed())));
    let (stdin, stderr, mut output) = (child.stdin.take(), child.stderr.take(), Vec::new());
    let feed = async {
        // A program need not read the request.
        if let Some(mut stdin) = stdin {
            _ = stdin.write_all(pem).await;
        }
    };
    let listen = async {
        if let Some(mut stderr) = stderr {
            _ = (&mut stderr).take(MAX_OUTPUT).read_to_end(&mut output).await;
            _ = tokio::io::copy(&mut stderr, &mut tokio::io::sink()).await;
        }
    };
    let talk = async {
        tokio::join!(feed, listen);
        std::future::pending().await
    };
    let status = tokio::select! { biased; status = talk => status, status = child.wait() => status }?;
    group.0 = None;
    tracing::debug!(certname = &**name, %status, output = ?String::from_utf8_lossy(&output), "autosign program");
    Ok(status.success())
}

impl Default for Autosign {
    fn default() -> Self {
        Self { lists: Vec::new(), programs: Vec::new(), timeout: Span(0), running: Semaphore::new(MAX_RUNNING) }
    }
}

impl Autosign {
    /// Fails if a list cannot be read or a program cannot run.
    pub fn open(modes: &[Mode], timeout: Span) -> Result<Self> {
        let mut autosign = Self { timeout, ..Self::default() };
        for mode in modes {
            let added = match mode {
                Mode::List(path) => {
                    let stamp = settled(stamp(path));
                    read_list(path).map(|list| {
                        autosign.lists.push(WatchedList { path: path.clone(), loaded: (stamp, list).into() })
                    })
                }
                Mode::Exec(path) => check_program(path).map(|()| autosign.programs.push(path.clone())),
                Mode::Off | Mode::All | Mode::Proven => Ok(()),
            };
            added.with_context(|| format!("--autosign {mode}"))?;
        }
        Ok(autosign)
    }

    pub fn lists(&self, name: &str) -> bool {
        self.lists.iter().any(|list| list.matches(name))
    }

    /// Whether any program approves. The error completes "The autosign program …".
    pub(super) async fn ask(&self, name: &Certname, pem: &[u8]) -> Result<bool, String> {
        let _turn = tokio::time::timeout(MAX_WAIT, self.running.acquire())
            .await
            .map_err(|_| "had too many requests waiting")?;
        let mut answer = Ok(false);
        for program in &self.programs {
            match tokio::time::timeout(self.timeout.duration(), run(program, name, pem)).await {
                Ok(Ok(true)) => return Ok(true),
                Ok(Ok(false)) => {}
                Ok(Err(error)) => answer = Err(format!("could not run: {error}")),
                Err(_) => answer = Err(format!("timed out after {}", self.timeout)),
            }
        }
        answer
    }
}
