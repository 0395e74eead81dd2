//! The cryptography that no CA can avoid, timed without a server around it.

use std::sync::Arc;

use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{self, EcdsaKeyPair, KeyPair, RsaKeyPair, UnparsedPublicKey};
use certs_fixtures::asn1::{oid, sequence, tlv};
use certs_fixtures::{Issuer, Key, Leaf};
use rustls::pki_types::PrivateKeyDer;
use rustls::{ConnectionCommon, ServerConfig, ServerConnection};

use crate::timing::{median, timed};
use crate::wire::Dialler;

const SAMPLES: usize = 200;

/// An RSA or P-256 key that signs with SHA-256.
pub enum Signer {
    Rsa(RsaKeyPair),
    P256(EcdsaKeyPair),
}

impl Signer {
    pub fn new(key: &Key) -> Self {
        let rsa = RsaKeyPair::from_pkcs8(key.der()).or_else(|_| RsaKeyPair::from_der(key.der()));
        let p256 = |_| EcdsaKeyPair::from_pkcs8(&signature::ECDSA_P256_SHA256_ASN1_SIGNING, key.der()).map(Self::P256);
        rsa.map(Self::Rsa).or_else(p256).expect("an RSA or P-256 key")
    }

    pub fn algorithm(&self) -> Vec<u8> {
        match self {
            Self::Rsa(_) => sequence(&[oid("1.2.840.113549.1.1.11"), tlv(0x05, [])]),
            Self::P256(_) => sequence(&[oid("1.2.840.10045.4.3.2")]),
        }
    }

    pub fn sign(&self, message: &[u8]) -> Vec<u8> {
        let signed = match self {
            Self::Rsa(key) => {
                let mut signed = vec![0; key.public_modulus_len()];
                key.sign(&signature::RSA_PKCS1_SHA256, &SystemRandom::new(), message, &mut signed).map(|()| signed)
            }
            Self::P256(key) => key.sign(&SystemRandom::new(), message).map(|signed| signed.as_ref().to_vec()),
        };
        signed.expect("signing")
    }

    fn verify(&self, message: &[u8], signed: &[u8]) {
        let public = match self {
            Self::Rsa(key) => UnparsedPublicKey::new(&signature::RSA_PKCS1_2048_8192_SHA256, key.public_key().as_ref()),
            Self::P256(key) => UnparsedPublicKey::new(&signature::ECDSA_P256_SHA256_ASN1, key.public_key().as_ref()),
        };
        public.verify(message, signed).expect("a good signature");
    }
}

/// Median seconds for each step.
pub struct Floor {
    pub handshake: f64,
    pub verification: f64,
    pub signature: f64,
}

impl Floor {
    /// Agents' keys are of the CA's type, so its key serves for the verification too.
    pub fn measure(ca: &Issuer) -> Self {
        let (signer, message) = (Signer::new(&ca.key), &ca.cert.der);
        let (signed, dialler, server) = (signer.sign(message), Dialler::new(&ca.cert, None), server_config(ca));
        let sample = |step: &dyn Fn() -> f64| median((0..SAMPLES).map(|_| step()));
        Self {
            handshake: sample(&|| handshake(&dialler, &server)),
            verification: sample(&|| timed(|| signer.verify(message, &signed)).0),
            signature: sample(&|| timed(|| signer.sign(message)).0),
        }
    }

    pub fn enrolment(&self) -> f64 {
        4.0 * self.handshake + self.verification + self.signature
    }
}

fn server_config(ca: &Issuer) -> Arc<ServerConfig> {
    let identity = ca.issue(Leaf::new("localhost"));
    let key = PrivateKeyDer::try_from(identity.key.der().to_vec()).expect("a private key");
    let mut provider = rustls::crypto::aws_lc_rs::default_provider();
    // The cheapest suite, and the one that pupca picks.
    provider.cipher_suites.retain(|suite| suite.suite() == rustls::CipherSuite::TLS13_AES_128_GCM_SHA256);
    let builder = ServerConfig::builder_with_provider(provider.into());
    let builder = builder.with_safe_default_protocol_versions().expect("TLS versions").with_no_client_auth();
    let config = builder.with_single_cert(vec![identity.cert.der.into()], key);
    let mut config = config.expect("a P-256 certificate");
    config.send_tls13_tickets = 0;
    config.into()
}

/// The time that the server's side spends on a TLS 1.3 handshake in memory.
fn handshake(dialler: &Dialler, config: &Arc<ServerConfig>) -> f64 {
    let mut client = dialler.session();
    let (mut spent, mut server) = timed(|| ServerConnection::new(config.clone()).expect("a session"));
    let mut flight = Vec::new();
    while server.is_handshaking() {
        flight = answer(&mut client, &flight);
        spent += timed(|| flight = answer(&mut server, &flight)).0;
    }
    spent
}

fn answer<Side>(session: &mut ConnectionCommon<Side>, mut received: &[u8]) -> Vec<u8> {
    while !received.is_empty() {
        session.read_tls(&mut received).expect("reading from memory");
        session.process_new_packets().expect("a good handshake");
    }
    let mut sent = Vec::new();
    while session.wants_write() {
        session.write_tls(&mut sent).expect("writing to memory");
    }
    sent
}
