//! The journal in a PostgreSQL table, which orders the appends of several replicas.
//!
//! Each replica also keeps the lines in a local file, so certificates are served without the database.

use super::record::{self, Head};
use super::seen::{LastSeen, Sighting};
use super::{Error, Result, journal::Journal, log::Log};
use crate::files;
use anyhow::{Context, ensure};
use compact_str::CompactString;
use futures_util::{SinkExt, TryStreamExt};
use pupca_policy::Time;
use rustls::pki_types::{CertificateDer, pem::PemObject};
use std::io::BufRead;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tokio::runtime::Handle;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::types::Type;
use tokio_postgres::{AsyncMessage, Client, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

/// The longest wait for any one answer, after which the database counts as down.
const PATIENCE: Duration = Duration::from_secs(10);
/// Lines are applied once this many bytes have arrived.
const APPLY_BYTES: usize = 1 << 20;
/// Begins a transaction that no other replica can be in. The number is "pupca" in ASCII.
const LOCK: &str = "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(482905908065);";
const SCHEMA: &str = "
    CREATE TABLE IF NOT EXISTS pupca_journal (seq bigint PRIMARY KEY, line text NOT NULL);
    CREATE TABLE IF NOT EXISTS pupca_last_seen (
        key text PRIMARY KEY, at bigint NOT NULL, crl_number bigint, saved_at timestamptz NOT NULL DEFAULT now());";
/// A frozen replica must not keep the lock, and an acknowledged commit must be on disk whatever the server's default.
const SESSION: &str = "
    SET idle_in_transaction_session_timeout = '5s';
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    LISTEN pupca;";

/// Where the journal is kept when there are several replicas.
#[derive(Clone, Default, clap::Args)]
pub struct DatabaseArgs {
    /// Keep the journal in PostgreSQL, so that several replicas can serve
    #[arg(long, global = true, value_name = "URL", help_heading = "Storage")]
    pub database_url: Option<String>,
    /// Require TLS to PostgreSQL, and trust only these CA certificates
    #[arg(long, global = true, value_name = "FILE", help_heading = "Storage")]
    pub database_ca: Option<PathBuf>,
}

#[derive(Clone)]
pub struct Database {
    config: tokio_postgres::Config,
    tls: MakeRustlsConnect,
}

impl From<tokio_postgres::Error> for Error {
    fn from(error: tokio_postgres::Error) -> Self {
        Self::Database(format!("{:#}", anyhow::Error::new(error)))
    }
}

async fn patiently<T>(call: impl Future<Output = Result<T, tokio_postgres::Error>>) -> Result<T> {
    Ok(tokio::time::timeout(PATIENCE, call).await.map_err(|_| Error::Database("it does not answer".into()))??)
}

/// Sends two calls, in order, without waiting in between. That halves the round trips made while holding the lock.
async fn pipelined<A, B>(
    first: impl Future<Output = Result<A, tokio_postgres::Error>>,
    second: impl Future<Output = Result<B, tokio_postgres::Error>>,
) -> Result<(A, B)> {
    patiently(async { tokio::try_join!(biased; first, second) }).await
}

impl DatabaseArgs {
    pub fn database(&self) -> anyhow::Result<Option<Database>> {
        let Some(url) = &self.database_url else { return Ok(None) };
        // The driver does not know libpq's verifying modes. pupca verifies whenever it uses TLS.
        let url = url
            .trim()
            .replace("sslmode=verify-full", "sslmode=require")
            .replace("sslmode=verify-ca", "sslmode=require");
        // The driver's message could quote a piece of the password.
        let mut config: tokio_postgres::Config =
            url.parse().ok().context("--database-url is not like postgres://USER:PASSWORD@HOST:PORT/DATABASE")?;
        let is_local = |host: &Host| match host {
            Host::Tcp(host) => host == "localhost" || host.parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback()),
            Host::Unix(_) => true,
        };
        // Whoever can alter the journal on its way can grant themselves a token, so TLS is never merely preferred.
        if config.get_ssl_mode() == SslMode::Prefer {
            let plain = self.database_ca.is_none() && config.get_hosts().iter().all(is_local);
            config.ssl_mode(if plain { SslMode::Disable } else { SslMode::Require });
        }
        ensure!(
            self.database_ca.is_none() || config.get_ssl_mode() != SslMode::Disable,
            "--database-ca asks for TLS and the URL has sslmode=disable; remove one of them"
        );
        config.application_name("pupca").connect_timeout(PATIENCE / 2);
        let mut roots = rustls::RootCertStore::empty();
        if let Some(path) = &self.database_ca {
            roots.add_parsable_certificates(files::load(path, |pem| {
                CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>()
            })?);
            ensure!(!roots.is_empty(), "{} holds no CA certificate", path.display());
        } else if config.get_ssl_mode() != SslMode::Disable {
            roots.add_parsable_certificates(rustls_native_certs::load_native_certs().certs);
        }
        let tls = rustls::ClientConfig::builder_with_provider(rustls::crypto::aws_lc_rs::default_provider().into());
        let tls = tls.with_safe_default_protocol_versions()?.with_root_certificates(roots).with_no_client_auth();
        Ok(Some(Database { config, tls: MakeRustlsConnect::new(tls) }))
    }
}

