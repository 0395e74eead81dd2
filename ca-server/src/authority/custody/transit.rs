//! A signer whose key stays in Vault's Transit engine.

use super::vault::{Down, Vault};
use crate::pki::{KeyKind, PublicKey, Signer, pem};
use anyhow::{Context, Result, bail, ensure};
use aws_lc_rs::digest;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::Semaphore;

/// Signatures asked for at once. The rest queue here, so a burst of agents does not become one of connections.
const MAX_CALLS: usize = 32;
/// For one signature, with its wait in that queue and any login.
const DEADLINE: Duration = Duration::from_secs(30);

pub struct Transit {
    vault: Arc<Vault>,
    key: PublicKey,
    /// The version that is `key`, once Vault has said. Rotating the key in Vault does not move it.
    version: parking_lot::Mutex<Option<u32>>,
    calls: Semaphore,
}

impl Transit {
    fn new(vault: Arc<Vault>, key: PublicKey, version: Option<u32>) -> Self {
        Self { vault, key, version: version.into(), calls: Semaphore::new(MAX_CALLS) }
    }

    /// For a new CA: the latest version of the key, or the one that the settings name.
    pub async fn newest(vault: Arc<Vault>) -> Result<Self> {
        let (version, key) = versions(&vault).await?.pop_last().context("the Transit key has no such version")?;
        Ok(Self::new(vault, key, Some(version)))
    }

    /// For the CA whose key is `expected`. If Vault is down, that is checked before the first signature instead.
    pub async fn holding(vault: Arc<Vault>, expected: &PublicKey) -> Result<Self> {
        let transit = Self::new(vault, expected.clone(), None);
        match transit.version().await {
            Err(error) if error.is::<Down>() => tracing::warn!("nothing can be signed for now: {error:#}"),
            checked => _ = checked?,
        }
        Ok(transit)
    }

    async fn version(&self) -> Result<u32> {
        if let Some(known) = *self.version.lock() {
            return Ok(known);
        }
        let found = versions(&self.vault).await?.into_iter().find(|(_, key)| *key == self.key);
        let (version, _) =
            found.context("the Transit key is the key of another CA; check --vault-key and --vault-key-version")?;
        Ok(*self.version.lock().insert(version))
    }

    async fn ask(&self, message: &[u8]) -> Result<Vec<u8>> {
        let _turn = self.calls.acquire().await?;
        let (hash_name, hash) = match self.key.kind() {
            KeyKind::P384 => ("sha2-384", &digest::SHA384),
            KeyKind::P521 => ("sha2-512", &digest::SHA512),
            _ => ("sha2-256", &digest::SHA256),
        };
        // Only the hash is sent, because a CRL can be megabytes.
        let order = json!({
            "input": BASE64_STANDARD.encode(digest::digest(hash, message)),
            "prehashed": true,
            "hash_algorithm": hash_name,
            "signature_algorithm": "pkcs1v15",
            "key_version": self.version().await?,
        });
        let answer = call(&self.vault, "sign", Some(&order)).await?;
        // It reads `vault:v1:BASE64`.
        let encoded = answer["data"]["signature"].as_str().and_then(|text| text.rsplit(':').next());
        let signature = BASE64_STANDARD.decode(encoded.unwrap_or_default()).unwrap_or_default();
        if !self.key.has_signed(message, &signature) {
            *self.version.lock() = None;
            bail!("Vault's signature is not by the CA's key; the Transit key has been replaced");
        }
        Ok(signature)
    }
}

impl Signer for Transit {
    fn public_key(&self) -> &PublicKey {
        &self.key
    }

    fn sign<'a>(&'a self, message: &'a [u8]) -> BoxFuture<'a, Result<Vec<u8>>> {
        Box::pin(async move {
            tokio::time::timeout(DEADLINE, self.ask(message)).await.map_err(|_| Down("it is too slow".into()))?
        })
    }

    fn is_remote(&self) -> bool {
        true
    }
}

async fn call(vault: &Vault, action: &str, body: Option<&Value>) -> Result<Value> {
    let settings = &vault.settings;
    vault.call(&[&settings.vault_mount, action, settings.vault_key.as_deref().unwrap_or_default()], body).await
}

/// The public key of each version that the settings allow.
async fn versions(vault: &Vault) -> Result<BTreeMap<u32, PublicKey>> {
    let answer = call(vault, "keys", None).await?;
    let kind = answer["data"]["type"].as_str().context("the answer is not Vault Transit's; check --vault-addr")?;
    ensure!(
        kind.starts_with("rsa-") || kind.starts_with("ecdsa-"),
        "the Transit key has the type {kind:?}; make one of type rsa-4096 or ecdsa-p384"
    );
    let mut versions = BTreeMap::new();
    for (version, details) in answer["data"]["keys"].as_object().into_iter().flatten() {
        let (version, text) = (version.parse()?, details["public_key"].as_str().unwrap_or_default());
        if vault.settings.vault_key_version.is_none_or(|pinned| pinned == version) {
            versions.insert(version, PublicKey::parse(pem::decode(pem::PUBLIC_KEY, text.as_bytes())?)?);
        }
    }
    Ok(versions)
}
