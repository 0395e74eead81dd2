//! Where the CA's private key is kept: in the data directory, in a file elsewhere, or in Vault.

mod transit;
mod vault;

use crate::files;
use crate::ledger::DataDir;
use crate::pki::{LocalKey, PublicKey, Signer, keyfile};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use transit::Transit;

const HEADING: &str = "The CA's key";

#[derive(Clone, Default, clap::Args)]
pub struct Custody {
    /// The CA's private key, if it is not kept in the data directory
    #[arg(long, global = true, value_name = "FILE", help_heading = HEADING)]
    pub ca_key: Option<PathBuf>,
    /// A file whose first line decrypts the CA's keys. Keys that pupca stores are encrypted with it
    #[arg(long, global = true, value_name = "FILE", help_heading = HEADING)]
    pub ca_passphrase_file: Option<PathBuf>,
    #[command(flatten)]
    vault: vault::Settings,
}

impl Custody {
    fn passphrase(&self) -> Result<Vec<u8>> {
        let path = self.ca_passphrase_file.as_ref().context("the key is encrypted; give --ca-passphrase-file")?;
        files::load(path, |text| {
            let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
            let line = text.split(|byte| *byte == b'\n').next().unwrap_or_default();
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            ensure!(!line.is_empty(), "its first line is empty; put the passphrase there");
            Ok(line.to_vec())
        })
    }

    /// Reads a key file's content.
    pub fn decode(&self, text: &[u8]) -> Result<LocalKey> {
        keyfile::decode(text, || self.passphrase())
    }

    pub fn load(&self, path: &Path) -> Result<LocalKey> {
        files::load(path, |text| self.decode(text))
    }

    pub fn store(&self, path: &Path, key: &LocalKey) -> Result<()> {
        let text = match self.ca_passphrase_file {
            Some(_) => keyfile::encrypt(key, &self.passphrase()?)?,
            None => keyfile::encode(key),
        };
        files::replace(path, text, files::PRIVATE)
    }

    fn vault(&self) -> Result<Option<Arc<vault::Vault>>> {
        ensure!(
            self.ca_key.is_none() || self.vault.vault_addr.is_none(),
            "the key is in one place; give --ca-key or --vault-addr, not both"
        );
        self.vault.connect()
    }

    /// For a new CA: the key that is kept outside the data directory, if the settings name one.
    pub async fn outside(&self) -> Result<Option<Arc<dyn Signer>>> {
        Ok(match (self.vault()?, &self.ca_key) {
            (Some(vault), _) => Some(Arc::new(Transit::newest(vault).await?)),
            (None, Some(path)) => Some(Arc::new(self.load(path)?)),
            (None, None) => None,
        })
    }

    /// The key itself, which must be `expected`.
    pub fn local(&self, dir: &DataDir, expected: &PublicKey) -> Result<LocalKey> {
        let path = self.ca_key.clone().unwrap_or_else(|| dir.ca_key());
        let shown = path.display();
        if self.ca_key.is_none() && !path.exists() {
            ensure!(
                self.vault.vault_addr.is_some(),
                "{shown} is missing; give the CA's key with --ca-key or --vault-addr"
            );
            anyhow::bail!("this needs the key itself, and Vault does not give it out; give a copy with --ca-key");
        }
        let key = self.load(&path)?;
        ensure!(key.public_key() == expected, "{shown} is the key of another CA; give this CA's with --ca-key");
        Ok(key)
    }

    /// The signer for the CA whose certificate has the key `expected`.
    pub async fn open(&self, dir: &DataDir, expected: &PublicKey) -> Result<Arc<dyn Signer>> {
        Ok(match self.vault()? {
            Some(vault) => Arc::new(Transit::holding(vault, expected).await?),
            None => Arc::new(self.local(dir, expected)?),
        })
    }
}
