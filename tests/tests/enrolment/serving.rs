//! Starting, stopping, and the server's own certificates.

use std::os::unix::fs::PermissionsExt;

use certs_fixtures::{Cert, DAY, Request, YEAR, now, sha256_hex};
use pupca_tests::{CA, Pupca, eventually, read};
use rustix::process::Signal;

const RSA: &str = "1.2.840.113549.1.1.1";
const ELLIPTIC: &str = "1.2.840.10045.2.1";

fn key_algorithm(cert: &Cert) -> String {
    cert.parse().tbs_certificate().subject_public_key_info().algorithm.oid.to_string()
}

#[test]
fn a_ca_is_created_only_when_asked_for_and_only_once() {
    let mut pupca = Pupca::empty();
    pupca.try_start().unwrap_err().exits(2).says("--init");
    pupca.cli(&["list"]).exits(2).says("init");
    assert!(!pupca.data_dir().join("keys/ca.key").exists());

    pupca.restart_with(&["--init", "--key-type", "p256"]);
    let bundle = pupca.client().bundle();
    pupca.stop();
    assert_ne!(pupca.cli(&["init", "--key-type", "p256"]).says("already").code, 0);
    pupca.start();
    assert_eq!(pupca.client().bundle(), bundle);
}

#[test]
fn a_lost_journal_or_key_never_leads_to_a_new_ca() {
    for lost in ["journal.jsonl", "keys/ca.key"] {
        let mut pupca = Pupca::empty().serving(&["--init", "--key-type", "p256"]);
        pupca.stop();
        std::fs::remove_file(pupca.data_dir().join(lost)).unwrap();
        pupca.try_start().expect_err(lost).exits(2);
    }
}

#[test]
fn by_default_the_ca_is_rsa_4096_and_signs_nothing() {
    let pupca = Pupca::empty().serving(&["--init"]);
    for cert in Cert::all(&pupca.client().bundle()) {
        assert_eq!((key_algorithm(&cert).as_str(), cert.public_der().len()), (RSA, 550));
    }
    pupca.client().submit(&Request::new("node")).expect(200);
    assert_eq!(pupca.held_for("node"), "not-approved");
}

#[test]
fn the_banner_gives_the_fingerprint_that_agents_pin_and_a_command_to_enrol() {
    let pupca = Pupca::autosigning();
    eventually("the banner is complete", || pupca.banner().contains("puppet "));
    let (banner, bundle) = (pupca.banner(), pupca.client().bundle());
    assert!(banner.contains(&format!("CA fingerprint: {}", sha256_hex(bundle.as_bytes()).to_uppercase())), "{banner}");
    assert_eq!(read(pupca.data_dir().join("ca.pem")), bundle);
}

#[test]
fn keys_and_the_admin_socket_are_closed_to_other_users() {
    let pupca = Pupca::autosigning();
    pupca.generate("node", &[]);
    let keys = std::fs::read_dir(pupca.data_dir().join("keys")).unwrap().map(|entry| entry.unwrap().path());
    for path in keys.chain([pupca.data_dir().join("admin.sock"), pupca.path("generated/node.key")]) {
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o007, 0, "{}", path.display());
    }
    for key in [pupca.data_dir().join("keys/ca.key"), pupca.path("generated/node.key")].map(read) {
        let secret = key.lines().nth(2).unwrap();
        assert!(!pupca.journal().contains(secret) && !pupca.logs().contains(secret));
    }
}

#[test]
fn clients_get_p256_unless_they_can_only_verify_rsa() {
    let pupca = Pupca::serve(&["--name", "localhost", "--name", "ca.example.com"]);
    let modern = pupca.client().trusting(&pupca.client().bundle(), now());
    for client in [modern.tls12_only(), modern] {
        for (client, algorithm) in [(client.rsa_only(), RSA), (client, ELLIPTIC)] {
            let cert = client.connect().unwrap().server_cert.unwrap();
            assert_eq!(key_algorithm(&cert), algorithm);
            assert_eq!(cert.alt_names(), ["ca.example.com", "localhost"]);
            client.bundle();
        }
    }
}

#[test]
fn the_serving_certificates_roll_over_unattended() {
    let pupca = Pupca::autosigning();
    let bundle = pupca.client().bundle();
    let first = pupca.client().connect().unwrap().server_cert.unwrap();
    for leap in [first.not_after() - now() - DAY, 2 * DAY, 6 * YEAR] {
        pupca.advance_clock(leap);
        // Judged a week ahead, so that a certificate about to expire does not pass.
        let client = || pupca.client().trusting(&bundle, pupca.now() + 7 * DAY);
        eventually("both certificates are fresh", || {
            client().connect().is_ok() && client().rsa_only().connect().is_ok()
        });
    }
    assert!(pupca.nodes().is_empty(), "serving certificates are listed as nodes");
}

#[test]
fn sigterm_lets_a_request_in_flight_finish() {
    let mut pupca = Pupca::autosigning();
    let request = Request::new("last");
    let (body, mut connection) = (request.pem(), pupca.client().connect().unwrap());
    let head = format!("PUT {CA}/certificate_request/last HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n");
    connection.write(format!("{head}Content-Length: {}\r\n\r\n", body.len()).as_bytes()).unwrap();
    connection.receive(true).unwrap().expect(100);
    pupca.process().signal(Signal::TERM);
    eventually("it stops listening", || std::net::TcpStream::connect(("127.0.0.1", pupca.port())).is_err());
    connection.write(body.as_bytes()).unwrap();
    connection.receive(false).unwrap().expect(200);
    assert!(pupca.stop().success());
    pupca.start();
    pupca.client().collect(&request);
}

#[test]
fn json_logs_are_one_object_a_line_whatever_a_request_holds() {
    let mut pupca = Pupca::serve(&["--autosign", "all", "--log-format", "json"]);
    pupca.enrol("logged");
    pupca.client().submit(&Request::new("odd").alt_names(["a\n\"b\u{1b}[2J"])).expect(400);
    assert!(!pupca.cli(&["list"]).success().text().contains('\u{1b}'));
    pupca.stop();
    let logs = pupca.logs();
    assert!(logs.contains("logged"), "{logs}");
    for line in logs.lines() {
        assert!(serde_json::from_str::<serde_json::Value>(line).is_ok_and(|entry| entry.is_object()), "{line}");
    }
}
