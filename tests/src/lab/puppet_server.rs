//! A real Puppet Server, as a CA that also compiles or as a compiler alone.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use certs_fixtures::{Cert, Identity, Key};
use tempfile::TempDir;

use crate::process::tail;
use crate::{Client, Process, Run, arg, poll, read, run, unused_port, write};

const PACKAGED: &str = "/etc/puppet/puppetserver";
const CA_SERVICE: &str = "certificate-authority-service/certificate-authority-service";
const NO_CA_SERVICE: &str = "certificate-authority-disabled-service/certificate-authority-disabled-service";

/// Constructors only configure it. Call [`Self::start`], or [`Self::launch`] and later [`Self::wait`].
pub struct PuppetServer {
    /// Lets the JVM optimise fully: a slower start, and the speed that a benchmark must compare with.
    pub full_jit: bool,
    process: Option<Process>,
    dir: TempDir,
    port: u16,
}

impl PuppetServer {
    /// An autosigning CA made by `puppetserver ca setup`. Its certname is `localhost`.
    #[track_caller]
    pub fn ca() -> Self {
        let server = Self::configured();
        server.ca_cli(&["setup"]).success();
        server
    }

    /// An autosigning CA that works in place on an RSA cadir, and issues its own certificate as `localhost`.
    pub fn on_cadir(cadir: &Path) -> Self {
        let server = Self::configured();
        std::os::unix::fs::symlink(cadir, server.cadir()).expect("linking the cadir");
        server
    }

