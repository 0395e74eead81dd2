//! Building certificates. Every one, for a node, this server or a CA, goes through [`issue`].

use super::asn1::{self, Signed, TbsCertificate, extension};
use super::{Certificate, KeyKind, PublicKey, Signer, signer::seal};
use anyhow::{Result, ensure};
use der::asn1::{AnyRef, Ia5String, IntRef, OctetString, Utf8StringRef};
use der::oid::{AssociatedOid, db::rfc5280};
use der::{Decode, Encode};
use pupca_policy::approval::{BACKDATE, Usage};
use pupca_policy::{AltName, Approved, Serial, Span, Time};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::{self, KeyUsages, name::GeneralName};

/// As long as Puppet Server's.
pub const CA_TTL: Span = Span::years(15);

/// A certificate, all but its issuer.
struct Template<'a> {
    serial: Serial,
    subject: Vec<u8>,
    key: &'a PublicKey,
    validity: [Time; 2],
    extensions: Vec<Extension>,
}

/// Random in [2^32, 2^63): positive in a Java long, and out of reach of Puppet Server's 32-bit counter.
fn random_serial() -> Serial {
    loop {
        let number = u64::from_be_bytes(super::random()) >> 1;
        if number >= 1 << 32 {
            return number.into();
        }
    }
}

fn standard<T: AssociatedOid + Encode>(critical: bool, value: T) -> der::Result<Extension> {
    extension(T::OID, critical, &value)
}

/// The key id alone, so that what a CA signed stays valid under any later certificate for its key.
pub(super) fn authority_key_id(issuer: &Certificate) -> der::Result<Extension> {
    let id = issuer.key_identifier.clone().unwrap_or_else(|| issuer.key.id().0.into());
    standard(false, pkix::AuthorityKeyIdentifier { key_identifier: Some(OctetString::new(id)?), ..Default::default() })
}

fn subject_key_id(key: &PublicKey) -> der::Result<Extension> {
    standard(false, pkix::SubjectKeyIdentifier(OctetString::new(key.id().0)?))
}

/// Signs `template` as `issuer`, or as itself if there is none.
async fn issue(template: Template<'_>, issuer: Option<&Certificate>, signer: &dyn Signer) -> Result<Certificate> {
    let Template { serial, subject, key, validity: [not_before, not_after], mut extensions } = template;
    ensure!(issuer.map_or(key, |issuer| &issuer.key) == signer.public_key(), "the signing key is not the issuer's");
    if extensions.iter().all(|extension| extension.extn_id != pkix::AuthorityKeyIdentifier::OID) {
        extensions.extend(issuer.map(authority_key_id).transpose()?);
    }
    let serial = asn1::serial_bytes(serial);
    let body = TbsCertificate {
        version: 2,
        serial: IntRef::new(&serial)?,
        algorithm: signer.public_key().signature_algorithm(),
        issuer: AnyRef::from_der(issuer.map_or(&subject, |issuer| &issuer.subject))?,
        validity: asn1::Validity { not_before: asn1::time(not_before)?, not_after: asn1::time(not_after)? },
        subject: AnyRef::from_der(&subject)?,
        public_key: AnyRef::from_der(key.spki())?,
        issuer_unique_id: None,
        subject_unique_id: None,
        extensions: Some(extensions),
    }
    .to_der()?;
    Ok(Certificate::parse(seal(&body, signer).await?)?)
}

