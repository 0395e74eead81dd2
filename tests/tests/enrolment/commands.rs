//! The everyday commands, through each way of reaching the CA.

use certs_fixtures::{Cert, Request};
use pupca_tests::{Pupca, Run, read, run};

/// Takes `waiting` and a new name through their lives with `cli`.
fn exercise(pupca: &mut Pupca, cli: impl Fn(&Pupca, &[&str]) -> Run, afterwards: impl Fn(&mut Pupca)) {
    let state = |pupca: &Pupca, name| cli(pupca, &["show", name, "--json"]).success().json()["state"].clone();
    cli(pupca, &["list"]).success().says("waiting").says("Autosign is off");
    assert_eq!(state(pupca, "waiting"), "requested");
    cli(pupca, &["sign", "waiting"]).success();
    assert_eq!(state(pupca, "waiting"), "signed");
    cli(pupca, &["revoke", "waiting"]).success();
    assert_eq!(state(pupca, "waiting"), "revoked");
    cli(pupca, &["generate", "made", "--out", "out", "--alt-names", "www,192.0.2.1,2001:db8::1"]).success();
    let made = Cert::from_pem(&read(pupca.path("out/made.pem")));
    assert_eq!(made.alt_names(), ["192.0.2.1", "2001:db8::1", "made", "www"]);
    cli(pupca, &["show", "made"]).success().says(&format!("{:X}", made.serial()));
    cli(pupca, &["clean", "made"]).success();
    for verb in ["show", "sign", "revoke", "clean"] {
        cli(pupca, &[verb, "nobody"]).exits(1).says("nobody");
    }
    afterwards(pupca);
    assert_eq!(read(pupca.path("out/ca.pem")), pupca.client().bundle());
    assert_eq!(pupca.client().certificate("made"), None);
    let crl = pupca.client().crl();
    assert!(crl.revokes(&made) && crl.revokes(&pupca.client().certificate("waiting").unwrap()));
}

fn with_a_request() -> Pupca {
    let pupca = Pupca::serve(&[]);
    pupca.client().submit(&Request::new("waiting")).expect(200);
    pupca
}

fn remote(pupca: &Pupca, identity: &str, args: &[&str]) -> Run {
    let [cert, key] = ["pem", "key"].map(|suffix| format!("generated/{identity}.{suffix}"));
    let mut command = pupca.command(args);
    command.env_remove("PUPCA_DATA_DIR");
    run(command.args(["--server", &pupca.url(), "--cert", &cert, "--key", &key, "--ca", "generated/ca.pem"]))
}

#[test]
fn commands_work_beside_a_running_server() {
    exercise(&mut with_a_request(), Pupca::cli, |_| ());
}

#[test]
fn commands_work_with_no_server_even_after_a_crash() {
    let mut pupca = with_a_request();
    pupca.kill();
    exercise(&mut pupca, Pupca::cli, Pupca::start);
}

#[test]
fn commands_work_from_elsewhere_with_an_admins_certificate() {
    let mut pupca = with_a_request();
    pupca.generate("ops", &["--role", "admin"]);
    exercise(&mut pupca, |pupca, args| remote(pupca, "ops", args), |_| ());
}

#[test]
fn a_remote_command_says_whether_it_was_refused_or_could_not_run() {
    let mut pupca = with_a_request();
    pupca.generate("viewer", &["--role", "reader"]);
    remote(&pupca, "viewer", &["list"]).success().says("waiting");
    remote(&pupca, "viewer", &["sign", "waiting"]).exits(1).says("admin");
    remote(&pupca, "missing", &["list"]).exits(2).says("missing.");
    pupca.file("generated/ca.pem", certs_fixtures::Cadir::two_tier().bundle());
    remote(&pupca, "viewer", &["list"]).exits(2).says("certificate");
    pupca.stop();
    remote(&pupca, "viewer", &["list"]).exits(2).says(&pupca.url());
}

#[test]
fn generate_never_replaces_a_certificate_or_its_key_file() {
    let pupca = Pupca::serve(&[]);
    let first = pupca.generate("db", &[]);
    let key = read(pupca.path("generated/db.key"));
    pupca.cli(&["generate", "db", "--out", "elsewhere"]).exits(1).says("already has a signed certificate");
    assert_ne!(pupca.cli(&["generate", "db", "--out", "generated"]).code, 0);
    assert_eq!((pupca.client().certificate("db").unwrap(), read(pupca.path("generated/db.key"))), (first.cert, key));
    assert_ne!(pupca.cli(&["generate", "../escape", "--out", "generated"]).code, 0);
    assert!(!pupca.path("escape.key").exists());
}

#[test]
fn the_inventory_pages_through_every_node_once() {
    let pupca = Pupca::autosigning();
    let certs: Vec<_> = (0..7).map(|number| pupca.enrol(&format!("node{number}"))).collect();
    let (mut seen, mut query) = (Vec::new(), "limit=3".to_owned());
    for size in [3, 3, 1] {
        let page = pupca.admin().get(&format!("/api/v1/nodes?{query}")).expect(200).json();
        assert_eq!((page["items"].as_array().unwrap().len(), page["next"].is_null()), (size, size == 1));
        seen.extend_from_slice(page["items"].as_array().unwrap());
        query = format!("limit=3&cursor={}", page["next"].as_str().unwrap_or_default());
    }
    for (node, identity) in seen.iter().zip(&certs) {
        assert_eq!(node["certname"], identity.cert.name());
        assert_eq!(u128::from_str_radix(node["current"]["serial"].as_str().unwrap(), 16), Ok(identity.cert.serial()));
        let not_after: jiff::Timestamp = node["current"]["not_after"].as_str().unwrap().parse().unwrap();
        assert_eq!(not_after.as_second(), identity.cert.not_after());
    }
    let missing = pupca.admin().get("/api/v1/nodes/nobody").expect(404);
    assert_eq!(missing.header("content-type"), Some("application/problem+json"));
}
