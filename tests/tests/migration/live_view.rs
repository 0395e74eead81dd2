//! `--legacy-url`: what pupca learns from a running legacy CA, and how it does without one.

use pupca_tests::fixtures::{Cadir, DAY, Leaf, Request};
use pupca_tests::{Pupca, eventually, unused_port};
use serde_json::Value;

use crate::estate::{WEB, check_in, probed};
use crate::mock_legacy::{Health, MockLegacy, watcher};
use crate::{hold, verdict};

#[test]
fn a_name_is_looked_up_when_it_enrols() {
    let mock = MockLegacy::start();
    // With autosign off, a lookup that misses its deadline on a loaded machine signs nothing.
    let mut pupca = mock.watcher("off");
    let legacy = mock.state().cadir.issue(Leaf::new(WEB).extension("pp_role", "web"));
    let request = Request::new(WEB).extension("pp_role", "vault");
    judged(&pupca, &request, |node| node["request"]["reason"]["code"] == "extension-changed");

    pupca.args[1] = "all".into();
    pupca.restart();
    let current = pupca.enrol(Request::new(WEB).key(&request.key));
    assert_eq!(current.cert.extension("pp_role").unwrap(), "web");
    assert_eq!(pupca.node(WEB)["legacy"]["fingerprint"], legacy.cert.fingerprint());
    pupca.enrol("new.example.com");
    assert_eq!(verdict(&pupca, "new.example.com"), "unsafe no-legacy-identity");
}

#[test]
fn proof_needs_no_import() {
    let mock = MockLegacy::start();
    let legacy = mock.state().cadir.issue(WEB);
    let revoked = mock.state().cadir.issue("revoked");
    mock.state().cadir.revoke("revoked");
    let pupca = mock.watcher("all,proven");

    judged(&pupca, &Request::new(WEB), |node| node["request"]["reason"]["code"] == "proof-required");
    judged(&pupca, &Request::new("revoked"), |node| node["request"]["reason"]["code"] == "legacy-revoked");
    judged(&pupca, &Request::new("new.example.com"), |node| node["state"] == "signed");
    pupca.client_as(&revoked).submit(&Request::new("revoked"));
    assert_eq!(pupca.client().certificate("revoked"), None);
    let current = pupca.client_as(&legacy).enrol(WEB);
    check_in(&pupca, &current, probed(true)).expect(200);
    assert_eq!(verdict(&pupca, WEB), "safe");
}

#[test]
fn later_changes_on_legacy_are_noticed_and_survive_a_restart_without_it() {
    let mock = MockLegacy::start();
    let mut pupca = mock.watcher("all");
    for name in ["cleaned", "rekeyed"] {
        mock.state().cadir.issue(name);
        pupca.enrol(name);
        eventually("it is looked up", || pupca.node(name)["legacy"].is_object());
    }
    mock.state().cadir.clean("cleaned");
    mock.state().cadir.issue("rekeyed");
    let expected = ["unsafe legacy-revoked", "unsafe legacy-rekeyed"];
    let verdicts = |pupca: &Pupca| ["cleaned", "rekeyed"].map(|name| verdict(pupca, name));
    eventually("both are noticed", || {
        pupca.advance_clock(20);
        verdicts(&pupca) == expected
    });

    mock.state().health = Health::Broken;
    pupca.restart();
    assert_eq!(verdicts(&pupca), expected);
}

#[test]
fn all_signs_while_legacy_hangs_and_looks_again_later() {
    let mock = MockLegacy::start();
    mock.state().cadir.issue(WEB);
    mock.state().health = Health::Hanging;
    let pupca = mock.watcher("all");
    eventually("a call to legacy is left hanging", || !mock.state().requests.is_empty());

    pupca.enrol(WEB);
    assert_eq!(pupca.node(WEB)["legacy"], Value::Null);
    pupca.cli(&["legacy", "status"]).success().says("does not answer");

    mock.state().health = Health::Up;
    eventually("the name is looked up", || pupca.node(WEB)["continuity"] == "unproven");
}

