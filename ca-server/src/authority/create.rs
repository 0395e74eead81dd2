//! Making a CA: a new one, one from existing certificates, or an adopted cadir.

pub mod placing;

use super::{adopt, chain::installation, custody::Custody};
use crate::files;
use crate::ledger::{DataDir, Draft, Store};
use crate::migration::cadir::Source;
use crate::pki::{self, Chain, Crl, KeyType, LocalKey, Signer, crl, issue};
use anyhow::{Context, Result, ensure};
use pupca_policy::Time;
use std::path::PathBuf;

/// The actor of what a command does directly in the data directory.
pub const ACTOR: &str = "local";

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "A new CA")]
pub struct Creation {
    /// The kind of key: rsa4096, rsa2048, p256 or p384
    #[arg(long, value_name = "TYPE", default_value = "rsa4096")]
    pub key_type: KeyType,
    /// The signing CA's common name [default: "Puppet CA: pupca" and a random suffix]
    #[arg(long, value_name = "NAME")]
    pub ca_name: Option<String>,
    /// Adopt this Puppet Server cadir, or a tarball of it, whole
    #[arg(long, value_name = "DIR", conflicts_with = "ca_cert")]
    pub from_cadir: Option<PathBuf>,
    /// Use this existing CA certificate, whose key is given by --ca-key or held in Vault
    #[arg(long, value_name = "FILE")]
    pub ca_cert: Option<PathBuf>,
    /// The certificates above --ca-cert, up to the root
    #[arg(long, value_name = "FILE")]
    pub ca_chain: Option<PathBuf>,
    /// The CRLs of the CAs above the signing CA
    #[arg(long, value_name = "FILE")]
    pub ca_crl: Option<PathBuf>,
    /// Do without those CRLs. Every agent then needs `certificate_revocation = leaf`
    #[arg(long)]
    pub without_parent_crls: bool,
}

/// A CA that has not been stored yet.
pub(super) struct Fresh {
    pub chain: Chain,
    /// The keys to keep in the data directory.
    pub key: Option<LocalKey>,
    pub root_key: Option<LocalKey>,
}

impl Default for Creation {
    fn default() -> Self {
        let (ca_name, from_cadir, ca_cert, ca_chain, ca_crl, without_parent_crls) = Default::default();
        Self { key_type: KeyType::Rsa4096, ca_name, from_cadir, ca_cert, ca_chain, ca_crl, without_parent_crls }
    }
}

impl Creation {
    /// Makes the CA in a store that has none. False if another replica made one first. `progress` is told how many of
    /// how many certificates have been adopted.
    pub async fn create(
        &self,
        store: &Store,
        custody: &Custody,
        now: Time,
        progress: &dyn Fn(u64, u64),
    ) -> Result<bool> {
        let (dir, outside) = (&store.claim.dir, custody.outside().await?);
        make_room(dir)?;
        // `ca csr` leaves a key there for the certificate that is now being given.
        let waiting = dir.ca_key().exists().then(|| dir.ca_key());
        if let Some(path) = waiting.as_ref().filter(|_| outside.is_some() || self.ca_cert.is_none()) {
            anyhow::bail!(
                "{} exists. If `pupca ca csr` made it, give its certificate to `pupca ca install`. Otherwise a CA has \
                 been here and its journal is gone; restore a backup, or start in an empty directory",
                path.display()
            );
        }
        let waiting = waiting.map(|path| custody.load(&path)).transpose()?;
        let given = outside.as_deref().or(waiting.as_ref().map(|key| key as &dyn Signer));
        let mut draft = Draft::new(store)?;
        let fresh = if let Some(cadir) = &self.from_cadir {
            let adoption = adopt::Adoption { custody, given, crls: self.crls()?, now, progress };
            adoption
                .read(Source::open(cadir)?, &mut draft)
                .with_context(|| format!("cannot adopt {}", cadir.display()))?
        } else {
            let fresh = match (&self.ca_cert, given) {
                (Some(_), given) => self.existing(
                    given.context(
                        "--ca-cert needs its key: give --ca-key FILE, or use the data directory of `pupca ca csr`",
                    )?,
                    now,
                )?,
                (None, Some(signer)) => self.self_signed(signer, now).await?,
                (None, None) => self.two_tier(now).await?,
            };
            draft.push(ACTOR, &[installation(&fresh.chain, "created")], now)?;
            fresh
        };

        let store_keys = || {
            let keys = [(dir.ca_key(), &fresh.key), (dir.root_key(), &fresh.root_key)];
            keys.iter().try_for_each(|(path, key)| key.iter().try_for_each(|key| custody.store(path, key)))
        };
        // A key that was there before is not this attempt's to clear away.
        let is_installed = match fresh.key {
            Some(_) => placing::install(store, draft, store_keys).await?,
            None => draft.install().await?,
        };
        if !is_installed {
            return Ok(false);
        }
        files::replace(&dir.bundle(), &fresh.chain.bundle, files::PUBLIC)?;
        Ok(true)
    }

