//! TLS for the CA's port. The handshake proves only that a client holds its certificate's key; what the certificate is
//! worth is judged on each request.

use crate::authority::{Authority, serving::Serving};
use crate::pki::{Certificate, KeyType};
use anyhow::Result;
use parking_lot::RwLock;
use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs as provider, verify_tls13_signature_with_raw_key};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, SubjectPublicKeyInfoDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::server::{ClientHello, NoServerSessionStorage, ResolvesServerCert};
use rustls::sign::CertifiedKey;
use rustls::{
    CertificateError, CipherSuite, DigitallySignedStruct, DistinguishedName, ServerConfig, SignatureAlgorithm,
    SignatureScheme,
};
use std::sync::Arc;

/// A P-256 handshake costs a third of an RSA one, so RSA is only for clients that need it.
const KEY_TYPES: [KeyType; 2] = [KeyType::P256, KeyType::Rsa2048];

type Slot = RwLock<Option<(Serving, Arc<CertifiedKey>)>>;

#[derive(Default)]
pub struct ServingCertificates([Slot; 2]);

impl ServingCertificates {
    /// Loads or issues both certificates, and replaces any that is due. One that cannot be replaced stays in use.
    pub async fn refresh(&self, authority: &Authority) -> Result<()> {
        let mut outcome = Ok(());
        for (slot, key_type) in self.0.iter().zip(KEY_TYPES) {
            let install = |serving: Serving| {
                let key = PrivateKeyDer::try_from(serving.key.secret_der()).map_err(anyhow::Error::msg)?;
                let certified = CertifiedKey::new(
                    vec![serving.certificate.der.clone().into()],
                    provider::sign::any_supported_type(&key)?,
                );
                *slot.write() = Some((serving, Arc::new(certified)));
                anyhow::Ok(())
            };
            if slot.read().is_none() {
                authority.kept_serving(key_type).map(install).transpose()?;
            }
            let is_fresh = slot.read().as_ref().map_or(Ok(false), |(serving, _)| authority.is_fresh(serving))?;
            if !is_fresh {
                outcome = outcome.and(authority.issue_serving(key_type).await.map_err(Into::into).and_then(install));
            }
        }
        outcome
    }

    pub fn are_loaded(&self) -> bool {
        self.0.iter().all(|slot| slot.read().is_some())
    }

    pub fn config(self: Arc<Self>) -> Result<Arc<ServerConfig>> {
        let mut provider = provider::default_provider();
        // OpenSSL asks for SHA-384 first, which makes a handshake dearer and, beside X25519, no stronger.
        provider.cipher_suites.sort_by_key(|suite| suite.suite() != CipherSuite::TLS13_AES_128_GCM_SHA256);
        let verifier = KeyHolder(provider.signature_verification_algorithms);
        let config = ServerConfig::builder_with_provider(provider.into()).with_safe_default_protocol_versions()?;
        let mut config = config.with_client_cert_verifier(Arc::new(verifier)).with_cert_resolver(self);
        config.ignore_client_order = true;
        // Agents never resume a session, so tickets would be work for nothing.
        config.session_storage = Arc::new(NoServerSessionStorage {});
        config.send_tls13_tickets = 0;
        Ok(Arc::new(config))
    }
}

impl std::fmt::Debug for ServingCertificates {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str("ServingCertificates")
    }
}

impl ResolvesServerCert for ServingCertificates {
    fn resolve(&self, hello: ClientHello) -> Option<Arc<CertifiedKey>> {
        // In TLS 1.2 the cipher suite and the curves also limit the kind of certificate.
        let mut suites =
            provider::ALL_CIPHER_SUITES.iter().filter(|suite| hello.cipher_suites().contains(&suite.suite()));
        let takes_p256 = hello.signature_schemes().contains(&SignatureScheme::ECDSA_NISTP256_SHA256)
            && suites.any(|suite| {
                suite.tls13().is_some()
                    || suite.usable_for_signature_algorithm(SignatureAlgorithm::ECDSA)
                        && hello.named_groups().is_none_or(|groups| groups.contains(&rustls::NamedGroup::secp256r1))
            });
        self.0[usize::from(!takes_p256)].read().as_ref().map(|(_, certified)| certified.clone())
    }
}

/// Accepts any certificate whose key signed the handshake.
#[derive(Debug)]
struct KeyHolder(WebPkiSupportedAlgorithms);

fn public_key(certificate: &CertificateDer) -> Result<SubjectPublicKeyInfoDer<'static>, rustls::Error> {
    let parsed = Certificate::parse(certificate.to_vec()).map_err(|_| CertificateError::BadEncoding)?;
    Ok(parsed.key.spki().to_vec().into())
}

impl ClientCertVerifier for KeyHolder {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: UnixTime,
    ) -> Result<ClientCertVerified, rustls::Error> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let spki = public_key(certificate)?;
        let key = webpki::RawPublicKeyEntity::try_from(&spki).map_err(|_| CertificateError::BadEncoding)?;
        let mut algorithms =
            self.0.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme).flat_map(|(_, all)| *all);
        match algorithms.any(|algorithm| key.verify_signature(*algorithm, message, signed.signature()).is_ok()) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature_with_raw_key(message, &public_key(certificate)?, signed, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