pub async fn leaf(
    approved: &Approved,
    key: &PublicKey,
    issuer: &Certificate,
    signer: &dyn Signer,
) -> Result<Certificate> {
    ensure!(approved.key == key.hash(), "the approval is for another key");
    let mut names = Vec::new();
    for name in approved.alt_names.iter().chain([&AltName::dns(&approved.name)]) {
        match name {
            AltName::Dns(name) => names.push(GeneralName::DnsName(Ia5String::new(name.as_str())?)),
            AltName::Ip(address) => names.push(GeneralName::from(*address)),
            // The odd certname of an adopted certificate stays in the subject only.
            AltName::Other(_) => {}
        }
    }
    let purposes = match approved.usage {
        None => vec![rfc5280::ID_KP_SERVER_AUTH, rfc5280::ID_KP_CLIENT_AUTH],
        Some(Usage::Server) => vec![rfc5280::ID_KP_SERVER_AUTH],
        Some(Usage::Client) => vec![rfc5280::ID_KP_CLIENT_AUTH],
    };
    // Only RSA keys can encipher (RFC 8813).
    let usage = match key.kind() {
        KeyKind::Rsa { .. } => KeyUsages::DigitalSignature | KeyUsages::KeyEncipherment,
        _ => KeyUsages::DigitalSignature.into(),
    };
    let mut extensions = vec![
        standard(true, pkix::BasicConstraints { ca: false, path_len_constraint: None })?,
        standard(true, pkix::KeyUsage(usage))?,
        standard(true, pkix::ExtendedKeyUsage(purposes))?,
        subject_key_id(key)?,
    ];
    if !names.is_empty() {
        extensions.push(standard(false, pkix::SubjectAltName(names))?);
    }
    // Never critical: OpenSSL would refuse the certificate.
    for puppet in &approved.extensions {
        extensions.push(extension(puppet.oid.dotted().parse()?, false, &Utf8StringRef::new(puppet.value.as_str())?)?);
    }
    let validity = [approved.not_before, approved.not_after];
    let template =
        Template { serial: random_serial(), subject: asn1::name(&approved.name)?, key, validity, extensions };
    issue(template, Some(issuer), signer).await
}

/// A new CA certificate: a root if there is no issuer.
pub async fn ca(
    common_name: &str,
    key: &PublicKey,
    issuer: Option<&Certificate>,
    signer: &dyn Signer,
    now: Time,
) -> Result<Certificate> {
    let extensions = vec![
        standard(true, pkix::BasicConstraints { ca: true, path_len_constraint: issuer.map(|_| 0) })?,
        standard(true, pkix::KeyUsage(KeyUsages::KeyCertSign | KeyUsages::CRLSign))?,
        subject_key_id(key)?,
    ];
    let validity = [now - BACKDATE, now + CA_TTL];
    issue(
        Template { serial: random_serial(), subject: asn1::name(common_name)?, key, validity, extensions },
        issuer,
        signer,
    )
    .await
}

/// A request for a CA certificate, for an outside root to sign. With `old`, it asks for that one's subject and key id.
pub async fn ca_request(common_name: &str, old: Option<&Certificate>, signer: &dyn Signer) -> Result<Vec<u8>> {
    let key = signer.public_key();
    let key_id = old.and_then(|old| old.key_identifier.clone()).unwrap_or_else(|| key.id().0.into());
    let extensions = vec![
        standard(true, pkix::BasicConstraints { ca: true, path_len_constraint: Some(0) })?,
        standard(true, pkix::KeyUsage(KeyUsages::KeyCertSign | KeyUsages::CRLSign))?,
        standard(false, pkix::SubjectKeyIdentifier(OctetString::new(key_id)?))?,
    ]
    .to_der()?;
    let value = AnyRef::new(der::Tag::Set, &extensions)?;
    let attribute = asn1::Attribute { oid: der::oid::db::rfc5912::ID_EXTENSION_REQ, value }.to_der()?;
    let subject = old.map_or_else(|| asn1::name(common_name), |old| Ok(old.subject.clone()))?;
    let body = asn1::RequestInfo {
        version: IntRef::new(&[0])?,
        subject: AnyRef::from_der(&subject)?,
        public_key: AnyRef::from_der(key.spki())?,
        attributes: Some(AnyRef::new(der::TagNumber(0).context_specific(true), &attribute)?),
    };
    seal(&body.to_der()?, signer).await
}

/// The same CA certificate with a later expiry. Even the serial stays, because the authority key id of every
/// certificate that Puppet Server issued names it.
pub async fn extended(
    old: &Certificate,
    not_after: Time,
    issuer: Option<&Certificate>,
    signer: &dyn Signer,
) -> Result<Certificate> {
    let extensions = Signed::from_der(&old.der)?.body.decode_as::<TbsCertificate>()?.extensions.unwrap_or_default();
    let validity = [old.not_before, not_after];
    issue(
        Template { serial: old.serial, subject: old.subject.clone(), key: &old.key, validity, extensions },
        issuer,
        signer,
    )
    .await
}
