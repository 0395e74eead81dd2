//! `backup` and `restore`.

use std::collections::BTreeSet;
use std::io::Read;
use std::process::Stdio;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use certs_fixtures::{Key, Request};
use pupca_tests::lab::Agent;
use pupca_tests::postgres::{Postgres, sql};
use pupca_tests::{Pupca, arg, eventually, read, run_with_input, write};
use serde_json::Value;

use crate::site::{self, Site};
use crate::{files_in, mode};

fn on(database: &str) -> Pupca {
    Pupca::empty().with_env("PUPCA_DATABASE_URL", database)
}

fn backup_of(pupca: &Pupca) -> Vec<u8> {
    pupca.cli(&["backup", "backup.tar.gz"]).success();
    std::fs::read(pupca.path("backup.tar.gz")).unwrap()
}

/// The archive with one file changed, under a valid checksum.
fn repacked(backup: &[u8], name: &str, change: impl Fn(String) -> String) -> Vec<u8> {
    let mut new = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), Default::default()));
    for entry in tar::Archive::new(flate2::read::GzDecoder::new(backup)).entries().unwrap() {
        let (mut entry, mut text) = (entry.unwrap(), String::new());
        entry.read_to_string(&mut text).unwrap();
        let (mut header, path) = (entry.header().clone(), entry.path().unwrap().into_owned());
        let text = if path.as_os_str() == name { change(text) } else { text };
        header.set_size(text.len() as u64);
        new.append_data(&mut header, path, text.as_bytes()).unwrap();
    }
    new.into_inner().unwrap().finish().unwrap()
}

/// Backs `from` up while agents enrol and are revoked, and restores it into each of `targets`.
fn check_restores(from: Pupca, targets: Vec<Pupca>) {
    let Site { pupca, migrated, token } = Site::new(from);
    let (settled, stop, enrolled) = (pupca.nodes(), AtomicBool::new(false), AtomicUsize::new(0));
    let load = |thread| {
        for number in (0..2000).take_while(|_| !stop.load(SeqCst)) {
            let name = format!("load-{thread}-{number}");
            pupca.enrol(name.as_str());
            if number % 2 == 0 {
                pupca.admin().set_state(&name, "revoked").expect(204);
            }
            enrolled.fetch_add(1, SeqCst);
        }
    };
    let backup = std::thread::scope(|scope| {
        (0..3).for_each(|thread| _ = scope.spawn(move || load(thread)));
        eventually("agents enrol", || enrolled.load(SeqCst) >= 10);
        let backup = pupca.cli(&["backup", "backup.tar.gz", "--json"]);
        stop.store(true, SeqCst);
        backup
    });
    let manifest = backup.success().json();
    assert_eq!(mode(pupca.path("backup.tar.gz")), 0o600);
    pupca.enrol("after-the-backup");
    pupca.cli(&["revoke", "after-the-backup"]).success();
    let (lost_crl, records) = (pupca.client().crl(), manifest["head_seq"].as_u64().unwrap());
    let history = site::history(&pupca, records);
    let is_load = |item: &&Value| item["certname"].as_str().is_some_and(|name| name.starts_with("load-"));
    let loaded = |items: &[Value], key: &str, value: &str| -> BTreeSet<_> {
        items
            .iter()
            .filter(is_load)
            .filter(|item| item[key] == value)
            .map(|item| item["certname"].to_string())
            .collect()
    };

    for mut restored in targets {
        restored.advance_clock(pupca.now() - restored.now() + 60);
        restored.cli(&["restore", &arg(pupca.path("backup.tar.gz"))]).success();
        assert_eq!(read(restored.data_dir().join("rules.json")), read(pupca.data_dir().join("rules.json")));
        assert_eq!(mode(restored.data_dir().join("keys/ca.key")), 0o600);
        restored.start();
        let nodes = restored.nodes();
        assert_eq!(nodes.iter().filter(|node| !is_load(node)).cloned().collect::<Vec<_>>(), settled);
        let revoked = loaded(&history, "kind", "revoked");
        assert_eq!(loaded(&nodes, "state", "revoked"), revoked);
        assert_eq!(loaded(&nodes, "state", "signed"), &loaded(&history, "kind", "issued") - &revoked);
        assert_eq!(site::history(&restored, records), history);
        assert_eq!(site::tokens(&restored), site::tokens(&pupca));
        assert_eq!(site::legacy_sources(&restored), site::legacy_sources(&pupca));
        assert_eq!(restored.client().bundle(), pupca.client().bundle());

        let crl = restored.client().crl();
        assert!(crl.number() > lost_crl.number() && crl.this_update() > lost_crl.this_update());
        restored.client().get_if_modified("certificate_revocation_list/ca", pupca.now()).expect(200);
        assert!(restored.client_as(&migrated).is_accepted());
        restored.enrol(Request::new("db2").challenge_password(&token));
        restored.cli(&["verify", "--head", manifest["head_hash"].as_str().unwrap()]).success();
        restored.cli(&["ca", "extend"]).success();
    }
}

