//! Key pairs.

use std::sync::Arc;

use der::asn1::{AnyRef, OctetStringRef};
use der::{Decode, Tagged};
use rcgen::{KeyPair, PublicKeyData, RsaKeySize, SigningKey};

use crate::asn1::{bit_string, oid, sequence, tlv};
use crate::{from_pem, sha256_hex, to_pem};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyType {
    P256,
    P384,
    Rsa2048,
    Rsa4096,
}

/// A key pair that is cheap to clone.
#[derive(Clone, Debug)]
pub struct Key(Arc<KeyPair>);

impl Key {
    /// A fresh P-256 key, which takes microseconds where an RSA key takes up to a second.
    pub fn p256() -> Self {
        Self::generate(KeyType::P256)
    }

    pub fn generate(kind: KeyType) -> Self {
        let pair = match kind {
            KeyType::P256 => KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256),
            KeyType::P384 => KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384),
            KeyType::Rsa2048 => KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, RsaKeySize::_2048),
            KeyType::Rsa4096 => KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, RsaKeySize::_4096),
        };
        Self(Arc::new(pair.expect("key generation")))
    }

    /// Reads PKCS#8, PKCS#1 or SEC1.
    pub fn from_pem(text: &str) -> Self {
        Self(Arc::new(KeyPair::try_from(from_pem(text).remove(0)).expect("a private key")))
    }

    /// The private key: PKCS#8 if it was generated here, else as it was read.
    pub fn der(&self) -> &[u8] {
        self.0.serialized_der()
    }

    pub fn pem(&self) -> String {
        let second_field = self.fields()[1].tag();
        let label = match second_field {
            der::Tag::Sequence => "PRIVATE KEY",
            der::Tag::Integer => "RSA PRIVATE KEY",
            _ => "EC PRIVATE KEY",
        };
        to_pem(label, self.der())
    }

    /// A generated key as Puppet stores it: PKCS#1 for RSA, otherwise PKCS#8.
    pub fn puppet_pem(&self) -> String {
        match self.fields()[2].decode_as::<&OctetStringRef>() {
            Ok(pkcs1) if self.is_rsa() => to_pem("RSA PRIVATE KEY", pkcs1.as_bytes()),
            _ => self.pem(),
        }
    }

    /// The SubjectPublicKeyInfo.
    pub fn public_der(&self) -> Vec<u8> {
        self.0.subject_public_key_info()
    }

    pub fn public_sha256(&self) -> String {
        sha256_hex(&self.public_der())
    }

    /// The key identifier (RFC 5280, 4.2.1.2, method 1).
    pub(crate) fn id(&self) -> Vec<u8> {
        let sha1 = &aws_lc_rs::digest::SHA1_FOR_LEGACY_USE_ONLY;
        aws_lc_rs::digest::digest(sha1, self.0.public_key_raw()).as_ref().to_vec()
    }

    pub(crate) fn signature_algorithm(&self) -> Vec<u8> {
        if self.is_rsa() {
            sequence(&[oid("1.2.840.113549.1.1.11"), tlv(0x05, [])])
        } else if self.0.is_compatible(&rcgen::PKCS_ECDSA_P384_SHA384) {
            sequence(&[oid("1.2.840.10045.4.3.3")])
        } else {
            sequence(&[oid("1.2.840.10045.4.3.2")])
        }
    }

    /// Wraps `body` with its signature, the outer layer of a request, certificate or CRL.
    pub(crate) fn sign(&self, body: Vec<u8>) -> Vec<u8> {
        let signature = self.0.sign(&body).expect("signing");
        sequence(&[body, self.signature_algorithm(), bit_string(0, &signature)])
    }

    fn is_rsa(&self) -> bool {
        self.0.is_compatible(&rcgen::PKCS_RSA_SHA256)
    }

    fn fields(&self) -> Vec<AnyRef<'_>> {
        Vec::from_der(self.der()).expect("a private key is a sequence")
    }
}