impl Database {
    /// Connects, and creates the tables if need be. `notified` is called whenever a replica has appended.
    async fn connect(&self, notified: Arc<dyn Fn() + Send + Sync>) -> Result<Client> {
        let (client, mut connection) =
            patiently(self.config.connect(self.tls.clone())).await.map_err(|error| match error {
                Error::Database(why) if why.contains("TLS") => Error::Database(format!(
                    "{why}; give its CA with --database-ca, or add sslmode=disable to the URL to do without TLS"
                )),
                error => error,
            })?;
        tokio::spawn(async move {
            while let Some(Ok(message)) = std::future::poll_fn(|context| connection.poll_message(context)).await {
                if let AsyncMessage::Notification(_) = message {
                    notified();
                }
            }
        });
        patiently(client.batch_execute(SESSION)).await?;
        if patiently(client.query_one("SELECT to_regclass('pupca_last_seen') IS NULL", &[])).await?.try_get(0)? {
            patiently(client.batch_execute(&format!("{LOCK} {SCHEMA} COMMIT"))).await?;
        }
        Ok(client)
    }

    pub async fn is_empty(&self) -> Result<bool> {
        has_no_journal(&self.connect(Arc::new(|| ())).await?).await
    }

    /// Writes out the whole journal, as of one moment.
    pub async fn dump(&self, mut out: impl std::io::Write) -> Result<()> {
        let client = self.connect(Arc::new(|| ())).await?;
        let rows = client.query_raw("SELECT line FROM pupca_journal ORDER BY seq", [0i64; 0]);
        let mut rows = std::pin::pin!(patiently(rows).await?);
        while let Some(row) = patiently(rows.try_next()).await? {
            writeln!(out, "{}", row.try_get::<_, &str>(0)?)?;
        }
        Ok(out.flush()?)
    }

    /// Fills an empty database with a whole journal, in one transaction. False if it was not empty.
    pub(super) async fn fill(&self, journal: impl BufRead, seen: &LastSeen) -> Result<bool> {
        let client = self.connect(Arc::new(|| ())).await?;
        client.batch_execute(LOCK).await?;
        if !has_no_journal(&client).await? {
            return Ok(false);
        }
        let mut sink = std::pin::pin!(client.copy_in("COPY pupca_journal FROM STDIN").await?);
        for (line, seq) in journal.lines().zip(1u64..) {
            // JSON has no raw tab or newline, so in COPY's text format only the backslash needs escaping.
            sink.feed(bytes::Bytes::from(format!("{seq}\t{}\n", line?.replace('\\', r"\\")))).await?;
        }
        sink.finish().await?;
        save_sightings(&client, &seen.all()).await?;
        client.batch_execute("COMMIT").await?;
        Ok(true)
    }
}

async fn has_no_journal(client: &Client) -> Result<bool> {
    Ok(patiently(client.query_opt("SELECT 1 FROM pupca_journal LIMIT 1", &[])).await?.is_none())
}

async fn save_sightings(client: &Client, sightings: &[(CompactString, Sighting)]) -> Result<()> {
    let keys: Vec<&str> = sightings.iter().map(|(key, _)| &**key).collect();
    let times: Vec<i64> = sightings.iter().map(|(_, sighting)| sighting.at.0).collect();
    let numbers: Vec<_> = sightings.iter().map(|(_, sighting)| sighting.crl_number.map(u64::cast_signed)).collect();
    // In order of key, so that two replicas cannot deadlock.
    let upsert = "INSERT INTO pupca_last_seen AS old (key, at, crl_number)
        SELECT * FROM unnest($1::text[], $2::bigint[], $3::bigint[]) ORDER BY 1
        ON CONFLICT (key) DO UPDATE SET at = excluded.at, crl_number = excluded.crl_number, saved_at = now()
        WHERE excluded.at >= old.at";
    patiently(client.execute(upsert, &[&keys, &times, &numbers])).await.map(drop)
}

struct Session {
    client: Client,
    select: Statement,
    insert: Statement,
    /// The database's time when sightings were last read.
    exchanged_at: f64,
}

