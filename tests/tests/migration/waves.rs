//! `migrate-check`, `rollback-check` and `legacy status`.

use pupca_tests::fixtures::{DAY, Leaf, Request};
use pupca_tests::{Pupca, Run};

use crate::estate::{Estate, WEB, check_in, on_legacy, probed};

const CHECKS: [&str; 2] = ["migrate-check", "rollback-check"];

#[test]
fn migrate_check_foretells_what_then_happens() {
    for with_proof in [false, true] {
        let mut estate = Estate::serving(&["--autosign", "all", "--reserve", "reserved"]);
        let cases = [
            (Request::new("plain"), Leaf::new("plain"), "would-sign"),
            (Request::new("revoked"), Leaf::new("revoked"), "held legacy-revoked"),
            (Request::new("reserved"), Leaf::new("reserved"), "held reserved-name"),
            (Request::new("expelled"), Leaf::new("expelled"), "refused"),
            (
                Request::new("alias").alt_names(["www"]),
                Leaf::new("alias").alt_names(["www"]),
                if with_proof { "would-sign" } else { "held alt-names" },
            ),
            (
                Request::new("deployer").extension("pp_auth_role", "deployer"),
                Leaf::new("deployer").extension("pp_auth_role", "deployer"),
                "held authorization-extensions",
            ),
            (Request::new("disputed"), Leaf::new("disputed"), if with_proof { "would-sign" } else { "refused" }),
        ];
        let cases = cases.map(|(request, leaf, expected)| (request, estate.legacy.issue(leaf), expected));
        estate.legacy.revoke("revoked");
        estate.import();
        estate.pupca.enrol("expelled");
        estate.pupca.cli(&["revoke", "expelled"]).success();
        estate.pupca.enrol("disputed");
        estate.pupca.client().submit(&Request::new("disputed")).expect(400);

        let journal = estate.pupca.journal();
        let check = [&["migrate-check", "--json"][..], if with_proof { &["--with-proof"] } else { &[] }].concat();
        let forecasts = estate.pupca.cli(&check).exits(1).json();
        assert_eq!(estate.pupca.journal(), journal);
        for (request, legacy, expected) in cases {
            let forecast = forecasts.as_array().unwrap().iter().find(|each| each["certname"] == *request.name).unwrap();
            let words: Vec<_> = ["outcome", "code"].iter().filter_map(|field| forecast[field].as_str()).collect();
            assert_eq!(words.join(" "), expected, "{forecast}");
            let signed = estate.gets_signed(&request, with_proof.then_some(&legacy));
            assert_eq!(signed, expected == "would-sign", "{forecast}");
            if let Some(code) = expected.strip_prefix("held ") {
                assert_eq!(estate.hold(&request.name), code);
            }
        }
        estate.pupca.cli(&["migrate-check", "plain"]).success().says("1 node: 1 migrated");
        estate.pupca.cli(&["migrate-check", "revoked"]).exits(1).says("The legacy CA has revoked revoked");
    }
}

#[test]
fn both_checks_select_by_name_glob_extension_or_file() {
    let mut estate = Estate::new("all");
    for (name, role) in [("web1", "web"), ("web2", "cache"), ("app1", "web"), ("db1", "db")] {
        estate.known(Leaf::new(name).extension("pp_role", role));
    }
    estate.pupca.enrol("app1");
    estate.pupca.file("wave.txt", "\u{feff}# the first wave\r\ndb1\r\n\r\n  web2  \r\ndb1\r\n");
    let selections: [(&[&str], &str); 6] = [
        (&[], "app1 db1 web1 web2"),
        (&["web2", "db1"], "db1 web2"),
        (&["web*"], "web1 web2"),
        (&["--extension", "pp_role=web"], "app1 web1"),
        (&["web?", "--extension", "pp_role=web"], "web1"),
        (&["--file", "wave.txt"], "db1 web2"),
    ];
    for check in CHECKS {
        for (selection, expected) in selections {
            let selected = estate.pupca.cli(&[&[check, "--json"], selection].concat()).success().json();
            let names: Vec<_> =
                selected.as_array().unwrap().iter().filter_map(|node| node["certname"].as_str()).collect();
            assert_eq!(names.join(" "), expected, "{check} {selection:?}");
        }
    }
}

#[test]
fn a_check_that_judged_nothing_never_passes() {
    let mut estate = Estate::new("all");
    estate.pupca.enrol(WEB);
    for check in CHECKS {
        estate.pupca.cli(&[check]).exits(2).says("no legacy CA is known");
    }
    estate.known(WEB);
    estate.pupca.file("empty.txt", "# nothing yet\n");
    for check in CHECKS {
        estate.pupca.cli(&[check, "db*"]).exits(2).says("no node matches");
        estate.pupca.cli(&[check, "--extension", "pp_role=db"]).exits(2).says("no node matches");
        estate.pupca.cli(&[check, "--extension", "pp_rôle=db"]).exits(2).says("pp_rôle");
        estate.pupca.cli(&[check, "--file", "empty.txt"]).exits(2).says("holds no names");
        estate.pupca.cli(&[check, "--file", "missing.txt"]).exits(2).says("missing.txt");
        estate.pupca.cli(&[check, WEB, "wbe.example.com"]).exits(1).says("wbe.example.com: unknown");
    }
}

