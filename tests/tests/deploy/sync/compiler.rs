//! A real Puppet Server on the ssldir that `pupca sync` keeps.

use std::time::{Duration, Instant};

use certs_fixtures::Identity;
use pupca_tests::lab::{Agent, PuppetServer};
use pupca_tests::{Call, Process, Pupca, eventually, run};

use super::Pod;

#[test]
#[ignore = "needs puppetserver and puppet"]
fn a_running_compiler_refuses_a_revoked_agent() {
    let ca = Pupca::serve(&["--autosign", "all"]);
    // The name is taken, as when a pod comes back empty, so the certificate's name will not be the server's certname.
    ca.enrol(Pod::NAME);
    let pod = Pod::new(&ca);
    let with_defaults = |extra: &[&str]| {
        let mut command = pod.command(extra);
        command.env_remove("PUPCA_INTERVAL").env_remove("PUPCA_KEY_TYPE");
        command
    };
    run(&mut with_defaults(&["--once", "--wait", "0s", "--alt-names", "localhost"])).exits(1);
    let held = ca.nodes().into_iter().find(|node| node["state"] == "requested").unwrap();
    ca.cli(&["sign", held["certname"].as_str().unwrap(), "--allow-alt-names"]).success();
    run(&mut with_defaults(&["--once"])).success();
    let log = pod.home.path("stderr.log");
    let _sidecar = Process::start(&mut with_defaults(&[]), &log, &log);

    let mut compiler = PuppetServer::compiler(Pod::NAME, &pod.path(""));
    compiler.launch();
    let agent = Agent::new("web1.example.com", compiler.port());
    agent.set("ca_port", &ca.port().to_string()).bootstrap().success();
    compiler.wait();
    agent.run().success().says("Applied catalog");

    let is_served = |identity: &Identity| {
        compiler.client().presenting(identity).try_send(&Call::new("GET", "/status/v1/simple")).is_ok()
    };
    let delays = [agent.identity("ssl"), ca.enrol("web2"), ca.enrol("web3")].map(|identity| {
        eventually("the node is served", || is_served(&identity));
        ca.cli(&["revoke", &identity.cert.name()]).success();
        let revoked = Instant::now();
        eventually("the node is refused", || !is_served(&identity));
        revoked.elapsed()
    });
    println!("refused after {delays:.1?}");
    // The delay is set by timers. A busy machine can add to any one of them, so the best is judged.
    assert!(delays.iter().min().unwrap() < &Duration::from_secs(5), "{delays:?}");

    agent.run().exits(1);
    let innocent = ca.enrol("web4");
    assert!(is_served(&innocent) && !is_served(&agent.identity("ssl")));
}
