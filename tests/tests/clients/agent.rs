//! The real agent.

use std::process::Command;

use certs_fixtures::{Crl, DAY, YEAR, sha256_hex};
use pupca_tests::lab::Agent;
use pupca_tests::{Process, Pupca, Run, eventually, read, run, write};

/// An agent that reuses connections as a stock one does.
fn agent(name: &str, pupca: &Pupca) -> Agent {
    let agent = Agent::new(name, pupca.port());
    agent.set("http_keepalive_timeout", "4");
    agent
}

/// Runs `puppet ssl …` with its clock `offset` seconds ahead.
fn ssl_at(agent: &Agent, offset: i64, args: &[&str]) -> Run {
    let puppet = agent.command(&[&["ssl"], args, &["--waitforcert", "0"]].concat());
    let mut command = Command::new("faketime");
    command.args(["--exclude-monotonic", "-f", &format!("{offset:+}")]).env("NO_FAKE_STAT", "1");
    run(command.arg(puppet.get_program()).args(puppet.get_args()))
}

#[test]
#[ignore = "needs puppet"]
fn an_agent_bootstraps_with_a_pinned_ca_its_extensions_and_a_token() {
    let pupca = Pupca::serve(&[]);
    let token = pupca.cli(&["token", "create", "--name", "web.example.com"]).success().stdout;
    let agent = agent("web.example.com", &pupca);
    agent.set("ca_fingerprint", &sha256_hex(pupca.client().bundle().as_bytes()));
    let attributes = format!("custom_attributes:\n  challengePassword: {}\n", token.trim());
    write(agent.path("csr_attributes.yaml"), attributes + "extension_requests:\n  pp_role: wéb\n");
    agent.bootstrap().success();
    assert_eq!(agent.identity("ssl").cert.extension("pp_role").unwrap(), "wéb");
    assert!(pupca.client_as(&agent.identity("ssl")).is_accepted());
}

#[test]
#[ignore = "needs puppet"]
fn an_agent_submits_downloads_and_verifies_step_by_step() {
    let pupca = Pupca::serve(&[]);
    let agent = agent("web.example.com", &pupca);
    agent.set("server_list", &format!("localhost:{}", pupca.port()));
    agent.puppet(&["ssl", "submit_request"]).success().says("Submitted certificate request");
    agent.puppet(&["ssl", "download_cert"]).exits(1);
    pupca.cli(&["sign", "web.example.com"]).success();
    agent.puppet(&["ssl", "download_cert"]).success();
    agent.puppet(&["ssl", "verify"]).success().says("Verified client certificate");

    pupca.cli(&["revoke", "web.example.com"]).success();
    agent.puppet(&["ssl", "bootstrap", "--crl_refresh_interval", "0", "--waitforcert", "0"]).exits(1).says("revoked");
}

#[test]
#[ignore = "needs puppet"]
fn a_waiting_agent_outlasts_a_crash_and_is_then_signed() {
    let mut pupca = Pupca::serve(&[]);
    let agent = agent("web.example.com", &pupca);
    let log = agent.path("output");
    let mut waiting = Process::start(&mut agent.command(&["ssl", "bootstrap", "--waitforcert", "1"]), &log, &log);
    eventually("the request arrives", || pupca.client().pending("web.example.com").is_some());
    let journal = pupca.journal();
    eventually("the agent has asked again", || read(&log).matches("Will try again").count() >= 2);
    assert_eq!(pupca.journal(), journal);
    pupca.kill();
    pupca.start();
    pupca.cli(&["sign", "web.example.com"]).success();
    assert!(waiting.wait().success(), "{}", read(&log));
    assert_eq!(pupca.client().certificate("web.example.com"), Some(agent.identity("ssl").cert));
}

#[test]
#[ignore = "needs puppet"]
fn an_agent_held_for_alt_names_heals_once_they_are_removed() {
    let pupca = Pupca::autosigning();
    let agent = agent("web.example.com", &pupca);
    agent.set("dns_alt_names", "www.example.com").bootstrap().exits(1);
    assert_eq!(pupca.held_for("web.example.com"), "alt-names");
    agent.set("dns_alt_names", "").bootstrap().success();
}

#[test]
#[ignore = "needs puppet and faketime"]
fn an_agent_switched_off_for_a_year_still_works() {
    let pupca = Pupca::autosigning();
    let agent = agent("web.example.com", &pupca);
    agent.bootstrap().success();
    let other = pupca.enrol("other.example.com");
    pupca.advance_clock(YEAR + DAY);
    pupca.cli(&["revoke", "other.example.com"]).success();
    let bundle = pupca.client().bundle();
    eventually("the server's certificate is fresh", || pupca.client().trusting(&bundle, pupca.now()).connect().is_ok());

    ssl_at(&agent, YEAR + DAY, &["download_cert"]).success();
    ssl_at(&agent, YEAR + DAY, &["bootstrap", "--crl_refresh_interval", "1d"]).success();
    assert!(Crl::from_pem(&read(agent.path("ssl/crl.pem"))).revokes(&other.cert));
    assert!(pupca.client_as(&agent.identity("ssl")).is_accepted());
    ssl_at(&agent, 6 * YEAR, &["verify"]).exits(1).says("expired");
}

#[test]
#[ignore = "needs puppet and faketime"]
fn an_agent_ten_minutes_slow_enrols_at_a_brand_new_ca() {
    let pupca = Pupca::autosigning();
    pupca.enrol("other.example.com");
    pupca.cli(&["revoke", "other.example.com"]).success();
    let agent = agent("slow.example.com", &pupca);
    ssl_at(&agent, -600, &["bootstrap"]).success();
    ssl_at(&agent, -600, &["verify"]).success();
}
