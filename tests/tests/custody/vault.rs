//! The key in a real Vault's Transit engine.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::process::Command;
use std::time::Duration;

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use certs_fixtures::{Cert, DAY, Issuer, Key, Leaf, Request, from_pem};
use pupca_tests::lab::Agent;
use pupca_tests::{CA, Call, Client, Process, Pupca, arg, eventually, read, unused_port, write};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{extend::extend, files_in};

/// The policy in docs/keys.md.
const POLICY: &str = r#"
    path "transit/keys/pupca" { capabilities = ["read"] }
    path "transit/sign/pupca" { capabilities = ["update"] }"#;

/// A Vault over TLS that keeps its keys across a restart.
pub struct Vault {
    process: Option<Process>,
    dir: TempDir,
    port: u16,
    secrets: Value,
}

impl Vault {
    /// With a Transit key named `pupca`.
    pub fn with_key(kind: &str) -> Self {
        let (dir, port, ca) = (tempfile::tempdir().unwrap(), unused_port(), Issuer::root(Leaf::new("Vault CA")));
        let server = ca.issue(Leaf::new("localhost").serial(2));
        let listener =
            json!({"address": format!("127.0.0.1:{port}"), "tls_cert_file": "tls.crt", "tls_key_file": "tls.key"});
        let config =
            json!({"storage": {"file": {"path": "storage"}}, "listener": {"tcp": listener}, "disable_mlock": true});
        let files = [server.cert.pem(), server.key.pem(), ca.cert.pem(), config.to_string()];
        for (name, content) in ["tls.crt", "tls.key", "ca.pem", "config.json"].into_iter().zip(files) {
            write(dir.path().join(name), content);
        }
        let mut vault = Self { process: None, dir, port, secrets: Value::Null };
        vault.start_sealed();
        vault.secrets = vault.post("sys/init", json!({"secret_shares": 1, "secret_threshold": 1}));
        vault.unseal();
        vault.post("sys/mounts/transit", json!({"type": "transit"}));
        vault.post("transit/keys/pupca", json!({"type": kind}));
        vault.post("sys/policies/acl/pupca", json!({"policy": POLICY}));
        vault
    }

    fn start_sealed(&mut self) {
        let (mut server, log) = (Command::new("vault"), self.dir.path().join("log"));
        server.args(["server", "-config", "config.json"]).current_dir(self.dir.path()).env("HOME", self.dir.path());
        self.process = Some(Process::start(&mut server, &log, &log));
        let health = Call::new("GET", "/v1/sys/health");
        eventually("Vault answers", || Client::https(self.port).try_send(&health).is_ok());
    }

    fn unseal(&self) {
        self.post("sys/unseal", json!({"key": self.secrets["keys"][0]}));
    }

    pub fn stop(&mut self) {
        self.process = None;
    }

    #[track_caller]
    fn send(&self, call: Call) -> Vec<u8> {
        let token = self.secrets["root_token"].as_str().unwrap_or("none");
        let response = Client::https(self.port).send(&call.header("X-Vault-Token", token));
        assert!(response.status < 300, "{}", response.text());
        response.body
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        serde_json::from_slice(&self.send(Call::new("POST", &format!("/v1/{path}")).json(body))).unwrap_or_default()
    }

    /// A token with the policy, which lapses unless it is renewed every `period`.
    pub fn token(&self, period: &str) -> String {
        let answer = self.post("auth/token/create", json!({"policies": ["pupca"], "period": period}));
        answer["auth"]["client_token"].as_str().unwrap().into()
    }

    /// A pupca with no CA yet, set up to use this Vault with the credential in its file `token`.
    pub fn client(&self, token: &str) -> Pupca {
        let pupca = Pupca::empty()
            .with_env("PUPCA_VAULT_ADDR", &format!("https://localhost:{}", self.port))
            .with_env("PUPCA_VAULT_CA", &arg(self.dir.path().join("ca.pem")))
            .with_env("PUPCA_VAULT_KEY", "pupca")
            .with_env("PUPCA_VAULT_TOKEN_FILE", "token");
        pupca.file("token", format!("{token}\r\n"));
        pupca
    }
}

