//! Searching and following the audit trail.

use crate::{Background, column};
use certs_fixtures::{DAY, Request};
use pupca_tests::{Pupca, read};
use serde_json::Value;

#[test]
fn events_are_found_by_name_actor_kind_and_time() {
    let pupca = Pupca::serve(&[]);
    let alice = pupca.client_as(&pupca.generate("alice", &["--role", "admin", "--key-type", "p256"]));
    ["web1", "web2"].into_iter().for_each(|name| _ = pupca.client().submit(&Request::new(name)).expect(200));
    alice.set_state("web1", "signed").expect(204);
    pupca.advance_clock(10 * DAY);
    pupca.cli(&["sign", "web2"]).success();
    alice.set_state("web2", "revoked").expect(204);

    let history = |args: &[&str]| {
        let events = pupca.cli(&[&["history", "--json"], args].concat()).success().json();
        let [kinds, names, actors] = ["kind", "certname", "actor"].map(|field| column(&events, field));
        (0..kinds.len()).map(|at| format!("{} {} {}", actors[at], kinds[at], names[at])).collect::<Vec<_>>()
    };
    assert_eq!(history(&["web2"]), ["anonymous requested web2", "local issued web2", "cert:alice revoked web2"]);
    assert_eq!(history(&["web2", "--limit", "1"]), ["cert:alice revoked web2"]);
    assert_eq!(history(&["--actor", "cert:alice"]), ["cert:alice issued web1", "cert:alice revoked web2"]);
    assert_eq!(history(&["--kind", "issued", "--since", "5d"]), ["local issued web2"]);
    let date = jiff::Timestamp::from_second(pupca.now() - 5 * DAY).unwrap().strftime("%Y-%m-%d").to_string();
    assert_eq!(history(&["--kind", "issued", "--until", &date]), ["local issued alice", "cert:alice issued web1"]);
    pupca.cli(&["history", "--since", "yesterday"]).exits(2).says("is not a time like");
    pupca.cli(&["history", "web3"]).success().says("No events match");

    let csv = pupca.cli(&["history", "web1", "--csv"]).success().stdout;
    assert!(csv.starts_with("seq,time,kind,certname,serial,actor,reason\n"), "{csv}");
    assert!(csv.ends_with(",cert:alice,signed by hand\n"), "{csv}");
}

#[test]
fn the_history_pages_in_both_directions() {
    let pupca = Pupca::autosigning();
    let names = ["a", "b", "c", "d", "e"];
    names.into_iter().for_each(|name| _ = pupca.enrol(name));
    for (order, expected) in [("oldest", "ab cd e"), ("newest", "ed cb a")] {
        let (mut pages, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(from) = cursor {
            let page =
                pupca.admin().get(&format!("/api/v1/history?kind=issued&limit=2&order={order}&cursor={from}")).json();
            pages.push(column(&page["items"], "certname").concat());
            cursor = page["next"].as_str().map(String::from);
        }
        assert_eq!(pages.join(" "), expected);
    }
}

#[test]
fn a_waiting_call_answers_with_the_next_matching_event() {
    let pupca = Pupca::autosigning();
    let admin = pupca.admin();
    let quiet = admin.get("/api/v1/history?name=web2&wait=1").expect(200).json();
    assert!(column(&quiet["items"], "kind").is_empty());
    let path = format!("/api/v1/history?name=web2&wait=60&cursor={}", quiet["next"].as_str().unwrap());
    let waiting = std::thread::spawn(move || admin.get(&path).expect(200).json());
    ["web1", "web2"].into_iter().for_each(|name| _ = pupca.enrol(name));
    assert_eq!(column(&waiting.join().unwrap()["items"], "certname"), ["web2"]);
}

#[test]
fn follow_prints_each_new_event_once() {
    let mut pupca = Pupca::autosigning();
    ["web1", "web2"].into_iter().for_each(|name| _ = pupca.enrol(name));
    let [mut table, mut json] = [&["--follow"][..], &["--follow", "--json"]]
        .map(|args| Background::start(&pupca, &[&["history", "--kind=issued", "--limit=1"], args].concat()));
    let earlier = table.line_with("web2");
    json.line_with("web2");
    for name in ["w3", "web4"] {
        pupca.enrol(name);
        assert_eq!(table.line_with(name).find("anonymous"), earlier.find("anonymous"), "the columns stay in line");
        json.line_with(name);
    }
    let events: Value = read(&json.output).lines().map(|line| line.parse::<Value>().unwrap()).collect();
    assert_eq!(column(&events, "certname"), ["web2", "w3", "web4"]);

    assert!(pupca.stop().success(), "a follower does not keep the server from stopping");
    assert_eq!(table.process.wait().code(), Some(2));
    pupca.cli(&["history", "--follow"]).exits(2).says("needs a running server");
}
