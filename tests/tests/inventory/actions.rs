//! Changing things from the CLI: by any route to the CA, one name at a time or in bulk.

use crate::column;
use certs_fixtures::Request;
use pupca_tests::{Pupca, run, run_with_input};
use serde_json::json;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

fn with_nodes(names: &[&str]) -> Pupca {
    let pupca = Pupca::autosigning();
    names.iter().for_each(|name| _ = pupca.enrol(*name));
    pupca
}

fn signed(pupca: &Pupca) -> Vec<String> {
    column(&pupca.cli(&["list", "--state", "signed", "--json"]).success().json(), "certname")
}

#[test]
fn commands_work_alike_with_a_server_without_one_and_from_elsewhere() {
    for (way, actor) in [("socket", "local"), ("stopped", "local"), ("remote", "cert:alice")] {
        let mut pupca = Pupca::serve(&[]);
        pupca.generate("alice", &["--role", "admin", "--key-type", "p256"]);
        ["web1", "web2"].into_iter().for_each(|name| _ = pupca.client().submit(&Request::new(name)).expect(200));
        let url = pupca.url();
        let remote = [
            "--server",
            &url,
            "--cert=generated/alice.pem",
            "--key=generated/alice.key",
            "--ca=generated/ca.pem",
            "--data-dir=nowhere",
        ];
        if way == "stopped" {
            pupca.stop();
        }
        let cli = |args: &[&str]| pupca.cli(&[args, if way == "remote" { &remote } else { &[] }].concat()).success();

        cli(&["list"]).says("web1 is held (not-approved)");
        assert_eq!(cli(&["sign", "--all"]).stdout, "Signed web1\nSigned web2\n");
        assert_eq!(cli(&["revoke", "web1"]).stdout, "Revoked web1\n");
        assert_eq!(cli(&["clean", "web2"]).stdout, "Cleaned web2\n");
        cli(&["generate", "web2", "--out", "made", "--key-type", "p256"]);
        let token = cli(&["token", "create", "--name", "web*"]).stdout;
        cli(&["token", "revoke", token.trim()]);
        cli(&["token", "list"]).says("revoked");
        assert_eq!(cli(&["show", "web1", "--json"]).json()["state"], "revoked");
        cli(&["summary"]).says("2 signed, 1 revoked");
        assert_eq!(column(&cli(&["history", "web1", "--json"]).json(), "actor"), ["anonymous", actor, actor], "{way}");
    }
}

#[test]
fn a_remote_command_that_cannot_work_says_what_to_do() {
    let mut pupca = with_nodes(&["web1"]);
    pupca.generate("bob", &["--role", "reader", "--key-type", "p256"]);
    let url = pupca.url();
    let remote = ["--server", &url, "--cert=generated/bob.pem", "--key=generated/bob.key", "--ca=generated/ca.pem"];
    pupca.cli(&[&["list"], &remote[..]].concat()).success().says("web1");
    pupca.cli(&[&["revoke", "web1"], &remote[..]].concat()).exits(1).says("--role admin");
    pupca.cli(&[&["list"], &remote[..2]].concat()).exits(2).says("--cert, --key and --ca");
    let other = format!("--ca={}", pupca.file("other.pem", certs_fixtures::Cadir::two_tier().bundle()));
    pupca.cli(&[&["list", &other], &remote[..4]].concat()).exits(2).says("check --server and --ca");
    pupca.stop();
    assert_eq!(signed(&pupca), ["bob", "web1"]);
    pupca.cli(&["list", "--data-dir", "nowhere"]).exits(2).says("pupca init");
    assert!(!pupca.path("nowhere").exists());
}

#[test]
fn the_command_that_list_suggests_signs_the_request() {
    let pupca = Pupca::autosigning();
    let request = Request::new("lb1").alt_names(["www.example.com"]);
    pupca.client().submit(&request);
    pupca.cli(&["sign", "lb1"]).exits(1).says("--allow-alt-names");
    let listed = pupca.cli(&["list"]).success().says("lb1 is held (alt-names)").says("www.example.com").stdout;
    let command = listed.lines().find_map(|line| line.strip_prefix("  To sign it: pupca ")).unwrap();
    pupca.cli(&command.split(' ').collect::<Vec<_>>()).success();
    assert!(pupca.client().collect(&request).cert.alt_names().concat().contains("www.example.com"));
}

