//! Publishing the CRL. It is a function of the journal, signed when first asked for after a change.

use super::{Authority, Error, Published, Result};
use crate::files;
use crate::ledger::State;
use crate::pki::{crl, pem, signer};
use anyhow::Context;
use pupca_policy::Time;

#[derive(Default)]
pub(super) struct Publisher {
    latest: parking_lot::RwLock<Option<(u64, Published)>>,
    /// Held while signing, so that one signature serves all who ask meanwhile.
    entries: tokio::sync::Mutex<Entries>,
}

/// The encoded entries, which a new revocation only adds to.
#[derive(Default)]
struct Entries {
    der: Vec<u8>,
    /// How many of the ledger's revocations have been looked at.
    taken: usize,
    first_expiry: Option<Time>,
}

impl Entries {
    fn update(&mut self, state: &State) -> der::Result<()> {
        let is_expired = |not_after: Option<Time>| not_after.is_some_and(|not_after| not_after < state.crl_changed_at);
        if is_expired(self.first_expiry) {
            *self = Self::default();
        }
        for revocation in
            state.revocations.iter().skip(self.taken).filter(|revocation| !is_expired(revocation.not_after))
        {
            crl::encode_entry(revocation.serial, revocation.revoked_at, &mut self.der)?;
            self.first_expiry = self.first_expiry.into_iter().chain(revocation.not_after).min();
        }
        self.taken = state.revocations.len();
        Ok(())
    }
}

impl Authority {
    fn signed_crl(&self) -> Result<Option<Published>> {
        let number = self.ledger.index()?.state().crl_number;
        Ok(self.crl.latest.read().as_ref().filter(|(signed, _)| *signed == number).map(|(_, crl)| crl.clone()))
    }

    /// The CRL, followed by its ancestors'. It has every acknowledged revocation, or this fails.
    pub async fn crl(&self) -> Result<Published> {
        if let Some(crl) = self.signed_crl()? {
            return Ok(crl);
        }
        let mut entries = self.crl.entries.lock().await;
        if let Some(crl) = self.signed_crl()? {
            return Ok(crl);
        }
        let (index, ca) = (self.ledger.index()?, self.ca()?);
        let (number, changed_at, at, installed) = {
            let state = index.state();
            entries.update(&state).context("cannot encode the CRL")?;
            (state.crl_number, state.crl_changed_at, state.crl_published_at, state.ca.clone())
        };
        let body = crl::body(ca.chain.signer(), number, changed_at, &entries.der).context("cannot encode the CRL")?;
        let mut text = pem::encode(pem::CRL, self.seal_crl(&body).await?);
        text.extend(installed.iter().map(|installed| installed.ancestor_crls.as_str()));
        let tag = format!("\"{:.16}-{number}-{}\"", ca.chain.signer().key.id(), changed_at.0).into();
        let crl = Published { pem: text.into(), at, tag };
        *self.crl.latest.write() = Some((number, crl.clone()));
        Ok(crl)
    }

    /// A remote signer's last signature is kept on disk, so that a restart while it is down still serves the CRL.
    async fn seal_crl(&self, body: &[u8]) -> Result<Vec<u8>> {
        let path = self.signer.is_remote().then(|| self.ledger.dir().signed_crl());
        let kept = path.as_ref().and_then(|path| std::fs::read(path).ok());
        if let Some(kept) = kept.filter(|kept| signer::is_sealed(kept, body, self.signer.public_key())) {
            return Ok(kept);
        }
        let der = signer::seal(body, &*self.signer).await.map_err(Error::Signer)?;
        if let Some(Err(error)) = path.map(|path| files::replace(&path, &der, files::PUBLIC)) {
            tracing::warn!("{error:#}");
        }
        Ok(der)
    }
}
