//! Who counts as an admin, and that a TLS connection carries no right of its own.

use certs_fixtures::{Cadir, Cert, DAY, Identity, Issuer, Key, Keys, Leaf, Request};
use pupca_tests::{CA, Call, Client, Pupca, arg};
use serde_json::json;

fn reads() -> Vec<Call> {
    let puppet = ["certificate_status/victim", "certificate_statuses/all"].map(|route| format!("{CA}/{route}"));
    let api = ["nodes", "nodes/victim"].map(|route| format!("/api/v1/{route}"));
    puppet.iter().chain(&api).map(|path| Call::new("GET", path)).collect()
}

fn writes() -> Vec<Call> {
    let call = |method, route| Call::new(method, &format!("{CA}/{route}"));
    vec![
        call("PUT", "certificate_status/waiting").json(json!({"desired_state": "signed"})),
        call("PUT", "certificate_status/victim").json(json!({"desired_state": "revoked"})),
        call("DELETE", "certificate_status/victim"),
        call("DELETE", "certificate_request/waiting"),
        call("PUT", "clean").json(json!({"certnames": ["victim"]})),
        call("POST", "sign").json(json!({"certnames": ["waiting"]})),
        call("POST", "sign/all").json(json!({})),
        call("PUT", "certificate_revocation_list").body("text/plain", ""),
    ]
}

/// A server with a signed `victim` and a pending `waiting`.
fn populated() -> Pupca {
    let pupca = Pupca::serve(&[]);
    pupca.generate("victim", &[]);
    pupca.client().submit(&Request::new("waiting")).expect(200);
    pupca
}

#[track_caller]
fn assert_forbidden(pupca: &Pupca, client: &Client, calls: &[Call]) {
    let before = pupca.journal();
    for call in calls {
        assert_eq!(client.send(call).status, 403, "{} {}", call.method, call.path);
    }
    assert_eq!(pupca.journal(), before);
}

#[track_caller]
fn assert_only_public(pupca: &Pupca, client: &Client) {
    assert_forbidden(pupca, client, &[reads(), writes()].concat());
    assert!(client.certificate("victim").is_some());
    assert_eq!(client.get("/status/v1/simple").text(), "running");
    client.crl();
}

#[test]
fn no_right_comes_from_a_certname_or_a_header() {
    let pupca = populated();
    assert_only_public(&pupca, &pupca.client());
    for name in ["admin", "puppet", "localhost", "pupca-reader"] {
        assert_only_public(&pupca, &pupca.client_as(&pupca.generate(name, &[])));
    }
    let admin = pupca.generate("ops", &["--role", "admin"]);
    let escaped = admin.cert.pem().replace('\n', "%0A").replace(' ', "%20").replace('+', "%2B");
    let claim = |call: Call| {
        call.header("X-Client-Verify", "SUCCESS").header("X-Client-DN", "CN=ops").header("X-Client-Cert", &escaped)
    };
    assert_forbidden(&pupca, &pupca.client(), &writes().into_iter().map(claim).collect::<Vec<_>>());
}

#[test]
fn a_reader_may_only_look_and_an_admin_may_act() {
    let pupca = populated();
    let [reader, admin] = ["reader", "admin"].map(|role| pupca.client_as(&pupca.generate(role, &["--role", role])));
    for call in reads() {
        reader.send(&call).expect(200);
        admin.send(&call).expect(200);
    }
    assert_forbidden(&pupca, &reader, &writes());
    for call in writes() {
        assert_ne!(admin.send(&call).status, 403, "{} {}", call.method, call.path);
    }
    assert_eq!(admin.state("waiting"), "signed");
}

#[test]
fn an_admin_of_another_ca_with_our_name_and_serial_is_nobody() {
    let pupca = populated();
    let ours = pupca.generate("ops", &["--role", "admin"]);
    let twin = Issuer::root(Leaf::new(Cert::from_pem(&pupca.client().bundle()).name()));
    let lookalike = twin.issue(Leaf::new("ops").serial(ours.cert.serial()).cli_auth());
    assert_only_public(&pupca, &pupca.client_as(&lookalike));
    assert!(!pupca.client_as(&lookalike).is_accepted());
}

#[test]
fn a_legacy_admin_may_only_enrol_its_own_name() {
    let (pupca, mut legacy) = (populated(), Cadir::two_tier());
    let client = pupca.client_as(&legacy.issue(Leaf::new("old-admin").cli_auth()));
    legacy.write(pupca.path("legacy"), Keys::Omitted);
    pupca.cli(&["legacy", "import", &arg(pupca.path("legacy"))]).success();
    assert_only_public(&pupca, &client);
    client.renew().expect(403);
    client.submit(&Request::new("somebody-else")).expect(403);
    client.submit(&Request::new("old-admin")).expect(200);
}

#[test]
fn an_admins_certificate_is_useless_without_its_key() {
    let pupca = populated();
    let borrowed = Identity { key: Key::p256(), ..pupca.generate("ops", &["--role", "admin"]) };
    for client in [pupca.client_as(&borrowed), pupca.client_as(&borrowed).tls12_only()] {
        assert!(client.try_send(&reads()[0]).is_err(), "the handshake succeeded");
    }
}

#[test]
fn revocation_reaches_open_and_resumed_connections() {
    let pupca = populated();
    let client = pupca.client_as(&pupca.generate("ops", &["--role", "admin"]));
    let mut open = client.connect().unwrap();
    open.send(&reads()[0]).unwrap().expect(200);
    pupca.admin().set_state("ops", "revoked").expect(204);
    open.send(&reads()[0]).unwrap().expect(403);
    assert_only_public(&pupca, &client);
}

#[test]
fn expiry_reaches_an_open_connection() {
    let pupca = populated();
    let client = pupca.client_as(&pupca.generate("ops", &["--role", "admin", "--ttl", "1d"]));
    let mut open = client.connect().unwrap();
    open.send(&reads()[0]).unwrap().expect(200);
    pupca.advance_clock(2 * DAY);
    open.send(&reads()[0]).unwrap().expect(403);
    assert_only_public(&pupca, &client);
}

#[test]
fn a_certificate_for_servers_alone_is_no_client() {
    let pupca = populated();
    assert!(!pupca.client_as(&pupca.generate("db", &["--usage", "server"])).is_accepted());
    assert!(pupca.client_as(&pupca.generate("job", &["--usage", "client"])).is_accepted());
}
