//! Turning what TLS presented into a [`Caller`]. This is the only place that does.

use super::{Authority, Result};
use crate::pki::Certificate;
use pupca_policy::access::{Action, Caller, Credential, Standing};
use std::sync::{Arc, OnceLock};

/// The other end of a connection.
pub enum Peer {
    /// The admin socket, or a command working on the data directory itself.
    Local,
    Anonymous,
    /// It holds the key of this certificate, which is otherwise untrusted. Only the check of its signature is kept.
    Presented(Vec<u8>, OnceLock<Arc<Credential>>),
}

impl Authority {
    fn verify(&self, der: &[u8]) -> Result<Option<Arc<Credential>>> {
        let Some(leaf) = Certificate::parse(der.into()).ok().filter(|leaf| leaf.is_client && !leaf.is_ca) else {
            return Ok(None);
        };
        let (ca, legacy) = (self.ca()?, self.ledger.index()?.state().legacy.clone());
        let legacy_cas =
            legacy.sources.iter().flat_map(|source| Certificate::parse_all(source.ca.certificate.as_bytes()));
        let verified = leaf
            .verified(ca.chain.signer())
            .ok()
            .or_else(|| legacy_cas.flatten().find_map(|ca| leaf.verified(&ca).ok()));
        Ok(verified.map(|(name, identity)| Arc::new(Credential { name, identity, der: leaf.der })))
    }

    /// Who the peer is at this moment. Expiry and revocation are judged on every call.
    fn identify(&self, peer: &Peer) -> Result<Caller> {
        let credential = match peer {
            Peer::Local => return Ok(Caller::Local),
            Peer::Anonymous => return Ok(Caller::NO_CERTIFICATE),
            Peer::Presented(der, checked) => {
                match checked.get().cloned().map_or_else(|| self.verify(der), |c| Ok(Some(c)))? {
                    Some(credential) => checked.get_or_init(|| credential).clone(),
                    None => return Ok(Caller::FOREIGN),
                }
            }
        };
        let (ca, index, identity) = (self.ca()?, self.ledger.index()?, &credential.identity);
        let state = index.state();
        let standing = match state.legacy.source(identity.issuer_key_id) {
            _ if state.ca.as_ref().is_some_and(|own| own.key_id == identity.issuer_key_id) => {
                Standing { ours: true, revoked: state.is_revoked(identity.serial), ca_not_after: ca.chain.not_after() }
            }
            Some(source) => {
                Standing { ours: false, revoked: state.legacy.is_revoked(identity), ca_not_after: source.ca.not_after }
            }
            None => return Ok(Caller::FOREIGN),
        };
        Ok(Caller::judge(credential, &standing, self.clock.now()))
    }

    /// The caller, if it may do this.
    pub async fn admit(&self, peer: &Peer, action: Action<'_>) -> Result<Caller> {
        self.be_current().await?;
        let caller = self.identify(peer)?;
        caller.may(action)?;
        Ok(caller)
    }
}
