//! Cadirs that must not be adopted as they are.

use certs_fixtures::{Cadir, Key, Keys, to_pem};
use pupca_tests::{Pupca, read, write};

use crate::Estate;

#[test]
fn a_damaged_file_is_named_and_nothing_is_left_half_done() {
    let (estate, mut other) = (Estate::on(Cadir::two_tier()), Cadir::two_tier());
    let mut pupca = Pupca::empty();
    estate.cadir.write(pupca.path("ca"), Keys::Included);
    let sound = |file: &str| read(pupca.path("ca").join(file));
    let halved = |file| Some(sound(file)[..sound(file).len() / 2 - 20].to_owned());
    let mut altered = estate.web.cert.der.clone();
    *altered.last_mut().unwrap() ^= 1;
    let cases = [
        ("ca_key.pem", None),
        ("ca_key.pem", halved("ca_key.pem")),
        ("ca_key.pem", Some(Key::p256().pem())),
        ("ca_crt.pem", None),
        ("ca_crt.pem", halved("ca_crt.pem")),
        ("ca_crt.pem", Some(other.bundle())),
        ("ca_crl.pem", None),
        ("ca_crl.pem", Some(String::new())),
        ("ca_crl.pem", halved("ca_crl.pem")),
        ("ca_crl.pem", Some(other.crl_chain())),
        ("signed/web.pem", Some(String::new())),
        ("signed/web.pem", halved("signed/web.pem")),
        ("signed/web.pem", Some(to_pem("CERTIFICATE", &altered))),
        ("signed/web.pem", Some(other.issue("web").cert.pem())),
        ("requests/waiting.pem", halved("requests/waiting.pem")),
        ("inventory.txt", Some(sound("inventory.txt").replacen("0x0003", "0xZZ", 1))),
    ];
    for (number, (file, content)) in cases.into_iter().enumerate() {
        let path = pupca.path("ca").join(file);
        let original = read(&path);
        match content {
            Some(content) => write(&path, content),
            None => std::fs::remove_file(&path).unwrap(),
        }
        let refusal = pupca.cli(&["init", "--from-cadir", "ca"]);
        assert!(refusal.code == 2 && refusal.stderr.contains(file), "case {number}, {file}: {refusal:?}");
        pupca.try_start().expect_err("a CA was left behind").says("--init");
        assert!(!pupca.data_dir().join("keys/ca.key").exists(), "case {number} left the key behind");
        write(&path, original);
    }
    pupca.cli(&["init", "--from-cadir", "ca"]).success();
    assert_eq!(pupca.serving(&[]).client().certificate("web"), Some(estate.web.cert));
}

#[test]
fn a_bundle_without_its_root_is_adopted_as_puppet_server_served_it_with_a_warning() {
    let (cadir, pupca) = (Cadir::two_tier(), Pupca::empty());
    cadir.write(pupca.path("ca"), Keys::Included);
    pupca.file("ca/ca_crt.pem", cadir.chain[0].cert.pem());
    pupca.cli(&["init", "--from-cadir", "ca"]).success().says("is missing; supply every certificate up to the root");
    assert_eq!(pupca.serving(&[]).client().bundle(), cadir.chain[0].cert.pem());
}

#[test]
fn a_folder_that_is_no_cadir_is_explained() {
    let pupca = Pupca::empty();
    pupca.file("ssl/certs/web.pem", "");
    pupca.cli(&["init", "--from-cadir", "ssl"]).exits(2).says("ca_crt.pem");
    pupca.cli(&["init", "--from-cadir", "absent"]).exits(2).says("absent");
}

#[test]
fn adoption_never_overwrites_a_ca() {
    let mut pupca = Pupca::autosigning();
    let web = pupca.enrol("web");
    pupca.stop();
    Cadir::two_tier().write(pupca.path("ca"), Keys::Included);
    assert_ne!(pupca.cli(&["init", "--from-cadir", "ca"]).says("already").code, 0);
    pupca.start();
    pupca.client_as(&web).renew().expect(200);
}

#[test]
fn an_adoption_killed_at_any_moment_is_either_whole_or_can_be_run_again() {
    let mut cadir = Cadir::two_tier();
    for number in 0..1000 {
        cadir.issue(&format!("node{number}"));
    }
    let source = tempfile::tempdir().unwrap();
    cadir.write(source.path(), Keys::Included);
    let adopt = ["init", "--from-cadir", source.path().to_str().unwrap()];
    for sign_of_progress in ["", "keys/ca.key", "journal.jsonl"] {
        let (mut pupca, log) = (Pupca::empty(), source.path().join("log"));
        let adoption = pupca_tests::Process::start(&mut pupca.command(&adopt), &log, &log);
        pupca_tests::eventually("the adoption gets that far", || pupca.data_dir().join(sign_of_progress).exists());
        drop(adoption);
        if pupca.try_start().is_err() {
            pupca.cli(&adopt).success();
            pupca.start();
        }
        assert_eq!(pupca.nodes().len(), 1000);
    }
}
