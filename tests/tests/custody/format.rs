//! What version 1 of the storage formats holds stays readable. The fixtures were written once, and never change.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use certs_fixtures::Request;
use pupca_tests::postgres::{Postgres, sql};
use pupca_tests::{Pupca, arg, read, write};
use serde_json::{Value, json};

use crate::{files_in, site};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../certs-fixtures/format-v1").join(name)
}

fn expected() -> Value {
    serde_json::from_str(&read(fixture("expected.json"))).unwrap()
}

/// A scratch folder whose clock stands a minute after the fixtures were written.
fn back_then() -> Pupca {
    let pupca = Pupca::empty().with_env("PUPCA_CA_PASSPHRASE_FILE", &arg(fixture("passphrase")));
    pupca.advance_clock(expected()["written_at"].as_i64().unwrap() + 60 - pupca.now());
    pupca
}

fn with_data_directory() -> Pupca {
    let pupca = back_then();
    for file in files_in(&fixture("data")) {
        write(pupca.path("").join(file.strip_prefix(fixture("")).unwrap()), read(&file));
    }
    pupca
}

/// What is stored, leaving out the API's wording and whatever it may gain.
fn facts(pupca: &Pupca, records: u64) -> Value {
    let pick = |items: &[Value], pointers: &str| -> Vec<String> {
        let row = |item: &Value| {
            let field = |pointer| item.pointer(pointer).unwrap_or(&Value::Null).to_string().replace('"', "");
            pointers.split_whitespace().map(field).collect::<Vec<_>>().join(" ")
        };
        items.iter().map(row).collect()
    };
    let node = "/certname /state /origin /continuity /current/fingerprint /current/alt_names /current/extensions \
                /legacy/serial /legacy/revoked /request/reason/code /conflicts /check_in/side /check_in/last_seen";
    json!({
        "nodes": pick(&pupca.nodes(), node),
        "history": pick(&site::history(pupca, records), "/seq /time /kind /certname /actor /serial"),
        "tokens": pick(site::tokens(pupca).as_array().unwrap(), "/id /name /uses /used /revoked /expires_at"),
        "legacy": site::legacy_sources(pupca),
        "revoked": pupca.client().crl().serials().iter().map(|serial| format!("{serial:X}")).collect::<Vec<_>>(),
    })
}

fn check(pupca: Pupca, args: &[&str]) {
    let (pupca, expected) = (pupca.serving(args), expected());
    assert_eq!(facts(&pupca, expected["head_seq"].as_u64().unwrap()), expected["facts"]);
    pupca.enrol(Request::new("db2").challenge_password(expected["token"].as_str().unwrap()));
    pupca.cli(&["verify", "--head", expected["head_hash"].as_str().unwrap()]).success();
}

#[test]
fn the_data_directory_opens() {
    let pupca = with_data_directory();
    // With no server, this reads the stored rules.
    pupca.cli(&["list"]).success().says("migrated");
    check(pupca, &[]);
}

#[test]
fn the_backup_restores() {
    let pupca = back_then();
    pupca.cli(&["restore", &arg(fixture("backup.tar.gz"))]).success();
    check(pupca, &[]);
}

#[test]
#[ignore = "needs PostgreSQL"]
fn the_database_dump_opens() {
    let postgres = Postgres::running();
    let database = postgres.database();
    sql(&database, &read(fixture("postgres.sql")));
    check(back_then().with_env("PUPCA_DATABASE_URL", &database), &["--ca-key", &arg(fixture("data/keys/ca.key"))]);
}

#[test]
fn the_fixtures_hold_every_kind_of_event() {
    let kind =
        |line: &str| serde_json::from_str::<Value>(line).unwrap()["event"].as_object().unwrap().keys().next().cloned();
    let held: BTreeSet<_> = read(fixture("data/journal.jsonl")).lines().filter_map(kind).collect();
    assert_eq!(held, pupca::ledger::Kind::ALL.iter().map(ToString::to_string).collect());
}

#[test]
fn a_newer_journal_is_refused_untouched() {
    let mut pupca = with_data_directory();
    let whole = pupca.journal();
    for journal in [whole.replace("{\"v\":1,", "{\"v\":2,"), whole + "{\"v\":2,\"shape\":\"unknown\"}"] {
        write(pupca.data_dir().join("journal.jsonl"), &journal);
        pupca.try_start().unwrap_err().exits(2).says("use a newer pupca");
        pupca.cli(&["backup", "backup"]).exits(2).says("use a newer pupca");
        pupca.cli(&["verify"]).exits(1).says("use a newer pupca");
        assert_eq!(pupca.journal(), journal);
    }
}
