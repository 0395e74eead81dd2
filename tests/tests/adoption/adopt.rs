//! `init --from-cadir` on sound cadirs.

use certs_fixtures::{Cadir, Crl, KeyType, Keys, Leaf, Request, now};
use pupca_tests::{Pupca, arg, read, write};

use crate::Estate;

#[track_caller]
fn assert_adopted(pupca: &Pupca, estate: &Estate) {
    let client = pupca.client().trusting(&estate.cadir.bundle(), now());
    let admin = client.presenting(&estate.admin);
    let states = ["web", "revoked", "expired", "waiting"].map(|name| admin.state(name));
    assert_eq!(states, ["signed", "revoked", "signed", "requested"]);
    assert_eq!(client.certificate("web").as_ref(), Some(&estate.web.cert));
    assert_eq!((client.certificate("cleaned"), client.certificate("deleted")), (None, None));
    assert_eq!(client.crl().serials(), estate.cadir.crl().serials());
    assert_eq!(Crl::all(&client.crl_chain()).len(), estate.cadir.chain.len());
    let holders = [&estate.web, &estate.web_before, &estate.deleted, &estate.revoked, &estate.cleaned];
    assert_eq!(holders.map(|holder| client.presenting(holder).is_accepted()), [true, true, true, false, false]);

    admin.set_state("waiting", "signed").expect(204);
    let signed = client.collect(&estate.waiting);
    assert_eq!(signed.cert.extension("pp_role").unwrap(), "db");
    assert!(client.presenting(&signed).is_accepted());
    pupca.cli(&["revoke", "web", "deleted"]).success();
    assert!(holders.iter().all(|holder| client.crl().revokes(&holder.cert)));
}

#[test]
fn each_layout_of_ca_is_adopted_whole() {
    for cadir in [
        Cadir::two_tier_with(KeyType::Rsa2048),
        Cadir::single_tier(KeyType::Rsa2048),
        Cadir::under_corporate_root(KeyType::P384),
    ] {
        let estate = Estate::on(cadir);
        let mut pupca = Pupca::adopt(&estate.cadir, &[]);
        std::fs::remove_dir_all(pupca.path("adopted")).unwrap();
        pupca.kill();
        pupca.start();
        assert_eq!(pupca.client().bundle(), estate.cadir.bundle());
        assert_adopted(&pupca, &estate);
    }
}

#[test]
fn files_read_the_same_however_they_were_saved_and_the_bundle_keeps_its_bytes() {
    let forms: [fn(&str, &str) -> String; 4] = [
        |path, text| if path == "inventory.txt" { text.replace('\n', "\r") } else { text.to_owned() },
        |_, text| format!("\u{feff}{}", text.replace('\n', "\r\n")),
        |_, text| text.replace('\n', " \n\n").trim_end().to_owned(),
        |path, text| match path {
            "inventory.txt" => {
                format!("# Inventory of signed certificates\n# SERIAL NOT_BEFORE NOT_AFTER SUBJECT\n{text}")
            }
            "serial" => format!("{text}\n"),
            _ => text.replace("-----BEGIN", "Bag Attributes: <No Attributes>\n-----BEGIN"),
        },
    ];
    for form in forms {
        let (estate, pupca) = (Estate::on(Cadir::two_tier()), Pupca::empty());
        for (path, text) in estate.cadir.files(Keys::Included) {
            pupca.file(&format!("ca/{path}"), form(&path, &text));
        }
        pupca.cli(&["init", "--from-cadir", "ca"]).success();
        let pupca = pupca.serving(&[]);
        assert_eq!(pupca.client().bundle(), read(pupca.path("ca/ca_crt.pem")));
        assert_adopted(&pupca, &estate);
    }
}

#[test]
fn the_cadir_is_only_read_and_stray_files_are_passed_over() {
    let (estate, pupca) = (Estate::on(Cadir::two_tier()), Pupca::empty());
    let files: Vec<_> = estate.cadir.files(Keys::Included).collect();
    for (path, text) in &files {
        write(pupca.path("ca").join(path), text);
    }
    pupca.file("ca/signed/web.pem.bak", estate.web_before.cert.pem());
    pupca.file("ca/signed/.web.pem.swp", [0, 1, 2]);
    pupca.cli(&["init", "--from-cadir", &arg(pupca.path("ca"))]).success().says("Adopting certificates: 4/4");
    let pupca = pupca.serving(&[]);
    assert_adopted(&pupca, &estate);
    assert!(files.iter().all(|(path, text)| read(pupca.path("ca").join(path)) == *text));
}

#[test]
fn adopted_names_and_alt_names_stay_with_their_holders() {
    let pupca = Pupca::adopt(&Estate::on(Cadir::two_tier()).cadir, &["--autosign", "all"]);
    for name in ["web", "revoked", "waiting"] {
        pupca.client().submit(&Request::new(name)).expect(400).says("already has a");
    }
    pupca.client().submit(&Request::new("pool"));
    assert_eq!(pupca.held_for("pool"), "reserved-name");
    pupca.enrol("cleaned");
}

#[test]
fn odd_names_and_serials_that_older_servers_issued_stay_manageable() {
    let mut cadir = Cadir::two_tier();
    let names = ["UPPER.example.com", "trailing.dot.", "with space", "huge-serial"];
    let mut certs = names[..3].iter().map(|name| cadir.issue(name).cert).collect::<Vec<_>>();
    certs.push(cadir.issue(Leaf::new(names[3]).serial(u128::MAX >> 1)).cert);
    cadir.revoke_serial(0xdead);
    let pupca = Pupca::adopt(&cadir, &[]);
    for cert in &certs {
        assert_eq!(pupca.client().certificate(&cert.name().replace(' ', "%20")).as_ref(), Some(cert));
    }
    pupca.cli(&[&["revoke"], &names[..]].concat()).success();
    assert_eq!(pupca.client().crl().serials(), [1, 2, 3, 0xdead, u128::MAX >> 1]);
}
