//! `verify`.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};

use base64::prelude::{BASE64_STANDARD, Engine};
use certs_fixtures::{Cadir, Key, sha256_hex};
use pupca_tests::postgres::{Postgres, sql};
use pupca_tests::{Pupca, write};

use crate::site::Site;

/// A running CA whose journal ends with the certificates of web1 to web4, and the revocation of web2.
fn small() -> Pupca {
    let pupca = Pupca::autosigning();
    (1..=4).for_each(|number| _ = pupca.enrol(format!("web{number}").as_str()));
    pupca.cli(&["revoke", "web2"]).success();
    pupca
}

fn lines(pupca: &Pupca) -> Vec<String> {
    pupca.journal().split_inclusive('\n').map(Into::into).collect()
}

fn rewrite(pupca: &Pupca, journal: &str) {
    write(pupca.data_dir().join("journal.jsonl"), journal);
}

/// The lines with their hashes made right again, by the rule in docs/storage.md.
fn rechained(lines: &[String]) -> String {
    let mut previous = "00".repeat(32);
    let rechain = |line: &String| {
        let (covered, _) = line.rsplit_once(",\"hash\":").unwrap();
        let bytes = (0..64).step_by(2).map(|at| u8::from_str_radix(&previous[at..at + 2], 16).unwrap());
        previous = sha256_hex(&bytes.chain(covered.bytes()).collect::<Vec<_>>());
        format!("{covered},\"hash\":\"{previous}\"}}\n")
    };
    lines.iter().map(rechain).collect()
}

fn head(pupca: &Pupca) -> String {
    pupca.cli(&["verify", "--json"]).success().json()["head_hash"].as_str().unwrap().into()
}

#[test]
fn a_sound_ca_passes_with_and_without_its_server() {
    let mut pupca = Site::new(Pupca::empty()).pupca;
    let report = pupca.cli(&["verify", "--json"]).success().json();
    let journal = pupca.journal();
    assert_eq!(report["head_seq"], journal.lines().count());
    assert_eq!(report["certificates"], journal.matches("issued\":{").count());
    assert_eq!(report["unchecked"], serde_json::json!([]));
    assert!(journal.ends_with(&format!("{}}}\n", report["head_hash"])));
    assert_eq!(rechained(&lines(&pupca)), journal);
    pupca.stop();
    assert_eq!(pupca.cli(&["verify", "--json"]).success().json(), report);
    Pupca::empty().cli(&["verify"]).exits(2).says("there is no CA");
}

#[test]
fn it_finds_a_changed_byte_a_removed_record_and_swapped_records() {
    let mut pupca = small();
    let good = lines(&pupca);
    let edited = |edit: &dyn Fn(&mut Vec<String>)| {
        let mut lines = good.clone();
        edit(&mut lines);
        lines.concat()
    };
    let cases = [
        (edited(&|lines| lines[4] = lines[4].replacen("web2", "web9", 1)), "line 5"),
        (edited(&|lines| lines[7] = lines[7].replacen("local", "locaL", 1)), "line 8"),
        (edited(&|lines| lines[7] = lines[7].replace('\n', " ")), "line 8"),
        (edited(&|lines| _ = lines.remove(4)), "record 6 stands where 5 should"),
        (edited(&|lines| _ = lines.remove(0)), "record 2 stands where 1 should"),
        (edited(&|lines| lines.swap(3, 5)), "record 6 stands where 4 should"),
    ];
    for is_served in [true, false] {
        for (journal, complaint) in &cases {
            rewrite(&pupca, journal);
            pupca.cli(&["verify"]).exits(1).says(complaint);
            assert_eq!(pupca.journal(), *journal);
        }
        rewrite(&pupca, &good.concat());
        pupca.cli(&["verify"]).success();
        if is_served {
            pupca.stop();
        }
    }
}

#[test]
fn a_torn_write_is_reported_and_left_for_the_next_start() {
    let mut pupca = small();
    pupca.kill();
    let torn = pupca.journal() + "{\"v\":1,\"seq\":9,\"ti";
    rewrite(&pupca, &torn);
    pupca.cli(&["verify"]).exits(1).says("line 9").says("torn write");
    assert_eq!(pupca.journal(), torn);
    pupca.start();
    pupca.cli(&["verify"]).success();
}

#[test]
fn a_noted_head_shows_a_journal_that_was_cut_short_or_rewritten() {
    let mut pupca = small();
    let (noted, mut lines) = (head(&pupca), lines(&pupca));
    pupca.enrol("web5");
    pupca.cli(&["verify", "--head", &noted]).success();
    rewrite(&pupca, &lines.concat());
    pupca.cli(&["verify"]).exits(1).says("the journal lacks record 9");
    pupca.kill();

    let cut = lines[..7].concat();
    lines[7] = lines[7].replace("\"local\"", "\"cert:somebody-else\"");
    for journal in [cut, rechained(&lines)] {
        rewrite(&pupca, &journal);
        pupca.cli(&["verify"]).success();
        pupca.cli(&["verify", "--head", &noted]).exits(1).says("cut short or rewritten");
    }
}

