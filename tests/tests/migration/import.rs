//! `legacy import`.

use std::io::Read;

use pupca_tests::fixtures::{Cadir, DAY, KeyType, Keys, Leaf, YEAR};
use pupca_tests::{Pupca, arg, run_with_input, write};
use serde_json::Value;

use crate::estate::{Estate, WEB};

#[test]
fn every_shape_of_ca_is_imported_and_gives_proofs() {
    let shapes = [Cadir::two_tier(), Cadir::single_tier(KeyType::Rsa2048), Cadir::under_corporate_root(KeyType::P384)];
    for legacy in shapes {
        let mut estate = Estate { legacy, ..Estate::new("proven") };
        let identity = estate.known(Leaf::new(WEB).serial(0x2a));
        let record = &estate.pupca.node(WEB)["legacy"];
        assert_eq!(record["serial"], "2A");
        assert_eq!(record["fingerprint"], identity.cert.fingerprint());
        assert_eq!(record["public_key_sha256"], identity.key.public_sha256());
        estate.migrate(&identity);
        assert_eq!(estate.verdict(WEB), "safe");
        assert_eq!(estate.pupca.nodes().len(), 1, "the CA's own line in the inventory is no node");
    }
}

#[test]
fn a_folder_a_tarball_and_standard_input_give_the_same_record_and_keep_no_key() {
    let legacy = varied_cadir();
    let gzipped = legacy.tarball(Keys::Included);
    let mut plain = Vec::new();
    flate2::read::GzDecoder::new(&gzipped[..]).read_to_end(&mut plain).unwrap();
    let key = legacy.chain[0].key.puppet_pem();
    let import = |path: &str, input: &[u8]| {
        let pupca = Pupca::autosigning();
        legacy.write(pupca.path("cadir"), Keys::Included);
        pupca.file("ca.tgz", &gzipped);
        run_with_input(&mut pupca.command(&["legacy", "import", path]), input).success();
        assert!(!pupca.journal().contains(key.lines().nth(2).unwrap()));
        pupca.nodes()
    };
    let expected = import("cadir", b"");
    assert_eq!(expected.len(), 4);
    for (path, input) in [("ca.tgz", &[][..]), ("-", &gzipped), ("-", &plain)] {
        assert_eq!(import(path, input), expected, "{path}");
    }
}

#[test]
fn it_works_from_another_machine_for_an_admin_only_and_with_the_server_stopped() {
    let mut pupca = Pupca::autosigning();
    let mut legacy = varied_cadir();
    pupca.file("ca.tgz", legacy.tarball(Keys::Omitted));
    for (role, code) in [("reader", 1), ("admin", 0)] {
        pupca.generate(role, &["--role", role]);
        let (cert, key) = (format!("generated/{role}.pem"), format!("generated/{role}.key"));
        let remote = ["--server", &pupca.url(), "--cert", &cert, "--key", &key, "--ca", "generated/ca.pem"];
        pupca.cli(&[&["legacy", "import", "ca.tgz"], &remote[..]].concat()).exits(code);
        pupca.admin().get("/api/v1/nodes/valid").expect(if code == 0 { 200 } else { 404 });
    }

    pupca.stop();
    legacy.issue("late");
    pupca.cli(&["legacy", "import", &pupca.file("ca.tgz", legacy.tarball(Keys::Omitted))]).success();
    pupca.start();
    assert_eq!(pupca.node("late")["state"], "legacy-only");
}

#[test]
fn importing_before_or_after_an_enrolment_gives_the_same_record() {
    let records = [true, false].map(|import_first| {
        let mut estate = Estate::new("all");
        let legacy = estate.legacy.issue(WEB);
        if import_first {
            estate.import();
        }
        let current = estate.pupca.enrol(WEB);
        estate.import();
        let node = estate.pupca.node(WEB);
        assert_eq!(node["legacy"]["fingerprint"], legacy.cert.fingerprint());
        assert_eq!(node["current"]["fingerprint"], current.cert.fingerprint());
        ["state", "continuity", "rollback"].map(|field| node[field].clone())
    });
    assert_eq!(records[0], records[1]);
}