#[test]
fn list_explains_a_rebuilt_host() {
    let pupca = with_nodes(&["web1"]);
    pupca.client().submit(&Request::new("web1")).expect(400);
    let listed = pupca.cli(&["list"]).success().says("`pupca clean web1`").says("`pupca clear-conflict web1`").stdout;
    assert!(listed.lines().nth(1).unwrap().ends_with(" key-conflict"), "{listed}");
    pupca.cli(&["show", "web1"]).says("If the host was rebuilt");
    pupca.cli(&["clear-conflict", "web1"]).success();
    assert!(!pupca.cli(&["list"]).success().stdout.contains("conflict"));
}

#[test]
fn a_bulk_removal_has_a_dry_run_and_asks_first() {
    for (verb, done) in [("revoke", "Revoked"), ("clean", "Cleaned")] {
        let pupca = with_nodes(&["db1", "db2", "mail1", "web1", "web2"]);
        let journal = pupca.journal();
        let answer = |input: &str| run_with_input(&mut pupca.command(&[verb, "web*"]), input.as_bytes());
        let dry = pupca.cli(&[verb, "web*", "--dry-run", "--yes"]).success();
        assert_eq!(dry.stdout, format!("Would {verb} web1\nWould {verb} web2\n"));
        for input in ["", "\n", "n\n", "yesterday\n"] {
            answer(input).exits(1).says(&format!("Really {verb} 2 nodes?")).says("Nothing was changed");
        }
        pupca.cli(&[verb, "--file", &pupca.file("names", "db1\n")]).exits(1).says("--yes");
        pupca.cli(&[verb, "--yes"]).exits(2).says("give names or a filter");
        pupca.cli(&[verb, "--yes", "--file", &pupca.file("names", "# none\n")]).exits(2).says("holds no names");
        pupca.cli(&[verb, "--yes", "app*"]).exits(1).says("There is nothing to");
        assert_eq!(pupca.journal(), journal);

        assert_eq!(answer("y\n").success().stdout, format!("{done} web1\n{done} web2\n"));
        let outcome = pupca.cli(&[verb, "--name", "db*", "--yes", "--json"]).success().json();
        assert_eq!(outcome, json!({"done": ["db1", "db2"], "failed": []}));
        assert_eq!(signed(&pupca), ["mail1"]);
        pupca
            .cli(&[verb, "mail1", "mial2"])
            .exits(1)
            .says("mial2: It has no certificate")
            .says(&format!("{done} mail1"));
    }
}

#[test]
fn while_the_question_waits_the_ca_is_free_and_a_newcomer_is_spared() {
    let mut pupca = with_nodes(&["web1"]);
    pupca.stop();
    let mut asking = pupca.command(&["clean", "web*"]);
    let mut asking = asking.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let mut said = BufReader::new(asking.stderr.take().unwrap()).lines();
    assert!(said.any(|line| line.unwrap().contains("Really clean 1 node?")));
    pupca.start();
    pupca.enrol("web2");
    asking.stdin.take().unwrap().write_all(b"yes\n").unwrap();
    assert!(asking.wait().unwrap().success());
    assert_eq!(signed(&pupca), ["web2"]);
}

#[test]
fn a_file_of_names_may_be_untidy_but_not_ambiguous() {
    let pupca = with_nodes(&["db1", "db2", "web1", "web2"]);
    let list = |content: &[u8]| run(&mut pupca.command(&["list", "--json", "--file", &pupca.file("wave", content)]));
    let untidy = list("\u{feff}# Wave one\r\n\r\n  WEB1  # the canary\r\ndb*\t\r\nweb1".as_bytes());
    assert_eq!(column(&untidy.success().json(), "certname"), ["db1", "db2", "web1"]);
    list(b"web1\nweb2,db1\n").exits(2).says("line 2");
    list(b"\xff\xfew\0e\0b\x001\0").exits(2).says("not UTF-8");
    list(b"web1\nweb3\n").exits(1).says("web3: unknown");
}
