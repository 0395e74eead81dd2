//! Private keys as PEM files.

use super::{LocalKey, pem};
use anyhow::Result;
use rustls::pki_types::PrivateKeyDer;

pub fn decode_plain(text: &[u8]) -> Result<LocalKey> {
    LocalKey::from_der(&pem::decode(pem::PRIVATE_KEY, text)?)
}

/// The key, unencrypted.
pub fn encode(key: &LocalKey) -> String {
    let label = match PrivateKeyDer::try_from(key.secret_der()) {
        Ok(PrivateKeyDer::Pkcs1(_)) => "RSA PRIVATE KEY",
        Ok(PrivateKeyDer::Sec1(_)) => "EC PRIVATE KEY",
        _ => pem::PRIVATE_KEY,
    };
    pem::encode(label, key.secret_der())
}
