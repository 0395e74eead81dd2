//! `export-cadir`, checked without Puppet Server.

use std::os::unix::fs::PermissionsExt;

use certs_fixtures::{Cadir, Cert, Crl, Key, KeyType, Request};
use pupca_tests::{Pupca, read};

use crate::Estate;

#[test]
fn an_export_holds_what_was_adopted_and_all_that_happened_since() {
    let estate = Estate::on(Cadir::two_tier_with(KeyType::Rsa2048));
    let pupca = Pupca::adopt(&estate.cadir, &["--autosign", "all"]);
    let [new, gone] = ["new", "gone"].map(|name| pupca.enrol(name));
    let renewed = Cert::from_pem(&pupca.client_as(&estate.web).renew().expect(200).text());
    let held = Request::new("held").alt_names(["www"]);
    pupca.client().submit(&held).expect(400);
    pupca.cli(&["clean", "gone"]).success();
    pupca.cli(&["export-cadir", "out"]).success();

    let file = |name: &str| read(pupca.path("out").join(name));
    assert_eq!(file("ca_crt.pem"), estate.cadir.bundle());
    for (name, issuer) in ["ca_key.pem", "root_key.pem"].iter().zip(&estate.cadir.chain) {
        assert!(issuer.cert.is_for(&Key::from_pem(&file(name))));
        assert_eq!(pupca.path("out").join(name).metadata().unwrap().permissions().mode() & 0o007, 0);
    }
    assert_eq!([file("signed/new.pem"), file("signed/web.pem")], [new.cert.pem(), renewed.pem()]);
    assert_eq!([file("requests/held.pem"), file("requests/waiting.pem")], [held.pem(), estate.waiting.pem()]);
    assert!(!pupca.path("out/signed/gone.pem").exists());
    let revoked = [&estate.revoked, &estate.cleaned, &gone].map(|identity| identity.cert.serial());
    assert_eq!(Crl::from_pem(&file("ca_crl.pem")).serials(), revoked);

    let hex = |text: &str| u128::from_str_radix(text.trim().trim_start_matches("0x"), 16).unwrap();
    let listed: Vec<_> = file("inventory.txt").lines().map(|line| hex(line.split(' ').next().unwrap())).collect();
    for cert in [&estate.web_before.cert, &estate.deleted.cert, &estate.web.cert, &renewed, &new.cert, &gone.cert] {
        assert!(listed.contains(&cert.serial()), "{cert:?} is not in the inventory");
    }
    // Puppet Server reads its counter as a signed 32-bit number.
    let adopted_counter = hex(&read(pupca.path("adopted/serial")));
    assert!((adopted_counter..1 << 31).contains(&hex(&file("serial"))));
}

#[test]
fn an_export_of_a_stopped_ca_can_be_adopted_again() {
    let mut first = Pupca::autosigning();
    let [kept, revoked] = ["kept", "revoked"].map(|name| first.enrol(name));
    first.client_as(&kept).renew().expect(200);
    first.cli(&["revoke", "revoked"]).success();
    let statuses = |pupca: &Pupca| pupca.admin().get("/puppet-ca/v1/certificate_statuses/all").expect(200).json();
    let before = statuses(&first);
    first.stop();
    let second = Pupca::empty();
    first.cli(&["export-cadir", &pupca_tests::arg(second.path("ca"))]).success();
    second.cli(&["init", "--from-cadir", "ca"]).success();
    let second = second.serving(&[]);
    assert_eq!(statuses(&second), before);
    assert!(second.client_as(&kept).is_accepted() && !second.client_as(&revoked).is_accepted());
    second.cli(&["revoke", "kept"]).success();
    assert!(second.client().crl().revokes(&kept.cert));
}

#[test]
fn an_export_never_writes_over_another_cadir() {
    let pupca = Pupca::autosigning();
    let key = pupca.file("out/ca_key.pem", "somebody's key");
    pupca.cli(&["export-cadir", "out"]).exits(2).says("out");
    assert_eq!(read(key), "somebody's key");
}
