//! Each verdict, checked by attempting the rollback.

use std::fs;

use pupca_tests::fixtures::{Cert, DAY, Issuer, Key, Leaf, now};
use pupca_tests::{arg, read, write};
use serde_json::json;

use super::lab::{COMPILER, LEGACY, Lab, Node};

#[test]
#[ignore = "needs puppetserver"]
fn an_unsafe_rollback_is_blocked_and_strands_the_node_if_forced() {
    let lab = Lab::take();
    let node = lab.moved_node("doomed.example.com");
    assert_eq!(lab.verdict(&node), "safe");
    let moved = node.conf();

    node.legacy.set_up(false);
    assert_unsafe(&lab, &node, &format!("localhost:{}", node.legacy.port), "unsafe probe-failed");
    node.legacy.set_up(true);
    node.set_conf(&moved);

    let (ssldir, copy) = (node.agent.path("ssl"), node.agent.path("ssl.copy"));
    fs::rename(&ssldir, &copy).unwrap();
    assert_unsafe(&lab, &node, "missing", "unsafe probe-failed");
    node.classify(json!({"enabled": true}));
    rescue(&node, node.compiler.port, "ssl-k8s");
    assert_eq!(node.conf(), moved);
    fs::remove_dir_all(&ssldir).unwrap();
    fs::rename(&copy, &ssldir).unwrap();

    let valid = node.agent.identity("ssl");
    let expired = legacy_signer(&lab).issue(Leaf::new("doomed.example.com").key(&valid.key).serial(999).expired());
    write(ssldir.join("certs/doomed.example.com.pem"), expired.cert.pem());
    assert_unsafe(&lab, &node, "has expired", "unsafe probe-failed");
    write(ssldir.join("certs/doomed.example.com.pem"), valid.cert.pem());
    node.set_conf(&moved);

    node.run_on(COMPILER, json!({"enabled": true})).exits(0);
    assert_eq!(lab.verdict(&node), "safe");

    lab.revoke_on_legacy(&node);
    lab.import();
    assert_eq!(lab.verdict(&node), "unsafe legacy-revoked");
    assert_unsafe(&lab, &node, "is revoked", "unsafe legacy-revoked probe-failed");
}

#[test]
#[ignore = "needs puppetserver"]
fn an_expired_copy_of_the_legacy_crl_is_replaced_before_it_can_strand_the_node() {
    let lab = Lab::take();
    let node = lab.moved_node("stale.example.com");
    let expire = || write(node.agent.path("ssl/crl.pem"), legacy_signer(&lab).crl(0, &[], now() - DAY).pem());

    expire();
    node.run_on(COMPILER, json!({"enabled": true})).exits(2);
    assert_eq!(read(node.agent.path("ssl/crl.pem")), lab.legacy.client().crl_chain());
    assert_eq!(lab.verdict(&node), "safe");

    expire();
    node.run_on(COMPILER, json!({})).exits(2);
    node.run_on(LEGACY, json!({})).exits(2);
}

#[test]
#[ignore = "needs puppetserver"]
fn a_safe_node_whose_compiler_is_down_comes_back_with_one_command() {
    let lab = Lab::take();
    let node = lab.moved_node("orphan.example.com");
    node.compiler.set_up(false);
    assert_eq!(lab.verdict(&node), "safe");

    node.classify(json!({}));
    rescue(&node, node.legacy.port, "ssl");
    node.run_on(LEGACY, json!({})).exits(0);
}

/// Asserts that the guard and the verdict object to a rollback, and that they are right.
#[track_caller]
fn assert_unsafe(lab: &Lab, node: &Node, why: &str, verdict: &str) {
    node.stays_on(COMPILER, json!({}), why);
    assert_eq!(lab.verdict(node).replace(" flapping", ""), verdict);

    node.run_on(COMPILER, json!({"force": true})).exits(2).says("because force is set");
    assert!(!node.agent.run().exits(1).stdout.contains("Applied catalog"));
}

/// The way out for a stranded node: one run that is pointed at the side that works.
#[track_caller]
fn rescue(node: &Node, port: u16, ssldir: &str) {
    let (port, ssldir) = (port.to_string(), arg(node.agent.path(ssldir)));
    let flags = ["--server", "localhost", "--serverport", &port, "--server_list", "", "--ssldir", &ssldir];
    node.agent.puppet(&[&["agent", "--test"], &flags[..]].concat()).exits(2);
}

fn legacy_signer(lab: &Lab) -> Issuer {
    let file = |name| read(lab.legacy.cadir().join(name));
    Issuer { cert: Cert::from_pem(&file("ca_crt.pem")), key: Key::from_pem(&file("ca_key.pem")) }
}
