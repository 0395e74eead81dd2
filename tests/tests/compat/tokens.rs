//! Enrolment tokens, sent as `challengePassword`.

use certs_fixtures::{DAY, Request, YEAR, from_pem};
use pupca_tests::{CA, Pupca, in_parallel};

struct Token {
    id: String,
    secret: String,
}

impl Token {
    #[track_caller]
    fn create(pupca: &Pupca, pattern: &str, args: &[&str]) -> Self {
        let made = pupca.cli(&[&["token", "create", "--json", "--name", pattern], args].concat()).success().json();
        let field = |name: &str| made[name].as_str().unwrap_or_else(|| panic!("no {name} in {made}")).to_owned();
        Self { id: field("id"), secret: field("token") }
    }

    fn request(&self, name: &str) -> Request {
        Request::new(name).challenge_password(&self.secret)
    }
}

#[track_caller]
fn assert_refused(pupca: &Pupca, request: &Request, why: &str) {
    pupca.client().submit(request).expect(200);
    assert_eq!(pupca.held_for(&request.name), "token-refused");
    let reason = pupca.node(&request.name)["request"]["reason"]["message"].to_string();
    assert!(reason.contains(why), "{reason}");
}

#[test]
fn a_token_enrols_one_matching_name_once() {
    let mut pupca = Pupca::serve(&[]);
    let token = Token::create(&pupca, "web*.example.com", &[]);
    assert_refused(&pupca, &token.request("db.example.com"), "only for web*.example.com");
    pupca.enrol(token.request("web1.example.com"));
    pupca.kill();
    pupca.start();
    assert_refused(&pupca, &token.request("web2.example.com"), "spent");
}

#[test]
fn a_token_expires_by_default_and_can_be_revoked() {
    let pupca = Pupca::serve(&[]);
    let [default, revoked] = [(); 2].map(|()| Token::create(&pupca, "*", &[]));
    let lasting = Token::create(&pupca, "*", &["--ttl", "2y"]);
    pupca.cli(&["token", "revoke", &revoked.id]).success();
    assert_refused(&pupca, &revoked.request("a"), "revoked");
    pupca.advance_clock(YEAR);
    assert_refused(&pupca, &default.request("b"), "expired");
    pupca.enrol(lasting.request("c"));
}

#[test]
fn a_wrong_secret_signs_nothing() {
    let pupca = Pupca::serve(&[]);
    let token = Token::create(&pupca, "*", &[]);
    let (stem, last) = token.secret.split_at(token.secret.len() - 1);
    let altered = format!("{stem}{}", if last == "0" { "1" } else { "0" });
    for (name, guess) in [("a", stem), ("b", &altered), ("c", &token.id), ("d", "")] {
        pupca.client().submit(&Request::new(name).challenge_password(guess)).expect(200);
        assert_eq!(pupca.client().certificate(name), None);
    }
    pupca.enrol(token.request("e"));
}

#[test]
fn retries_and_held_requests_spend_nothing() {
    let pupca = Pupca::serve(&[]);
    let token = Token::create(&pupca, "*", &["--uses", "2"]);
    pupca.client().submit(&token.request("greedy").alt_names(["www"])).expect(400);
    let first = token.request("first");
    in_parallel(8, |_| pupca.client().submit(&first));
    pupca.client().submit(&first);
    pupca.client().collect(&first);
    pupca.enrol(token.request("second"));
    assert_refused(&pupca, &token.request("third"), "spent");
}

#[test]
fn racing_agents_get_exactly_the_tokens_uses() {
    let pupca = Pupca::serve(&[]);
    let token = Token::create(&pupca, "*", &["--uses", "3"]);
    let signed = in_parallel(24, |number| {
        let request = token.request(&format!("node{number}"));
        pupca.client().submit(&request).expect(200);
        pupca.client().certificate(&request.name)
    });
    assert_eq!(signed.iter().flatten().count(), 3);
}

