//! `ca extend` and `ca status`.

use std::process::Command;

use certs_fixtures::{Cadir, Cert, Crl, DAY, Issuer, Key, KeyType, Keys, Leaf, YEAR, now};
use pupca_tests::lab::Agent;
use pupca_tests::postgres::Postgres;
use pupca_tests::{Pupca, arg, assert_about, eventually, read, run};

use crate::openssl;

/// A CA of Puppet Server's with ten days left, and the root's key beside the data directory as `root.key`.
fn nearly_expired(tiers: usize) -> Pupca {
    let profile = |name, serial| Leaf::new(name).serial(serial).valid(now() - 5 * YEAR, now() + 10 * DAY);
    let root = Issuer::root(profile("Puppet Root CA", 1));
    let chain = [root.intermediate(profile("Puppet CA", 2)), root.clone()];
    let mut cadir = Cadir::from_chain(chain[2 - tiers..].into());
    cadir.crl_next_update = now() + 10 * DAY;
    let pupca = Pupca::adopt(&cadir, &["--autosign", "all"]);
    pupca.file("root.key", root.key.pem());
    pupca
}

/// Runs `ca extend`, and checks that nothing but the expiries changed.
#[track_caller]
pub fn extend(pupca: &Pupca, args: &[&str]) {
    let before = Cert::all(&pupca.client().bundle());
    pupca.cli(&[&["ca", "extend"], args].concat()).success().says("Update ca_fingerprint");
    let after = Cert::all(&pupca.client().bundle());
    let identity = |ca: &Cert| {
        (
            ca.subject_der(),
            ca.serial(),
            ca.public_der(),
            ca.not_before(),
            ca.parse().tbs_certificate().extensions().cloned(),
        )
    };
    assert_eq!(after.iter().map(identity).collect::<Vec<_>>(), before.iter().map(identity).collect::<Vec<_>>());
    after.iter().for_each(|ca| assert_about(ca.not_after(), pupca.now() + 15 * YEAR));
    let crls = Crl::all(&pupca.client().crl_chain());
    assert_eq!(crls.len(), after.len());
    crls.iter().for_each(|crl| assert_about(crl.next_update(), pupca.now() + 15 * YEAR));
}

#[test]
fn a_ca_with_ten_days_left_is_extended_while_it_runs() {
    for (tiers, args) in [(2, &["--root-key", "root.key"][..]), (1, &[])] {
        let pupca = nearly_expired(tiers);
        let veteran = pupca.enrol("veteran");
        pupca.advance_clock(60);
        pupca.cli(&["ca", "status"]).exits(1).says("expires in 9d").says("pupca ca extend");
        let fetched_at = pupca.now() + 600;
        pupca.advance_clock(1200);
        pupca.client().get_if_modified("certificate/ca", fetched_at).expect(304);

        extend(&pupca, args);
        pupca.cli(&["ca", "status"]).success();
        let bundle = pupca.client().get_if_modified("certificate/ca", fetched_at).expect(200).text();
        pupca.client().get_if_modified("certificate_revocation_list/ca", fetched_at).expect(200);
        eventually("ca.pem is the new bundle", || read(pupca.data_dir().join("ca.pem")) == bundle);
        pupca.advance_clock(20 * DAY);
        assert!(pupca.client_as(&veteran).trusting(&bundle, pupca.now()).is_accepted());
        pupca.cli(&["verify"]).success();
    }
}

#[test]
fn only_extending_asks_for_the_roots_key() {
    let mut pupca = Pupca::autosigning();
    std::fs::rename(pupca.data_dir().join("keys/root.key"), pupca.path("offline.key")).unwrap();
    pupca.restart();
    pupca.enrol("web1");
    for command in [&["revoke", "web1"][..], &["ca", "status"], &["backup", "backup"], &["verify"]] {
        pupca.cli(command).success();
    }
    let bundle = pupca.client().bundle();
    pupca.cli(&["ca", "extend"]).exits(2).says("--root-key");
    pupca
        .cli(&["ca", "extend", "--root-key", &pupca.file("wrong.key", Key::p256().pem())])
        .exits(2)
        .says("not the key of");
    assert_eq!(pupca.client().bundle(), bundle);
    pupca.advance_clock(YEAR / 2);
    extend(&pupca, &["--root-key", "offline.key"]);
    assert!(!pupca.data_dir().join("keys/root.key").exists());
}

