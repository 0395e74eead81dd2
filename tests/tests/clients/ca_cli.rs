//! The real `puppetserver ca`.

use std::process::Command;

use certs_fixtures::{Cert, DAY, Request, fingerprint, now};
use pupca_tests::lab::write_ssldir;
use pupca_tests::{Pupca, Run, assert_about, read, run};

/// A server, and a host beside it from which the CLI runs with a certificate of this role.
fn site(server_args: &[&str], role_args: &[&str]) -> Pupca {
    let pupca = Pupca::serve(server_args);
    let (client, home) = (pupca.client(), pupca.path("host"));
    write_ssldir(&home.join("ssl"), &pupca.generate("ops", role_args), &client.bundle(), &client.crl_chain());
    let (home, port) = (home.display(), pupca.port());
    let paths = format!("confdir = {home}\nssldir = {home}/ssl\ncadir = {home}/ca\n");
    pupca.file(
        "host/puppet.conf",
        format!("[main]\ncertname = ops\nserver = localhost\nserverport = {port}\nkeylength = 2048\n{paths}"),
    );
    pupca
}

fn ca(pupca: &Pupca, args: &[&str]) -> Run {
    run(Command::new("puppetserver").arg("ca").args(args).arg("--config").arg(pupca.path("host/puppet.conf")))
}

#[test]
#[ignore = "needs puppetserver"]
fn the_cli_lists_signs_revokes_and_cleans() {
    let pupca = site(&[], &["--role", "admin"]);
    let requests = ["a", "b", "c", "d"].map(Request::new);
    for request in &requests {
        pupca.client().submit(request).expect(200);
    }
    ca(&pupca, &["list"]).success().says("Requested Certificates").says(&fingerprint(requests[0].der()));
    ca(&pupca, &["sign", "--certname", "a", "--ttl", "10d"]).success();
    ca(&pupca, &["revoke", "--certname", "d"]).exits(24);
    // 24 is its code for a name that had only a request to revoke.
    ca(&pupca, &["clean", "--certname", "d"]).exits(24).says("Cleaned files related to d");
    ca(&pupca, &["sign", "--all"]).success();
    let [a, b, c] = [0, 1, 2].map(|number| pupca.client().collect(&requests[number]).cert);
    assert_about(a.not_after(), now() + 10 * DAY);

    ca(&pupca, &["revoke", "--certname", "a"]).success();
    ca(&pupca, &["clean", "--certname", "b"]).success();
    ca(&pupca, &["revoke", "--certname", "nobody"]).exits(1).says("Could not find certificate");
    let listing = ca(&pupca, &["list", "--all", "--format", "json"]).success().json();
    assert_eq!(listing["revoked"][0]["fingerprint"], a.fingerprint());
    assert_eq!(listing["signed"][0]["fingerprint"], c.fingerprint());
    assert_eq!((pupca.client().certificate("b"), pupca.client().pending("d")), (None, None));
    let crl = pupca.client().crl();
    assert!(crl.revokes(&a) && crl.revokes(&b) && !crl.revokes(&c));
}

#[test]
#[ignore = "needs puppetserver"]
fn the_cli_generates_with_or_without_autosign() {
    for autosign in ["off", "all"] {
        let pupca = site(&["--autosign", autosign], &["--role", "admin"]);
        ca(&pupca, &["generate", "--certname", "made"]).success();
        let saved = Cert::from_pem(&read(pupca.path("host/ssl/certs/made.pem")));
        assert_eq!(pupca.client().certificate("made"), Some(saved));
    }
}

#[test]
#[ignore = "needs puppetserver"]
fn the_cli_gets_alt_names_only_where_the_server_allows_them() {
    let mut pupca = site(&[], &["--role", "admin"]);
    pupca.client().submit(&Request::new("web").alt_names(["www"])).expect(200);
    ca(&pupca, &["sign", "--certname", "web"]).exits(1).says("subject alternative names");
    for autosign in ["off", "all"] {
        pupca.restart_with(&["--allow-alt-names", "--autosign", autosign]);
        ca(&pupca, &["generate", "--certname", autosign, "--subject-alt-names", "pool"]).success();
        assert_eq!(pupca.client().certificate(autosign).unwrap().alt_names(), [autosign, "pool"]);
    }
    ca(&pupca, &["sign", "--certname", "web"]).success();
}

#[test]
#[ignore = "needs puppetserver"]
fn the_cli_is_refused_with_an_ordinary_certificate() {
    ca(&site(&[], &[]), &["list", "--all"]).exits(1).says("403");
}
