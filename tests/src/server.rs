//! pupca as a process, with its own scratch folder and clock.

use std::path::PathBuf;
use std::process::{Command, ExitStatus};

use certs_fixtures::{Cadir, Cert, Identity, Key, Keys, Request};
use serde_json::Value;
use tempfile::TempDir;

use crate::{Client, PATIENCE, Process, Run, arg, poll, read, run, write};

/// The program under test: `TEST_PUPCA_BIN`, or `pupca-subject` from the same build as the caller.
pub fn program() -> PathBuf {
    std::env::var_os("TEST_PUPCA_BIN").map(PathBuf::from).unwrap_or_else(|| {
        let caller = std::env::current_exe().expect("this program's path");
        let mut candidates = caller.ancestors().skip(1).take(2).map(|dir| dir.join("pupca-subject"));
        candidates.find(|path| path.is_file()).expect("pupca-subject is not built; run cargo build --workspace")
    })
}

/// A command for the program under test that inherits no `PUPCA_*` setting.
pub fn pupca_command() -> Command {
    wrapped_command(&[])
}

fn wrapped_command(wrapper: &[String]) -> Command {
    let words: Vec<String> = wrapper.iter().cloned().chain([arg(program())]).collect();
    let mut command = Command::new(&words[0]);
    command.args(&words[1..]);
    for (name, _) in std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("PUPCA_")) {
        command.env_remove(name);
    }
    command
}

/// One data directory, and the server on it while one runs.
pub struct Pupca {
    /// What `serve` gets besides its address. A change takes effect at the next start.
    pub args: Vec<String>,
    /// Variables for the server and for every command.
    pub env: Vec<(String, String)>,
    /// A program and its arguments that `exec` the server, such as `taskset`.
    pub wrapper: Vec<String>,
    process: Option<Process>,
    dir: TempDir,
    port: u16,
    clock_offset: std::sync::atomic::AtomicI64,
}

impl Pupca {
    /// A running server on a new P-256 CA.
    #[track_caller]
    pub fn serve(args: &[&str]) -> Self {
        let pupca = Self::empty();
        pupca.cli(&["init", "--key-type", "p256"]).success();
        pupca.serving(args)
    }

    /// The same, signing every ordinary request.
    #[track_caller]
    pub fn autosigning() -> Self {
        Self::serve(&["--autosign", "all"])
    }

    /// A running server on an adopted CA.
    #[track_caller]
    pub fn adopt(cadir: &Cadir, args: &[&str]) -> Self {
        let pupca = Self::empty();
        cadir.write(pupca.path("adopted"), Keys::Included);
        pupca.cli(&["init", "--from-cadir", &arg(pupca.path("adopted"))]).success();
        pupca.serving(args)
    }

    /// A scratch folder with no CA and no server yet.
    pub fn empty() -> Self {
        let dir = tempfile::Builder::new().prefix("pupca-").tempdir().expect("a scratch folder");
        let (args, env, wrapper, process, port, clock_offset) = Default::default();
        let pupca = Self { args, env, wrapper, process, dir, port, clock_offset };
        pupca.advance_clock(0);
        write(pupca.path("stderr.log"), "");
        pupca
    }

    pub fn with_env(mut self, name: &str, value: &str) -> Self {
        self.env.push((name.to_owned(), value.to_owned()));
        self
    }

    #[track_caller]
    pub fn serving(mut self, args: &[&str]) -> Self {
        self.restart_with(args);
        self
    }

    /// Starts the server, on the port it had before if any, and waits until it listens.
    #[track_caller]
    pub fn start(&mut self) {
        if let Err(failed) = self.try_start() {
            panic!("pupca exited with {} at start:\n{}", failed.code, failed.text());
        }
    }

    /// Like [`Self::start`], but returns how a server that refused to start ended.
    pub fn try_start(&mut self) -> Result<(), Run> {
        assert!(self.process.is_none(), "the server is running already");
        // Another test's outgoing connection can hold the old port for a moment.
        let outcome = poll(PATIENCE, || match self.launch() {
            Err(failed) if self.port != 0 && failed.stderr.contains("Address already in use") => None,
            outcome => Some(outcome),
        });
        outcome.expect("the port stayed in use")
    }

    /// Sends SIGTERM and waits.
    #[track_caller]
    pub fn stop(&mut self) -> ExitStatus {
        self.process.take().expect("a running server").stop()
    }

    /// `kill -9`.
    pub fn kill(&mut self) {
        self.process = None;
    }

    #[track_caller]
    pub fn restart(&mut self) {
        if self.process.is_some() {
            let status = self.stop();
            assert!(status.success(), "pupca stopped with {status}");
        }
        self.start();
    }

    /// Starts or restarts the server with other settings.
    #[track_caller]
    pub fn restart_with(&mut self, args: &[&str]) {
        self.args = args.iter().map(|&each| each.to_owned()).collect();
        self.restart();
    }

    pub fn process(&self) -> &Process {
        self.process.as_ref().expect("a running server")
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Chooses the port for the next start, such as that of the server it replaces.
    pub fn set_port(&mut self, port: u16) {
        self.port = port;
    }

    pub fn url(&self) -> String {
        format!("https://localhost:{}", self.port)
    }

    /// A place in the scratch folder, beside the data directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// Writes a scratch file and returns its path as an argument.
    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        write(self.path(name), content);
        arg(self.path(name))
    }