#[test]
fn a_first_import_after_legacy_has_rekeyed_a_moved_node_shows_that() {
    let mut estate = Estate::new("all");
    estate.legacy.issue(WEB);
    estate.pupca.enrol(WEB);
    estate.pupca.advance_clock(3600);
    estate.known(Leaf::new(WEB).valid(estate.pupca.now() - DAY, estate.pupca.now() + YEAR));
    assert_eq!(estate.verdict(WEB), "unsafe legacy-rekeyed");
}

#[test]
fn an_older_copy_takes_nothing_back() {
    let mut estate = Estate::new("all");
    estate.legacy.issue("rebuilt");
    estate.known(WEB);
    estate.pupca.enrol(WEB);
    let older = estate.legacy.clone();
    estate.legacy.revoke(WEB);
    estate.known("rebuilt");
    let nodes = estate.pupca.nodes();

    older.write(estate.pupca.path("older"), Keys::Omitted);
    estate.pupca.cli(&["legacy", "import", "older"]);
    assert_eq!(estate.pupca.nodes(), nodes);
    assert_eq!(estate.verdict(WEB), "unsafe legacy-revoked");
}

#[test]
fn two_legacy_cas_with_the_same_name_and_serials_are_kept_apart() {
    let mut estate = Estate::new("proven");
    let east = estate.known("east");
    estate.migrate(&east);
    estate.legacy = Cadir::two_tier();
    let west = estate.known("west");
    estate.migrate(&west);
    assert_eq!(east.cert.serial(), west.cert.serial());

    estate.legacy.revoke("west");
    estate.import();
    assert_eq!([estate.verdict("east"), estate.verdict("west")], ["safe", "unsafe legacy-revoked"]);
}

#[test]
fn windows_line_ends_and_stray_text_read_like_the_clean_files() {
    let legacy = varied_cadir();
    let nodes = |dress: fn(&str, String) -> String| -> Vec<Value> {
        let pupca = Pupca::autosigning();
        for (path, text) in legacy.files(Keys::Omitted) {
            write(pupca.path("cadir").join(&path), dress(&path, text));
        }
        pupca.cli(&["legacy", "import", "cadir"]).success();
        pupca.nodes()
    };
    let untidy = nodes(|path, text| {
        let before = if path.ends_with(".pem") { "subject=CN = something\n" } else { "" };
        format!("\u{feff}{before}{text}\n\n").replace('\n', "\r\n")
    });
    assert_eq!(untidy, nodes(|_, text| text));
}

#[test]
fn what_is_no_cadir_is_refused_with_the_cause_and_stores_nothing() {
    let pupca = Pupca::autosigning();
    let (legacy, journal) = (varied_cadir(), pupca.journal());
    let tarball = legacy.tarball(Keys::Omitted);
    pupca.file("truncated.tgz", &tarball[..tarball.len() / 2]);
    pupca.file("junk.tgz", "junk");
    pupca.file("empty/readme", "");
    for folder in ["no-crl", "wrong-crl", "damaged", "foreign"] {
        legacy.write(pupca.path(folder), Keys::Omitted);
    }
    std::fs::remove_file(pupca.path("no-crl/ca_crl.pem")).unwrap();
    pupca.file("wrong-crl/ca_crl.pem", Cadir::two_tier().crl_chain());
    pupca.file("damaged/signed/torn.pem", "junk");
    pupca.file("foreign/signed/other.pem", Cadir::two_tier().issue("other").cert.pem());

    let cases = [
        ("missing", "missing"),
        ("truncated.tgz", "truncated.tgz"),
        ("junk.tgz", "junk.tgz"),
        ("empty", "ca_crt.pem"),
        ("no-crl", "ca_crl.pem"),
        ("wrong-crl", "CRL"),
        ("damaged", "torn.pem"),
        ("foreign", "other.pem"),
    ];
    for (path, cause) in cases {
        assert_ne!(pupca.cli(&["legacy", "import", &arg(pupca.path(path))]).says(cause).code, 0, "{path}");
    }
    assert_eq!(pupca.journal(), journal);
}

fn varied_cadir() -> Cadir {
    let mut legacy = Cadir::two_tier();
    legacy.issue(Leaf::new("valid").extension("pp_role", "web"));
    legacy.issue(Leaf::new("expired").expired());
    legacy.issue_inventory_only("deleted");
    legacy.issue("revoked");
    legacy.revoke("revoked");
    legacy
}
