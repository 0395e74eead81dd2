//! A database that is down, hangs, or has lost commits.

use pupca_tests::fixtures::Request;
use pupca_tests::postgres::sql;
use pupca_tests::{Pupca, eventually};
use rustix::process::{Pid, Signal, kill_process};

use crate::site::{Site, metric, replicas, server};

fn has_database(pupca: &Pupca) -> bool {
    pupca.admin().get("/api/v1/nodes").status == 200
}

#[test]
#[ignore = "needs PostgreSQL"]
fn without_the_database_replicas_serve_what_is_public_and_refuse_the_rest() {
    let mut site = Site::on_postgres(2);
    let (kept, revoked) = (site.at(0).enrol("kept.auto.test"), site.at(0).enrol("revoked.auto.test"));
    let admin = site.at(0).generate("admin", &["--role", "admin"]);
    site.at(1).admin().set_state("revoked.auto.test", "revoked").expect(204);
    assert!(site.servers.iter().all(has_database));

    site.postgres().stop();
    for pupca in &site.servers {
        assert_eq!(pupca.client().certificate("kept.auto.test").unwrap().der, kept.cert.der);
        assert!(pupca.client().crl().revokes(&revoked.cert));
        for refused in [
            pupca.client().submit(&Request::new("late.auto.test")),
            pupca.client_as(&kept).renew(),
            pupca.client_as(&admin).get("/api/v1/nodes"),
            pupca.admin().set_state("kept.auto.test", "revoked"),
        ] {
            refused.expect(503).says("database is unavailable");
        }
        pupca.cli(&["list"]).exits(2).says("database is unavailable");
        eventually("the lag shows", || metric(pupca, "pupca_replica_lag_seconds") > 2.0);
        pupca.ops().get("/readyz").expect(200);
    }
    server(&site.url, &site.key).try_start().unwrap_err().exits(2).says("database is unavailable");

    site.postgres().start();
    eventually("both have reconnected", || site.servers.iter().all(has_database));
    site.at(0).enrol("late.auto.test");
    assert!(site.at(1).client_as(&kept).is_accepted());
    eventually("the lag is gone", || metric(site.at(1), "pupca_replica_lag_seconds") < 2.0);
    site.check_agreement();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_connection_that_hangs_is_replaced() {
    struct Frozen(Pid);
    impl Drop for Frozen {
        fn drop(&mut self) {
            _ = kill_process(self.0, Signal::CONT);
        }
    }
    let site = Site::on_postgres(1);
    let (pupca, kept) = (site.at(0), site.at(0).enrol("kept.auto.test"));
    let backend =
        "SELECT pid FROM pg_stat_activity WHERE application_name = 'pupca' ORDER BY backend_start DESC LIMIT 1";
    let frozen = Frozen(Pid::from_raw(sql(&site.url, backend).parse().unwrap()).unwrap());
    kill_process(frozen.0, Signal::STOP).unwrap();

    assert_eq!(pupca.client().certificate("kept.auto.test").unwrap().der, kept.cert.der);
    eventually("it has a new connection", || has_database(pupca));
    assert!(pupca.logs().contains("it does not answer"));
    pupca.enrol("late.auto.test");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_replica_does_not_follow_a_database_that_has_lost_commits() {
    let mut site = Site::on_postgres(1);
    let (pupca, revoked) = (site.at(0), site.at(0).enrol("web1.auto.test"));
    pupca.admin().set_state("web1.auto.test", "revoked").expect(204);
    // This is what a failover to a standby that was behind looks like.
    sql(&site.url, "DELETE FROM pupca_journal WHERE seq = (SELECT max(seq) FROM pupca_journal)");
    sql(&site.url, "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'pupca'");

    eventually("it says why it has stopped", || pupca.logs().contains("it has lost commits"));
    pupca.client().submit(&Request::new("late.auto.test")).expect(503);
    assert!(pupca.client().crl().revokes(&revoked.cert));

    // The way back that docs/replicas.md gives.
    site.servers[0].stop();
    let (url, survivor) = (site.postgres().database(), &mut site.servers[0]);
    let [copy, own] = ["journal-copy.jsonl", "journal.jsonl"].map(|name| survivor.data_dir().join(name));
    std::fs::rename(copy, own).unwrap();
    survivor.env.retain(|(name, _)| name != "PUPCA_DATABASE_URL");
    survivor.cli(&["backup", "saved"]).success();
    survivor.cli(&["restore", "saved", "--data-dir", "restored", "--database-url", &url]).success();
    assert!(replicas(&url, &site.key, 1)[0].client().crl().revokes(&revoked.cert));
}
