//! X.509 in and out, and the signer. Nothing here knows of storage or HTTP.

mod asn1;
pub mod certificate;
pub mod chain;
pub mod crl;
pub mod issue;
pub mod key;
pub mod keyfile;
pub mod pem;
pub mod request;
pub mod signer;

pub use certificate::Certificate;
pub use chain::Chain;
pub use crl::Crl;
pub use key::{KeyKind, PublicKey};
pub use signer::{KeyType, LocalKey, Signer};

use aws_lc_rs::digest;
use pupca_policy::{Digest, Fingerprint, Invalid, node::OtherHashes};

/// Every failure to read is a fault in the input, and its message names the cause.
pub type Result<T> = std::result::Result<T, Invalid>;

fn hash<const N: usize>(algorithm: &'static digest::Algorithm, bytes: &[u8]) -> Digest<N> {
    let mut out = [0; N];
    out.copy_from_slice(digest::digest(algorithm, bytes).as_ref());
    Digest(out)
}

pub fn sha256(bytes: &[u8]) -> Digest<32> {
    hash(&digest::SHA256, bytes)
}

pub fn fingerprint(der: &[u8]) -> Fingerprint {
    Fingerprint(sha256(der))
}

pub fn other_hashes(der: &[u8]) -> OtherHashes {
    OtherHashes { sha1: hash(&digest::SHA1_FOR_LEGACY_USE_ONLY, der), sha512: hash(&digest::SHA512, der) }
}

pub fn random<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    aws_lc_rs::rand::fill(&mut bytes).expect("aws-lc aborts the process rather than fail to give random bytes");
    bytes
}

fn malformed(what: &'static str) -> impl Fn(der::Error) -> Invalid {
    move |error| Invalid(format!("the {what} is not well-formed DER: {error}"))
}
