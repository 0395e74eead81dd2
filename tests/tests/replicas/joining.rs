//! Which replicas may join a database, and how.

use pupca_tests::fixtures::Key;
use pupca_tests::postgres::{Postgres, sql};
use pupca_tests::{eventually, read, write};

use crate::site::{Site, replicas, server};

#[test]
#[ignore = "needs PostgreSQL"]
fn replicas_that_start_at_once_on_an_empty_database_make_one_ca() {
    let site = Site::on_postgres(6);
    assert_eq!(sql(&site.url, "SELECT count(*) FROM pupca_journal WHERE line LIKE '%\"ca-installed\"%'"), "1");
    assert_eq!(site.servers.iter().filter(|pupca| pupca.logs().contains("made a new CA")).count(), 1);
    (0..6).for_each(|number| _ = site.at(number).enrol(&format!("n{number}.auto.test")));
    site.check_agreement();
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_replica_of_another_ca_is_refused() {
    let mut site = Site::on_postgres(1);
    let records = |url: &str| sql(url, "SELECT count(*) FROM pupca_journal");
    let before = records(&site.url);
    server(&site.url, &Key::p256()).try_start().unwrap_err().exits(2).says("key");

    // Nor can a replica be pointed at another CA's database, or at an empty one.
    let (other, empty) = (site.postgres().database(), site.postgres().database());
    let mut stranger = replicas(&other, &site.key, 1).remove(0);
    stranger.stop();
    for url in [&site.url, &empty] {
        stranger.env.push(("PUPCA_DATABASE_URL".into(), url.clone()));
        stranger.try_start().unwrap_err().exits(2).says("it lacks record");
    }
    assert_eq!((records(&site.url), records(&empty)), (before, "0".into()));

    stranger.env.retain(|(name, _)| name != "PUPCA_DATABASE_URL");
    stranger.try_start().unwrap_err().exits(2).says("belongs to a replica");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn tls_to_the_database_is_verified() {
    let (postgres, key) = (Postgres::running_with_tls(), Key::p256());
    let url = postgres.database();
    let trusting = |url: &str| server(url, &key).with_env("PUPCA_DATABASE_CA", &postgres.ca_file());
    let mut pupca = trusting(&url);
    pupca.start();
    pupca.enrol("web1.auto.test");
    let encrypted =
        "SELECT bool_and(ssl) FROM pg_stat_ssl JOIN pg_stat_activity USING (pid) WHERE application_name = 'pupca'";
    assert_eq!(sql(&url, encrypted), "t");

    let other_ca = pupca.file("other.pem", pupca.client().bundle());
    let with_password = url.replace("postgres@", "postgres:hunter2@");
    for (mut refused, why) in [
        (server(&with_password, &key).with_env("PUPCA_DATABASE_CA", &other_ca), "UnknownIssuer"),
        (server(&format!("{url}?sslmode=verify-full"), &key), "--database-ca"),
        (trusting(&url.replace("localhost", "127.0.0.1")), "not valid for name"),
        (trusting(&format!("{url}?sslmode=disable")), "--database-ca"),
        (server(&url, &key), "no encryption"),
    ] {
        assert!(!refused.try_start().unwrap_err().exits(2).says(why).text().contains("hunter2"));
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_damaged_local_copy_is_fetched_again() {
    let mut site = Site::on_postgres(1);
    let pupca = &mut site.servers[0];
    let (identity, copy) = (pupca.enrol("web1.auto.test"), pupca.data_dir().join("journal-copy.jsonl"));
    pupca.stop();
    let whole = read(&copy);
    for damaged in [whole.replace("web1", "web2"), whole[..whole.len() - 100].to_owned()] {
        write(&copy, damaged);
        pupca.start();
        assert!(pupca.client_as(&identity).is_accepted());
        pupca.stop();
        assert_eq!(read(&copy), whole);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn an_idle_replica_follows_even_without_a_notification() {
    let mut site = Site::on_postgres(2);
    let copy = site.at(1).data_dir().join("journal-copy.jsonl");
    site.at(0).enrol("first.auto.test");
    eventually("the idle replica has the record", || read(&copy).contains("first.auto.test"));

    site.servers[1].stop();
    site.at(0).enrol("second.auto.test");
    site.servers[0].stop();
    let last = "FROM pupca_journal WHERE line LIKE '%second.auto.test%'";
    sql(&site.url, &format!("CREATE TABLE aside AS SELECT * {last}; DELETE {last}"));
    site.servers[1].start();
    sql(&site.url, "INSERT INTO pupca_journal SELECT * FROM aside");
    eventually("it has polled for the record", || read(&copy).contains("second.auto.test"));
}