#[test]
fn rollback_check_fails_on_unsafe_and_when_strict_on_unverified() {
    let mut estate = Estate::new("all");
    let [safe, broken, ..] = ["safe", "broken", "plain", "waiting"].map(|name| estate.known(name));
    estate.migrate(&safe);
    check_in(&estate.pupca, &estate.migrate(&broken), probed(false)).expect(200);
    estate.pupca.enrol("plain");

    for (name, lenient, strict) in [("safe", 0, 0), ("waiting", 0, 0), ("plain", 0, 1), ("broken", 1, 1)] {
        estate.pupca.cli(&["rollback-check", name]).exits(lenient);
        estate.pupca.cli(&["rollback-check", name, "--strict"]).exits(strict);
    }
    let all = estate.pupca.cli(&["rollback-check"]).exits(1);
    assert_eq!(all.stdout.lines().last(), Some("4 nodes: 1 safe, 1 unverified, 1 unsafe, 1 not-migrated"));
    estate.pupca.stop();
    assert_eq!(estate.pupca.cli(&["rollback-check"]).exits(1).stdout, all.stdout);
}

#[test]
fn legacy_status_says_what_still_depends_on_legacy() {
    let status = |pupca: &Pupca| -> Run { pupca.cli(&["legacy", "status"]).success() };
    let mut estate = Estate::new("all");
    status(&estate.pupca).says("no legacy CA is known");

    estate.legacy.issue(Leaf::new("puppet.example.com").cli_auth());
    estate.legacy.issue(Leaf::new("expired").expired());
    estate.legacy.issue("revoked");
    estate.legacy.revoke("revoked");
    let legacy = estate.known(WEB);
    status(&estate.pupca).says("1 node not migrated: web.example.com").says("cannot be retired");

    let current = estate.migrate(&legacy);
    status(&estate.pupca).says("Legacy can be retired");
    check_in(&estate.pupca, &current, on_legacy()).expect(200);
    status(&estate.pupca).says("but on legacy: web.example.com").says("cannot be retired");

    check_in(&estate.pupca, &current, probed(true)).expect(200);
    estate.pupca.advance_clock(2 * DAY);
    status(&estate.pupca).says("cannot be retired");
    let age = estate.pupca.cli(&["legacy", "status", "--json"]).json()["sources"][0]["age_seconds"].as_i64().unwrap();
    assert!((2 * DAY..3 * DAY).contains(&age), "{age}");
}

#[test]
fn legacy_status_and_the_summary_count_every_dependent_and_name_the_first_ten() {
    let mut estate = Estate::new("all");
    let names: Vec<_> = (0..12).map(|number| format!("n{number:02}")).collect();
    for name in names.iter().rev() {
        estate.legacy.issue(name.as_str());
    }
    let legacy = estate.known(WEB);
    let current = estate.migrate(&legacy);
    check_in(&estate.pupca, &current, on_legacy()).expect(200);

    let expected = serde_json::json!({
        "not-migrated": {"count": 12, "examples": names[..10]},
        "on-legacy": {"count": 1, "examples": [WEB]},
    });
    for route in ["/api/v1/legacy", "/api/v1/summary"] {
        assert_eq!(estate.pupca.admin().get(route).expect(200).json()["dependents"], expected, "{route}");
    }
}

#[test]
fn retiring_legacy_ends_its_proofs_and_verdicts_until_it_is_imported_again() {
    let mut estate = Estate::new("all");
    let (legacy, straggler) = (estate.known(WEB), estate.known("straggler"));
    let current = estate.migrate(&legacy);
    estate.pupca.cli(&["legacy", "retire"]).exits(1).says("--force");
    assert_eq!(estate.verdict(WEB), "safe");

    estate.migrate(&straggler);
    estate.pupca.cli(&["legacy", "retire"]).success();
    estate.pupca.restart();
    assert_eq!(estate.verdict(WEB), "not-applicable");
    assert!(!estate.gets_signed(&Request::new(WEB), Some(&legacy)));
    check_in(&estate.pupca, &legacy, on_legacy()).expect(403);
    check_in(&estate.pupca, &current, probed(true)).expect(200);
    estate.pupca.cli(&["rollback-check"]).exits(2);

    estate.import();
    assert_eq!(estate.verdict(WEB), "safe");
}
