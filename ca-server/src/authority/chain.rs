//! The CA's own certificates: serving them, and replacing them or their ancestors' CRLs.

use super::{Authority, Result, retry};
use crate::ledger::{Change, Event, Expect, Installed, Ledger, Operation};
use crate::pki::{self, Certificate, Chain, Crl, PublicKey, crl::CRL_TTL};
use anyhow::Context;
use bytes::Bytes;
use pupca_policy::{Invalid, Time};
use std::sync::Arc;

/// The chain as of one event.
pub struct Ca {
    seq: u64,
    pub chain: Chain,
    pub bundle: Published,
}

/// A document that clients poll.
#[derive(Debug, Clone)]
pub struct Published {
    pub pem: Bytes,
    pub at: Time,
    /// A quoted HTTP entity tag, the same on every replica.
    pub tag: Bytes,
}

impl Installed {
    pub fn chain(&self) -> anyhow::Result<Chain> {
        let mut chain = Chain::parse(self.bundle.as_bytes(), Some(self.key_id))?;
        if !self.ancestor_crls.is_empty() {
            chain.ancestor_crls = Crl::parse_all(self.ancestor_crls.as_bytes())?;
        }
        Ok(chain)
    }
}

pub(super) fn installation(chain: &Chain, reason: &str) -> Change {
    let (key_id, bundle, ancestor_crls) = (chain.signer().key.id(), chain.bundle.clone(), chain.ancestor_crls_pem());
    Event::CaInstalled { key_id, bundle, ancestor_crls }.because(reason)
}

impl Ca {
    pub fn load(ledger: &Ledger) -> anyhow::Result<Self> {
        let index = ledger.index()?;
        let state = index.state();
        let installed = state.ca.as_ref().context("the journal holds no CA")?;
        let tag = format!("\"{:.32}\"", pki::sha256(installed.bundle.as_bytes())).into();
        let bundle = Published { pem: installed.bundle.clone().into(), at: state.bundle_published_at, tag };
        Ok(Self { seq: installed.seq, chain: installed.chain()?, bundle })
    }
}

impl Authority {
    /// The key that a ledger's signer must hold.
    pub fn public_key(ledger: &Ledger) -> anyhow::Result<PublicKey> {
        Ok(Ca::load(ledger)?.chain.signer().key.clone())
    }

    /// Each CA in the chain, the signing CA first, and when its CRL expires if there is one.
    pub fn expiries(&self) -> Result<Vec<(Certificate, Option<Time>)>> {
        let (chain, own) = (&self.ca()?.chain, self.ledger.index()?.state().crl_changed_at + CRL_TTL);
        let ancestors = chain.ancestors().iter().map(|ancestor| chain.crl_of(ancestor).and_then(|crl| crl.next_update));
        Ok(chain.certificates.iter().cloned().zip([Some(own)].into_iter().chain(ancestors)).collect())
    }

    pub fn ca(&self) -> Result<Arc<Ca>> {
        let seq = self.ledger.index()?.state().ca.as_ref().map(|installed| installed.seq);
        if Some(self.ca.read().seq) != seq {
            *self.ca.write() = Arc::new(Ca::load(&self.ledger)?);
        }
        Ok(self.ca.read().clone())
    }

    /// Takes a new bundle for the same key, newer CRLs of its ancestors, or both.
    pub async fn update_chain(&self, actor: &str, bundle: Option<&[u8]>, crls: &[Crl]) -> Result<()> {
        retry(|| async {
            let ca = self.ca()?;
            let (old, now) = (&ca.chain, self.clock.now());
            let mut new =
                bundle.map_or_else(|| Ok(old.clone()), |bundle| Chain::parse(bundle, Some(old.signer().key.id())))?;
            new.merge_crls(&old.ancestor_crls);
            new.merge_crls(crls);
            new.check_successor_of(old, now)?;
            if crls.iter().any(|crl| crl.is_delta) {
                return Err(Invalid("Delta CRLs are not supported.".into()).into());
            }
            if !crls.is_empty() && !crls.iter().any(|crl| new.certificates.iter().any(|ca| crl.is_issued_by(ca))) {
                return Err(Invalid("No CRL given was issued by a CA in this chain.".into()).into());
            }
            let reason = if new.bundle == old.bundle { "newer CRLs of its ancestors" } else { "a new bundle" };
            let change = installation(&new, reason);
            if change.event != installation(old, reason).event {
                let operation = Operation { expects: vec![Expect::Ca(ca.seq)], ..Operation::by(actor) };
                self.ledger.commit(operation.with(change)).await?;
            }
            Ok(())
        })
        .await
    }
}
