//! A legacy certificate may enrol and check in for its own name, and nothing more.

use pupca_tests::fixtures::{Cadir, Identity, Issuer, Leaf, Request};
use pupca_tests::{CA, Call};
use serde_json::json;

use crate::estate::{Estate, WEB, check_in, on_legacy, probed};

#[test]
fn a_legacy_admin_is_no_admin_here() {
    let mut estate = Estate::new("all");
    let legacy_admin = estate.known(Leaf::new("puppet.example.com").cli_auth());
    assert_powerless(&estate, &legacy_admin);
}

#[test]
fn the_issuer_name_and_serial_of_one_of_our_admins_confer_nothing() {
    let mut estate = Estate::new("all");
    let admin = estate.pupca.generate("admin.example.com", &["--role", "admin"]);
    let ours = pupca_tests::fixtures::Cert::from_pem(&estate.pupca.client().bundle());
    let namesake = Issuer::root(Leaf::new(ours.name()).serial(1));
    assert_eq!(namesake.cert.subject_der(), ours.subject_der());
    estate.legacy = Cadir::from_chain(vec![namesake]);
    let twin = estate.known(Leaf::new("admin.example.com").serial(admin.cert.serial()).cli_auth());

    assert_powerless(&estate, &twin);
    assert!(!estate.gets_signed(&Request::new("admin.example.com"), Some(&twin)));

    // Nor does revoking the twin touch ours.
    estate.legacy.revoke("admin.example.com");
    estate.import();
    estate.pupca.client_as(&admin).get("/api/v1/nodes").expect(200);
}

#[track_caller]
fn assert_powerless(estate: &Estate, legacy: &Identity) {
    let pupca = &estate.pupca;
    pupca.enrol(WEB);
    // This shows that the certificate is recognised, so the refusals below are not those of an anonymous caller.
    check_in(pupca, legacy, on_legacy()).expect(200);
    let journal = pupca.journal();

    let calls = [
        Call::new("GET", &format!("{CA}/certificate_statuses/any")),
        Call::new("GET", &format!("{CA}/certificate_status/{WEB}")),
        Call::new("PUT", &format!("{CA}/certificate_status/{WEB}")).json(json!({"desired_state": "revoked"})),
        Call::new("DELETE", &format!("{CA}/certificate_status/{WEB}")),
        Call::new("PUT", &format!("{CA}/clean")).json(json!({"certnames": [WEB]})),
        Call::new("POST", &format!("{CA}/sign/all")).json(json!({})),
        Call::new("PUT", &format!("{CA}/certificate_revocation_list")).body("text/plain", estate.legacy.crl_chain()),
        Call::new("GET", &format!("{CA}/expirations")),
        Call::new("POST", &format!("{CA}/certificate_renewal")),
        Call::submit("other.example.com", Request::new("other.example.com").pem()),
        Call::submit(WEB, Request::new(WEB).pem()),
        Call::new("POST", &format!("/api/v1/nodes/{WEB}/check-in")).json(probed(true)),
        Call::new("GET", "/api/v1/nodes"),
        Call::new("GET", &format!("/api/v1/nodes/{}", legacy.cert.name())),
    ];
    for call in calls {
        let response = pupca.client_as(legacy).send(&call);
        assert_eq!(response.status, 403, "{} {}: {response:?}", call.method, call.path);
    }
    assert_eq!(pupca.journal(), journal);
}
