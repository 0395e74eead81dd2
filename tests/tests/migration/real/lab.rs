//! One legacy server, one compiler and one pupca, which the tests take turns with.

use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use pupca_tests::lab::{Agent, PuppetServer, write_ssldir};
use pupca_tests::{Pupca, Run, arg, eventually, read, write};
use serde_json::{Value, json};

use super::relay::Relay;

pub const LEGACY: &str = "legacy";
pub const COMPILER: &str = "compiler";

const HIERA: &str = "version: 5\nhierarchy: [{name: common, data_hash: json_data, path: common.json}]\n";

pub struct Lab {
    pub pupca: Pupca,
    pub legacy: PuppetServer,
    pub compiler: PuppetServer,
}

impl Lab {
    pub fn take() -> MutexGuard<'static, Self> {
        static LAB: LazyLock<Mutex<Lab>> = LazyLock::new(|| Mutex::new(Lab::start()));
        let mut lab = LAB.lock().unwrap_or_else(PoisonError::into_inner);
        // The last test may have failed with pupca stopped.
        lab.pupca.restart();
        lab
    }

    fn start() -> Self {
        let pupca = Pupca::autosigning();
        let identity = pupca.generate("compiler", &["--alt-names", "localhost"]);
        write_ssldir(&pupca.path("compiler"), &identity, &pupca.client().bundle(), &pupca.client().crl_chain());
        let mut compiler = PuppetServer::compiler("compiler", &pupca.path("compiler"));
        compiler.launch();
        let mut legacy = PuppetServer::ca();
        legacy.start();
        compiler.wait();
        for environment in [&legacy, &compiler].map(PuppetServer::environment) {
            write(environment.join("hiera.yaml"), HIERA);
            std::fs::create_dir_all(environment.join("modules")).unwrap();
            let module = concat!(env!("CARGO_MANIFEST_DIR"), "/../puppet-module");
            std::os::unix::fs::symlink(module, environment.join("modules/pupca")).unwrap();
        }
        Self { pupca, legacy, compiler }
    }

    pub fn import(&self) {
        self.pupca.cli(&["legacy", "import", &arg(self.legacy.cadir())]).success();
    }

    /// Revokes a node on legacy, and waits until that server turns it away.
    pub fn revoke_on_legacy(&self, node: &Node) {
        let name = &node.agent.certname;
        self.legacy.admin().set_state(name, "revoked").expect(204);
        let call = pupca_tests::Call::new("GET", "/status/v1/simple");
        let identity = node.agent.identity("ssl");
        eventually("legacy applies its CRL", || self.legacy.client().presenting(&identity).try_send(&call).is_err());
    }

    /// A node with the role `web` that has enrolled on legacy, which pupca has then imported.
    pub fn node(&self, name: &str) -> Node {
        let [legacy, compiler] = [&self.legacy, &self.compiler].map(|server| Relay::to(server.port()));
        let agent = Agent::new(name, legacy.port);
        agent.set("report", "false");
        write(agent.path("csr_attributes.yaml"), "extension_requests: {pp_role: web}\n");
        agent.bootstrap().success();
        self.import();
        let parameters = json!({
            "server": "localhost", "serverport": compiler.port, "timeout": 120,
            "ca_server": "localhost", "ca_port": self.pupca.port(), "ca_bundle": self.pupca.client().bundle(),
        });
        let environments = [(LEGACY, self.legacy.environment()), (COMPILER, self.compiler.environment())];
        Node { agent, legacy, compiler, parameters, environments, code: "include pupca::migrate".into() }
    }

    /// A node that the module has moved.
    pub fn moved_node(&self, name: &str) -> Node {
        let node = self.node(name);
        node.run_on(LEGACY, json!({"enabled": true})).exits(2);
        node
    }

    pub fn verdict(&self, node: &Node) -> String {
        crate::verdict(&self.pupca, &node.agent.certname)
    }
}

pub struct Node {
    pub agent: Agent,
    /// Its ways to the two servers.
    pub legacy: Relay,
    pub compiler: Relay,
    /// What both servers compile for it.
    pub code: String,
    parameters: Value,
    environments: [(&'static str, std::path::PathBuf); 2],
}

impl Node {
    /// Gives both servers its code, and these values for the class's parameters.
    pub fn classify(&self, values: Value) {
        let pairs = [&self.parameters, &values].into_iter().flat_map(|each| each.as_object().unwrap());
        let data: Value = pairs.map(|(name, value)| (format!("pupca::migrate::{name}"), value.clone())).collect();
        for (server, environment) in &self.environments {
            let stamp = format!("file {{ '{}': content => '{server}' }}", arg(self.agent.path("compiled-by")));
            write(environment.join("manifests/site.pp"), format!("{stamp}\n{}\n", self.code));
            write(environment.join("data/common.json"), data.to_string());
        }
    }

    /// Runs the agent, and asserts that it got a fresh catalog from `server`.
    #[track_caller]
    pub fn run_on(&self, server: &str, values: Value) -> Run {
        self.classify(values);
        let run = self.agent.run().says("Applied catalog");
        assert_eq!(self.compiled_by(), server, "{}", run.text());
        run
    }

    /// Runs the agent, and asserts that the switch failed with `why` and left puppet.conf alone.
    #[track_caller]
    pub fn stays_on(&self, server: &str, values: Value, why: &str) {
        let before = self.conf();
        let run = self.run_on(server, values);
        let failure = run.stderr.lines().find(|line| line.starts_with("Error:") && line.contains("Pupca_switch"));
        assert!(failure.is_some_and(|line| line.contains(why)), "no failure with {why:?}:\n{}", run.text());
        assert_eq!(self.conf(), before);
    }

    pub fn compiled_by(&self) -> String {
        std::fs::read_to_string(self.agent.path("compiled-by")).unwrap_or_default()
    }

    pub fn conf(&self) -> String {
        read(self.agent.path("puppet.conf"))
    }

    pub fn set_conf(&self, text: &str) {
        write(self.agent.path("puppet.conf"), text);
    }

    /// Its puppet.conf as a site's own template would write it for the new side.
    pub fn templated_conf(&self) -> String {
        let (compiler, pupca) = (self.compiler.port, &self.parameters["ca_port"]);
        let ports = format!("serverport = {compiler}\nca_server = localhost\nca_port = {pupca}\n");
        let conf = self.conf().replace(&format!("serverport = {}\n", self.legacy.port), &ports);
        conf.replace("/ssl\n", "/ssl-k8s\n")
    }

    /// A resource that writes all of puppet.conf.
    pub fn template(&self, text: &str) -> String {
        format!("file {{ '{}': content => '{text}' }}", arg(self.agent.path("puppet.conf")))
    }

    pub fn legacy_settings(&self) -> Value {
        json!({"server": "localhost", "serverport": self.legacy.port, "ssldir": self.agent.path("ssl")})
    }
}
