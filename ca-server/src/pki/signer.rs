//! The one interface behind which a CA's private key lives, and a key held in memory.

use super::{PublicKey, asn1::Signed};
use anyhow::{Context, Result};
use der::asn1::{AnyRef, BitStringRef};
use der::{Decode, Encode};
use futures_util::future::BoxFuture;
use rcgen::{KeyPair, PublicKeyData, RsaKeySize, SigningKey};
use std::sync::{Arc, LazyLock};
use tokio::runtime::{Builder, Runtime};
use tokio_util::task::{AbortOnDropHandle, TaskTracker};

pub trait Signer: Send + Sync {
    fn public_key(&self) -> &PublicKey;

    /// Hashes and signs: PKCS#1 v1.5 with SHA-256 for RSA, and DER-encoded ECDSA with the hash of the curve's size.
    fn sign<'a>(&'a self, message: &'a [u8]) -> BoxFuture<'a, Result<Vec<u8>>>;

    /// Whether signing can fail because something outside this process is down.
    fn is_remote(&self) -> bool {
        false
    }
}

pupca_policy::codes! {
    /// The kinds of key that pupca generates.
    KeyType {
        Rsa4096 = "rsa4096",
        Rsa2048 = "rsa2048",
        P256 = "p256",
        P384 = "p384",
    }
}

#[derive(Clone)]
pub struct LocalKey {
    pair: Arc<KeyPair>,
    public: PublicKey,
}

/// One signature per core at a time. The rest queue here, which leaves the cores' other threads free to answer reads.
struct Signing {
    cores: usize,
    threads: Runtime,
    /// The signatures that are queued or being made.
    under_way: TaskTracker,
}

static SIGNING: LazyLock<Signing> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let threads = Builder::new_current_thread().thread_name("signer").max_blocking_threads(cores).build();
    Signing { cores, threads: threads.expect("a runtime without drivers opens nothing"), under_way: TaskTracker::new() }
});

/// Whether signatures by keys in memory are waiting for a core.
pub fn has_queue() -> bool {
    SIGNING.under_way.len() > SIGNING.cores
}

impl LocalKey {
    pub fn generate(key_type: KeyType) -> Result<Self> {
        Self::new(match key_type {
            KeyType::Rsa4096 => KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, RsaKeySize::_4096),
            KeyType::Rsa2048 => KeyPair::generate_rsa_for(&rcgen::PKCS_RSA_SHA256, RsaKeySize::_2048),
            KeyType::P256 => KeyPair::generate_for(&rcgen::PKCS_ECDSA_P256_SHA256),
            KeyType::P384 => KeyPair::generate_for(&rcgen::PKCS_ECDSA_P384_SHA384),
        }?)
    }

    /// From unencrypted PKCS#8, PKCS#1 or SEC1.
    pub fn from_der(der: &[u8]) -> Result<Self> {
        Self::new(KeyPair::try_from(der).context("the private key is not RSA of 2048 bits or more, or a NIST curve")?)
    }

    fn new(pair: KeyPair) -> Result<Self> {
        Ok(Self { public: PublicKey::parse(pair.subject_public_key_info())?, pair: Arc::new(pair) })
    }

    /// The private key, in the encoding it was read in. A generated one is PKCS#8.
    pub fn secret_der(&self) -> &[u8] {
        self.pair.serialized_der()
    }

    pub fn pair(&self) -> &KeyPair {
        &self.pair
    }
}

impl Signer for LocalKey {
    fn public_key(&self) -> &PublicKey {
        &self.public
    }

    fn sign<'a>(&'a self, message: &'a [u8]) -> BoxFuture<'a, Result<Vec<u8>>> {
        Box::pin(async move {
            let (pair, message) = (self.pair.clone(), message.to_vec());
            let signing = SIGNING.under_way.spawn_blocking_on(move || pair.sign(&message), SIGNING.threads.handle());
            // One that nobody waits for any more is not begun.
            Ok(AbortOnDropHandle::new(signing).await??)
        })
    }
}

/// Signs the body of a certificate, CRL or request, and gives the whole.
pub async fn seal(body: &[u8], signer: &dyn Signer) -> Result<Vec<u8>> {
    let signature = signer.sign(body).await?;
    let algorithm = signer.public_key().signature_algorithm();
    Ok(Signed { body: AnyRef::from_der(body)?, algorithm, signature: BitStringRef::from_bytes(&signature)? }
        .to_der()?)
}

/// Whether `der` is `body` with a signature by `key`.
pub fn is_sealed(der: &[u8], body: &[u8], key: &PublicKey) -> bool {
    Signed::from_der(der).is_ok_and(|signed| AnyRef::from_der(body) == Ok(signed.body)) && key.verify(der).is_ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use futures_util::FutureExt;
    use std::time::Duration;

    #[tokio::test]
    async fn signatures_queue_while_every_core_signs_and_abandoned_ones_leave_no_trace() {
        let key = LocalKey::generate(KeyType::P256).unwrap();
        let gate = Arc::new(tokio::sync::RwLock::new(()));
        let closed = gate.write().await;
        for _ in 0..SIGNING.cores {
            let gate = gate.clone();
            SIGNING.under_way.spawn_blocking_on(move || drop(gate.blocking_read()), SIGNING.threads.handle());
        }
        let mut wanted = key.sign(b"wanted");
        assert!((&mut wanted).now_or_never().is_none());
        assert!(has_queue());
        assert!((0..=SIGNING.cores).all(|_| key.sign(b"abandoned").now_or_never().is_none()));

        drop(closed);
        wanted.await.unwrap();
        let drained = async {
            while has_queue() {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(30), drained).await.expect("the queue empties");
    }
}
