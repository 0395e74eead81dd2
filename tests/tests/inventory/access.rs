//! Every route, for every kind of caller.

use certs_fixtures::{Cadir, Keys, Leaf, Request};
use pupca_tests::{CA, Call, Client, Pupca};
use serde_json::{Value, json};
use std::collections::BTreeSet;

/// The name of both the agent and the legacy caller.
const OWN: &str = "node.example.com";

const EVERYONE: &[&str] = &["anonymous", "foreign", "revoked admin", "legacy", "agent", "reader", "admin"];
const ALL_BUT_LEGACY: &[&str] = &["anonymous", "foreign", "revoked admin", "agent", "reader", "admin"];
const CERTIFIED: &[&str] = &["agent", "reader", "admin"];
const ITSELF: &[&str] = &["legacy", "agent"];
const READERS: &[&str] = &["reader", "admin"];
const ADMINS: &[&str] = &["admin"];
const NOBODY: &[&str] = &[];

/// A method and a path, in which `{variable=value}` is sent as the value. Then a body, who is let in, and their status.
type Row = (&'static str, &'static str, Value, &'static [&'static str], u16);

#[rustfmt::skip]
fn table() -> Vec<Row> {
    let (none, names) = (|| Value::Null, |key: &str, name: &str| json!({key: [name]}));
    let request = |name| json!(Request::new(name).pem());
    vec![
        ("GET", "/api/v1/openapi.json", none(), EVERYONE, 200),
        ("GET", "/api/v1/nodes", none(), READERS, 200),
        ("GET", "/api/v1/nodes/{name=node.example.com}", none(), READERS, 200),
        ("GET", "/api/v1/nodes/{name=node.example.com}/certificates", none(), READERS, 200),
        ("GET", "/api/v1/certificates?serial=2A", none(), READERS, 200),
        ("GET", "/api/v1/summary", none(), READERS, 200),
        ("GET", "/api/v1/history", none(), READERS, 200),
        ("GET", "/api/v1/tokens", none(), READERS, 200),
        ("GET", "/api/v1/legacy", none(), READERS, 200),
        ("GET", "/api/v1/ca", none(), READERS, 200),
        ("POST", "/api/v1/select", json!({}), READERS, 200),
        ("POST", "/api/v1/migrate-check", json!({}), READERS, 200),
        ("POST", "/api/v1/nodes/{name=node.example.com}/check-in", json!({"side": "current"}), ITSELF, 200),
        ("POST", "/api/v1/nodes/{name=a}/check-in", json!({"side": "current"}), NOBODY, 0),
        ("POST", "/api/v1/sign", names("names", "a"), ADMINS, 200),
        ("DELETE", "/api/v1/nodes/{name=a}/conflicts", none(), ADMINS, 200),
        ("POST", "/api/v1/revoke", names("names", "a"), ADMINS, 200),
        ("POST", "/api/v1/clean", names("names", "a"), ADMINS, 200),
        ("POST", "/api/v1/nodes/{name=a}/generate", json!({"request": request("a")}), ADMINS, 200),
        ("POST", "/api/v1/certificates/{serial=2A}/revoke", none(), ADMINS, 404),
        ("POST", "/api/v1/tokens", json!({"name": "*"}), ADMINS, 200),
        ("POST", "/api/v1/tokens/{id=0123456789ab}/revoke", none(), ADMINS, 404),
        ("POST", "/api/v1/legacy/import", json!("no tarball"), ADMINS, 400),
        ("POST", "/api/v1/legacy/{key_id=0123456789012345678901234567890123456789}/retire", none(), ADMINS, 404),
        ("PUT", "/api/v1/ca", json!({"crls": "no PEM"}), ADMINS, 400),

        ("GET", "/status/v1/simple", none(), EVERYONE, 200),
        ("GET", "/status/v1/services", none(), EVERYONE, 200),
        ("GET", "/puppet-ca/v1/certificate/ca", none(), EVERYONE, 200),
        ("GET", "/puppet-ca/v1/certificate/node.example.com", none(), EVERYONE, 200),
        ("GET", "/puppet-ca/v1/certificate_revocation_list/ca", none(), EVERYONE, 200),
        ("PUT", "/puppet-ca/v1/certificate_request/e", request("e"), ALL_BUT_LEGACY, 200),
        ("GET", "/puppet-ca/v1/certificate_request/b", none(), EVERYONE, 200),
        ("GET", "/puppet-ca/v1/certificate_request/with-password", none(), ADMINS, 200),
        ("GET", "/puppet-ca/v1/expirations", none(), CERTIFIED, 200),
        ("POST", "/puppet-ca/v1/certificate_renewal", none(), CERTIFIED, 200),
        ("GET", "/puppet-ca/v1/certificate_status/b", none(), READERS, 200),
        ("GET", "/puppet-ca/v1/certificate_statuses/any", none(), READERS, 200),
        ("PUT", "/puppet-ca/v1/certificate_status/b", json!({"desired_state": "signed"}), ADMINS, 204),
        ("DELETE", "/puppet-ca/v1/certificate_status/b", none(), ADMINS, 204),
        ("DELETE", "/puppet-ca/v1/certificate_request/c", none(), ADMINS, 204),
        ("POST", "/puppet-ca/v1/sign", names("certnames", "d"), ADMINS, 200),
        ("PUT", "/puppet-ca/v1/clean", names("certnames", "d"), ADMINS, 200),
        ("POST", "/puppet-ca/v1/sign/all", none(), ADMINS, 200),
        ("PUT", "/puppet-ca/v1/certificate_revocation_list", json!("no PEM"), ADMINS, 400),
    ]
}

