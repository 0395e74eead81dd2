//! Reading and verifying certificate requests.

use super::asn1::{self, Attribute, RequestInfo, Signed};
use super::{PublicKey, Result, certificate::Content, malformed, pem};
use der::asn1::{AnyRef, ObjectIdentifier};
use der::{Decode, Encode, oid::db::rfc5912::ID_EXTENSION_REQ};
use pupca_policy::{Invalid, Request};
use std::collections::HashSet;
use x509_cert::ext::Extension;

/// An RSA-8192 request with hundreds of alt names is under a quarter of this.
pub const MAX_REQUEST_BYTES: usize = 64 << 10;
/// Puppet defines 30 extensions. The limits keep a node's row in the index small.
const MAX_EXTENSIONS: usize = 100;
const MAX_EXTENSION_BYTES: usize = 16 << 10;

const CHALLENGE_PASSWORD: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.7");
const AUTO_RENEW: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.4.1.34380.1.3.2");

pub struct Csr {
    pub der: Vec<u8>,
    pub common_name: String,
    pub key: PublicKey,
    pub challenge: Option<String>,
    pub request: Request,
}

impl Csr {
    /// Reads an upload, and checks that its sender holds its key.
    pub fn verified(text: &[u8]) -> Result<Self> {
        let csr = Self::parse(pem::decode(pem::REQUEST, text)?)?;
        csr.key.check_strength()?;
        // The first words are Puppet Server's.
        csr.key.verify(&csr.der).map_err(|why| {
            Invalid(format!("CSR contains a public key that does not correspond to the signing key: {why}"))
        })?;
        Ok(csr)
    }

    /// Reads a request that was verified before it was stored.
    pub fn parse(der: Vec<u8>) -> Result<Self> {
        let bad = malformed("certificate request");
        let info: RequestInfo = Signed::from_der(&der).and_then(|signed| signed.body.decode_as()).map_err(&bad)?;
        let key = PublicKey::parse(info.public_key.to_der().map_err(&bad)?)?;
        let Ok([common_name]) = <[_; 1]>::try_from(asn1::common_names(info.subject).map_err(&bad)?) else {
            return Err(Invalid("the request's subject must have exactly one CN".into()));
        };
        let (mut challenge, mut advertises_renewal, mut extensions) = (None, false, Vec::new());
        for attribute in asn1::members::<Attribute>(info.attributes.map_or(&[], AnyRef::value)).map_err(&bad)? {
            for value in asn1::members::<AnyRef>(attribute.value.value()).map_err(&bad)? {
                match attribute.oid {
                    CHALLENGE_PASSWORD => challenge = Some(asn1::text(value)),
                    AUTO_RENEW => advertises_renewal = value.value() == b"true",
                    ID_EXTENSION_REQ => extensions.extend(value.decode_as::<Vec<Extension>>().map_err(&bad)?),
                    _ => {}
                }
            }
        }
        check_extensions(&extensions)?;
        let content = Content::read(&common_name, &extensions).map_err(bad)?;
        let request = Request {
            public_key_sha256: key.hash(),
            names_itself: content.names_itself,
            alt_names: content.alt_names,
            extensions: content.extensions,
            foreign_extensions: content.others.iter().map(ToString::to_string).collect(),
            advertises_renewal,
            has_challenge: challenge.is_some(),
        };
        Ok(Self { der, common_name, key, challenge, request })
    }
}

fn check_extensions(extensions: &[Extension]) -> Result<()> {
    let bytes: usize = extensions.iter().map(|extension| extension.extn_value.as_bytes().len()).sum();
    if extensions.len() > MAX_EXTENSIONS || bytes > MAX_EXTENSION_BYTES {
        let limits = format!("{MAX_EXTENSIONS} extensions, of {} KiB in all", MAX_EXTENSION_BYTES >> 10);
        return Err(Invalid(format!("a request may have at most {limits}")));
    }
    let mut seen = HashSet::new();
    match extensions.iter().find(|extension| !seen.insert(extension.extn_id)) {
        Some(twice) => Err(Invalid(format!("the request has extension {} twice", twice.extn_id))),
        None => Ok(()),
    }
}
