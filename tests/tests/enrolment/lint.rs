//! Every kind of certificate and CRL, judged by OpenSSL and pkilint.

use std::process::Command;

use certs_fixtures::{Cadir, Cert, Crl, Key, KeyType, Request, captured_request};
use pupca_tests::{Call, Pupca, Run, run};

/// One certificate of each kind that a CA with this key type issues, CAs first.
fn every_kind(key_type: &str) -> (Pupca, Vec<(&'static str, Cert)>) {
    let pupca = Pupca::empty();
    pupca.cli(&["init", "--key-type", key_type]).success();
    let pupca = pupca.serving(&["--autosign", "all", "--name", "ca.example.com"]);
    let client = pupca.client();
    let captured = |file, name| {
        client.send(&Call::submit(name, captured_request(file))).expect(200);
        client.certificate(name).unwrap()
    };
    let agent = pupca.enrol(Request::new("rsa.example.com").key(&Key::generate(KeyType::Rsa2048)));
    client.send(&Call::submit("alt-names.example.com", captured_request("agent7-alt-names"))).expect(400);
    pupca.cli(&["sign", "alt-names.example.com", "--allow-alt-names"]).success();
    pupca.enrol("gone.example.com");
    pupca.cli(&["revoke", "gone.example.com"]).success();
    let generated = |name, args: &[&str]| pupca.generate(name, args).cert;
    let bundle = Cert::all(&client.bundle());
    let kinds = vec![
        ("root", bundle[1].clone()),
        ("signing", bundle[0].clone()),
        ("serving", client.connect().unwrap().server_cert.unwrap()),
        ("serving-rsa", client.rsa_only().connect().unwrap().server_cert.unwrap()),
        ("renewed", Cert::from_pem(&client.presenting(&agent).renew().expect(200).text())),
        ("agent-rsa", agent.cert),
        ("agent-p384", captured("agent8-ec-p384", "ec-p384.example.com")),
        ("agent-p521", captured("agent8-ec-p521", "ec-p521.example.com")),
        ("extensions", captured("agent7-extensions", "extensions.example.com")),
        ("alt-names", client.certificate("alt-names.example.com").unwrap()),
        ("admin", generated("admin.example.com", &["--role", "admin"])),
        ("reader", generated("reader.example.com", &["--role", "reader"])),
        ("server", generated("db.example.com", &["--usage", "server", "--alt-names", "pdb.example.com,192.0.2.7"])),
        ("client", generated("job.example.com", &["--usage", "client"])),
    ];
    (pupca, kinds)
}

fn verify(pupca: &Pupca, cert: &Cert, purpose: &str) -> Run {
    let mut openssl = Command::new("openssl");
    openssl.args(["verify", "-crl_check_all", "-x509_strict", "-purpose", purpose]);
    openssl.args(["-CAfile", &pupca.file("bundle.pem", pupca.client().bundle())]);
    openssl.args(["-CRLfile", &pupca.file("crls.pem", pupca.client().crl_chain())]);
    run(openssl.arg(pupca.file("subject.pem", cert.pem())))
}

#[test]
#[ignore = "needs openssl"]
fn openssl_verifies_every_kind_strictly_for_its_purposes_alone() {
    for key_type in ["rsa2048", "p256", "p384"] {
        let (pupca, kinds) = every_kind(key_type);
        for (kind, cert) in &kinds {
            verify(&pupca, cert, "any").success();
            let (serves, calls) = match *kind {
                "root" | "signing" => continue,
                "serving" | "serving-rsa" | "server" => (true, false),
                "client" => (false, true),
                _ => (true, true),
            };
            assert_eq!(verify(&pupca, cert, "sslserver").code == 0, serves, "{kind} as a server");
            assert_eq!(verify(&pupca, cert, "sslclient").code == 0, calls, "{kind} as a client");
        }
        let revoked = pupca.client().certificate("gone.example.com").unwrap();
        verify(&pupca, &revoked, "any").exits(2).says("certificate revoked");
    }
}

#[test]
#[ignore = "needs pkilint"]
fn pkilint_finds_no_error_in_any_kind() {
    let (pupca, mut kinds) = every_kind("rsa2048");
    let elliptic = Pupca::serve(&[]);
    kinds.extend(Cert::all(&elliptic.client().bundle()).into_iter().map(|cert| ("elliptic-ca", cert)));
    let mut files: Vec<_> = kinds.iter().map(|(kind, cert)| ("lint_pkix_cert", *kind, cert.pem())).collect();
    files.extend(Crl::all(&pupca.client().crl_chain()).iter().map(|crl| ("lint_crl", "crl", crl.pem())));
    // Puppet Server's profile gives an EC key `keyEncipherment`. Finding that shows that the linter is looking.
    files.push(("lint_pkix_cert", "control", Cadir::two_tier().issue("control.example.com").cert.pem()));
    let mut findings = Vec::new();
    for (linter, kind, pem) in files {
        let mut lint = Command::new(linter);
        lint.args(["lint", "--severity", "ERROR"]);
        if kind == "crl" {
            lint.args(["--type", "CRL", "--profile", "PKIX"]);
        }
        let linted = run(lint.arg(pupca.file("subject.pem", pem)));
        findings.extend((linted.code != 0).then(|| format!("{kind}: {}", linted.text())));
    }
    assert!(
        findings.len() == 1 && findings[0].starts_with("control") && findings[0].contains("ERROR"),
        "{}",
        findings.join("\n")
    );
}
