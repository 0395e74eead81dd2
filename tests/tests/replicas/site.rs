//! The servers of one CA.

use pupca_tests::fixtures::Key;
use pupca_tests::postgres::Postgres;
use pupca_tests::{Pupca, in_parallel, unused_port};
use serde_json::json;

pub struct Site {
    pub servers: Vec<Pupca>,
    pub postgres: Option<Postgres>,
    pub url: String,
    pub key: Key,
}

/// A server that will make the CA if there is none, and sign `*.auto.test`. Without a URL, its journal is a file.
pub fn server(url: &str, key: &Key) -> Pupca {
    let mut pupca = Pupca::empty();
    // Clients go on calling while it is down, so no other test's server may be given its port.
    pupca.set_port(unused_port());
    let list = format!("--autosign=list:{}", pupca.file("autosign.conf", "*.auto.test\n"));
    pupca.args = vec!["--init".into(), list, format!("--ops-listen=127.0.0.1:{}", unused_port())];
    pupca.env.push(("PUPCA_CA_KEY".into(), pupca.file("ca.key", key.pem())));
    if url.is_empty() { pupca } else { pupca.with_env("PUPCA_DATABASE_URL", url) }
}

/// Starts that many replicas all at once.
pub fn replicas(url: &str, key: &Key, count: usize) -> Vec<Pupca> {
    in_parallel(count, |_| {
        let mut pupca = server(url, key);
        pupca.start();
        pupca
    })
}

/// The value of a series, such as `pupca_nodes{state="signed"}`.
#[track_caller]
pub fn metric(pupca: &Pupca, series: &str) -> f64 {
    let text = pupca.ops().get("/metrics").expect(200).text();
    let value = text.lines().find_map(|line| line.strip_prefix(series)?.strip_prefix(' ')?.parse().ok());
    value.unwrap_or_else(|| panic!("no {series} in\n{text}"))
}

impl Site {
    pub fn on_a_file() -> Self {
        let key = Key::p256();
        Self { servers: replicas("", &key, 1), postgres: None, url: String::new(), key }
    }

    pub fn on_postgres(count: usize) -> Self {
        let (postgres, key) = (Postgres::running(), Key::p256());
        let url = postgres.database();
        Self { servers: replicas(&url, &key, count), postgres: Some(postgres), url, key }
    }

    /// Any number names a server.
    pub fn at(&self, number: usize) -> &Pupca {
        &self.servers[number % self.servers.len()]
    }

    pub fn postgres(&mut self) -> &mut Postgres {
        self.postgres.as_mut().expect("a site with replicas")
    }

    /// A new token for `*.token.test`.
    pub fn token(&self, uses: usize) -> String {
        let made = self.at(0).admin().post_json("/api/v1/tokens", json!({"name": "*.token.test", "uses": uses}));
        made.expect(200).json()["token"].as_str().unwrap().to_owned()
    }

    /// Asserts that every server has the same inventory, bundle and CRL.
    #[track_caller]
    pub fn check_agreement(&self) {
        let view = |pupca: &Pupca| {
            let (nodes, crl) = (pupca.nodes(), pupca.client().crl());
            (nodes, pupca.client().bundle(), crl.number(), crl.serials())
        };
        let first = view(self.at(0));
        assert!(self.servers[1..].iter().all(|other| view(other) == first), "the replicas disagree");
    }
}
