//! Routes whose answers Puppet Server 7 cannot vouch for: those of version 8, and pupca's own promises.

use certs_fixtures::{Cadir, DAY, Leaf, Request, fingerprint};
use pupca_tests::{CA, Call, Pupca};
use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::{Value, json};

fn names(statuses: &Value) -> Vec<&str> {
    statuses.as_array().unwrap().iter().map(|status| status["name"].as_str().unwrap()).collect()
}

#[test]
fn a_status_describes_the_certificate_or_request() {
    let pupca = Pupca::serve(&["--allow-alt-names", "--allow-authorization-extensions"]);
    let request = Request::new("web").alt_names(["www", "2001:db8::10"]).extension("pp_auth_role", "deployer");
    pupca.client().submit(&request).expect(200);
    let status = pupca.admin().status("web").expect(200).json();
    assert_eq!(status["fingerprints"]["SHA256"], fingerprint(request.der()));
    assert_eq!(status["subject_alt_names"], json!(["IP:2001:db8:0:0:0:0:0:10", "DNS:www"]));
    assert_eq!(status.get("serial_number"), None);

    pupca.admin().set_state("web", "signed").expect(204);
    let (cert, status) = (pupca.client().collect(&request).cert, pupca.admin().status("web").json());
    assert_eq!(status["fingerprint"], cert.fingerprint());
    assert_eq!(status["serial_number"].as_u64().map(u128::from), Some(cert.serial()));
    assert_eq!(status["authorization_extensions"], json!({"pp_auth_role": "deployer"}));
    let not_after = jiff::Timestamp::from_second(cert.not_after()).unwrap();
    assert_eq!(status["not_after"], not_after.to_string().replace('Z', "UTC"));
}

#[test]
fn a_long_listing_is_streamed_whole_with_requests_first() {
    let mut cadir = Cadir::two_tier();
    for number in 0..1500 {
        cadir.issue(&format!("node{number:04}"));
    }
    cadir.revoke("node0007");
    cadir.add_request(&Request::new("zulu"));
    let pupca = Pupca::adopt(&cadir, &[]);
    let list = |query| pupca.admin().get(&format!("{CA}/certificate_statuses/any_key{query}")).expect(200);
    assert_eq!(list("").header("transfer-encoding"), Some("chunked"));
    let all = list("").json();
    assert_eq!((names(&all).len(), names(&all)[0]), (1501, "zulu"));
    assert_eq!(names(&list("?state=requested").json()), ["zulu"]);
    assert_eq!(names(&list("?state=revoked").json()), ["node0007"]);
    assert_eq!(names(&list("?state=signed").json()).len(), 1499);
}

#[test]
fn a_newer_cli_finds_the_version_it_needs_and_signs_in_bulk() {
    let pupca = Pupca::serve(&[]);
    let services = pupca.client().get("/status/v1/services").expect(200).json();
    let version = services["ca"]["service_version"].as_str().unwrap();
    let numbers: Vec<u32> = version.split(['.', '-', '+', ' ']).take(3).map(|part| part.parse().unwrap()).collect();
    assert!(numbers.len() == 3 && numbers >= vec![8, 4, 0], "{version}");

    for request in [Request::new("a"), Request::new("b"), Request::new("c"), Request::new("d").alt_names(["x"])] {
        pupca.client().submit(&request).expect(200);
    }
    let sign = |route, body| pupca.admin().post_json(&format!("{CA}/{route}"), body);
    let some = sign("sign", json!({"certnames": ["a", "d", "nobody"]})).expect(200).json();
    assert_eq!(some, json!({"signed": ["a"], "no-csr": ["nobody"], "signing-errors": ["d"]}));
    let rest = sign("sign/all", json!({})).expect(200).json();
    assert_eq!(rest, json!({"signed": ["b", "c"], "no-csr": [], "signing-errors": ["d"]}));
    sign("sign", json!({"certnames": "a"})).expect(422);
    sign("sign", json!({"certnames": [1]})).expect(422);
    assert_eq!(["a", "b", "c", "d"].map(|name| pupca.admin().state(name)), ["signed", "signed", "signed", "requested"]);
}

#[test]
fn deleting_a_request_frees_its_name_and_spares_certificates() {
    let pupca = Pupca::serve(&[]);
    let delete = |name| pupca.admin().delete(&format!("{CA}/certificate_request/{name}"));
    pupca.client().submit(&Request::new("web")).expect(200);
    delete("web").expect(204);
    delete("web").expect(404);
    pupca.client().submit(&Request::new("web")).expect(200);
    let signed = pupca.generate("db", &[]);
    delete("db").expect(404);
    assert!(pupca.client_as(&signed).is_accepted());
}

#[test]
fn a_name_known_only_from_the_inventory_can_be_revoked() {
    let mut cadir = Cadir::two_tier();
    let certs = ["a", "b", "c"].map(|name| cadir.issue_inventory_only(Leaf::new(name)).cert);
    let pupca = Pupca::adopt(&cadir, &[]);
    pupca.admin().set_state("a", "revoked").expect(204);
    pupca.admin().delete(&format!("{CA}/certificate_status/b")).expect(204);
    pupca.admin().put_json(&format!("{CA}/clean"), json!({"certnames": ["c"]})).says("Successfully cleaned");
    assert_eq!(pupca.client().crl().serials(), certs.map(|cert| cert.serial()));
}

#[test]
fn a_304_needs_a_copy_made_five_minutes_after_the_change() {
    let pupca = Pupca::autosigning();
    let (client, crl) = (pupca.client(), "certificate_revocation_list/ca");
    let created = pupca.now();
    pupca.enrol("web");
    client.crl();
    pupca.advance_clock(DAY);
    for route in [crl, "certificate/ca", "certificate/web"] {
        client.get_if_modified(route, created - 3600).expect(200).says("-----BEGIN");
        assert_eq!(client.get_if_modified(route, pupca.now()).status, 304, "{route}");
        client.send(&Call::new("GET", &format!("{CA}/{route}")).header("If-Modified-Since", "yesterday")).expect(200);
    }
    let before = pupca.now();
    pupca.admin().set_state("web", "revoked").expect(204);
    // An agent whose clock is fast fetched the old CRL a moment ago.
    client.get_if_modified(crl, before + 299).expect(200);
    pupca.advance_clock(3600);
    client.get_if_modified(crl, before + 299).expect(200);
    client.get_if_modified(crl, pupca.now()).expect(304);
}

#[test]
fn a_revocation_that_cannot_be_recorded_is_a_server_error() {
    let mut pupca = Pupca::autosigning();
    let web = pupca.enrol("web");
    pupca.stop();
    // With its signal ignored, a write past the file size limit fails as it does on a full disk.
    pupca.wrapper = ["sh", "-c", r#"trap "" XFSZ; exec "$@""#, "sh"].map(String::from).into();
    pupca.start();
    let limit = Rlimit { current: Some(1), maximum: None };
    prlimit(Pid::from_raw(pupca.process().pid() as i32), Resource::Fsize, limit).unwrap();
    for answer in [
        pupca.admin().set_state("web", "revoked"),
        pupca.admin().delete(&format!("{CA}/certificate_status/web")),
        pupca.admin().put_json(&format!("{CA}/clean"), json!({"certnames": ["web"]})),
    ] {
        assert!(answer.status >= 500, "{answer:?}");
    }
    pupca.kill();
    pupca.start();
    assert_eq!(pupca.client().certificate("web"), Some(web.cert));
}
