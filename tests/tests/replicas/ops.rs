//! Liveness, readiness and metrics.

use pupca_tests::fixtures::{Cadir, Cert, Crl, KeyType, Request};
use pupca_tests::{Pupca, eventually};
use rustix::process::Signal;

use crate::site::metric;

const OPS: [&str; 2] = ["--ops-listen", "127.0.0.1:0"];

#[test]
fn metrics_count_requests_decisions_and_verdicts_but_name_no_node() {
    let pupca = Pupca::serve(&[OPS, ["--autosign", "all"]].concat());
    pupca.enrol("web1.example.com");
    pupca.enrol("web2.example.com");
    pupca.client().submit(&Request::new("web1.example.com")).expect(400);
    pupca.client().submit(&Request::new("puppet")).expect(200);
    let verdict = pupca.node("web1.example.com")["rollback"]["verdict"].clone();
    let same_verdict = pupca.nodes().iter().filter(|node| node["rollback"]["verdict"] == verdict).count();
    for (series, value) in [
        (r#"pupca_requests_total{route="certificate_request",status="200"}"#, 3),
        (r#"pupca_requests_total{route="certificate_request",status="400"}"#, 1),
        (r#"pupca_decisions_total{outcome="signed",reason="autosign"}"#, 2),
        (r#"pupca_decisions_total{outcome="refused",reason="key-conflict"}"#, 1),
        (r#"pupca_decisions_total{outcome="held",reason="reserved-name"}"#, 1),
        (r#"pupca_nodes{state="signed"}"#, 2),
        (r#"pupca_nodes{state="requested"}"#, 1),
        (&format!("pupca_rollback_verdicts{{verdict={verdict}}}"), same_verdict),
        ("pupca_ready", 1),
        ("pupca_replica_lag_seconds", 0),
    ] {
        assert_eq!(metric(&pupca, series), value as f64, "{series}");
    }
    assert!(!pupca.ops().get("/metrics").text().contains("example.com"));
    pupca.ops().get("/api/v1/nodes").expect(404);
    pupca.client().get("/metrics").expect(404);
}

#[test]
fn metrics_give_the_expiry_of_every_ca_and_crl_in_the_chain() {
    let pupca = Pupca::adopt(&Cadir::under_corporate_root(KeyType::P256), &OPS);
    let (cas, crls) = (Cert::all(&pupca.client().bundle()), Crl::all(&pupca.client().crl_chain()));
    assert!(cas.len() > 1 && crls.len() == cas.len());
    for (depth, (ca, crl)) in cas.iter().zip(crls).enumerate() {
        let expiry = |of| metric(&pupca, &format!(r#"pupca_{of}_expiry_timestamp_seconds{{depth="{depth}"}}"#)) as i64;
        assert_eq!((expiry("ca"), expiry("crl")), (ca.not_after(), crl.next_update()));
    }
}

#[test]
fn a_server_that_is_told_to_stop_reports_not_ready_and_still_serves() {
    let pupca = Pupca::serve(&[OPS, ["--autosign", "all"], ["--shutdown-delay", "10m"]].concat());
    pupca.ops().get("/readyz").expect(200);
    pupca.cli(&["health"]).success();
    pupca.process().signal(Signal::TERM);
    eventually("it is not ready", || pupca.ops().get("/readyz").status == 503);
    pupca.ops().get("/livez").expect(200);
    pupca.enrol("web1");
}
