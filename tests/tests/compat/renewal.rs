//! Renewal, and nodes that come back after a long time.

use certs_fixtures::{Cadir, Cert, DAY, Identity, Leaf, Request, YEAR, now};
use pupca_tests::{Pupca, assert_about};

#[track_caller]
fn renew(pupca: &Pupca, held: &Identity) -> Identity {
    Identity { cert: Cert::from_pem(&pupca.client_as(held).renew().expect(200).text()), key: held.key.clone() }
}

#[test]
fn renewal_keeps_the_key_names_and_extensions_and_revokes_nothing() {
    let pupca = Pupca::serve(&[]);
    let request = Request::new("web").alt_names(["www", "192.0.2.1"]).extension("pp_role", "wéb");
    let request = request.extension("pp_auth_role", "deployer");
    pupca.client().submit(&request).expect(200);
    pupca.cli(&["sign", "web", "--allow-alt-names", "--allow-authorization-extensions"]).success();
    let old = pupca.client().collect(&request);
    pupca.advance_clock(4 * YEAR);

    let new = renew(&pupca, &old);
    assert!(new.cert.is_for(&old.key) && new.cert.serial() != old.cert.serial());
    assert_eq!(new.cert.alt_names(), ["192.0.2.1", "web", "www"]);
    assert_eq!(["pp_role", "pp_auth_role"].map(|name| new.cert.extension(name).unwrap()), ["wéb", "deployer"]);
    assert_about(new.cert.not_after(), pupca.now() + 5 * YEAR);
    assert_eq!(pupca.client().certificate("web").unwrap(), new.cert);
    assert!(pupca.client().crl().serials().is_empty());
    assert!(pupca.client_as(&old).is_accepted() && pupca.client_as(&new).is_accepted());
}

#[test]
fn a_lost_renewal_answer_locks_nobody_out() {
    let mut pupca = Pupca::serve(&["--autosign", "all", "--renewal-ttl", "60d"]);
    let held = pupca.enrol(Request::new("web").auto_renew());
    pupca.advance_clock(31 * DAY);
    for _ in 0..50 {
        renew(&pupca, &held);
        pupca.advance_clock(1800);
    }
    pupca.kill();
    pupca.start();
    assert!(pupca.client_as(&held).is_accepted());
    let renewed = renew(&pupca, &held);
    pupca.advance_clock(40 * DAY);
    assert!(!pupca.client_as(&held).is_accepted() && pupca.client_as(&renewed).is_accepted());
}

#[test]
fn short_lives_go_only_to_agents_that_advertise_renewal() {
    let pupca = Pupca::serve(&["--autosign", "all", "--renewal-ttl", "60d"]);
    let modern = pupca.enrol(Request::new("modern").auto_renew());
    assert_about(modern.cert.not_after(), now() + 60 * DAY);
    assert_about(renew(&pupca, &modern).cert.not_after(), now() + 60 * DAY);
    assert_about(pupca.enrol("older").cert.not_after(), now() + 5 * YEAR);
}

#[test]
fn only_a_live_certificate_of_this_ca_renews() {
    let pupca = Pupca::serve(&["--autosign", "all", "--ttl", "10d"]);
    let [revoked, replaced, expired] = ["revoked", "replaced", "expired"].map(|name| pupca.enrol(name));
    pupca.cli(&["revoke", "revoked"]).success();
    pupca.cli(&["clean", "replaced"]).success();
    pupca.enrol("replaced");
    let (foreign, before) = (Cadir::two_tier().issue("expired"), pupca.journal());
    for identity in [&revoked, &replaced, &foreign] {
        pupca.client_as(identity).renew().expect(403);
    }
    pupca.client().renew().expect(403);
    assert_eq!(pupca.journal(), before);
    pupca.advance_clock(11 * DAY);
    pupca.client_as(&expired).renew().expect(403);
}

#[test]
fn an_adopted_certificate_renews_unless_its_name_went_to_another_key() {
    let mut cadir = Cadir::two_tier();
    let superseded = cadir.issue("web");
    let current = cadir.issue(Leaf::new("web").extension("pp_role", "web"));
    let pupca = Pupca::adopt(&cadir, &[]);
    pupca.client_as(&superseded).renew().expect(403);
    assert_eq!(renew(&pupca, &current).cert.extension("pp_role").unwrap(), "web");
}

#[test]
fn with_renewal_off_agents_get_the_404_that_they_ignore() {
    let pupca = Pupca::serve(&["--autosign", "all", "--no-renewal"]);
    pupca.client_as(&pupca.enrol(Request::new("web").auto_renew())).renew().expect(404);
}
