//! What autosign never grants, who keeps a name, and what removing a certificate does.

use certs_fixtures::{Cert, Request};
use pupca_tests::{CA, Pupca};
use serde_json::json;

#[track_caller]
fn assert_held(pupca: &Pupca, request: &Request, code: &str) {
    pupca.client().submit(request);
    assert_eq!(pupca.client().certificate(&request.name), None);
    assert_eq!(pupca.held_for(&request.name), code, "{}", request.name);
}

#[test]
fn autosign_grants_no_alt_name_or_authorization_whatever_manual_signing_allows() {
    let pupca = Pupca::serve(&["--autosign", "all", "--allow-alt-names", "--allow-authorization-extensions"]);
    let alt_names = ["www", "*.example.com", "192.0.2.1", "::1", "email:a@example.com", "URI:spiffe://example.com/a"];
    for (number, alt_name) in alt_names.into_iter().enumerate() {
        assert_held(&pupca, &Request::new(format!("alt{number}")).alt_names([alt_name]), "alt-names");
    }
    for name in ["pp_authorization", "pp_auth_role", "pp_cli_auth", "1.3.6.1.4.1.34380.1.3.99"] {
        assert_held(&pupca, &Request::new(name).extension(name, "true"), "authorization-extensions");
    }
    let ca = Request::new("sub-ca").raw_extension("2.5.29.19", true, &[0x30, 3, 1, 1, 0xff]);
    assert_held(&pupca, &ca, "forbidden-extensions");
    assert_eq!(pupca.enrol(Request::new("plain").alt_names(["plain"])).cert.alt_names(), ["plain"]);
}

#[test]
fn reserved_names_wait_for_an_admin() {
    let pupca = Pupca::serve(&["--autosign", "all", "--name", "ca.example.com", "--reserve", "*.infra.example.com"]);
    pupca.generate("compiler", &["--alt-names", "pool.example.com,192.0.2.9"]);
    for name in ["ca.example.com", "puppet", "localhost", "db.infra.example.com", "pool.example.com", "192.0.2.9"] {
        assert_held(&pupca, &Request::new(name), "reserved-name");
    }
    pupca.cli(&["list"]).success().says("reserved");
    pupca.cli(&["sign", "db.infra.example.com"]).success();
    assert!(pupca.client().certificate("db.infra.example.com").is_some());
}

#[test]
fn an_alt_name_is_reserved_only_while_its_certificate_lives() {
    let mut pupca = Pupca::autosigning();
    pupca.generate("compiler", &["--alt-names", "pool"]);
    pupca.kill();
    pupca.start();
    let request = Request::new("pool");
    assert_held(&pupca, &request, "reserved-name");
    pupca.cli(&["revoke", "compiler"]).success();
    pupca.enrol(&request);
}

#[test]
fn a_second_key_is_recorded_as_a_conflict_and_replaces_nothing() {
    let pupca = Pupca::autosigning();
    let (first, second) = (pupca.enrol("web"), Request::new("web"));
    pupca.client().submit(&second).expect(400).says("web already has a signed certificate");
    pupca.client_as(&first).submit(&second).expect(400);
    assert_eq!(pupca.client().certificate("web").unwrap(), first.cert);
    pupca.cli(&["history", "web"]).success().says("conflict");
    pupca.cli(&["list"]).success().says("conflict");

    pupca.cli(&["revoke", "web"]).success();
    pupca.client().submit(&second).expect(400).says("web already has a revoked certificate");
    pupca.cli(&["clean", "web"]).success();
    pupca.enrol(&second);
}

#[test]
fn a_second_key_does_not_displace_a_pending_request() {
    let pupca = Pupca::serve(&[]);
    let first = Request::new("web");
    pupca.client().submit(&first).expect(200);
    let refusal = pupca.client().submit(&Request::new("web")).expect(400);
    assert_eq!(refusal.text(), "web already has a requested certificate; ignoring certificate request");
    pupca.cli(&["sign", "web"]).success();
    pupca.client().collect(&first);
}

#[test]
fn every_way_of_removing_a_name_revokes_all_its_certificates() {
    let pupca = Pupca::autosigning();
    let ways: [&dyn Fn(&str); 5] = [
        &|name| drop(pupca.cli(&["revoke", name]).success()),
        &|name| drop(pupca.cli(&["clean", name]).success()),
        &|name| drop(pupca.admin().set_state(name, "revoked").expect(204)),
        &|name| drop(pupca.admin().delete(&format!("{CA}/certificate_status/{name}")).expect(204)),
        &|name| drop(pupca.admin().put_json(&format!("{CA}/clean"), json!({"certnames": [name]})).expect(200)),
    ];
    let bystander = pupca.enrol("bystander");
    for (number, remove) in ways.iter().enumerate() {
        let name = format!("node{number}");
        let first = pupca.enrol(&name);
        let renewed = Cert::from_pem(&pupca.client_as(&first).renew().expect(200).text());
        assert!(!pupca.client().crl().revokes(&first.cert), "renewal revoked");
        remove(&name);
        let crl = pupca.client().crl();
        assert!(crl.revokes(&first.cert) && crl.revokes(&renewed), "way {number}");
        assert!(!pupca.client_as(&first).is_accepted());
    }
    assert!(!pupca.client().crl().revokes(&bystander.cert));
}

#[test]
fn what_changes_nothing_writes_nothing() {
    let pupca = Pupca::autosigning();
    let (signed, waiting, rival) = (Request::new("a"), Request::new("b").alt_names(["x"]), Request::new("a"));
    pupca.enrol("c");
    let round = || {
        for request in [&signed, &waiting, &rival] {
            pupca.client().submit(request);
        }
        pupca.admin().set_state("c", "revoked").expect(204);
        pupca.client().crl();
        pupca.journal()
    };
    assert_eq!(round(), round());
}