/// The path as OpenAPI writes it, and as it is sent.
fn forms(path: &str) -> (String, String) {
    let word = |word: &str| match word.strip_prefix('{').and_then(|word| word.strip_suffix('}')?.split_once('=')) {
        Some((variable, value)) => (format!("{{{variable}}}"), value.to_owned()),
        None => (word.split('?').next().unwrap().to_owned(), word.to_owned()),
    };
    let (template, sent): (Vec<_>, Vec<_>) = path.split('/').map(word).unzip();
    (template.join("/"), sent.join("/"))
}

/// A client for each of [`EVERYONE`]. The foreign and the legacy one claim to be admins of their own CAs.
fn callers(pupca: &Pupca) -> [Client; 7] {
    let mut legacy = Cadir::two_tier();
    let (old, foreign) = (legacy.issue(Leaf::new(OWN).cli_auth()), Cadir::two_tier().issue(Leaf::new(OWN).cli_auth()));
    pupca.cli(&["legacy", "import", &pupca.file("legacy.tar.gz", legacy.tarball(Keys::Omitted))]).success();
    let request = Request::new(OWN);
    pupca.client().submit(&request).expect(200);
    pupca.cli(&["sign", OWN]).success();
    let [revoked, reader, admin] = [("former", "admin"), ("reader", "reader"), ("admin", "admin")]
        .map(|(name, role)| pupca.client_as(&pupca.generate(name, &["--role", role, "--key-type", "p256"])));
    revoked.get("/api/v1/nodes").expect(200);
    pupca.cli(&["revoke", "former"]).success();
    let [foreign, old, agent] = [foreign, old, pupca.client().collect(&request)].map(|held| pupca.client_as(&held));
    [pupca.client(), foreign, revoked, old, agent, reader, admin]
}

#[test]
fn each_route_admits_exactly_its_callers() {
    let pupca = Pupca::serve(&[]);
    let callers = callers(&pupca);
    for request in ["a", "b", "c", "d"].map(Request::new) {
        pupca.client().submit(&request).expect(200);
    }
    pupca.client().submit(&Request::new("with-password").challenge_password("secret")).expect(200);

    for (method, path, body, admitted, status) in table() {
        let call = match body {
            Value::Null => Call::new(method, &forms(path).1),
            Value::String(text) => Call::new(method, &forms(path).1).body("text/plain", text),
            body => Call::new(method, &forms(path).1).json(body),
        };
        for (who, client) in EVERYONE.iter().zip(&callers) {
            let (journal, response) = (pupca.journal(), client.send(&call));
            let expected = if admitted.contains(who) { status } else { 403 };
            assert_eq!(response.status, expected, "{method} {path} for {who}: {response:?}");
            assert!(expected != 403 || pupca.journal() == journal, "{method} {path} for {who} changed something");
        }
    }
}

#[test]
fn the_table_has_every_route_of_the_api() {
    let document = Pupca::serve(&[]).client().get("/api/v1/openapi.json").expect(200).json();
    let mut served = BTreeSet::from(["GET /api/v1/openapi.json".to_owned()]);
    for (path, item) in document["paths"].as_object().unwrap() {
        served.extend(item.as_object().unwrap().keys().map(|method| format!("{} {path}", method.to_uppercase())));
    }
    let listed = table().into_iter().filter(|row| row.1.starts_with("/api/"));
    assert_eq!(listed.map(|(method, path, ..)| format!("{method} {}", forms(path).0)).collect::<BTreeSet<_>>(), served);
}

/// Puppet's routes have no document, so every word that their dispatcher quotes is tried as one.
#[test]
fn the_table_has_every_route_of_puppets() {
    let quoted = include_str!("../../../ca-server/src/http/puppet/mod.rs").split('"');
    let words: BTreeSet<_> =
        quoted.filter(|word| word.chars().all(|c| c.is_ascii_lowercase() || "_-".contains(c))).collect();
    let pupca = Pupca::serve(&[]);
    let (mut connection, mut served) = (pupca.client().connect().unwrap(), BTreeSet::new());
    for method in ["GET", "PUT", "POST", "DELETE", "PATCH"] {
        for (route, name) in words.iter().flat_map(|route| ["", "ca", "all", "a"].map(|name| (route, name))) {
            let answer = connection.send(&Call::new(method, &format!("{CA}/{route}/{name}"))).unwrap();
            served.extend((!answer.text().contains("there is no such route")).then_some((method, *route)));
        }
    }
    let listed =
        table().into_iter().filter_map(|(method, path, ..)| Some((method, path.strip_prefix(CA)?.split('/').nth(1)?)));
    assert_eq!(listed.collect::<BTreeSet<_>>(), served);
}
