//! What a node reports about itself.

use std::path::Path;

use pupca_tests::Call;
use serde_json::json;

use crate::estate::{Estate, WEB, check_in, on_legacy, probed};

const HOUR: i64 = 3600;

#[test]
fn either_identity_reports_and_the_latest_probe_decides() {
    let mut estate = Estate::new("all");
    let legacy = estate.known(WEB);
    let current = estate.migrate(&legacy);

    let answer = check_in(&estate.pupca, &legacy, probed(false)).expect(200).json();
    assert_eq!(answer["rollback"]["reasons"][0]["code"], "probe-failed");
    assert_eq!(answer["continuity"], "proven");
    estate.pupca.cli(&["rollback-check"]).exits(1).says("connection refused");

    check_in(&estate.pupca, &current, probed(true)).expect(200);
    assert_eq!(estate.verdict(WEB), "safe");

    // A probe from the legacy side is of the new side, and says nothing of the way back.
    check_in(&estate.pupca, &legacy, json!({"side": "legacy", "probe": {"ok": true}})).expect(200);
    assert_eq!(estate.verdict(WEB), "unverified no-probe");
}

#[test]
fn nobody_reports_for_a_node_but_the_node() {
    let mut estate = Estate::new("all");
    estate.known(WEB);
    let revoked = estate.pupca.enrol(WEB);
    estate.pupca.cli(&["clean", WEB]).success();
    estate.pupca.enrol(WEB);
    let (other, admin) = (estate.pupca.enrol("db.example.com"), estate.pupca.generate("admin", &["--role", "admin"]));

    let named = [&revoked, &other, &admin].map(|identity| estate.pupca.client_as(identity));
    for client in named.into_iter().chain([estate.pupca.client(), estate.pupca.admin()]) {
        client.post_json(&format!("/api/v1/nodes/{WEB}/check-in"), probed(true)).expect(403);
    }
    assert_eq!(estate.verdict(WEB), "unverified no-probe");
}

#[test]
fn a_malformed_report_is_refused_and_an_error_stays_text() {
    let mut estate = Estate::new("all");
    let legacy = estate.known(WEB);
    let current = estate.migrate(&legacy);
    let oversized = json!({"side": "current", "probe": {"ok": false, "error": "x".repeat(1 << 20)}}).to_string();
    for body in ["", "{", "[]", r#"{"side":"both"}"#, r#"{"side":"current","legacy_key_sha256":"zz"}"#, &oversized] {
        let call = Call::new("POST", &format!("/api/v1/nodes/{WEB}/check-in")).body("application/json", body);
        let response = estate.pupca.client_as(&current).send(&call);
        assert!((400..500).contains(&response.status), "{response:?}");
    }
    assert_eq!(estate.verdict(WEB), "safe");

    let report = json!({"side": "current", "probe": {"ok": false, "error": "gone\u{1b}[2J\nforged line"}});
    check_in(&estate.pupca, &current, report).expect(200);
    for command in ["rollback-check", "show"] {
        let output = estate.pupca.cli(&[command, WEB]).says("gone").stdout;
        assert!(!output.contains('\u{1b}') && !output.contains("\nforged"), "{output}");
    }
}

#[test]
fn a_node_that_keeps_changing_side_is_flagged_and_stops_adding_to_the_journal() {
    let mut estate = Estate::new("all");
    let legacy = estate.known(WEB);
    let current = estate.migrate(&legacy);
    let go_back_and_forth = |times| {
        for report in std::iter::repeat_n([on_legacy(), probed(true)], times).flatten() {
            check_in(&estate.pupca, &current, report).expect(200);
        }
    };
    go_back_and_forth(1);
    assert_eq!(estate.verdict(WEB), "safe");
    go_back_and_forth(20);
    assert!(estate.verdict(WEB).contains("flapping"));
    let journal = estate.pupca.journal();
    go_back_and_forth(20);
    assert_eq!(estate.pupca.journal(), journal);

    estate.pupca.advance_clock(25 * HOUR);
    estate.import();
    check_in(&estate.pupca, &current, probed(true)).expect(200);
    assert_eq!(estate.verdict(WEB), "safe");
}

#[test]
fn a_node_that_has_gone_silent_since_it_switched_is_flagged() {
    let mut estate = Estate::new("all");
    let (quiet, busy) = (estate.known("quiet"), estate.known("busy"));
    estate.migrate(&quiet);
    let busy = estate.migrate(&busy);
    for _ in 0..2 {
        estate.pupca.advance_clock(2 * HOUR);
        check_in(&estate.pupca, &busy, probed(true)).expect(200);
    }
    estate.pupca.restart();
    assert_eq!(estate.verdict("quiet"), "unverified silent");
    assert_eq!(estate.verdict("busy"), "safe");
}

#[test]
fn repeated_check_ins_do_not_grow_the_disk() {
    let mut estate = Estate::new("all");
    let legacy = estate.known(WEB);
    let current = estate.migrate(&legacy);
    let mut after_runs = |runs| {
        let mut connection = estate.pupca.client_as(&current).connect().unwrap();
        for run in 0..runs {
            estate.pupca.advance_clock(60);
            let report = json!({"side": "current", "probe": {"ok": false, "error": format!("failed after {run} ms")}});
            connection
                .send(&Call::new("POST", &format!("/api/v1/nodes/{WEB}/check-in")).json(report))
                .unwrap()
                .expect(200);
        }
        drop(connection);
        estate.pupca.restart();
        (estate.pupca.journal(), size(&estate.pupca.data_dir()))
    };
    let ((first_journal, first_size), (journal, size)) = (after_runs(2), after_runs(500));
    assert_eq!(journal, first_journal);
    assert!(size < first_size + 500, "{first_size} bytes became {size}");
}

/// Leaves out the index, which holds no check-in times and which sled sizes as it likes.
fn size(data_dir: &Path) -> u64 {
    let files = data_dir.read_dir().unwrap().map(|entry| entry.unwrap().metadata().unwrap());
    files.filter(|file| file.is_file()).map(|file| file.len()).sum()
}
