//! Where the CA's private key is kept.

use crate::files;
use crate::ledger::DataDir;
use crate::pki::{LocalKey, PublicKey, Signer, keyfile};
use anyhow::{Result, ensure};
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Clone, Default, clap::Args)]
pub struct Custody {
    /// The CA's private key, if it is not kept in the data directory
    #[arg(long, global = true, value_name = "FILE", help_heading = "The CA's key")]
    pub ca_key: Option<PathBuf>,
}

impl Custody {
    /// Reads a key file's content.
    pub fn decode(&self, text: &[u8]) -> Result<LocalKey> {
        keyfile::decode_plain(text)
    }

    pub fn store(&self, path: &Path, key: &LocalKey) -> Result<()> {
        files::replace(path, keyfile::encode(key), files::PRIVATE)
    }

    /// For a new CA: the key that is kept outside the data directory, if the settings name one.
    pub async fn outside(&self) -> Result<Option<Arc<dyn Signer>>> {
        let Some(path) = &self.ca_key else { return Ok(None) };
        Ok(Some(Arc::new(files::load(path, |text| self.decode(text))?)))
    }

    /// The key itself, which must be `expected`.
    pub fn local(&self, dir: &DataDir, expected: &PublicKey) -> Result<LocalKey> {
        let path = self.ca_key.clone().unwrap_or_else(|| dir.ca_key());
        let key = files::load(&path, |text| self.decode(text))?;
        ensure!(
            key.public_key() == expected,
            "{} is the key of another CA; give this CA's with --ca-key",
            path.display()
        );
        Ok(key)
    }

    /// The signer for the CA whose certificate has the key `expected`.
    pub async fn open(&self, dir: &DataDir, expected: &PublicKey) -> Result<Arc<dyn Signer>> {
        Ok(Arc::new(self.local(dir, expected)?))
    }
}