#[test]
fn incomplete_settings_are_named() {
    let (pupca, address) = (Pupca::empty(), "--vault-addr=https://localhost:1");
    let cases = [
        (&["--vault-key=k"][..], "--vault-key needs --vault-addr"),
        (&[address], "needs --vault-key"),
        (&[address, "--vault-key=k"], "needs --vault-token-file or --vault-role"),
        (&[address, "--ca-key=ca.key"], "not both"),
        (&["--vault-addr=localhost:8200"], "must be like https://"),
    ];
    for (args, complaint) in cases {
        pupca.cli(&[&["init"], args].concat()).exits(2).says(complaint);
        assert!(!pupca.data_dir().exists());
    }
}

#[test]
#[ignore = "needs vault and puppet"]
fn a_real_agent_enrols_and_an_outage_loses_nothing() {
    let mut vault = Vault::with_key("rsa-2048");
    let mut pupca = vault.client(&vault.token("1h")).serving(&["--init", "--autosign", "all"]);
    let agent = Agent::new("web1", pupca.port());
    agent.bootstrap().success();
    let ca = Cert::from_pem(&pupca.client().bundle());
    let with_keys = files_in(&pupca.data_dir()).into_iter().map(read).filter(|text| text.contains("PRIVATE KEY"));
    let keys: Vec<_> = with_keys.map(|text| Key::from_pem(&text)).collect();
    assert!(keys.len() == 2 && keys.iter().all(|serving| !ca.is_for(serving)), "only the serving keys are on disk");
    pupca.cli(&["export-cadir", "out"]).exits(2).says("Vault does not give it out");

    let (doomed, late, crl) = (pupca.enrol("doomed"), Request::new("late"), pupca.client().crl());
    vault.stop();
    for restart in [false, true] {
        if restart {
            pupca.restart();
        }
        assert_eq!(pupca.client().crl(), crl);
        assert_eq!(pupca.client().certificate("web1"), Some(agent.identity("ssl").cert));
        pupca.client().submit(&late).expect(503).says("signing key is unavailable");
    }
    assert!(pupca.logs().contains("Vault is unavailable"));
    pupca.cli(&["revoke", "doomed"]).success();
    assert!(!pupca.client_as(&doomed).is_accepted());
    pupca.client().get(&format!("{CA}/certificate_revocation_list/ca")).expect(503);
    pupca.cli(&["verify"]).success().says("Not checked: the CRL");

    vault.start_sealed();
    pupca.client().submit(&late).expect(503);
    vault.unseal();
    pupca.enrol(late);
    assert!(pupca.client().crl().revokes(&doomed.cert));
    pupca.advance_clock(DAY);
    extend(&pupca, &[]);
    pupca.cli(&["verify"]).success();
}

#[test]
#[ignore = "needs vault"]
fn the_key_version_is_pinned_and_a_wrong_key_signs_nothing() {
    let vault = Vault::with_key("ecdsa-p384");
    let mut pupca = vault.client(&vault.token("1h")).serving(&["--init", "--autosign", "all"]);
    vault.post("transit/keys/pupca/rotate", json!({}));
    pupca.enrol("after-rotation");
    pupca.restart();
    pupca.enrol("after-restart");
    pupca.cli(&["verify"]).success();
    let refusal = |flag: &str| pupca.cli(&["ca", "csr", flag]).exits(2);
    refusal("--vault-key-version=2").says("the key of another CA");
    refusal("--vault-key=other").says("check the token or role, and its policy");
    refusal(&format!("--vault-ca={}", arg(pupca.data_dir().join("ca.pem")))).says("invalid peer certificate");

    let replace = |kind| {
        vault.post("transit/keys/pupca/config", json!({"deletion_allowed": true}));
        vault.send(Call::new("DELETE", "/v1/transit/keys/pupca"));
        vault.post("transit/keys/pupca", json!({"type": kind}));
    };
    replace("ecdsa-p384");
    pupca.client().submit(&Request::new("victim")).expect(503);
    assert_eq!(pupca.client().certificate("victim"), None);
    pupca.stop();
    pupca.try_start().unwrap_err().exits(2).says("the key of another CA");
    replace("aes256-gcm96");
    pupca.try_start().unwrap_err().exits(2).says("make one of type rsa-4096");
}

