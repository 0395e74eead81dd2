//! Pending requests: how they heal, and how they are kept few.

use certs_fixtures::{DAY, Request};
use pupca_tests::{Pupca, eventually};

#[test]
fn a_resubmission_is_judged_by_the_settings_of_the_day() {
    let mut pupca = Pupca::serve(&[]);
    let request = Request::new("web");
    pupca.client().submit(&request).expect(200);
    pupca.client().submit(&request).expect(200);
    pupca.restart_with(&["--autosign", "all"]);
    assert_eq!(pupca.client().certificate("web"), None);
    pupca.enrol(&request);
    assert_eq!(pupca.client().pending("web"), None);
}

#[test]
fn removing_the_alt_names_heals_a_held_agent() {
    let pupca = Pupca::autosigning();
    let plain = Request::new("web");
    pupca.client().submit(&plain.clone().alt_names(["www"])).expect(400);
    assert_eq!(pupca.enrol(&plain).cert.alt_names(), ["web"]);
}

#[test]
fn a_newer_request_with_the_same_key_replaces_the_pending_one() {
    let pupca = Pupca::serve(&[]);
    let first = Request::new("web").extension("pp_role", "typo");
    let second = Request::new("web").key(&first.key).extension("pp_role", "web");
    pupca.client().submit(&first).expect(200);
    pupca.client().submit(&second).expect(200);
    assert_eq!(pupca.client().pending("web").unwrap(), second.pem());
    pupca.cli(&["sign", "web"]).success();
    assert_eq!(pupca.client().collect(&second).cert.extension("pp_role").unwrap(), "web");
}

#[test]
fn a_full_queue_refuses_new_waiters_but_not_agents_that_are_signed_at_once() {
    let mut pupca = Pupca::serve(&[]);
    pupca.file("names", "listed\n");
    pupca.restart_with(&["--max-pending", "3", "--autosign", "list:names"]);
    let requests = ["a", "b", "c", "d"].map(Request::new);
    for request in &requests[..3] {
        pupca.client().submit(request).expect(200);
    }
    let before = pupca.journal();
    pupca.client().submit(&requests[3]).expect(429).says("Too many requests are pending");
    pupca.client().submit(&requests[0]).expect(200);
    assert_eq!(pupca.journal(), before);
    pupca.enrol("listed");
    pupca.cli(&["sign", "a"]).success();
    pupca.client().submit(&requests[3]).expect(200);
    assert_eq!(pupca.admin().state("d"), "requested");
}

#[test]
fn an_abandoned_request_expires_and_frees_its_name_and_its_place() {
    let pupca = Pupca::serve(&["--pending-ttl", "7d", "--max-pending", "2"]);
    pupca.client().submit(&Request::new("abandoned")).expect(200);
    pupca.advance_clock(5 * DAY);
    pupca.client().submit(&Request::new("recent")).expect(200);
    pupca.advance_clock(3 * DAY);
    eventually("the old request expires", || pupca.client().pending("abandoned").is_none());
    assert_eq!(pupca.admin().state("recent"), "requested");
    pupca.client().submit(&Request::new("abandoned")).expect(200);
}