    /// A server with its CA disabled, on an ssldir whose certificate for `certname` also names `localhost`.
    pub fn compiler(certname: &str, ssldir: &Path) -> Self {
        let (server, ssl) = (Self::configured(), ssldir.display());
        server.set("certname", certname).set("ssldir", &arg(ssldir));
        let services = server.path("services.d/ca.cfg");
        write(&services, read(&services).replace(CA_SERVICE, NO_CA_SERVICE));
        server.configure(&format!(
            r#"webserver {{
                 ssl-cert: "{ssl}/certs/{certname}.pem", ssl-key: "{ssl}/private_keys/{certname}.pem"
                 ssl-ca-cert: "{ssl}/certs/ca.pem", ssl-crl-path: "{ssl}/crl.pem"
               }}"#
        ));
        server
    }

    /// Sets a value in puppet.conf, such as `autosign`, for the next start.
    pub fn set(&self, name: &str, value: &str) -> &Self {
        super::set(&self.path("puppet.conf"), name, value);
        self
    }

    /// Adds HOCON for the next start, such as `certificate-authority.allow-subject-alt-names: true`.
    pub fn configure(&self, hocon: &str) -> &Self {
        let file = self.path("conf.d/server.conf");
        write(&file, format!("{}{hocon}\n", std::fs::read_to_string(&file).unwrap_or_default()));
        self
    }

    /// Replaces the production environment's `site.pp`. The next catalog uses it.
    pub fn manifest(&self, code: &str) {
        write(self.environment().join("manifests/site.pp"), code);
    }

    /// The production environment, which holds `manifests/` and `modules/`.
    pub fn environment(&self) -> PathBuf {
        self.path("code/environments/production")
    }

    #[track_caller]
    pub fn start(&mut self) {
        self.launch();
        self.wait();
    }

    /// Starts the JVM without waiting, so that a test can do something else meanwhile.
    pub fn launch(&mut self) {
        write(self.path("run/restart"), "0");
        let mut java = Command::new("java");
        if self.full_jit {
            java.env_remove("JAVA_TOOL_OPTIONS").args(["-Xms1g", "-Xmx1g"]);
        } else {
            java.args(["-Xms512m", "-Xmx1g", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-Xverify:none"]);
        }
        java.args(["-Djruby.lib=/usr/share/jruby/lib", "-jar", "/usr/share/puppetserver/puppetserver.jar"]);
        java.args(["--config", "conf.d", "--bootstrap-config", "services.d", "--restart-file"]);
        java.arg(self.path("run/restart")).current_dir(self.dir.path());
        self.process = Some(Process::start(&mut java, &self.path("server.log"), &self.path("server.log")));
    }

    /// Waits until it serves, which it shows by counting the start in its restart file.
    #[track_caller]
    pub fn wait(&mut self) {
        let restart_file = self.path("run/restart");
        let process = self.process.as_mut().expect("a launched server");
        let ready = poll(Duration::from_secs(900), || {
            process.exited().map(|_| false).or(read(&restart_file).starts_with('1').then_some(true))
        });
        assert_eq!(ready, Some(true), "Puppet Server did not start");
    }

    /// Ends it at once. It can be started again on the same port.
    pub fn stop(&mut self) {
        self.process = None;
    }

    pub fn process(&self) -> &Process {
        self.process.as_ref().expect("a running server")
    }

    pub fn port(&self) -> u16 {
        self.port
    }

    /// Moves it to another port for the next start, such as that of the server it replaces.
    pub fn set_port(&mut self, port: u16) {
        self.port = port;
        self.set("serverport", &port.to_string()).configure(&format!("webserver.ssl-port: {port}"));
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn cadir(&self) -> PathBuf {
        self.path("ca")
    }

    pub fn client(&self) -> Client {
        Client::https(self.port)
    }

    /// A CA's own certificate, which carries `pp_cli_auth`.
    pub fn identity(&self) -> Identity {
        let file = |folder| read(self.path(&format!("ssl/{folder}/localhost.pem")));
        Identity { cert: Cert::from_pem(&file("certs")), key: Key::from_pem(&file("private_keys")) }
    }

    pub fn admin(&self) -> Client {
        self.client().presenting(&self.identity())
    }

    /// Runs `puppetserver ca …` on this server.
    #[track_caller]
    pub fn ca_cli(&self, args: &[&str]) -> Run {
        run(Command::new("puppetserver").arg("ca").args(args).arg("--config").arg(self.path("puppet.conf")))
    }

    fn configured() -> Self {
        let dir = tempfile::Builder::new().prefix("puppetserver-").tempdir().expect("a scratch folder");
        let home = arg(dir.path());
        let mut server = Self { full_jit: false, process: None, dir, port: 0 };
        for file in ["conf.d/auth.conf", "conf.d/web-routes.conf", "services.d/bootstrap.cfg", "services.d/ca.cfg"] {
            write(server.path(file), read(Path::new(PACKAGED).join(file)));
        }
        for (setting, folder) in [("confdir", ""), ("ssldir", "/ssl"), ("cadir", "/ca"), ("vardir", "/var")] {
            server.set(setting, &format!("{home}{folder}"));
        }
        server.set("certname", "localhost").set("server", "localhost").set("dns_alt_names", "localhost");
        server.set("autosign", "true").set("manage_internal_file_permissions", "false");
        server.configure(&format!(
            r#"global.logging-config: "{home}/logback.xml"
               product.check-for-updates: false
               metrics.server-id: localhost
               webserver {{ client-auth: want, ssl-host: "127.0.0.1" }}
               jruby-puppet {{
                 max-active-instances: 1
                 ruby-load-path: [/usr/lib/puppetserver/ruby/vendor_ruby]
                 gem-home: "{home}/gems", gem-path: ["{home}/gems", /usr/lib/puppetserver/vendored-jruby-gems]
                 server-conf-dir: "{home}", server-code-dir: "{home}/code", server-var-dir: "{home}/var"
                 server-run-dir: "{home}/run", server-log-dir: "{home}/log"
               }}"#
        ));
        write(server.path("logback.xml"), include_str!("logback.xml"));
        server.set_port(unused_port());
        server.manifest("");
        server
    }
}

impl Drop for PuppetServer {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("--- the end of Puppet Server's log ---\n{}", tail(&self.path("server.log")));
        }
    }
}