    pub fn data_dir(&self) -> PathBuf {
        self.path("data")
    }

    pub fn journal(&self) -> String {
        read(self.data_dir().join("journal.jsonl"))
    }

    /// What the server printed at its latest start.
    pub fn banner(&self) -> String {
        read(self.path("stdout.log"))
    }

    /// Everything that the server has logged, over all its starts.
    pub fn logs(&self) -> String {
        read(self.path("stderr.log"))
    }

    /// Moves the clock of the server and of later commands, forwards or back.
    pub fn advance_clock(&self, seconds: i64) {
        let offset = self.clock_offset.fetch_add(seconds, std::sync::atomic::Ordering::SeqCst) + seconds;
        std::fs::rename(self.file("clock.new", offset.to_string()), self.path("clock")).expect("setting the clock");
    }

    /// The time on pupca's clock.
    pub fn now(&self) -> i64 {
        certs_fixtures::now() + self.clock_offset.load(std::sync::atomic::Ordering::SeqCst)
    }

    /// A command on this data directory and clock, run from the scratch folder.
    pub fn command(&self, args: &[&str]) -> Command {
        self.situate(pupca_command(), args)
    }

    #[track_caller]
    pub fn cli(&self, args: &[&str]) -> Run {
        run(&mut self.command(args))
    }

    /// An anonymous HTTPS client.
    pub fn client(&self) -> Client {
        Client::https(self.port)
    }

    pub fn client_as(&self, identity: &Identity) -> Client {
        self.client().presenting(identity)
    }

    /// An admin, through the socket in the data directory.
    pub fn admin(&self) -> Client {
        Client::unix(self.data_dir().join("admin.sock"))
    }

    /// A client for the operations port. Start the server with `--ops-listen 127.0.0.1:0`.
    pub fn ops(&self) -> Client {
        Client::http(self.announced_port("Operations on ").expect("an operations port"))
    }

    #[track_caller]
    pub fn enrol(&self, request: impl Into<Request>) -> Identity {
        self.client().enrol(request)
    }

    /// The inventory's object for a name.
    #[track_caller]
    pub fn node(&self, name: &str) -> Value {
        self.admin().get(&format!("/api/v1/nodes/{name}")).expect(200).json()
    }

    /// The code of the reason why a name's request waits.
    #[track_caller]
    pub fn held_for(&self, name: &str) -> String {
        let node = self.node(name);
        let Some(code) = node["request"]["reason"]["code"].as_str() else { panic!("no request is held: {node}") };
        code.to_owned()
    }

    /// The whole inventory, over all its pages.
    #[track_caller]
    pub fn nodes(&self) -> Vec<Value> {
        let (mut nodes, mut query) = (Vec::new(), String::new());
        loop {
            let page = self.admin().get(&format!("/api/v1/nodes{query}")).expect(200).json();
            nodes.extend_from_slice(page["items"].as_array().expect("items"));
            let Some(cursor) = page["next"].as_str() else { return nodes };
            query = format!("?cursor={cursor}");
        }
    }

    /// Runs `generate`, which leaves `NAME.pem`, `NAME.key` and `ca.pem` in `path("generated")`.
    #[track_caller]
    pub fn generate(&self, name: &str, args: &[&str]) -> Identity {
        self.cli(&[&["generate", name, "--out", "generated"], args].concat()).success();
        let file = |suffix| read(self.path(&format!("generated/{name}.{suffix}")));
        Identity { cert: Cert::from_pem(&file("pem")), key: Key::from_pem(&file("key")) }
    }

    fn situate(&self, mut command: Command, args: &[&str]) -> Command {
        command.args(args).current_dir(self.dir.path()).env("TEST_CLOCK_FILE", self.path("clock"));
        command.env("PUPCA_DATA_DIR", self.data_dir()).envs(self.env.iter().cloned());
        command
    }

    fn launch(&mut self) -> Result<(), Run> {
        let (stdout, logged) = (self.file("stdout.log", ""), self.logs().len());
        let address = format!("127.0.0.1:{}", self.port);
        let mut command = self.situate(wrapped_command(&self.wrapper), &["serve", "--listen", &address]);
        let mut process = Process::start(command.args(&self.args), stdout.as_ref(), &self.path("stderr.log"));
        let outcome = poll(PATIENCE, || self.announced_port("Listening on ").map(Ok).or(process.exited().map(Err)));
        match outcome.unwrap_or_else(|| panic!("pupca did not start listening:\n{}", self.logs())) {
            Ok(port) => {
                (self.port, self.process) = (port, Some(process));
                Ok(())
            }
            Err(status) => Err(Run {
                command: format!("{command:?}"),
                code: status.code().unwrap_or(-1),
                stdout: self.banner(),
                stderr: self.logs().split_off(logged),
            }),
        }
    }

    fn announced_port(&self, prefix: &str) -> Option<u16> {
        let banner = self.banner();
        let line = banner.split_inclusive('\n').find_map(|line| line.strip_prefix(prefix)?.strip_suffix('\n'))?;
        line.rsplit(':').next()?.parse().ok()
    }
}

impl Drop for Pupca {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the end of pupca's log ---\n{}", crate::process::tail(&self.path("stderr.log")));
        }
    }
}
