//! The CRL chain.

use certs_fixtures::{Cadir, Crl, DAY, Issuer, KeyType, Leaf, YEAR, now};
use pupca_tests::{CA, Call, Pupca, Response, in_parallel};
use serde_json::json;

fn upload(pupca: &Pupca, pem: String) -> Response {
    pupca.admin().send(&Call::new("PUT", &format!("{CA}/certificate_revocation_list")).body("text/plain", pem))
}

fn ancestors(pupca: &Pupca) -> Vec<Crl> {
    Crl::all(&pupca.client().crl_chain()).split_off(1)
}

#[test]
fn no_crl_served_after_a_revocation_lacks_it() {
    let pupca = Pupca::autosigning();
    in_parallel(24, |number| {
        let (name, client) = (format!("node{number}"), pupca.client());
        let (cert, before) = (client.enrol(&name).cert, client.crl());
        pupca.admin().set_state(&name, "revoked").expect(204);
        let after = client.crl();
        assert!(after.revokes(&cert) && after.number() > before.number());
    });
    assert_eq!(pupca.client().crl().serials().len(), 24);
}

#[test]
fn a_serial_is_listed_once_and_the_number_keeps_rising_after_adoption() {
    let mut cadir = Cadir::under_corporate_root(KeyType::P256);
    let [old, new] = ["old", "new"].map(|name| cadir.issue(name).cert.serial());
    (0..5).for_each(|_| cadir.revoke("old"));
    let pupca = Pupca::adopt(&cadir, &[]);
    for verb in ["revoke", "revoke", "clean"] {
        pupca.cli(&[verb, "old", "new"]).success();
    }
    assert_eq!(pupca.client().crl().serials(), [old, new]);
    assert!(pupca.client().crl().number() > cadir.crl().number());
    assert_eq!(ancestors(&pupca), Crl::all(&pupca_tests::read(pupca.path("adopted/ca_crl.pem")))[1..]);
}

#[test]
fn expired_serials_leave_the_crl() {
    let pupca = Pupca::autosigning();
    let brief = pupca.generate("brief", &["--ttl", "10d"]);
    let [lasting, later] = ["lasting", "later"].map(|name| pupca.enrol(name).cert);
    pupca.cli(&["revoke", "brief", "lasting"]).success();
    assert!(pupca.client().crl().revokes(&brief.cert));
    pupca.advance_clock(YEAR);
    pupca.cli(&["revoke", "later"]).success();
    let crl = pupca.client().crl();
    assert!(!crl.revokes(&brief.cert) && crl.revokes(&lasting) && crl.revokes(&later));
    assert_eq!(pupca.admin().state("brief"), "revoked");
}

#[test]
fn a_bulk_clean_makes_one_new_crl_and_polling_makes_none() {
    let pupca = Pupca::autosigning();
    let names: Vec<_> = (0..50).map(|number| pupca.enrol(&format!("node{number}")).cert.name()).collect();
    let before = pupca.client().crl();
    // Each ECDSA signature is different, so the distinct CRLs count the signatures.
    let seen = in_parallel(4, |number| {
        if number == 0 {
            pupca.admin().put_json(&format!("{CA}/clean"), json!({"certnames": names})).expect(200);
        }
        (0..20).map(|_| pupca.client().crl()).collect::<Vec<_>>()
    });
    let after = pupca.client().crl();
    assert_eq!(after.serials().len(), 50);
    assert!(seen.iter().flatten().all(|crl| *crl == before || *crl == after));
}

#[test]
fn the_crl_is_signed_again_long_before_it_expires() {
    let mut cadir = Cadir::single_tier(KeyType::P256);
    cadir.crl_next_update = now() + 10 * DAY;
    let pupca = Pupca::adopt(&cadir, &[]);
    assert!(pupca.client().crl().next_update() > now() + 14 * YEAR);
    pupca.advance_clock(14 * YEAR);
    pupca_tests::eventually("the CRL is fresh", || pupca.client().crl().next_update() > pupca.now() + 5 * YEAR);
}

#[test]
fn an_upload_replaces_an_ancestors_crl_only_with_a_newer_genuine_one() {
    let mut cadir = Cadir::under_corporate_root(KeyType::P256);
    let web = cadir.issue("web");
    let mut pupca = Pupca::adopt(&cadir, &[]);
    let [signer, issuing, root] = [0, 1, 2].map(|depth| &cadir.chain[depth]);
    let crl = |issuer: &Issuer, number| issuer.crl(number, &[web.cert.serial()], now() + YEAR);
    let newest = [crl(issuing, 7), crl(root, 3)];
    upload(&pupca, [&newest[1], &crl(issuing, 6), &newest[0]].map(Crl::pem).concat()).expect(200);
    assert_eq!(ancestors(&pupca), newest);

    let forger = Issuer::root(Leaf::new(issuing.cert.name()));
    for ignored in [crl(issuing, 6), crl(signer, 99), crl(&forger, 99), issuing.crl(99, &[], now() - DAY)] {
        assert!(upload(&pupca, ignored.pem()).status < 500);
    }
    upload(&pupca, "no CRL here".into()).expect(400);
    pupca.kill();
    pupca.start();
    assert_eq!(ancestors(&pupca), newest);
    assert!(!pupca.client().crl().revokes(&web.cert));
}

#[test]
fn an_uploaded_crl_reaches_agents_that_poll() {
    let cadir = Cadir::two_tier();
    let pupca = Pupca::adopt(&cadir, &[]);
    pupca.client().crl();
    pupca.advance_clock(DAY);
    let (route, fetched) = ("certificate_revocation_list/ca", pupca.now());
    pupca.client().get_if_modified(route, fetched).expect(304);
    let fresh = cadir.chain[1].crl(1, &[], now() + 9 * YEAR).pem();
    upload(&pupca, fresh.clone()).expect(200);
    pupca.client().get_if_modified(route, fetched).expect(200).says(&fresh);
}
