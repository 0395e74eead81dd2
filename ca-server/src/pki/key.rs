//! Public keys, and checking signatures with them.

use super::{
    Result,
    asn1::{RsaPublicKey, Signed},
    malformed,
};
use aws_lc_rs::{digest, signature as aws};
use der::asn1::{AnyRef, ObjectIdentifier};
use der::oid::db::{rfc5912 as oid, rfc8410::ID_ED_25519};
use der::{Decode, Encode};
use pupca_policy::{Invalid, KeyHash, KeyId};
use x509_cert::spki::{AlgorithmIdentifierRef, SubjectPublicKeyInfoRef};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KeyKind {
    Rsa { bits: usize },
    P256,
    P384,
    P521,
    Ed25519,
    Unsupported,
}

#[derive(Debug, Clone)]
pub struct PublicKey {
    spki: Vec<u8>,
    bits: Vec<u8>,
    kind: KeyKind,
}

/// Two encodings of one key are equal.
impl PartialEq for PublicKey {
    fn eq(&self, other: &Self) -> bool {
        self.bits == other.bits
    }
}

impl PublicKey {
    /// From the DER of a SubjectPublicKeyInfo.
    pub fn parse(spki: Vec<u8>) -> Result<Self> {
        let read = || {
            let info = SubjectPublicKeyInfoRef::from_der(&spki)?;
            let bits = info.subject_public_key.raw_bytes();
            let kind = match (info.algorithm.oid, info.algorithm.parameters_oid()) {
                (oid::RSA_ENCRYPTION, _) => {
                    let modulus = RsaPublicKey::from_der(bits)?.modulus;
                    let spare = modulus.as_bytes().first().map_or(0, |byte| byte.leading_zeros() as usize);
                    KeyKind::Rsa { bits: modulus.as_bytes().len() * 8 - spare }
                }
                (oid::ID_EC_PUBLIC_KEY, Ok(oid::SECP_256_R_1)) => KeyKind::P256,
                (oid::ID_EC_PUBLIC_KEY, Ok(oid::SECP_384_R_1)) => KeyKind::P384,
                (oid::ID_EC_PUBLIC_KEY, Ok(oid::SECP_521_R_1)) => KeyKind::P521,
                (ID_ED_25519, _) => KeyKind::Ed25519,
                _ => KeyKind::Unsupported,
            };
            Ok((bits.to_vec(), kind))
        };
        let (bits, kind) = read().map_err(malformed("public key"))?;
        Ok(Self { spki, bits, kind })
    }

    pub fn spki(&self) -> &[u8] {
        &self.spki
    }

    pub fn kind(&self) -> KeyKind {
        self.kind
    }

    pub fn hash(&self) -> KeyHash {
        super::sha256(&self.spki)
    }

    pub fn id(&self) -> KeyId {
        super::hash(&digest::SHA1_FOR_LEGACY_USE_ONLY, &self.bits)
    }

    /// Whether a new certificate may be issued for it.
    pub fn check_strength(&self) -> Result<()> {
        match self.kind {
            KeyKind::Rsa { bits } if !(2048..=8192).contains(&bits) => {
                Err(Invalid(format!("the RSA key has {bits} bits; it needs 2048 to 8192")))
            }
            KeyKind::Unsupported => Err(Invalid("the key is not RSA, P-256, P-384, P-521 or Ed25519".into())),
            _ => Ok(()),
        }
    }

    /// The algorithm with which a [`super::Signer`] for this key signs.
    pub(super) fn signature_algorithm(&self) -> AlgorithmIdentifierRef<'static> {
        let (oid, parameters) = match self.kind {
            KeyKind::Rsa { .. } | KeyKind::Unsupported => (oid::SHA_256_WITH_RSA_ENCRYPTION, Some(AnyRef::NULL)),
            KeyKind::P256 => (oid::ECDSA_WITH_SHA_256, None),
            KeyKind::P384 => (oid::ECDSA_WITH_SHA_384, None),
            KeyKind::P521 => (oid::ECDSA_WITH_SHA_512, None),
            KeyKind::Ed25519 => (ID_ED_25519, None),
        };
        AlgorithmIdentifierRef { oid, parameters }
    }

    /// Agents sign with SHA-256 on every curve, so the algorithm depends on both the OID and the key. Old CAs used
    /// SHA-1 and short keys, which are read here and refused by [`Self::check_strength`] where it matters.
    fn verifier(&self, algorithm: ObjectIdentifier) -> Option<&'static dyn aws::VerificationAlgorithm> {
        use KeyKind::*;
        Some(match (self.kind, algorithm) {
            (Rsa { .. }, oid::SHA_1_WITH_RSA_ENCRYPTION) => &aws::RSA_PKCS1_1024_8192_SHA1_FOR_LEGACY_USE_ONLY,
            (Rsa { .. }, oid::SHA_256_WITH_RSA_ENCRYPTION) => &aws::RSA_PKCS1_1024_8192_SHA256_FOR_LEGACY_USE_ONLY,
            (Rsa { .. }, oid::SHA_384_WITH_RSA_ENCRYPTION) => &aws::RSA_PKCS1_2048_8192_SHA384,
            (Rsa { .. }, oid::SHA_512_WITH_RSA_ENCRYPTION) => &aws::RSA_PKCS1_2048_8192_SHA512,
            (P256, oid::ECDSA_WITH_SHA_256) => &aws::ECDSA_P256_SHA256_ASN1,
            (P256, oid::ECDSA_WITH_SHA_384) => &aws::ECDSA_P256_SHA384_ASN1,
            (P256, oid::ECDSA_WITH_SHA_512) => &aws::ECDSA_P256_SHA512_ASN1,
            (P384, oid::ECDSA_WITH_SHA_256) => &aws::ECDSA_P384_SHA256_ASN1,
            (P384, oid::ECDSA_WITH_SHA_384) => &aws::ECDSA_P384_SHA384_ASN1,
            (P384, oid::ECDSA_WITH_SHA_512) => &aws::ECDSA_P384_SHA512_ASN1,
            (P521, oid::ECDSA_WITH_SHA_256) => &aws::ECDSA_P521_SHA256_ASN1,
            (P521, oid::ECDSA_WITH_SHA_384) => &aws::ECDSA_P521_SHA384_ASN1,
            (P521, oid::ECDSA_WITH_SHA_512) => &aws::ECDSA_P521_SHA512_ASN1,
            (Ed25519, ID_ED_25519) => &aws::ED25519,
            _ => return None,
        })
    }

    /// Whether `signature` is what a [`super::Signer`] for this key could give for `message`.
    pub fn has_signed(&self, message: &[u8], signature: &[u8]) -> bool {
        let verifier = self.verifier(self.signature_algorithm().oid);
        verifier.is_some_and(|with| aws::UnparsedPublicKey::new(with, &self.bits).verify(message, signature).is_ok())
    }

    /// Checks that this key signed the certificate, request or CRL, over the bytes received.
    pub fn verify(&self, der: &[u8]) -> Result<()> {
        let signed = Signed::from_der(der).map_err(malformed("signed object"))?;
        let body = signed.body.to_der().map_err(malformed("signed object"))?;
        let algorithm = signed.algorithm.oid;
        let verifier = self.verifier(algorithm);
        let verifier = verifier
            .ok_or_else(|| Invalid(format!("signature algorithm {algorithm} is not supported for this key")))?;
        let checked = aws::UnparsedPublicKey::new(verifier, &self.bits).verify(&body, signed.signature.raw_bytes());
        checked.map_err(|_| Invalid("the signature does not verify".into()))
    }
}
