//! Signing by hand.

use certs_fixtures::{DAY, Request, fingerprint, now};
use pupca_tests::{CA, Pupca, assert_about};
use serde_json::json;

fn waiting(args: &[&str], requests: &[&Request]) -> Pupca {
    let pupca = Pupca::serve(args);
    for request in requests {
        pupca.client().submit(request).expect(200);
    }
    pupca
}

fn powerful() -> [(Request, &'static str); 2] {
    [
        (Request::new("names").alt_names(["www"]), "--allow-alt-names"),
        (Request::new("rights").extension("pp_authorization", "true"), "--allow-authorization-extensions"),
    ]
}

#[test]
fn each_kind_of_power_needs_its_own_flag() {
    let [(names, names_flag), (rights, rights_flag)] = powerful();
    let pupca = waiting(&[], &[&names, &rights]);
    for (request, needed, other) in [(&names, names_flag, rights_flag), (&rights, rights_flag, names_flag)] {
        pupca.admin().set_state(&request.name, "signed").expect(409).says("disallowed");
        pupca.cli(&["sign", &request.name, other]).exits(1).says(needed);
        pupca.cli(&["sign", &request.name, needed]).success();
    }
    assert_eq!(pupca.client().collect(&names).cert.alt_names(), ["names", "www"]);
    assert_eq!(pupca.client().collect(&rights).cert.extension("pp_authorization").unwrap(), "true");
}

#[test]
fn a_server_setting_allows_the_same_to_puppets_own_cli() {
    for (allowed, flag) in powerful() {
        let pupca = Pupca::serve(&[flag]);
        for (request, _) in powerful() {
            pupca.client().submit(&request).expect(200);
            let expected = if request.name == allowed.name { 204 } else { 409 };
            pupca.admin().set_state(&request.name, "signed").expect(expected);
        }
    }
}

#[test]
fn a_role_comes_only_from_the_role_flag() {
    let admin = Request::new("admin").extension("pp_cli_auth", "true");
    let reader = Request::new("reader").extension("pp_auth_role", "pupca-reader");
    let plain = Request::new("plain");
    let pupca = waiting(&["--allow-authorization-extensions"], &[&admin, &reader, &plain]);
    for name in ["admin", "reader"] {
        pupca.admin().set_state(name, "signed").expect(409).says("not permitted");
        pupca.cli(&["sign", name, "--allow-authorization-extensions"]).exits(1).says("not permitted");
    }
    pupca.cli(&["sign", "admin", "--role", "reader"]).exits(1);
    for (request, role, revoking) in [(&reader, "reader", 403), (&admin, "admin", 404), (&plain, "admin", 404)] {
        pupca.cli(&["sign", &request.name, "--role", role]).success();
        let client = pupca.client_as(&pupca.client().collect(request));
        client.status("admin").expect(200);
        client.set_state("nobody", "revoked").expect(revoking);
    }
}

#[test]
fn a_lifetime_can_be_chosen_within_bounds() {
    let [by_cli, by_route] = ["a", "b"].map(Request::new);
    let pupca = waiting(&[], &[&by_cli, &by_route]);
    let sign = |ttl: i64| {
        let body = json!({"desired_state": "signed", "cert_ttl": ttl});
        pupca.admin().put_json(&format!("{CA}/certificate_status/b"), body).status
    };
    for absurd in [0, -5, i64::MAX] {
        assert!((400..500).contains(&sign(absurd)), "{absurd}");
    }
    assert_eq!(sign(3600), 204);
    assert_about(pupca.client().collect(&by_route).cert.not_after(), now() + 3600);
    pupca.cli(&["sign", "a", "--ttl", "90d"]).success();
    assert_about(pupca.client().collect(&by_cli).cert.not_after(), now() + 90 * DAY);
}

#[test]
fn a_fingerprint_pins_the_request_that_the_admin_checked() {
    let checked = Request::new("web");
    let changed = checked.clone().extension("pp_role", "vault");
    let pupca = waiting(&[], &[&checked, &changed]);
    pupca.cli(&["sign", "web", "--fingerprint", &fingerprint(checked.der())]).exits(1).says("fingerprint");
    assert_eq!(pupca.client().certificate("web"), None);
    pupca.cli(&["sign", "web", "--fingerprint", &fingerprint(changed.der()).to_lowercase()]).success();
}

#[test]
fn signing_all_leaves_doubtful_requests_and_says_so() {
    let requests = ["a", "b", "puppet", "contested"].map(Request::new);
    let pupca = waiting(&[], &requests.each_ref());
    pupca.client().submit(&Request::new("names").alt_names(["www"])).expect(200);
    pupca.client().submit(&Request::new("contested")).expect(400);
    pupca.cli(&["sign", "--all"]).exits(1).says("names").says("puppet").says("contested");
    let signed = ["a", "b", "puppet", "contested", "names"].map(|name| pupca.client().certificate(name).is_some());
    assert_eq!(signed, [true, true, false, false, false]);
}
