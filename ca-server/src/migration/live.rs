//! Watching a legacy CA through its public routes, which need no credentials.

use crate::ledger::{Event, Ledger, Operation, Sighting};
use crate::pki::{self, Certificate, Chain};
use crate::{Clock, files, outbound};
use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use pupca_policy::{Certname, Digest, Span, Time};
use reqwest::{StatusCode, Url};
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Semaphore;

/// The longest that an enrolment waits for the legacy CA.
const PATIENCE: Duration = Duration::from_millis(1500);
/// After a failure, enrolments do not wait for it at all for this long.
const REST: Duration = Duration::from_secs(2);
/// Two names a second goes round 100,000 nodes in 14 hours, within the day for which a view counts as fresh.
const RECHECK_EVERY: Duration = Duration::from_millis(500);
/// A name is not rechecked more often than this.
const ROUND: Span = Span::minutes(1);
const POLL_EVERY: Span = Span(30);
/// An enrolment is judged on a CRL at most this old.
const CRL_AGE: Duration = Duration::from_secs(1);
const MAX_LOOKUPS: usize = 8;
const MAX_UNJUDGED: usize = 10_000;
const MAX_CRL_BYTES: usize = 64 << 20;
const ACTOR: &str = "legacy-url";

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Migration")]
pub struct LiveArgs {
    /// Watch the legacy CA at this URL, such as https://puppet.example.com:8140
    #[arg(long, value_name = "URL")]
    pub legacy_url: Option<Url>,
    /// The legacy CA's bundle (its ca_crt.pem) [default: that of the imported cadir]
    #[arg(long, value_name = "FILE", requires = "legacy_url")]
    pub legacy_ca: Option<PathBuf>,
}

pub struct Live {
    pub url: Url,
    chain: Chain,
    client: reqwest::Client,
    ledger: Arc<Ledger>,
    clock: Clock,
    lookups: Semaphore,
    /// When the CRL was last fetched, and its hash.
    polled: tokio::sync::Mutex<Option<(Instant, Digest<32>)>>,
    failure: Mutex<Option<(Instant, String)>>,
    /// Names that enrolled while the legacy CA did not answer.
    unjudged: Mutex<BTreeSet<Certname>>,
}

impl Live {
    pub async fn start(args: &LiveArgs, ledger: &Arc<Ledger>, clock: Clock) -> Result<Option<Arc<Self>>> {
        let Some(url) = args.legacy_url.clone() else { return Ok(None) };
        ensure!(url.scheme() == "https", "--legacy-url must start with https://");
        ensure!(url.password().is_none(), "--legacy-url takes no credentials");
        let index = ledger.index()?;
        let chain = match (&args.legacy_ca, super::view(ledger, &index).sources.as_slice()) {
            (Some(path), _) => files::load(path, |bundle| Chain::parse(bundle, None))?,
            (None, [only]) => Chain::parse(only.ca.certificate.as_bytes(), None)?,
            (None, _) => anyhow::bail!("--legacy-url needs --legacy-ca FILE: the legacy CA's ca_crt.pem"),
        };
        let ca = super::ca_change(&index, &chain, None).context("--legacy-ca")?;
        super::record(ledger, ACTOR, ca.into_iter()).await?;
        let client = outbound::client(Some(chain.bundle.as_bytes()))?.timeout(Duration::from_secs(20)).build()?;
        let (lookups, polled, failure, unjudged) =
            (Semaphore::new(MAX_LOOKUPS), None.into(), None.into(), Mutex::default());
        Ok(Some(Arc::new(Self {
            url,
            chain,
            client,
            ledger: ledger.clone(),
            clock,
            lookups,
            polled,
            failure,
            unjudged,
        })))
    }

    pub fn key_id(&self) -> pupca_policy::KeyId {
        self.chain.signer().key.id()
    }

    /// Why the last call failed, if it did.
    pub fn failure(&self) -> Option<String> {
        self.failure.lock().as_ref().map(|(_, why)| why.clone())
    }

    /// Brings the record of `name` up to date before it is judged. False if the legacy CA did not answer in time.
    pub async fn consult(&self, name: &Certname) -> bool {
        let resting = self.failure.lock().as_ref().is_some_and(|(at, _)| at.elapsed() < REST);
        let asking = async {
            let (looked_up, polled) = tokio::join!(self.look_up(name), self.poll());
            looked_up.and(polled)
        };
        let answered =
            !resting && self.note(tokio::time::timeout(PATIENCE, asking).await.context("it does not answer").flatten());
        let mut unjudged = self.unjudged.lock();
        if !answered && unjudged.len() < MAX_UNJUDGED {
            unjudged.insert(name.clone());
        }
        answered
    }

