//! Keys in files, plain and encrypted.

use certs_fixtures::{Cadir, Cert, Key, KeyType, Keys};
use pupca_tests::lab::Agent;
use pupca_tests::{Pupca, read};

use crate::{mode, openssl};

#[test]
fn with_a_passphrase_no_key_is_stored_in_the_clear() {
    let mut pupca = Pupca::empty();
    pupca.file("pass", "correct horse\n");
    pupca.cli(&["init", "--key-type", "p256", "--ca-passphrase-file", "pass"]).success();
    for key in ["keys/ca.key", "keys/root.key"].map(|name| pupca.data_dir().join(name)) {
        assert!(read(&key).starts_with("-----BEGIN ENCRYPTED PRIVATE KEY-----"));
        assert_eq!(mode(key), 0o600);
    }
    pupca.cli(&["list"]).success();
    pupca.try_start().unwrap_err().exits(2).says("give --ca-passphrase-file");
    pupca.args = ["--autosign", "all", "--ca-passphrase-file", "pass"].map(Into::into).into();
    for (content, complaint) in [("correct horse \n", "does not decrypt"), ("\ncorrect horse", "first line is empty")] {
        pupca.file("pass", content);
        pupca.try_start().unwrap_err().exits(2).says(complaint);
    }
    for (name, content) in [("bare", "correct horse"), ("windows", "\u{feff}correct horse\r\n\r\n")] {
        pupca.file("pass", content);
        pupca.restart();
        pupca.enrol(name);
    }
    pupca.cli(&["ca", "extend", "--ca-passphrase-file", "pass"]).success();
}

#[test]
fn a_useless_passphrase_file_leaves_no_ca_half_made() {
    let pupca = Pupca::empty();
    pupca.cli(&["init", "--key-type", "p256", "--ca-passphrase-file", "missing"]).exits(2).says("cannot read missing");
    pupca.cli(&["init", "--key-type", "p256"]).success();
}

#[test]
fn an_adopted_key_is_encrypted_and_exported_plain() {
    for kind in [KeyType::Rsa2048, KeyType::P384] {
        let (pupca, cadir) = (Pupca::empty().with_env("PUPCA_CA_PASSPHRASE_FILE", "pass"), Cadir::single_tier(kind));
        pupca.file("pass", "sesame");
        cadir.write(pupca.path("cadir"), Keys::Included);
        pupca.cli(&["init", "--from-cadir", "cadir"]).success();
        assert!(read(pupca.data_dir().join("keys/ca.key")).contains("ENCRYPTED"));
        pupca.cli(&["export-cadir", "out"]).success();
        assert!(cadir.chain[0].cert.is_for(&Key::from_pem(&read(pupca.path("out/ca_key.pem")))));
    }
}

#[test]
fn the_key_is_checked_against_the_certificate_at_start() {
    let mut pupca = Pupca::empty();
    let [right, wrong] = ["right.key", "wrong.key"].map(|name| pupca.file(name, Key::p256().pem()));
    pupca.cli(&["init", "--ca-key", &right]).success();
    pupca.try_start().unwrap_err().exits(2).says("ca.key is missing");
    pupca.args = vec!["--ca-key".into(), wrong];
    pupca.try_start().unwrap_err().exits(2).says("the key of another CA");
    pupca.serving(&["--ca-key", &right, "--autosign", "all"]).enrol("web1");
}

#[test]
#[ignore = "needs openssl"]
fn keys_that_openssl_encrypted_are_adopted_and_it_reads_ours() {
    let cadir = Cadir::single_tier(KeyType::Rsa2048);
    let adopt = |encrypt: &str| {
        let pupca = Pupca::empty();
        cadir.write(pupca.path("cadir"), Keys::Omitted);
        pupca.file("plain.key", cadir.chain[0].key.pem());
        pupca.file("pass", "old secret");
        openssl(&pupca, &format!("{encrypt} -in plain.key -passout file:pass -out cadir/ca_key.pem")).success();
        pupca
    };
    let with =
        |pupca: &Pupca, passphrase| pupca.cli(&["init", "--from-cadir", "cadir", "--ca-passphrase-file", passphrase]);
    let traditional = ["des3", "aes128", "aes192", "aes256"].map(|cipher| format!("rsa -traditional -{cipher}"));
    let pkcs8 = ["-v2 aes-256-cbc", "-v2 des3 -v2prf hmacWithSHA1", "-scrypt"].map(|how| format!("pkcs8 -topk8 {how}"));
    for encrypt in traditional.iter().chain(&pkcs8) {
        let pupca = adopt(encrypt);
        pupca.file("cadir/ca_key.pem", read(pupca.path("cadir/ca_key.pem")).replace('\n', "\r\n"));
        pupca.file("wrong", "new secret");
        pupca.cli(&["init", "--from-cadir", "cadir"]).exits(2).says("ca_key.pem").says("give --ca-passphrase-file");
        with(&pupca, "wrong").exits(2).says("does not decrypt");
        with(&pupca, "pass").success();
        let public = openssl(&pupca, "pkey -in data/keys/ca.key -passin file:pass -pubout").success().stdout;
        assert_eq!(public, read(pupca.path("cadir/ca_pub.pem")), "{encrypt}");
    }
    for encrypt in ["rsa -traditional -camellia128", "pkcs8 -topk8 -v1 PBE-SHA1-3DES"] {
        with(&adopt(encrypt), "pass").exits(2).says("convert it with `openssl pkcs8");
    }
}

#[test]
#[ignore = "needs puppet"]
fn a_real_agent_enrols_under_a_p384_ca() {
    let pupca = Pupca::empty();
    pupca.cli(&["init", "--key-type", "p384"]).success();
    let pupca = pupca.serving(&["--autosign", "all"]);
    let secp384r1 = certs_fixtures::asn1::oid("1.3.132.0.34");
    let is_p384 = |ca: &Cert| ca.public_der().windows(secp384r1.len()).any(|bytes| bytes == secp384r1);
    assert!(Cert::all(&pupca.client().bundle()).iter().all(is_p384));
    let agent = Agent::new("web1", pupca.port());
    agent.bootstrap().success();
    agent.puppet(&["ssl", "verify"]).success().says("Verified client certificate");
}