pub struct PostgresJournal {
    database: Database,
    runtime: Handle,
    notified: Arc<dyn Fn() + Send + Sync>,
    session: Option<Session>,
}

impl PostgresJournal {
    pub fn new(database: Database, runtime: Handle, notified: impl Fn() + Send + Sync + 'static) -> Self {
        Self { database, runtime, notified: Arc::new(notified), session: None }
    }

    async fn begin_session(&self, head: Head) -> Result<Session> {
        let client = self.database.connect(self.notified.clone()).await?;
        let row = patiently(
            client.query_opt("SELECT line || E'\\n' FROM pupca_journal WHERE seq = $1", &[&head.seq.cast_signed()]),
        )
        .await?;
        if head.seq > 0 && row.and_then(|row| record::hash_of(row.get::<_, &str>(0).as_bytes())) != Some(head.hash) {
            return Err(Error::Database(format!(
                "it lacks record {}, which this replica has: it is another CA's, or it has lost commits. To follow it \
                 anyway, move journal-copy.jsonl out of the data directory and start again",
                head.seq
            )));
        }
        let select = "SELECT line FROM pupca_journal WHERE seq > $1 ORDER BY seq";
        let insert = "INSERT INTO pupca_journal SELECT $1 + n, line FROM unnest($2) WITH ORDINALITY AS new (line, n)";
        let select = patiently(client.prepare(select)).await?;
        let insert = patiently(client.prepare_typed(insert, &[Type::INT8, Type::TEXT_ARRAY])).await?;
        Ok(Session { client, select, insert, exchanged_at: 0.0 })
    }

    /// Runs `work` in the session, which is dropped if it fails. That also ends any transaction.
    fn in_session(&mut self, work: impl AsyncFnOnce(&mut Session) -> Result<()>) -> Result<()> {
        let mut session = self.session.take().ok_or_else(|| Error::Database("it is not connected".into()))?;
        self.runtime.block_on(work(&mut session))?;
        self.session = Some(session);
        Ok(())
    }
}

impl Journal for PostgresJournal {
    fn follow(&mut self, head: Head, exclusive: bool, sink: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        if self.session.as_ref().is_none_or(|session| session.client.is_closed()) {
            self.session = Some(self.runtime.block_on(self.begin_session(head))?);
        }
        self.in_session(async |Session { client, select, .. }| {
            let lock = async { if exclusive { client.batch_execute(LOCK).await } else { Ok(()) } };
            let ((), rows) = pipelined(lock, client.query_raw(select, [head.seq.cast_signed()])).await?;
            let mut rows = std::pin::pin!(rows);
            let mut lines = Vec::new();
            while let Some(row) = patiently(rows.try_next()).await? {
                lines.extend(row.try_get::<_, &str>(0)?.as_bytes());
                lines.push(b'\n');
                if lines.len() >= APPLY_BYTES && record::ends_operation(&lines) {
                    sink(&std::mem::take(&mut lines))?;
                }
            }
            if lines.is_empty() { Ok(()) } else { sink(&lines) }
        })
    }

    fn append(&mut self, head: Head, lines: &[u8], log: &mut Log) -> Result<()> {
        let rows: Vec<_> = str::from_utf8(lines).context("a record is not UTF-8")?.lines().collect();
        self.in_session(async |Session { client, insert, .. }| {
            if rows.is_empty() {
                return patiently(client.batch_execute("ROLLBACK")).await;
            }
            let commit = client.batch_execute("NOTIFY pupca; COMMIT");
            pipelined(client.execute(insert, &[&head.seq.cast_signed(), &rows]), commit).await.map(drop)
        })?;
        Ok(log.append(lines, false)?)
    }

    fn exchange(&mut self, seen: &LastSeen, _: bool) -> Result<()> {
        seen.save(|unsaved| self.in_session(async |session| save_sightings(&session.client, unsaved).await))?;
        self.in_session(async |session| {
            // The overlap covers a save that had begun, and not yet committed, at the last reading.
            let recent = "SELECT key, at, crl_number, extract(epoch FROM now())::float8 FROM pupca_last_seen
                WHERE saved_at > to_timestamp($1) - interval '15 seconds'";
            let rows = patiently(session.client.query(recent, &[&session.exchanged_at])).await?;
            session.exchanged_at = rows.first().map_or(session.exchanged_at, |row| row.get(3));
            let number = |row: &tokio_postgres::Row| row.get::<_, Option<i64>>(2).map(i64::cast_unsigned);
            seen.merge(
                rows.iter()
                    .map(|row| (row.get(0), Sighting { at: Time(row.get(1)), crl_number: number(row) }))
                    .collect(),
            );
            Ok(())
        })
    }
}
