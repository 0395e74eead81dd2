//! The certificates that this server presents, which it issues and renews for itself.

use super::{Authority, Result};
use crate::files;
use crate::ledger::{Event, Operation};
use crate::pki::{Certificate, KeyType, LocalKey, Signer, keyfile};
use anyhow::Context;
use pupca_policy::Span;
use pupca_policy::approval::{self, BACKDATE};

#[derive(Clone)]
pub struct Serving {
    pub certificate: Certificate,
    pub key: LocalKey,
}

impl Authority {
    /// The one kept on disk, if it is this CA's. Keeping it makes a start fast, and possible while the signer is down.
    pub fn kept_serving(&self, key_type: KeyType) -> Option<Serving> {
        let text = std::fs::read(self.ledger.dir().serving_key(key_type.code())).ok()?;
        let (certificate, key) = (Certificate::parse_all(&text).ok()?.pop()?, keyfile::decode_plain(&text).ok()?);
        let fits = certificate.key == *key.public_key() && certificate.is_issued_by(self.ca().ok()?.chain.signer());
        fits.then_some(Serving { certificate, key })
    }

    /// Whether it is in the first half of its life, unrevoked, and for this server's names.
    pub fn is_fresh(&self, Serving { certificate, key }: &Serving) -> Result<bool> {
        let now = self.clock.now();
        let (wanted, issued_at) =
            (approval::serving(key.public_key().hash(), &self.rules, now), certificate.not_before + BACKDATE);
        Ok(*wanted.name == certificate.common_name
            && wanted.alt_names == certificate.content.alt_names
            && (certificate.not_before..issued_at + Span((certificate.not_after - issued_at).0 / 2)).contains(&now)
            && !self.ledger.index()?.state().is_revoked(certificate.serial))
    }

    pub async fn issue_serving(&self, key_type: KeyType) -> Result<Serving> {
        let key =
            tokio::task::spawn_blocking(move || LocalKey::generate(key_type)).await.context("cannot make a key")??;
        let certificate = self
            .sign(&approval::serving(key.public_key().hash(), &self.rules, self.clock.now()), key.public_key())
            .await?;
        let issued = Event::ServingIssued { identity: certificate.identity(self.signer.public_key().id()) };
        let issued =
            issued.because(format!("{key_type} for {}", certificate.common_name)).with_der(certificate.der.clone());
        self.ledger.commit(Operation::by("pupca").with(issued)).await?;
        let path = self.ledger.dir().serving_key(key_type.code());
        files::replace(&path, keyfile::encode(&key) + &certificate.pem(), files::PRIVATE)?;
        Ok(Serving { certificate, key })
    }
}