#[test]
#[ignore = "needs vault"]
fn an_idle_server_renews_its_token_and_takes_a_new_one() {
    let vault = Vault::with_key("ecdsa-p256");
    let pupca = vault.client(&vault.token("1h"));
    pupca.cli(&["init"]).success();
    let token = vault.token("15s");
    pupca.file("token", &token);
    let pupca = pupca.serving(&["--autosign", "all"]);
    std::thread::sleep(Duration::from_secs(17));
    pupca.enrol("renewed");

    vault.post("auth/token/revoke", json!({"token": token}));
    pupca.client().submit(&Request::new("web1")).expect(503);
    pupca.file("token", vault.token("1h"));
    pupca.enrol("web1");
}

/// Stands in for Kubernetes, and tells Vault that any token is the service account's.
fn review_tokens(listener: TcpListener) {
    let user = json!({"username": "system:serviceaccount:puppet:pupca", "uid": "1"});
    let answer = json!({"status": {"authenticated": true, "user": user}}).to_string();
    for stream in listener.incoming().flatten().take(20) {
        let mut reader = BufReader::new(&stream);
        let headers: Vec<_> = (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let length = headers.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
        std::io::copy(&mut reader.take(length.unwrap_or(0)), &mut std::io::sink()).unwrap();
        write!(&stream, "HTTP/1.1 201 Created\r\nConnection: close\r\n\r\n{answer}").unwrap();
    }
}

#[test]
#[ignore = "needs vault"]
fn it_logs_in_by_service_account_and_runs_under_vaults_root() {
    let (vault, kubernetes) = (Vault::with_key("ecdsa-p256"), TcpListener::bind("127.0.0.1:0").unwrap());
    let host = format!("http://{}", kubernetes.local_addr().unwrap());
    std::thread::spawn(|| review_tokens(kubernetes));
    vault.post("sys/auth/cluster", json!({"type": "kubernetes"}));
    let unused_ca = read(vault.dir.path().join("ca.pem"));
    let config = json!({"kubernetes_host": host, "kubernetes_ca_cert": unused_ca, "disable_local_ca_jwt": true});
    vault.post("auth/cluster/config", config);
    let role = json!({"bound_service_account_names": "pupca", "bound_service_account_namespaces": "puppet", "policies": "pupca"});
    vault.post("auth/cluster/role/ca", role);
    let claims = json!({"kubernetes.io": {"namespace": "puppet", "serviceaccount": {"name": "pupca", "uid": "1"}}});
    let jwt = [json!({"alg": "RS256"}), claims, json!("unsigned")]
        .map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
    let pupca =
        vault.client(&jwt.join(".")).with_env("PUPCA_VAULT_ROLE", "ca").with_env("PUPCA_VAULT_AUTH_MOUNT", "cluster");

    vault.post("sys/mounts/pki", json!({"type": "pki", "config": {"max_lease_ttl": "175200h"}}));
    vault.post("pki/root/generate/internal", json!({"common_name": "Vault Root", "key_type": "ec", "ttl": "175200h"}));
    let csr = pupca.cli(&["ca", "csr"]).success().stdout;
    let signed =
        vault.post("pki/root/sign-intermediate", json!({"csr": csr, "use_csr_values": true, "ttl": "131400h"}));
    let [cert, root] =
        ["certificate", "issuing_ca"].map(|part| pupca.file(part, signed["data"][part].as_str().unwrap()));
    let crl = pupca.file("crl", vault.send(Call::new("GET", "/v1/pki/crl/pem")));
    pupca.cli(&["ca", "install", "--ca-cert", &cert, "--ca-chain", &root, "--ca-crl", &crl]).success();
    let pupca = pupca.serving(&["--autosign", "all"]);
    assert_eq!(from_pem(&pupca.client().crl_chain()).len(), 2);
    pupca.enrol("web1");

    vault.post("sys/leases/revoke-prefix/auth/cluster", json!({"sync": true}));
    pupca.enrol("after-a-second-login");
    pupca.cli(&["verify"]).success();
}
