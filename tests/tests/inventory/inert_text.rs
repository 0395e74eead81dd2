//! What an agent writes stays text wherever it is shown.

use crate::dashboard::Dashboard;
use certs_fixtures::{Cadir, Keys, Leaf, Request};
use pupca_tests::Pupca;
use serde_json::{Value, json};

/// Each value, and how a terminal or a log must show it.
const VALUES: [(&str, &str); 6] = [
    ("\"><script>alert(1)</script>", "<script>alert(1)</script>"),
    ("=cmd()", "=cmd()"),
    ("one\nFORGED line", r"one\nFORGED line"),
    ("\x1b[2Jcleared\u{9b}0m", r"\u{1b}[2Jcleared"),
    ("\u{202e}gpj.exe", r"\u{202e}gpj.exe"),
    (LONG, LONG),
];
const LONG: &str =
    "wwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwwww";

/// For each value, `signedN` has it as a role carried over from legacy and as its probe's error, and `heldN` asks for
/// it as a role and in place of its legacy datacenter.
fn tainted(log_format: &str) -> Pupca {
    let pupca = Pupca::serve(&["--autosign", "all", "--log-level", "debug", "--log-format", log_format]);
    let mut legacy = Cadir::two_tier();
    for (number, (value, _)) in VALUES.iter().enumerate() {
        legacy.issue(Leaf::new(format!("signed{number}")).extension("pp_role", value));
        legacy.issue(Leaf::new(format!("held{number}")).extension("pp_role", value).extension("pp_datacenter", "ams"));
    }
    pupca.cli(&["legacy", "import", &pupca.file("legacy.tar.gz", legacy.tarball(Keys::Omitted))]).success();
    for (number, (value, _)) in VALUES.iter().enumerate() {
        let (name, report) =
            (format!("signed{number}"), json!({"side": "current", "probe": {"ok": false, "error": value}}));
        let agent = pupca.client_as(&pupca.enrol(name.as_str()));
        agent.post_json(&format!("/api/v1/nodes/{name}/check-in"), report).expect(200);
        let request =
            Request::new(format!("held{number}")).extension("pp_role", value).extension("pp_datacenter", value);
        pupca.client().submit(&request).expect(200);
        assert_eq!(pupca.node(&name)["current"]["extensions"]["pp_role"], *value);
    }
    pupca
}

#[track_caller]
fn assert_inert(text: &str) {
    let is_active = |c: char| c.is_control() && c != '\n' || c == '\u{202e}';
    assert!(!text.contains(is_active) && !text.contains("\nFORGED"), "{text:?}");
}

#[test]
fn in_tables_csv_and_json() {
    let pupca = tainted("text");
    let print = |args: &[&str]| {
        let text = pupca.cli(args).stdout;
        assert_inert(&text);
        text
    };
    for args in
        [&["list"][..], &["list", "--csv"], &["summary"], &["history"], &["history", "--csv"], &["rollback-check"]]
    {
        let text = print(args);
        VALUES.iter().for_each(|(_, shown)| assert!(text.contains(shown), "{args:?} lacks {shown}:\n{text}"));
    }
    for (number, (_, shown)) in VALUES.iter().enumerate() {
        ["signed", "held"]
            .iter()
            .for_each(|kind| assert!(print(&["show", &format!("{kind}{number}")]).contains(shown)));
    }
    let csv = print(&["list", "--csv"]);
    assert_eq!(csv.lines().count(), 1 + 2 * VALUES.len());
    assert!(csv.contains(",'=cmd(),") && !csv.contains(",=cmd"), "{csv}");
    assert_eq!(print(&["list", "--json"]).parse::<Value>().unwrap(), Value::from(pupca.nodes()));
}

#[test]
fn in_the_logs() {
    let logs = tainted("text").logs();
    assert_inert(&logs);
    assert!(["cleared", "FORGED", "gpj.exe"].iter().all(|word| logs.contains(word)), "the values are logged:\n{logs}");

    let logs = tainted("json").logs();
    assert_inert(&logs);
    assert!(logs.contains("FORGED") && logs.lines().all(|line| line.parse::<Value>().is_ok()), "{logs}");
}

#[test]
fn in_the_pages() {
    let pupca = tainted("text");
    let dashboard = Dashboard::start(&pupca, &[]);
    let reflected = [
        "nodes?role=%22%3E%3Cscript%3Ealert(1)",
        "history?actor=%22%3E%3Cscript%3Ealert(1)",
        "node?name=%3Cscript%3Ealert(1)",
    ];
    for page in ["", "roles", "nodes", "held", "expiry", "history", "node?name=signed0", "node?name=held0"]
        .iter()
        .chain(&reflected)
    {
        let html = dashboard.get(page).says("&lt;script&gt;alert(1)").text();
        assert!(!html.contains("<script"), "{page}: {html}");
        assert_inert(&html);
    }
    dashboard.get("node?name=signed2").says(VALUES[2].1);
}

#[test]
#[ignore = "needs Chromium and Playwright"]
fn in_a_browser() {
    let pupca = tainted("text");
    Dashboard::start(&pupca, &[]).in_chromium("inert");
}