#[test]
fn an_expired_ca_is_revived_with_no_server_and_never_shortened() {
    let mut pupca = Pupca::autosigning();
    pupca.stop();
    pupca.advance_clock(16 * YEAR);
    pupca.cli(&["ca", "status"]).exits(1).says("has expired");
    let expiry = || Cert::from_pem(&read(pupca.data_dir().join("ca.pem"))).not_after();
    for ttl in ["20y", "1y"] {
        pupca.cli(&["ca", "extend", "--ttl", ttl]).success();
        assert_about(expiry(), pupca.now() + 20 * YEAR);
    }
    pupca.cli(&["ca", "status"]).success();
    pupca.cli(&["ca", "status", "--warn-within", "21y", "--json"]).exits(1).json();
}

#[test]
fn under_an_outside_root_it_points_to_a_request() {
    let pupca = Pupca::adopt(&Cadir::under_corporate_root(KeyType::P256), &[]);
    pupca.cli(&["ca", "extend"]).exits(2).says("pupca ca csr");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn it_reaches_every_replica_without_a_restart() {
    let postgres = Postgres::running();
    let database = postgres.database();
    let [first, second] = [(); 2].map(|()| Pupca::empty().with_env("PUPCA_DATABASE_URL", &database));
    first.cli(&["init", "--key-type", "p256"]).success();
    let second = second.serving(&["--ca-key", &arg(first.data_dir().join("keys/ca.key"))]);
    let first = first.serving(&[]);
    [&first, &second].iter().for_each(|replica| replica.advance_clock(DAY));
    extend(&first, &[]);
    assert_eq!(second.client().bundle(), first.client().bundle());
    assert_eq!(Crl::all(&second.client().crl_chain())[1], Crl::all(&first.client().crl_chain())[1]);
}

#[test]
#[ignore = "needs puppet and faketime"]
fn a_real_agent_outlives_the_old_certificate() {
    let pupca = nearly_expired(2);
    let agent = Agent::new("veteran", pupca.port());
    agent.bootstrap().success();
    extend(&pupca, &["--root-key", "root.key"]);
    agent.puppet(&["ssl", "download_cert"]).success();

    let verify_in_twenty_days = || {
        let puppet = agent.command(&["ssl", "verify"]);
        run(Command::new("faketime").args(["-f", "+20d", "puppet"]).args(puppet.get_args()))
    };
    verify_in_twenty_days().exits(1).says("expired");
    ["ssl/certs/ca.pem", "ssl/crl.pem"].iter().for_each(|file| std::fs::remove_file(agent.path(file)).unwrap());
    agent.puppet(&["ssl", "download_cert"]).success();
    verify_in_twenty_days().success().says("Verified client certificate 'CN=veteran'");
}

/// Puppet Server's certificates name their CA's issuer and serial as well as its key.
#[test]
#[ignore = "needs openssl"]
fn certificates_that_name_the_cas_serial_survive() {
    let (pupca, cadir) = (Pupca::empty(), Cadir::two_tier());
    cadir.write(pupca.path("cadir"), Keys::Included);
    pupca.file("web1.csr", certs_fixtures::Request::new("web1").pem());
    pupca.file("profile", "authorityKeyIdentifier = keyid, issuer:always");
    let sign = "x509 -req -in web1.csr -CA cadir/ca_crt.pem -CAkey cadir/ca_key.pem -set_serial 9 -days 900";
    openssl(&pupca, &format!("{sign} -extfile profile -out cadir/signed/web1.pem")).success();
    pupca.cli(&["init", "--from-cadir", "cadir"]).success();
    let check = || openssl(&pupca, "verify -CAfile data/ca.pem cadir/signed/web1.pem");
    pupca.cli(&["ca", "extend", "--ttl", "20y"]).success();
    check().success();

    let install = |serial, force: &[&str]| {
        let profile = Leaf::new(cadir.chain[0].cert.name()).key(&cadir.chain[0].key).serial(serial);
        let renewed = pupca.file("renewed.pem", cadir.chain[1].intermediate(profile).cert.pem());
        pupca.cli(&[&["ca", "install", "--ca-cert", &renewed], force].concat())
    };
    install(2, &[]).success();
    install(77, &[]).exits(1).says("web1").says("serial 02");
    check().success();
    install(77, &["--force"]).success();
    check().exits(2);
}
