//! The files of a Puppet ssldir. Each is replaced by renaming a regular file, the one change that Puppet Server both
//! notices and never sees half done.

use super::trust::Trust;
use crate::files::{self, PUBLIC};
use crate::pki::{Certificate, Chain, Crl, KeyType, LocalKey, Signer, keyfile, pem};
use anyhow::{Context, Result, ensure};
use std::path::{Path, PathBuf};

/// Puppet's own mode for a key. The group lets a server under another user read it.
const KEY_MODE: u32 = 0o640;

pub(super) struct Ssldir {
    bundle: PathBuf,
    crls: PathBuf,
    key: PathBuf,
    certificate: PathBuf,
}

pub(super) fn is_for(certificate: &Certificate, key: &LocalKey) -> bool {
    certificate.key == *key.public_key()
}

fn load<T, E: Into<anyhow::Error>>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T, E>) -> Result<Option<T>> {
    path.exists().then(|| files::load(path, parse)).transpose()
}

/// True if the file changed.
fn write(path: &Path, text: &str, mode: u32) -> Result<bool> {
    if std::fs::read(path).is_ok_and(|old| old == text.as_bytes()) {
        return Ok(false);
    }
    let folder = files::parent(path);
    std::fs::create_dir_all(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    files::replace(path, text, mode).map(|()| true)
}

impl Ssldir {
    pub fn new(dir: &Path, certname: &str) -> Self {
        let own = |folder| dir.join(format!("{folder}/{certname}.pem"));
        Self {
            bundle: dir.join("certs/ca.pem"),
            crls: dir.join("crl.pem"),
            key: own("private_keys"),
            certificate: own("certs"),
        }
    }

    pub fn trust(&self) -> Result<Option<Trust>> {
        let crls = load(&self.crls, Crl::parse_all)?.unwrap_or_default();
        load(&self.bundle, |bundle| Chain::parse(bundle, None).map(|chain| Trust::new(chain, &crls)))
    }

    /// True if either file changed. The bundle goes first, since a change to the CRL makes the server reload.
    pub fn write_trust(&self, trust: &Trust) -> Result<bool> {
        Ok(write(&self.bundle, &trust.bundle(), PUBLIC)? | write(&self.crls, &trust.crls(), PUBLIC)?)
    }

    /// The key, which is made if there is none.
    pub fn key(&self, key_type: KeyType) -> Result<LocalKey> {
        if let Some(key) = load(&self.key, keyfile::decode_plain)? {
            return Ok(key);
        }
        ensure!(!self.certificate.exists(), "{} is missing; empty the ssldir to enrol again", self.key.display());
        let key = LocalKey::generate(key_type)?;
        write(&self.key, &keyfile::encode(&key), KEY_MODE).map(|_| key)
    }

    pub fn certificate(&self, key: &LocalKey) -> Result<Option<Certificate>> {
        load(&self.certificate, |text| {
            let certificate = Certificate::parse(pem::decode(pem::CERTIFICATE, text)?)?;
            ensure!(is_for(&certificate, key), "it is not for the key beside it; empty the ssldir to enrol again");
            Ok(certificate)
        })
    }

    pub fn write_certificate(&self, certificate: &Certificate) -> Result<()> {
        write(&self.certificate, &certificate.pem(), PUBLIC).map(drop)
    }
}