#[test]
fn a_backup_taken_under_load_restores_everything() {
    check_restores(Pupca::empty(), vec![Pupca::empty()]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn backups_move_between_back_ends() {
    let postgres = Postgres::running();
    check_restores(Pupca::empty(), vec![on(&postgres.database())]);
    check_restores(on(&postgres.database()), vec![on(&postgres.database()), Pupca::empty()]);

    let database = postgres.database();
    on(&database).cli(&["init", "--key-type", "p256"]).success();
    let (rows, second) = (sql(&database, "TABLE pupca_journal"), on(&database));
    let file = second.file("backup", backup_of(&Pupca::autosigning()));
    second.cli(&["restore", &file]).exits(2).says("the database is not empty");
    assert_eq!(sql(&database, "TABLE pupca_journal"), rows);
    assert!(!second.data_dir().exists());
}

#[test]
#[ignore = "needs puppet"]
fn a_real_agent_carries_on_after_a_restore() {
    let (mut lost, mut restored) = (Pupca::autosigning(), Pupca::empty());
    let agent = Agent::new("veteran", lost.port());
    agent.bootstrap().success();
    restored.cli(&["restore", &restored.file("backup", backup_of(&lost))]).success();
    lost.stop();
    restored.set_port(lost.port());
    restored.start();
    std::fs::remove_file(agent.path("ssl/crl.pem")).unwrap();
    agent.puppet(&["ssl", "download_cert"]).success();
    assert_eq!(read(agent.path("ssl/crl.pem")), restored.client().crl_chain());
    assert!(restored.client_as(&agent.identity("ssl")).is_accepted());
}

#[test]
fn it_goes_through_pipes_with_no_server() {
    let mut pupca = Pupca::autosigning();
    let identity = pupca.enrol("web1");
    pupca.stop();
    for (out, input) in [("-", "-"), ("/dev/stdout", "/dev/stdin")] {
        let mut backup =
            pupca.command(&["backup", out, "--json"]).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let mut restored = Pupca::empty();
        let restore = restored.command(&["restore", input]).stdin(backup.stdout.take().unwrap()).output().unwrap();
        assert!(backup.wait().unwrap().success() && restore.status.success(), "{restore:?}");
        restored.start();
        assert_eq!(restored.client().certificate("web1"), Some(identity.cert.clone()));
    }
    let redirected = std::fs::File::create(pupca.path("redirected")).unwrap();
    assert!(pupca.command(&["backup", "-"]).stdout(redirected).output().unwrap().status.success());
    assert_eq!(mode(pupca.path("redirected")), 0o600);
}

#[test]
fn a_backup_that_cannot_be_written_whole_fails() {
    let pupca = Pupca::autosigning();
    let (reader, closed) = std::io::pipe().unwrap();
    drop(reader);
    assert_eq!(pupca.command(&["backup", "-"]).stdout(closed).output().unwrap().status.code(), Some(2));
    pupca.cli(&["backup", "missing/backup"]).exits(2).says("cannot write missing/backup");
    pupca.cli(&["backup", &pupca.file("notes", "mine")]).exits(2).says("is not a backup");
    assert_eq!(read(pupca.path("notes")), "mine");

    let good = backup_of(&pupca);
    write(pupca.data_dir().join("journal.jsonl"), pupca.journal().replacen("created", "crEated", 1));
    pupca.cli(&["backup", "backup.tar.gz"]).exits(2).says("line 1");
    assert_eq!(std::fs::read(pupca.path("backup.tar.gz")).unwrap(), good);
}

#[test]
fn a_damaged_archive_leaves_nothing_behind() {
    let good = backup_of(&Pupca::autosigning());
    let flipped = |at: usize| [&good[..at], &[good[at] ^ 0x55], &good[at + 1..]].concat();
    let without_last_line = |journal: String| journal.lines().take(2).map(|line| format!("{line}\n")).collect();
    let newer = |text: String| text.replace("\"format\": 1", "\"format\": 2").replace("{\"v\":1,", "{\"v\":2,");
    let mut cases = vec![
        (b"certname,state\n".to_vec(), "not a backup"),
        (certs_fixtures::Cadir::two_tier().tarball(certs_fixtures::Keys::Included), "not a backup"),
        (repacked(&good, "journal.jsonl", without_last_line), "its journal ends elsewhere"),
        (repacked(&good, "journal.jsonl", |text| text.replace("created", "crEated")), "line 1"),
        (repacked(&good, "manifest.json", newer), "use a newer pupca"),
        (repacked(&good, "journal.jsonl", newer), "use a newer pupca"),
        (flipped(good.len() / 2), "cannot restore"),
        (flipped(good.len() - 6), "damaged"),
    ];
    cases.extend(
        [0, 20, good.len() / 2, good.len() - 9, good.len() - 1].map(|length| (good[..length].to_vec(), "damaged")),
    );
    let target = Pupca::empty();
    for (archive, complaint) in cases {
        run_with_input(&mut target.command(&["restore", "-"]), &archive).exits(2).says(complaint);
        assert!(!target.data_dir().exists(), "after {complaint:?}");
    }
    run_with_input(&mut target.command(&["restore", "-"]), &good).success();
}

#[test]
fn a_restore_overwrites_nothing() {
    let mut pupca = Pupca::autosigning();
    backup_of(&pupca);
    pupca.enrol("web1");
    pupca.cli(&["restore", "backup.tar.gz"]).exits(2).says("in use");
    pupca.stop();
    let journal = pupca.journal();
    pupca.cli(&["restore", "backup.tar.gz"]).exits(2).says("is not empty");
    assert_eq!(pupca.journal(), journal);

    let volume = Pupca::empty();
    std::fs::create_dir_all(volume.data_dir().join("lost+found")).unwrap();
    volume.cli(&["restore", &arg(pupca.path("backup.tar.gz"))]).success();
}

#[test]
fn a_restore_that_was_killed_can_be_run_again() {
    let (backup, target) = (backup_of(&Pupca::autosigning()), Pupca::empty());
    for left in ["unfinished", "keys/ca.key", "rules.json", ".tmp4Xy9aB"] {
        write(target.data_dir().join(left), "from the first attempt");
    }
    target.cli(&["restore", &target.file("backup", backup)]).success().says("an earlier attempt was interrupted");
    let aside = files_in(&target.data_dir()).into_iter().filter(|file| arg(file).contains("keys-abandoned-"));
    assert_eq!(aside.map(read).collect::<Vec<_>>(), ["from the first attempt"]);
    target.serving(&["--autosign", "all"]).enrol("web1");
}

#[test]
fn a_second_restore_passes_the_crls_that_followed_the_first() {
    let backup = backup_of(&Pupca::autosigning());
    let mut highest = 0;
    for _ in 0..2 {
        let restored = Pupca::empty();
        restored.cli(&["restore", &restored.file("backup", &backup)]).success();
        let restored = restored.serving(&["--autosign", "all"]);
        assert!(restored.client().crl().number() > highest);
        restored.enrol("web1");
        restored.admin().set_state("web1", "revoked").expect(204);
        highest = restored.client().crl().number();
    }
}

#[test]
fn a_key_kept_elsewhere_stays_out_and_is_missed_aloud() {
    let (pupca, restored) = (Pupca::empty(), Pupca::empty());
    let key = pupca.file("elsewhere.key", Key::p256().pem());
    pupca.cli(&["init", "--ca-key", &key]).success();
    pupca.cli(&["backup", "backup", "--ca-key", &key]).success().says("does not hold it");
    restored.cli(&["restore", &arg(pupca.path("backup"))]).success().says("--ca-key");
    assert!(files_in(&restored.data_dir().join("keys")).is_empty());
    restored.serving(&["--ca-key", &key, "--autosign", "all"]).enrol("web1");
}
