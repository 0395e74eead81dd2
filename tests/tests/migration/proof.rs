//! Who gets a name that the legacy CA knows.

use pupca_tests::fixtures::{Cadir, DAY, Leaf, Request, now};

use crate::estate::{Estate, WEB};

#[test]
fn a_stranger_cannot_get_a_legacy_name_when_proof_is_on() {
    for autosign in ["all,proven", "proven"] {
        let mut estate = Estate::new(autosign);
        let legacy = estate.known(WEB);
        assert!(!estate.gets_signed(&Request::new(WEB), None));
        if autosign == "all,proven" {
            assert_eq!(estate.hold(WEB), "proof-required");
        }

        estate.pupca.client_as(&legacy).enrol(WEB);
        assert_eq!(estate.continuity(WEB), "proven");
        assert_eq!(estate.pupca.client().pending(WEB), None);
        assert_eq!(estate.gets_signed(&Request::new("new.example.com"), None), autosign == "all,proven");
    }
}

#[test]
fn an_allow_list_does_not_give_away_a_legacy_name() {
    let mut estate = Estate::new("off");
    let list = estate.pupca.file("autosign.conf", "*.example.com\n");
    estate.pupca.restart_with(&["--autosign", &format!("list:{list},proven")]);
    estate.known(WEB);
    assert!(!estate.gets_signed(&Request::new(WEB), None));
    assert!(estate.gets_signed(&Request::new("new.example.com"), None));
}

#[test]
fn a_stranger_who_got_a_name_shows_as_a_conflict_and_loses_it_to_a_proof() {
    let mut estate = Estate::new("all");
    let legacy = estate.known(WEB);
    let stranger = estate.pupca.enrol(WEB);
    assert_eq!(estate.verdict(WEB), "unverified no-probe");

    let request = Request::new(WEB);
    assert!(!estate.gets_signed(&request, None));
    assert_eq!(estate.verdict(WEB), "unsafe key-conflict");

    let node = estate.pupca.client_as(&legacy).enrol(&request);
    let crl = estate.pupca.client().crl();
    assert!(crl.revokes(&stranger.cert) && !crl.revokes(&node.cert));
    assert_eq!(estate.verdict(WEB), "unverified no-probe");

    // Anybody can send a second key, so it must not count against a proven certificate.
    assert!(!estate.gets_signed(&Request::new(WEB).key(&stranger.key), None));
    assert_eq!(estate.verdict(WEB), "unverified no-probe");
}

#[test]
fn a_proof_replaces_a_lost_key() {
    let mut estate = Estate::new("proven");
    let legacy = estate.known(WEB);
    let lost = estate.migrate(&legacy);
    estate.migrate(&legacy);
    assert!(estate.pupca.client().crl().revokes(&lost.cert));
}

#[test]
fn a_proof_with_the_same_key_confirms_the_certificate_in_use() {
    let mut estate = Estate::new("all");
    let legacy = estate.known(WEB);
    let current = estate.pupca.enrol(WEB);
    assert!(!estate.gets_signed(&Request::new(WEB), None));
    assert_eq!(estate.continuity(WEB), "unproven");

    // The node's csr_attributes may have changed since it enrolled.
    let request = Request::new(WEB).key(&current.key).extension("pp_zone", "b");
    assert_eq!(estate.pupca.client_as(&legacy).enrol(&request).cert, current.cert);
    assert_eq!(estate.continuity(WEB), "proven");
    assert_eq!(estate.verdict(WEB), "unverified no-probe");
    assert!(estate.pupca.client().crl().serials().is_empty());

    let journal = estate.pupca.journal();
    estate.pupca.client_as(&legacy).enrol(&request);
    assert_eq!(estate.pupca.journal(), journal);
}

#[test]
fn a_proof_never_overrides_an_admins_revocation() {
    let mut estate = Estate::new("all,proven");
    let legacy = estate.known(WEB);
    let current = estate.migrate(&legacy);
    estate.pupca.cli(&["revoke", WEB]).success();

    for request in [Request::new(WEB), Request::new(WEB).key(&current.key)] {
        estate.pupca.client_as(&legacy).submit(&request).expect(400).says("revoked");
    }
    assert_eq!(estate.pupca.client().certificate(WEB), Some(current.cert));
    assert_eq!(estate.pupca.node(WEB)["state"], "revoked");
}

#[test]
fn a_proof_does_not_sign_while_autosign_is_off() {
    let mut estate = Estate::new("off");
    let legacy = estate.known(WEB);
    assert!(!estate.gets_signed(&Request::new(WEB), Some(&legacy)));
    estate.pupca.cli(&["sign", WEB]).success();
    assert_eq!(estate.continuity(WEB), "proven");
}

#[test]
fn only_a_valid_certificate_of_the_legacy_ca_is_a_proof() {
    let mut estate = Estate::new("all,proven");
    estate.legacy.issue("forged.example.com");
    let lookalike = Cadir::two_tier().issue("forged.example.com");
    let expired = estate.legacy.issue(Leaf::new("expired.example.com").expired());
    let early = estate.legacy.issue(Leaf::new("early.example.com").valid(now() + DAY, now() + 9 * DAY));
    let revoked = estate.legacy.issue("revoked.example.com");
    estate.legacy.revoke("revoked.example.com");
    // Puppet Server 7 revokes only the newest certificate of a name.
    let superseded = estate.legacy.issue("twice.example.com");
    estate.legacy.issue("twice.example.com");
    estate.legacy.revoke("twice.example.com");
    estate.import();

    for identity in [lookalike, expired, early, revoked, superseded] {
        let name = identity.cert.name();
        assert!(!estate.gets_signed(&Request::new(&name), Some(&identity)), "{name}");
    }
}

#[test]
fn a_legacy_certificate_issued_since_the_import_is_a_proof_and_is_recorded() {
    let mut estate = Estate::new("proven");
    estate.known("db.example.com");
    let legacy = estate.legacy.issue(WEB);
    estate.migrate(&legacy);
    assert_eq!(estate.pupca.node(WEB)["legacy"]["fingerprint"], legacy.cert.fingerprint());
    assert_eq!(estate.verdict(WEB), "safe");
}

#[test]
fn a_proof_grants_the_legacy_alt_names_except_reserved_ones() {
    let mut estate = Estate::serving(&["--autosign", "all", "--name", "ca.example.com", "--reserve", "*.pool.test"]);
    let cases = [
        ("www.example.com", "www.example.com", true),
        ("192.0.2.7", "192.0.2.7", true),
        ("shop.example.com", "bank.example.com", false),
        ("ca.example.com", "ca.example.com", false),
        ("*.example.com", "*.example.com", false),
        ("a.pool.test", "a.pool.test", false),
        ("puppet", "puppet", false),
    ];
    for (index, (had, asked, granted)) in cases.into_iter().enumerate() {
        let name = format!("node{index}.test");
        let legacy = estate.known(Leaf::new(&name).alt_names([had]));
        let request = Request::new(&name).alt_names([asked]);
        assert!(!estate.gets_signed(&request, None), "{asked}");
        assert_eq!(estate.gets_signed(&request, Some(&legacy)), granted, "{asked}");
        if granted {
            assert!(estate.pupca.client().collect(&request).cert.alt_names().contains(&asked.to_owned()));
        } else {
            assert_eq!(estate.hold(&name), "alt-names");
        }
    }
}
