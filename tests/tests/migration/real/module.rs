//! `pupca::migrate` when all goes well.

use std::os::unix::fs::PermissionsExt;

use pupca_tests::{Process, arg, eventually};
use serde_json::json;

use super::lab::{COMPILER, LEGACY, Lab};

#[test]
#[ignore = "needs puppetserver"]
fn a_node_migrates_is_safe_rolls_back_and_migrates_again() {
    let mut lab = Lab::take();
    let name = "cron.example.com";
    let node = lab.node(name);
    let (port, ssldir) = (node.legacy.port, arg(node.agent.path("ssl")));
    let overrides = format!("\n# Ours.\n[agent]\n  server_list=localhost:{port}\nssldir = {ssldir}");
    let original = node.conf().replace("report = false", "report = true") + &overrides;
    node.set_conf(&original);
    let mode = |path| node.agent.path(path).metadata().unwrap().permissions().mode() & 0o777;
    std::fs::set_permissions(node.agent.path("puppet.conf"), PermissionsExt::from_mode(0o604)).unwrap();
    std::fs::remove_file(node.agent.path("csr_attributes.yaml")).unwrap();

    node.run_on(LEGACY, json!({})).exits(2);
    assert_eq!(node.conf(), original);
    assert_eq!(lab.verdict(&node), "not-migrated");

    node.run_on(LEGACY, json!({"enabled": true})).exits(2);
    let current = node.agent.identity("ssl-k8s");
    assert_eq!(current.cert.extension("pp_role").as_deref(), Some("web"));
    assert_eq!(mode("puppet.conf"), 0o604);
    assert_eq!(mode("ssl-k8s/private_keys/cron.example.com.pem") & 0o007, 0);
    let run = node.run_on(COMPILER, json!({"enabled": true})).exits(2);
    assert!(!run.stderr.contains("Error") && !run.stderr.contains("Pupca"), "{}", run.text());
    assert!(lab.compiler.path(&format!("var/reports/{name}")).exists());
    assert_eq!(lab.pupca.node(name)["continuity"], "proven");
    assert_eq!(lab.verdict(&node), "safe");
    lab.pupca.cli(&["rollback-check", "--strict", name]).success();

    // Neither an ordinary run nor a rollback needs pupca, or even a bundle that can be read.
    lab.pupca.stop();
    node.run_on(COMPILER, json!({"enabled": true})).exits(0).says("Could not check in");
    node.run_on(COMPILER, json!({"ca_bundle": "junk"})).exits(2);
    assert_eq!(node.conf(), original);
    lab.pupca.start();

    node.run_on(LEGACY, json!({"enabled": true})).exits(2);
    node.run_on(COMPILER, json!({"enabled": true})).exits(2);
    assert_eq!(lab.pupca.client().certificate(name), Some(current.cert));
}

#[test]
#[ignore = "needs puppetserver"]
fn a_daemon_follows_the_boolean_without_a_restart() {
    let lab = Lab::take();
    let node = lab.node("daemon.example.com");
    node.agent.set("runinterval", "2").set("filetimeout", "1").set("usecacheonfailure", "false");
    let original = node.conf();
    node.classify(json!({"enabled": true}));
    let log = node.agent.path("daemon.log");
    let mut daemon = Process::start(&mut node.agent.command(&["agent", "--no-daemonize", "--verbose"]), &log, &log);

    eventually("the compiler manages it", || node.compiled_by() == COMPILER);
    node.classify(json!({"enabled": false}));
    eventually("legacy manages it", || node.compiled_by() == LEGACY);
    assert_eq!(node.conf(), original);
    assert_eq!(daemon.exited(), None);
    // The daemon forks for each run, and would leave that process behind.
    node.agent.puppet(&["agent", "--disable"]).success();
    eventually("its last run ends", || pupca_tests::read(&log).contains("Skipping run"));
    daemon.stop();
}

#[test]
#[ignore = "needs puppetserver"]
fn a_site_with_its_own_template_uses_the_class_as_a_gate() {
    let lab = Lab::take();
    let mut node = lab.node("templated.example.com");
    let (original, moved) = (node.conf(), node.templated_conf());
    let (old, new) = (node.template(&original), node.template(&moved));
    node.code = format!(
        "include pupca::migrate
         if $pupca::migrate::enabled {{ Class['pupca::migrate'] -> {new} }} else {{ Class['pupca::migrate'] -> {old} }}"
    );
    let gate = |enabled| json!({"enabled": enabled, "manage_config": false, "legacy_settings": node.legacy_settings()});

    node.stays_on(LEGACY, json!({"enabled": true}), "also writes puppet.conf");
    node.compiler.set_up(false);
    node.stays_on(LEGACY, gate(true), "Staying on the legacy side");
    node.compiler.set_up(true);
    node.run_on(LEGACY, gate(true)).exits(2);
    assert_eq!(node.conf(), moved);

    node.legacy.set_up(false);
    node.stays_on(COMPILER, gate(false), "Staying on the current side");
    node.legacy.set_up(true);
    node.run_on(COMPILER, gate(false)).exits(2);
    assert_eq!(node.conf(), original);
    assert_eq!(lab.verdict(&node), "safe");
}