    /// Keeps the outcome for `legacy status`, logs only a change, and says whether it was a success.
    fn note(&self, outcome: Result<()>) -> bool {
        let failure = outcome.err().map(|error| (Instant::now(), format!("{error:#}")));
        match (std::mem::replace(&mut *self.failure.lock(), failure.clone()), &failure) {
            (None, Some((_, why))) => tracing::warn!(why, "the legacy CA cannot be read"),
            (Some(_), None) => tracing::info!("the legacy CA answers again"),
            _ => {}
        }
        failure.is_none()
    }

    async fn get(&self, route: &str, name: &str, limit: usize) -> Result<Option<bytes::Bytes>> {
        let mut url = self.url.clone();
        url.path_segments_mut().ok().context("--legacy-url has no host")?.clear().extend([
            "puppet-ca",
            "v1",
            route,
            name,
        ]);
        let response = self.client.get(url).header("accept", "text/plain").send().await?;
        if response.status() == StatusCode::NOT_FOUND {
            return Ok(None);
        }
        Ok(Some(outbound::body(response.error_for_status()?, limit).await?))
    }

    async fn look_up(&self, name: &Certname) -> Result<()> {
        let _turn = self.lookups.acquire().await?;
        let Some(text) = self.get("certificate", name, 1 << 20).await? else { return Ok(()) };
        let (subject, identity) = Certificate::parse_all(&text)?[0].verified(self.chain.signer())?;
        ensure!(subject == *name, "it answered for {name} with the certificate of {subject}");
        if self.ledger.index()?.node(name)?.would_learn(&identity) {
            let seen = Event::LegacySeen(identity).about(name, "served by the legacy CA");
            self.ledger.commit(Operation::by(ACTOR).with(seen)).await?;
        }
        Ok(())
    }

    async fn poll(&self) -> Result<()> {
        let mut polled = self.polled.lock().await;
        if polled.is_some_and(|(at, _)| at.elapsed() < CRL_AGE) {
            return Ok(());
        }
        let text = self.get("certificate_revocation_list", "ca", MAX_CRL_BYTES).await?.context("it serves no CRL")?;
        let (hash, key_id) = (pki::sha256(&text), self.key_id());
        if polled.is_none_or(|(_, before)| before != hash) {
            let (index, mut chain) = (self.ledger.index()?, self.chain.clone());
            let gather = move || {
                let crl = chain.take_crls(&text)?;
                let mut changes = Vec::from_iter(super::ca_change(&index, &chain, Some(&crl))?);
                let mut unnamed = BTreeSet::from_iter(super::newly_revoked(&index, key_id, &crl));
                for node in index.nodes(None) {
                    if unnamed.is_empty() {
                        break;
                    }
                    let node = node?;
                    let held = node.legacy.filter(|held| held.issuer_key_id == key_id && unnamed.remove(&held.serial));
                    changes.extend(held.map(|held| super::revocation(key_id, held.serial, Some(&node.name))));
                }
                changes.extend(unnamed.into_iter().map(|serial| super::revocation(key_id, serial, None)));
                anyhow::Ok(changes)
            };
            super::record(&self.ledger, ACTOR, tokio::task::spawn_blocking(gather).await??.into_iter()).await?;
        }
        self.ledger.seen().note(&super::poll_key(key_id), Sighting { at: self.clock.now(), crl_number: None });
        *polled = Some((Instant::now(), hash));
        Ok(())
    }

    /// The next migrated name to recheck. `cursor` is the last one, and `None` between rounds.
    fn next_name(&self, cursor: &mut Option<Certname>, round_began: &mut Time) -> Result<Option<Certname>> {
        if let Some(name) = self.unjudged.lock().first() {
            return Ok(Some(name.clone()));
        }
        if cursor.is_none() {
            if self.clock.now() - *round_began < ROUND {
                return Ok(None);
            }
            *round_began = self.clock.now();
        }
        let mut nodes = self.ledger.index()?.nodes(cursor.take().as_deref());
        let migrated = nodes.find(|node| node.as_ref().map_or(true, |node| node.current.is_some())).transpose()?;
        *cursor = migrated.map(|node| node.name);
        Ok(cursor.clone())
    }

    /// Polls the CRL and rechecks migrated names, for as long as it is awaited.
    pub async fn watch(self: Arc<Self>) {
        let (mut cursor, mut round_began, mut polled_at) = (None, Time(0), Time(0));
        loop {
            let step = async {
                if self.failure().is_some() || self.clock.now() - polled_at >= POLL_EVERY {
                    self.poll().await?;
                    polled_at = self.clock.now();
                }
                if let Some(name) = tokio::task::block_in_place(|| self.next_name(&mut cursor, &mut round_began))? {
                    self.unjudged.lock().remove(&name);
                    self.look_up(&name).await?;
                }
                Ok(())
            };
            let pause = if self.note(step.await) { RECHECK_EVERY } else { 2 * REST };
            tokio::time::sleep(pause).await;
        }
    }
}
