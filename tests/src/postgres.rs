//! A scratch PostgreSQL on a free loopback port.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::{AtomicUsize, Ordering};

use certs_fixtures::{Issuer, Leaf};
use rustix::process::{Signal, geteuid};
use tempfile::TempDir;

use crate::{PATIENCE, Process, arg, poll, process::tail, run, unused_port, write};

/// A server that trusts the user `postgres` without a password.
pub struct Postgres {
    process: Option<Process>,
    dir: TempDir,
    port: u16,
    databases: AtomicUsize,
}

impl Postgres {
    /// A running server that speaks no TLS.
    pub fn running() -> Self {
        let mut postgres = Self::create();
        postgres.start();
        postgres
    }

    /// A running server that speaks only TLS, as `localhost`, under the CA in [`Self::ca_file`].
    pub fn running_with_tls() -> Self {
        let mut postgres = Self::create();
        let ca = Issuer::root(Leaf::new("PostgreSQL CA"));
        let server = ca.issue(Leaf::new("localhost").serial(2));
        write(postgres.ca_file(), ca.cert.pem());
        for (name, content) in [
            ("server.crt", server.cert.pem()),
            ("server.key", server.key.pem()),
            ("pg_hba.conf", "hostssl all all 127.0.0.1/32 trust\n".into()),
            ("postgresql.auto.conf", "ssl = on\n".into()),
        ] {
            write(postgres.path(name), content);
            run(postgres.as_owner("install").args(["-m", "600", name, "owned/data/"])).success();
        }
        postgres.start();
        postgres
    }

    /// Starts it again, on the same port, and waits until it takes connections.
    pub fn start(&mut self) {
        assert!(self.process.is_none(), "PostgreSQL is running already");
        let (log, port) = (self.path("log"), self.port.to_string());
        let mut server = self.as_owner(&locate("postgres"));
        server.args(["-D", "owned/data", "-h", "127.0.0.1", "-k", "", "-p", &port]);
        self.process = Some(Process::start(&mut server, &log, &log));
        let probe = || run(Command::new(locate("pg_isready")).args(["-h", "127.0.0.1", "-p", &port])).code == 0;
        assert!(poll(PATIENCE, || probe().then_some(())).is_some(), "PostgreSQL did not start:\n{}", tail(&log));
    }

    /// Drops every connection and shuts down cleanly.
    pub fn stop(&mut self) {
        self.end(Signal::INT);
    }

    /// Ends it without a checkpoint, so that the next start is a crash recovery.
    pub fn crash(&mut self) {
        self.end(Signal::QUIT);
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    pub fn process(&self) -> &Process {
        self.process.as_ref().expect("a running PostgreSQL")
    }

    pub fn ca_file(&self) -> String {
        arg(self.path("ca.pem"))
    }

    /// Creates an empty database and returns its URL.
    pub fn database(&self) -> String {
        let url = |name: &str| format!("postgres://postgres@localhost:{}/{name}", self.port);
        let name = format!("pupca{}", self.databases.fetch_add(1, Ordering::Relaxed));
        sql(&url("postgres"), &format!("CREATE DATABASE {name}"));
        url(&name)
    }

    fn create() -> Self {
        let dir = tempfile::Builder::new().prefix("pupca-postgres-").tempdir().expect("a scratch folder");
        let postgres = Self { process: None, dir, port: unused_port(), databases: AtomicUsize::new(0) };
        let open_to_all = PermissionsExt::from_mode(0o755);
        std::fs::set_permissions(postgres.dir.path(), open_to_all).expect("opening the scratch folder");
        let owner: &[&str] = if geteuid().is_root() { &["-o", "postgres"] } else { &[] };
        run(Command::new("install").arg("-d").args(owner).arg(postgres.path("owned"))).success();
        let settings = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"];
        run(postgres.as_owner(&locate("initdb")).args(settings).arg("owned/data")).success();
        postgres
    }

    fn end(&mut self, signal: Signal) {
        if let Some(mut process) = self.process.take()
            && process.exited().is_none()
        {
            process.signal(signal);
            process.wait();
        }
    }

    fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    /// PostgreSQL refuses to run as root.
    fn as_owner(&self, program: &str) -> Command {
        let is_root = geteuid().is_root();
        let mut command = Command::new(if is_root { "setpriv" } else { program });
        if is_root {
            command.args(["--reuid=postgres", "--regid=postgres", "--clear-groups", program]);
        }
        command.current_dir(self.dir.path());
        command
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        // SIGKILL would leave its shared memory behind.
        self.crash();
    }
}

/// Runs statements with `psql`, and returns the bare rows.
#[track_caller]
pub fn sql(url: &str, statements: &str) -> String {
    let mut psql = Command::new(locate("psql"));
    psql.args(["--no-psqlrc", "--quiet", "--no-align", "--tuples-only", url, "--command", statements]);
    run(&mut psql).success().stdout.trim_end().to_owned()
}

/// A program on `PATH`, or else where Debian keeps it.
fn locate(name: &str) -> String {
    let path = std::env::var_os("PATH").unwrap_or_default();
    let debian = std::fs::read_dir("/usr/lib/postgresql").into_iter().flatten().flatten();
    let dirs = std::env::split_paths(&path).chain(debian.map(|version| version.path().join("bin")));
    dirs.map(|dir| dir.join(name)).find(|program| program.is_file()).map_or_else(|| name.to_owned(), arg)
}
