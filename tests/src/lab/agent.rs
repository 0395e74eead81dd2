//! A real Puppet agent.

use std::path::PathBuf;
use std::process::Command;

use certs_fixtures::{Cert, Identity, Key};
use serde_json::json;
use tempfile::TempDir;

use crate::{Run, arg, read, run, write};

pub struct Agent {
    pub certname: String,
    dir: TempDir,
}

impl Agent {
    /// An agent whose CA and compiler are at `localhost:port`. Set `ca_port` to part them.
    pub fn new(certname: &str, port: u16) -> Self {
        let dir = tempfile::Builder::new().prefix("agent-").tempdir().expect("a scratch folder");
        let agent = Self { certname: certname.to_owned(), dir };
        for folder in ["ssldir", "vardir", "rundir", "logdir", "codedir", "publicdir"] {
            agent.set(folder, &arg(agent.path(folder.trim_end_matches("dir"))));
        }
        agent.set("certname", certname).set("server", "localhost").set("serverport", &port.to_string());
        agent.set("keylength", "2048").set("manage_internal_file_permissions", "false").set("color", "false");
        // Reusing a connection to Puppet Server after uploading a request stalls this agent for 30 s.
        agent.set("http_keepalive_timeout", "0");
        // Facter would probe cloud metadata addresses, so the facts come from a file.
        agent.set("facts_terminus", "json");
        let facts = json!({"name": certname, "values": {}});
        write(agent.path(&format!("var/client_data/facts/{certname}.json")), facts.to_string());
        agent
    }

    /// Sets a value in `[main]`.
    pub fn set(&self, name: &str, value: &str) -> &Self {
        super::set(&self.path("puppet.conf"), name, value);
        self
    }

    /// A place in the confdir, which holds `puppet.conf`, `ssl/` and `var/`.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = Command::new("puppet");
        command.args(args).arg("--confdir").arg(self.dir.path());
        command
    }

    #[track_caller]
    pub fn puppet(&self, args: &[&str]) -> Run {
        run(&mut self.command(args))
    }

    /// Enrols without waiting.
    #[track_caller]
    pub fn bootstrap(&self) -> Run {
        self.puppet(&["ssl", "bootstrap", "--waitforcert", "0"])
    }

    /// One run, never from a cached catalog. It exits 0 without changes, 2 with some, and 1, 4 or 6 on failure.
    #[track_caller]
    pub fn run(&self) -> Run {
        self.puppet(&["agent", "--test", "--waitforcert", "0"])
    }

    /// The certificate and key in an ssldir below the confdir, which at first is `ssl`.
    #[track_caller]
    pub fn identity(&self, ssldir: &str) -> Identity {
        let file = |folder| read(self.path(&format!("{ssldir}/{folder}/{}.pem", self.certname)));
        Identity { cert: Cert::from_pem(&file("certs")), key: Key::from_pem(&file("private_keys")) }
    }
}