#[test]
fn proven_holds_what_it_cannot_judge_and_signs_it_when_legacy_is_back() {
    let mock = MockLegacy::start();
    let legacy = mock.state().cadir.issue(WEB);
    mock.state().health = Health::Broken;
    let pupca = mock.watcher("all,proven");
    let (new, proof) = (Request::new("new.example.com"), Request::new(WEB));
    pupca.client().submit(&new);
    // No CRL has been seen yet, so the certificate might be revoked.
    pupca.client_as(&legacy).submit(&proof);
    assert_eq!([hold(&pupca, &new.name), hold(&pupca, WEB)], ["legacy-unreachable"; 2]);

    mock.state().health = Health::Up;
    judged(&pupca, &new, |node| node["state"] == "signed");
    pupca.client_as(&legacy).enrol(&proof);
}

#[test]
fn a_server_that_is_absent_or_not_the_pinned_one_teaches_nothing() {
    let impostor = MockLegacy::start();
    impostor.state().cadir.issue(WEB);
    for port in [unused_port(), impostor.port] {
        let pupca = watcher(port, &Cadir::two_tier().bundle(), "all");
        pupca.enrol(WEB);
        assert_eq!(pupca.node(WEB)["legacy"], Value::Null);
        let source = &pupca.cli(&["legacy", "status", "--json"]).success().json()["sources"][0];
        assert!(source["error"].is_string() && source["polled_at"].is_null(), "{source}");
    }
    assert_eq!(impostor.state().requests, [""; 0]);
}

#[test]
fn the_view_goes_stale_only_while_legacy_is_away() {
    let mock = MockLegacy::start();
    let legacy = mock.state().cadir.issue(WEB);
    let pupca = mock.watcher("all");
    let current = pupca.client_as(&legacy).enrol(WEB);

    mock.state().health = Health::Broken;
    eventually("the outage shows", || {
        pupca.advance_clock(20);
        pupca.cli(&["legacy", "status"]).success().stdout.contains("unreachable")
    });
    pupca.advance_clock(2 * DAY);
    check_in(&pupca, &current, probed(true)).expect(200);
    assert_eq!(verdict(&pupca, WEB), "unverified legacy-view-stale");

    mock.state().health = Health::Up;
    eventually("the view is fresh", || verdict(&pupca, WEB) == "safe");
}

#[test]
fn a_legacy_ca_that_is_watched_cannot_be_retired() {
    let pupca = MockLegacy::start().watcher("all");
    pupca.cli(&["legacy", "retire", "--force"]).exits(1).says("--legacy-url");
}

#[test]
fn rechecks_are_gentle_and_add_nothing_to_the_journal() {
    let mock = MockLegacy::start();
    let pupca = mock.watcher("all");
    for name in (0..30).map(|index| format!("node{index}")) {
        let legacy = mock.state().cadir.issue(&name);
        pupca.client_as(&legacy).enrol(&name);
    }
    eventually("the CRL is known", || verdict(&pupca, "node0") == "unverified no-probe");
    let (journal, started) = (pupca.journal(), std::time::Instant::now());
    mock.state().requests.clear();
    pupca.advance_clock(600);

    let lookups = || mock.state().requests.iter().filter(|path| path.contains("/certificate/")).count();
    eventually("names are rechecked", || lookups() >= 5);
    let (count, seconds) = (lookups(), started.elapsed().as_secs_f64());
    assert!(count as f64 <= 2.0 * seconds + 2.0, "{count} lookups in {seconds} s");
    assert_eq!(pupca.journal(), journal);
}

/// Repeats a request as a waiting agent does, since on a loaded machine a lookup can miss its deadline.
#[track_caller]
fn judged(pupca: &Pupca, request: &Request, is_expected: impl Fn(&Value) -> bool) {
    eventually("the request is judged", || {
        pupca.client().submit(request);
        is_expected(&pupca.node(&request.name))
    });
}