    /// A request for the certificate of a CA that is yet to be made. Its key waits in the data directory.
    pub async fn request(&self, store: &Store, custody: &Custody) -> Result<Vec<u8>> {
        let (dir, name) = (&store.claim.dir, self.name(&suffix())?);
        make_room(dir)?;
        if let Some(signer) = custody.outside().await? {
            return issue::ca_request(&name, None, &*signer).await;
        }
        if !dir.ca_key().exists() {
            files::create_private_dir(&dir.keys())?;
            custody.store(&dir.ca_key(), &LocalKey::generate(self.key_type)?)?;
        }
        issue::ca_request(&name, None, &custody.load(&dir.ca_key())?).await
    }

    fn crls(&self) -> Result<Vec<Crl>> {
        self.ca_crl.as_ref().map_or(Ok(Vec::new()), |path| files::load(path, Crl::parse_all))
    }

    fn name(&self, suffix: &str) -> Result<String> {
        let name = self.ca_name.clone().unwrap_or_else(|| format!("Puppet CA: pupca {suffix}"));
        ensure!((1..=64).contains(&name.chars().count()), "--ca-name must be 1 to 64 characters long");
        Ok(name)
    }

    async fn two_tier(&self, now: Time) -> Result<Fresh> {
        let (key_type, suffix) = (self.key_type, suffix());
        let name = self.name(&suffix)?;
        let generate = || tokio::task::spawn_blocking(move || LocalKey::generate(key_type));
        let (root_key, key) = tokio::try_join!(generate(), generate())?;
        let (root_key, key) = (root_key?, key?);
        let root =
            issue::ca(&format!("Puppet Root CA: pupca {suffix}"), root_key.public_key(), None, &root_key, now).await?;
        let signing = issue::ca(&name, key.public_key(), Some(&root), &root_key, now).await?;
        let mut chain = Chain::parse((signing.pem() + &root.pem()).as_bytes(), None)?;
        chain.merge_crls(&[crl::reissue(&root, None, &root_key, now).await?]);
        Ok(Fresh { chain, key: Some(key), root_key: Some(root_key) })
    }

    /// A key that is kept elsewhere is its own root. A root key left in the data directory would defeat its purpose.
    async fn self_signed(&self, signer: &dyn Signer, now: Time) -> Result<Fresh> {
        let name = self.name(&suffix())?;
        let root = issue::ca(&name, signer.public_key(), None, signer, now).await?;
        Ok(Fresh { chain: Chain::parse(root.pem().as_bytes(), None)?, key: None, root_key: None })
    }

    fn existing(&self, signer: &dyn Signer, now: Time) -> Result<Fresh> {
        let mut text = String::new();
        for path in self.ca_cert.iter().chain(&self.ca_chain) {
            text.extend(files::load(path, pki::Certificate::parse_all)?.iter().map(pki::Certificate::pem));
        }
        let mut chain = Chain::parse(text.as_bytes(), Some(signer.public_key().id()))?.tidied();
        chain.merge_crls(&self.crls()?);
        chain.check(!self.without_parent_crls, now)?;
        Ok(Fresh { chain, key: None, root_key: None })
    }
}

/// Sets a CA's name apart from every other's.
fn suffix() -> String {
    const_hex::encode(pki::random::<6>())
}

/// Clears away an interrupted attempt, but refuses a directory in which a CA has lived.
fn make_room(dir: &DataDir) -> Result<()> {
    placing::recover(dir)?;
    ensure!(
        !dir.bundle().exists(),
        "{} exists, so a CA has been here and its journal is gone; restore a backup, or start in an empty directory",
        dir.bundle().display()
    );
    Ok(())
}
