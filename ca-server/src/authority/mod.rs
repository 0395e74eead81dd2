//! The CA's operations. Each gathers facts, lets `policy` decide, signs outside every lock, and commits on condition
//! that the facts still hold, deciding again if they do not.

mod admin;
pub mod adopt;
pub mod autosign;
mod chain;
pub mod create;
mod crl;
pub mod custody;
mod enrol;
mod error;
pub mod export;
mod identify;
pub mod kubernetes;
pub mod serving;
mod tokens;
mod upkeep;

pub use admin::{Removal, Signing};
pub use chain::Published;
pub use enrol::{Enrolment, Submission};
pub use error::{Error, Result};
pub use identify::Peer;
pub use tokens::TokenOrder;

use crate::Clock;
use crate::ledger::{self, Change, Event, Ledger, Operation, Pace, Revocation};
use crate::migration::{live::Live, survey::Survey};
use crate::pki::{self, Certificate, PublicKey, Signer};
use prometheus_client::metrics::{counter::Counter, family::Family};
use pupca_policy::{Approved, Certname, Fingerprint, Node, Rules, Time, node::Place};
use std::sync::Arc;
use std::time::Duration;

/// Each failed attempt means that another operation on the same name succeeded, so real use never comes near this.
const MAX_ATTEMPTS: usize = 64;

pub struct Authority {
    pub ledger: Arc<Ledger>,
    pub rules: Rules,
    pub clock: Clock,
    pub autosign: autosign::Autosign,
    pub live: Option<Arc<Live>>,
    pub kubernetes: Option<Arc<kubernetes::Kubernetes>>,
    /// Answers to requests, by outcome and reason.
    pub decisions: Family<[(&'static str, &'static str); 2], Counter>,
    signer: Arc<dyn Signer>,
    ca: parking_lot::RwLock<Arc<chain::Ca>>,
    crl: crl::Publisher,
}

/// Runs `attempt` again for as long as its facts go stale.
pub async fn retry<T, F: Future<Output = Result<T>>>(mut attempt: impl FnMut() -> F) -> Result<T> {
    for _ in 0..MAX_ATTEMPTS {
        match attempt().await {
            Err(Error::Ledger(ledger::Error::Stale)) => {}
            outcome => return outcome,
        }
    }
    Err(Error::Busy("Other requests keep changing this record. Try again.".into()))
}

/// The events that revoke every live certificate of a node.
fn revocations(node: &Node, reason: &str, now: Time) -> Vec<Change> {
    let revoke =
        |(serial, not_after)| Event::Revoked(Revocation { serial, revoked_at: now, not_after: Some(not_after) });
    node.revocable(now).into_iter().map(|certificate| revoke(certificate).about(&node.name, reason)).collect()
}

impl Authority {
    /// An authority with no policy files, live legacy view or Kubernetes. `signer` holds the key of the ledger's CA.
    pub fn new(ledger: Arc<Ledger>, signer: Arc<dyn Signer>, rules: Rules, clock: Clock) -> anyhow::Result<Self> {
        let ca = Arc::new(chain::Ca::load(&ledger)?);
        anyhow::ensure!(*signer.public_key() == ca.chain.signer().key, "the key is not that of the CA's certificate");
        let (autosign, decisions, crl) = Default::default();
        Ok(Self { ledger, rules, clock, autosign, live: None, kubernetes: None, decisions, signer, ca: ca.into(), crl })
    }

    /// Before anything privileged: a replica must know every revocation that any other has acknowledged.
    pub async fn be_current(&self) -> Result<()> {
        Ok(self.ledger.catch_up(Duration::from_secs(10)).await?)
    }

    /// Before a public read, which goes on with what is known if the database is down.
    pub async fn try_to_be_current(&self) {
        _ = self.ledger.catch_up(Duration::from_secs(1)).await;
    }

    pub fn node(&self, name: &Certname) -> Result<Node> {
        Ok(self.ledger.index()?.node(name)?)
    }

    pub fn survey(&self) -> Result<Survey> {
        Ok(Survey::new(&self.ledger, self.clock.now())?)
    }

    /// A certificate from the journal as PEM, checked against the fingerprint on record.
    pub fn certificate_pem(&self, place: Place, fingerprint: Option<Fingerprint>) -> Result<String> {
        let der = self.ledger.der(place)?;
        if Some(pki::fingerprint(&der)) != fingerprint {
            return Err(ledger::Error::Disk(format!("the journal is damaged at byte {}", place.offset)).into());
        }
        Ok(pki::pem::encode(pki::pem::CERTIFICATE, der))
    }

    async fn sign(&self, approved: &Approved, key: &PublicKey) -> Result<Certificate> {
        let ca = self.ca()?;
        pki::issue::leaf(approved, key, ca.chain.signer(), &*self.signer).await.map_err(Error::Signer)
    }

    /// Signs for a node, and returns the certificate once `operation`, with the record of it added, is durable.
    async fn issue(
        &self,
        approved: &Approved,
        key: &PublicKey,
        token: Option<String>,
        mut reason: String,
        operation: Operation,
    ) -> Result<Certificate> {
        let certificate = self.sign(approved, key).await?;
        if !approved.carried_over.is_empty() {
            let carried: Vec<_> = approved.carried_over.iter().map(|e| format!("{}={}", e.oid, e.value)).collect();
            reason += &format!("; carried over from the legacy certificate: {}", carried.join(", "));
        }
        let (identity, hashes) =
            (certificate.identity(self.signer.public_key().id()), pki::other_hashes(&certificate.der));
        let issued = Event::Issued { identity, hashes, origin: approved.origin, proven: approved.proven, token };
        let operation = operation.with(issued.about(&approved.name, reason).with_der(certificate.der.clone()));
        let pace = if pki::signer::has_queue() { Pace::WithOthers } else { Pace::AtOnce };
        self.ledger.commit_paced(operation, pace).await?;
        Ok(certificate)
    }
}
