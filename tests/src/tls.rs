//! The client's TLS settings: present any certificate, and verify the server only when asked to.

use std::sync::Arc;
use std::time::Duration;

use certs_fixtures::{Cert, Identity};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{WebPkiSupportedAlgorithms, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

#[derive(Clone, Default)]
pub struct Settings {
    pub identity: Option<Identity>,
    /// The CA bundle, and the time at which to judge the server's certificate.
    pub trust: Option<(String, i64)>,
    pub tls12_only: bool,
    pub rsa_only: bool,
}

impl Settings {
    pub fn config(&self) -> Arc<ClientConfig> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let chain = self.trust.as_ref().map(|(bundle, time)| {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(Cert::all(bundle).into_iter().map(|cert| cert.der.into()));
            let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build();
            (verifier.expect("a CA bundle"), UnixTime::since_unix_epoch(Duration::from_secs(*time as u64)))
        });
        let algorithms = provider.signature_verification_algorithms;
        let versions = if self.tls12_only { &[&rustls::version::TLS12] } else { rustls::ALL_VERSIONS };
        let builder = ClientConfig::builder_with_provider(provider.clone())
            .with_protocol_versions(versions)
            .expect("TLS versions")
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier { chain, algorithms, rsa_only: self.rsa_only }));
        let Some(Identity { cert, key }) = &self.identity else { return builder.with_no_client_auth().into() };
        let key = PrivateKeyDer::try_from(key.der().to_vec()).expect("a private key");
        let key = provider.key_provider.load_private_key(key).expect("a key that TLS can use");
        let certified = CertifiedKey::new(vec![cert.der.clone().into()], key);
        builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(certified))).into()
    }
}

#[derive(Debug)]
struct Verifier {
    chain: Option<(Arc<WebPkiServerVerifier>, UnixTime)>,
    algorithms: WebPkiSupportedAlgorithms,
    rsa_only: bool,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        intermediates: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match &self.chain {
            Some((verifier, time)) => verifier.verify_server_cert(leaf, intermediates, name, ocsp, *time),
            None => Ok(ServerCertVerified::assertion()),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, cert, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        cert: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, cert, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        if self.rsa_only {
            return vec![SignatureScheme::RSA_PSS_SHA256, SignatureScheme::RSA_PKCS1_SHA256];
        }
        self.algorithms.supported_schemes()
    }
}