#[test]
fn a_sound_chain_does_not_excuse_a_wrong_certificate() {
    let mut pupca = small();
    let encoded = |name| BASE64_STANDARD.encode(pupca.client().certificate(name).unwrap().der);
    let (web1, web3, good) = (encoded("web1"), encoded("web3"), lines(&pupca));
    pupca.stop();
    let foreign = BASE64_STANDARD.encode(Cadir::two_tier().issue("web1").cert.der);
    for (substitute, complaint) in [(foreign, "was not signed by"), (web3, "is not the one that it describes")] {
        let lines: Vec<_> = good.iter().map(|line| line.replace(&web1, &substitute)).collect();
        rewrite(&pupca, &rechained(&lines));
        pupca.cli(&["verify"]).exits(1).says(&format!("record 4: its certificate {complaint}"));
    }
}

#[test]
fn it_finds_an_index_whose_rows_are_not_the_journals() {
    let [mut pupca, mut other] = [small(), small()];
    pupca.stop();
    other.stop();
    let index = pupca.data_dir().join("index");
    for file in crate::files_in(&index).iter().filter(|file| !file.ends_with("checkpoint")) {
        std::fs::remove_file(file).unwrap();
    }
    for file in crate::files_in(&other.data_dir().join("index")).iter().filter(|file| !file.ends_with("checkpoint")) {
        std::fs::copy(file, pupca.data_dir().join(file.strip_prefix(other.data_dir()).unwrap())).unwrap();
    }
    pupca.cli(&["verify"]).exits(1).says("the index and the journal differ on web1");
    std::fs::remove_dir_all(index).unwrap();
    pupca.cli(&["verify"]).success();
}

#[test]
fn it_finds_a_crl_that_is_not_the_journals() {
    let pupca = small();
    let serial = |name| pupca.node(name)["current"]["serial"].as_str().unwrap().to_owned();
    let (web2, web3, mut lines) = (serial("web2"), serial("web3"), lines(&pupca));
    lines[7] = lines[7].replace(&web2, &web3);
    rewrite(&pupca, &rechained(&lines));
    let run = pupca.cli(&["verify"]).exits(1);
    run.says(&format!("the CRL lacks serial {web3}")).says(&format!("the CRL lists serial {web2}"));
}

#[test]
fn writes_meanwhile_are_no_fault() {
    let (pupca, stop) = (Pupca::autosigning(), AtomicBool::new(false));
    let runs = std::thread::scope(|scope| {
        scope.spawn(|| {
            for name in (0..2000).take_while(|_| !stop.load(SeqCst)).map(|number| format!("node{}", number % 7)) {
                pupca.admin().delete(&format!("/puppet-ca/v1/certificate_status/{name}"));
                pupca.enrol(name.as_str());
            }
        });
        let runs = [(); 8].map(|()| pupca.cli(&["verify", "--json"]));
        stop.store(true, SeqCst);
        runs
    });
    let heads = runs.map(|run| run.success().json()["head_seq"].as_u64());
    assert!(heads[0] < heads[7], "nothing was written meanwhile");
}

#[test]
fn without_the_key_it_says_that_the_crl_was_not_checked() {
    let pupca = Pupca::empty();
    let key = pupca.file("elsewhere.key", Key::p256().pem());
    pupca.cli(&["init", "--ca-key", &key]).success();
    pupca.cli(&["verify"]).success().says("Not checked: the CRL").says("--ca-key");
    assert!(!pupca.cli(&["verify", "--ca-key", &key]).success().text().contains("Not checked"));
}

#[test]
#[ignore = "needs PostgreSQL"]
fn it_reads_the_rows_that_a_replica_never_reads_again() {
    let postgres = Postgres::running();
    let database = postgres.database();
    let [pupca, elsewhere] = [(); 2].map(|()| Pupca::empty().with_env("PUPCA_DATABASE_URL", &database));
    pupca.cli(&["init", "--key-type", "p256"]).success();
    let pupca = pupca.serving(&["--autosign", "all"]);
    pupca.enrol("web1");
    pupca.enrol("web2");
    sql(&database, "CREATE TABLE sound AS TABLE pupca_journal");
    let cases = [
        ("UPDATE pupca_journal SET line = replace(line, 'web1', 'web9')", "the database: line 4"),
        ("DELETE FROM pupca_journal WHERE seq = 3", "record 4 stands where 3 should"),
        ("UPDATE pupca_journal j SET line = s.line FROM sound s WHERE j.seq IN (2, 3) AND s.seq = 5 - j.seq", "line 2"),
    ];
    for (damage, complaint) in cases {
        sql(&database, damage);
        pupca.cli(&["verify"]).exits(1).says(complaint);
        elsewhere.cli(&["verify"]).exits(1).says(complaint);
        sql(&database, "DELETE FROM pupca_journal; INSERT INTO pupca_journal TABLE sound");
    }
    assert_eq!(head(&pupca), head(&elsewhere));
    sql(&database, "DELETE FROM pupca_journal WHERE seq = 5");
    pupca.cli(&["verify"]).exits(1).says("the database lacks record 5");
}
