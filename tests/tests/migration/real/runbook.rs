//! The plain runbook: a site's own code rewrites puppet.conf, and the agent enrols by itself.

use pupca_tests::read;
use serde_json::json;

use super::lab::{COMPILER, LEGACY, Lab};

#[test]
#[ignore = "needs puppetserver"]
fn an_untouched_agent_moves_rolls_back_and_moves_again() {
    let lab = Lab::take();
    let name = "plain.example.com";
    let mut node = lab.node(name);
    let (old, new) = (node.template(&node.conf()), node.template(&node.templated_conf()));
    node.code = format!("if lookup('pupca::migrate::enabled') {{ {new} }} else {{ {old} }}");

    node.run_on(LEGACY, json!({"enabled": true})).exits(2);
    assert_eq!(lab.verdict(&node), "not-migrated");
    node.run_on(COMPILER, json!({"enabled": false})).exits(2);
    let (legacy, current) = (node.agent.identity("ssl"), node.agent.identity("ssl-k8s"));
    let record = lab.pupca.node(name);
    for (side, identity) in [("legacy", &legacy), ("current", &current)] {
        assert_eq!(record[side]["fingerprint"], identity.cert.fingerprint());
        assert_eq!(record[side]["public_key_sha256"], identity.key.public_sha256());
    }
    assert_eq!(record["continuity"], "unproven");
    assert_eq!(lab.verdict(&node), "unverified no-probe");
    lab.pupca.cli(&["rollback-check", name]).success();

    let journal = lab.pupca.journal();
    node.run_on(LEGACY, json!({"enabled": true})).exits(2);
    node.run_on(COMPILER, json!({"enabled": true})).exits(2);
    assert_eq!(node.agent.identity("ssl-k8s").cert, current.cert);
    assert_eq!(lab.pupca.journal(), journal);

    lab.revoke_on_legacy(&node);
    lab.import();
    lab.pupca.cli(&["rollback-check", name]).exits(1).says("unsafe").says("legacy-revoked");
}

#[test]
#[ignore = "needs puppetserver"]
fn the_module_takes_over_a_node_that_had_already_moved() {
    let lab = Lab::take();
    let name = "early.example.com";
    let node = lab.node(name);
    let legacy_settings = node.legacy_settings();
    let by_hand = node.templated_conf().replace("ssl-k8s", "ssl-by-hand");
    node.set_conf(&by_hand);

    node.run_on(COMPILER, json!({})).exits(2).says("Something else moved this node");
    assert_eq!(node.conf(), by_hand);
    let certificate = node.agent.identity("ssl-by-hand").cert;

    node.run_on(COMPILER, json!({"enabled": true, "legacy_settings": legacy_settings})).exits(2);
    assert_eq!(lab.pupca.node(name)["continuity"], "proven");
    assert_eq!(lab.verdict(&node), "safe");
    assert_eq!(lab.pupca.client().certificate(name), Some(certificate));
    assert!(!node.agent.path("ssl-k8s").exists(), "{}", read(node.agent.path("puppet.conf")));

    node.stays_on(COMPILER, json!({}), "set legacy_settings");
    node.run_on(COMPILER, json!({"legacy_settings": legacy_settings})).exits(2);
    node.run_on(LEGACY, json!({})).exits(2);
}
