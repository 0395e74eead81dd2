//! A node stays on legacy, and managed, whenever the move would not work.

use pupca_tests::fixtures::Cadir;
use pupca_tests::write;
use serde_json::json;

use super::lab::{COMPILER, LEGACY, Lab};

#[test]
#[ignore = "needs puppetserver"]
fn each_obstacle_keeps_the_node_on_legacy_until_it_is_gone() {
    let mut lab = Lab::take();
    let name = "guarded.example.com";
    let node = lab.node(name);
    let (original, enabled) = (node.conf(), || json!({"enabled": true}));

    node.classify(enabled());
    node.agent.puppet(&["agent", "--test", "--noop"]).says("should be 'current' (noop)");
    node.agent.puppet(&["agent", "--test", "--ssldir", &pupca_tests::arg(node.agent.path("ssl"))]).says("--ssldir");
    assert_eq!(node.conf(), original);

    lab.pupca.stop();
    node.stays_on(LEGACY, enabled(), "Connection refused");
    lab.pupca.start();
    let wrong_bundle = json!({"enabled": true, "ca_bundle": Cadir::two_tier().bundle()});
    node.stays_on(LEGACY, wrong_bundle, "certificate verify failed");
    assert!(!node.agent.path("ssl-k8s").exists());

    // It keeps the key of the held request, so correcting the request is enough.
    write(node.agent.path("csr_attributes.yaml"), "extension_requests: {pp_role: vault}\n");
    node.stays_on(LEGACY, enabled(), "has not signed this node's key");
    assert_eq!(crate::hold(&lab.pupca, name), "extension-changed");
    write(node.agent.path("csr_attributes.yaml"), "extension_requests: {pp_role: web}\n");

    node.compiler.set_up(false);
    node.stays_on(LEGACY, enabled(), &format!("localhost:{}", node.compiler.port));
    node.compiler.set_up(true);

    // As if the agent had died before it could store its certificate.
    let enrolled = node.agent.identity("ssl-k8s");
    std::fs::remove_file(node.agent.path("ssl-k8s/certs/guarded.example.com.pem")).unwrap();
    node.run_on(LEGACY, enabled()).exits(2);
    node.run_on(COMPILER, enabled()).exits(2);
    assert_eq!(node.agent.identity("ssl-k8s").cert, enrolled.cert);
}

#[test]
#[ignore = "needs puppetserver"]
fn a_node_takes_its_name_back_from_a_stranger() {
    let lab = Lab::take();
    let name = "squatted.example.com";
    let node = lab.node(name);
    let stranger = lab.pupca.enrol(name);

    node.run_on(LEGACY, json!({"enabled": true})).exits(2);
    assert_eq!(lab.pupca.client().certificate(name), Some(node.agent.identity("ssl-k8s").cert));
    assert!(lab.pupca.client().crl().revokes(&stranger.cert));
    assert_eq!(lab.verdict(&node), "safe");
}

#[test]
#[ignore = "needs puppetserver"]
fn a_revoked_node_cannot_move_on_its_cached_catalog() {
    let lab = Lab::take();
    let name = "expelled.example.com";
    let node = lab.node(name);
    node.compiler.set_up(false);
    node.stays_on(LEGACY, json!({"enabled": true}), "Staying on the legacy side");
    node.compiler.set_up(true);
    lab.pupca.cli(&["clean", name]).success();
    lab.revoke_on_legacy(&node);
    lab.import();

    let before = node.conf();
    node.agent.puppet(&["agent", "--test", "--use_cached_catalog"]).says("has not signed this node's key");
    assert_eq!(node.conf(), before);
    assert_eq!(crate::hold(&lab.pupca, name), "legacy-revoked");
}