#[test]
fn a_token_grants_its_alt_names_and_nothing_more() {
    let pupca = Pupca::serve(&[]);
    let token = Token::create(&pupca, "*", &["--uses", "9", "--alt-names", "pool,192.0.2.1"]);
    let granted = pupca.enrol(token.request("a").alt_names(["pool", "192.0.2.1"]));
    assert_eq!(granted.cert.alt_names(), ["192.0.2.1", "a", "pool"]);
    for (request, code) in [
        (token.request("b").alt_names(["pool", "other"]), "alt-names"),
        (token.request("c").extension("pp_authorization", "true"), "authorization-extensions"),
        (token.request("puppet"), "reserved-name"),
    ] {
        pupca.client().submit(&request);
        assert_eq!(pupca.held_for(&request.name), code);
    }
}

#[test]
fn only_a_replace_token_gives_a_rebuilt_host_its_name_back() {
    let pupca = Pupca::autosigning();
    let old = pupca.enrol("web");
    pupca.client().submit(&Token::create(&pupca, "web", &[]).request("web")).expect(400);
    let token = Token::create(&pupca, "web", &["--replace"]);
    let new = pupca.enrol(token.request("web"));
    assert_eq!(pupca.client().crl().serials(), [old.cert.serial()]);
    pupca.client().submit(&token.request("web")).expect(400);
    assert!(pupca.client_as(&new).is_accepted() && !pupca.client_as(&old).is_accepted());
}

#[test]
fn a_replace_token_does_not_undo_a_later_revocation() {
    let pupca = Pupca::autosigning();
    pupca.enrol("web");
    let token = Token::create(&pupca, "web", &["--replace"]);
    pupca.advance_clock(60);
    pupca.cli(&["revoke", "web"]).success();
    pupca.client().submit(&token.request("web")).expect(400).says("revoked");
}

#[test]
fn a_secret_is_kept_in_no_form_even_when_its_request_is_held() {
    let pupca = Pupca::serve(&["--log-level", "debug"]);
    let token = Token::create(&pupca, "web*", &["--uses", "2"]);
    pupca.enrol(token.request("web1"));
    pupca.client().submit(&token.request("web2").alt_names(["www"])).expect(400);
    pupca.client().submit(&token.request("db")).expect(200);
    let listing = pupca.cli(&["token", "list"]).success().says(&token.id).text();
    let everything = [pupca.journal(), pupca.logs(), listing, pupca.cli(&["history", "--json"]).text()].concat();
    assert!(!everything.contains(&token.secret));
    // Base64 has three alignments. The ends of each depend on the neighbouring bytes.
    for offset in 0..3 {
        use base64::Engine;
        let encoded = base64::engine::general_purpose::STANDARD.encode(&token.secret[offset..]);
        assert!(!everything.replace("\\n", "").contains(&encoded[..encoded.len() - 4]), "a stored request holds it");
    }
}

#[test]
fn a_request_with_a_password_is_served_only_to_admins() {
    let pupca = Pupca::serve(&[]);
    let request = Request::new("web").challenge_password("for a policy program");
    pupca.client().submit(&request).expect(200);
    let reader = pupca.client_as(&pupca.generate("reader", &["--role", "reader"]));
    for client in [pupca.client(), pupca.client_as(&pupca.generate("node", &[])), reader] {
        client.get(&format!("{CA}/certificate_request/web")).expect(403);
    }
    assert_eq!(from_pem(&pupca.admin().pending("web").unwrap()), [request.der()]);
}

#[test]
fn a_waiting_agent_is_signed_once_it_sends_a_token() {
    let pupca = Pupca::serve(&[]);
    let request = Request::new("web");
    pupca.client().submit(&request).expect(200);
    pupca.advance_clock(DAY);
    pupca.enrol(Token::create(&pupca, "web", &[]).request("web").key(&request.key));
}
