//! Reading certificates, and the extensions that they share with requests.

use super::asn1::{self, Signed, TbsCertificate};
use super::{PublicKey, Result, malformed, pem};
use der::asn1::{AnyRef, Utf8StringRef};
use der::oid::{AssociatedOid, db::rfc5280};
use der::{Decode, Encode, Tagged};
use pupca_policy::approval::Usage;
use pupca_policy::{AltName, Certname, Extension, Identity, Invalid, KeyId, Serial, Time};
use std::net::IpAddr;
use x509_cert::ext::pkix::{BasicConstraints, ExtendedKeyUsage, KeyUsage, SubjectAltName, SubjectKeyIdentifier};

#[derive(Debug, Clone)]
pub struct Certificate {
    pub der: Vec<u8>,
    pub serial: Serial,
    /// The subject and issuer, as DER.
    pub subject: Vec<u8>,
    pub issuer: Vec<u8>,
    /// The subject's last CN, or nothing.
    pub common_name: String,
    pub not_before: Time,
    pub not_after: Time,
    pub key: PublicKey,
    /// Its subject key identifier, which what it signs must repeat.
    pub key_identifier: Option<Vec<u8>>,
    pub is_ca: bool,
    /// False if its key usage rules out signing certificates or CRLs.
    pub may_sign: bool,
    pub is_client: bool,
    pub is_server: bool,
    pub content: Content,
}

/// What Puppet cares about in a list of extensions.
#[derive(Debug, Clone, Default)]
pub struct Content {
    pub names_itself: bool,
    pub alt_names: Vec<AltName>,
    pub extensions: Vec<Extension>,
    /// The OIDs of the rest.
    pub others: Vec<der::asn1::ObjectIdentifier>,
}

fn alt_name(name: AnyRef) -> AltName {
    let address = <[u8; 4]>::try_from(name.value()).map(IpAddr::from);
    let address = address.or_else(|_| <[u8; 16]>::try_from(name.value()).map(IpAddr::from));
    // The tags of GeneralName, RFC 5280 section 4.2.1.6.
    match (name.tag().is_context_specific().then(|| name.tag().number().0), address) {
        (Some(2), _) => AltName::dns(&asn1::text(name)),
        (Some(7), Ok(address)) => AltName::Ip(address),
        _ => AltName::Other(asn1::text(name).into()),
    }
}

impl Content {
    pub(super) fn read(common_name: &str, extensions: &[x509_cert::ext::Extension]) -> der::Result<Self> {
        let mut content = Self::default();
        let own = AltName::dns(common_name);
        for extension in extensions {
            let value = extension.extn_value.as_bytes();
            if extension.extn_id == SubjectAltName::OID {
                for name in Vec::<AnyRef>::from_der(value)?.into_iter().map(alt_name) {
                    if name == own { content.names_itself = true } else { content.alt_names.push(name) }
                }
            } else if extension.extn_id.arc(6) == Some(34380)
                && let Ok(oid) = extension.extn_id.to_string().parse()
            {
                // Like Puppet, take a value that is not a UTF8String whole, as text.
                let text = Utf8StringRef::from_der(value).map_or(value, |text| text.as_str().as_bytes());
                content.extensions.push(Extension { oid, value: String::from_utf8_lossy(text).into() });
            } else {
                content.others.push(extension.extn_id);
            }
        }
        Ok(content)
    }
}

impl Certificate {
    pub fn parse(der: Vec<u8>) -> Result<Self> {
        let bad = malformed("certificate");
        let tbs: TbsCertificate = Signed::from_der(&der).and_then(|signed| signed.body.decode_as()).map_err(&bad)?;
        let key = PublicKey::parse(tbs.public_key.to_der().map_err(&bad)?)?;
        let read = || {
            let extensions = tbs.extensions.as_deref().unwrap_or_default();
            let common_name = asn1::common_names(tbs.subject)?.pop().unwrap_or_default();
            let purposes = asn1::find::<ExtendedKeyUsage>(extensions)?;
            let allows = |purpose| purposes.as_ref().is_none_or(|purposes| purposes.0.contains(&purpose));
            // Old CAs encoded key usage loosely. It matters only on a CA, where OpenSSL has the last word.
            let usage = asn1::find::<KeyUsage>(extensions).unwrap_or_default();
            Ok(Self {
                der: Vec::new(),
                serial: asn1::read_serial(tbs.serial)?,
                subject: tbs.subject.to_der()?,
                issuer: tbs.issuer.to_der()?,
                not_before: asn1::read_time(tbs.validity.not_before),
                not_after: asn1::read_time(tbs.validity.not_after),
                key,
                key_identifier: asn1::find::<SubjectKeyIdentifier>(extensions)?.map(|id| id.0.as_bytes().to_vec()),
                is_ca: asn1::find::<BasicConstraints>(extensions)?.is_some_and(|constraints| constraints.ca),
                may_sign: usage.is_none_or(|usage| usage.key_cert_sign() && usage.crl_sign()),
                is_client: allows(rfc5280::ID_KP_CLIENT_AUTH),
                is_server: allows(rfc5280::ID_KP_SERVER_AUTH),
                content: Content::read(&common_name, extensions)?,
                common_name,
            })
        };
        let parsed = read().map_err(bad)?;
        Ok(Self { der, ..parsed })
    }

    /// Every certificate in PEM text. There is at least one.
    pub fn parse_all(text: &[u8]) -> Result<Vec<Self>> {
        pem::decode_all(pem::CERTIFICATE, text)?.into_iter().map(Self::parse).collect()
    }

    pub fn pem(&self) -> String {
        pem::encode(pem::CERTIFICATE, self.der.as_slice())
    }

    pub fn certname(&self) -> Result<Certname> {
        self.common_name.parse()
    }

    pub fn is_issued_by(&self, issuer: &Self) -> bool {
        issuer.key.verify(&self.der).is_ok()
    }

    /// The serial of its issuer's certificate, if its authority key id names one, as Puppet Server's do.
    pub fn issuer_serial(&self) -> Option<Serial> {
        let tbs: TbsCertificate = Signed::from_der(&self.der).ok()?.body.decode_as().ok()?;
        let id = asn1::find::<x509_cert::ext::pkix::AuthorityKeyIdentifier>(&tbs.extensions?).ok()??;
        Serial::new(id.authority_cert_serial_number?.as_bytes())
    }

    pub fn is_root(&self) -> bool {
        self.subject == self.issuer && self.is_issued_by(self)
    }

    pub fn usage(&self) -> Option<Usage> {
        match (self.is_server, self.is_client) {
            (true, false) => Some(Usage::Server),
            (false, true) => Some(Usage::Client),
            _ => None,
        }
    }

    pub fn identity(&self, issuer_key_id: KeyId) -> Identity {
        Identity {
            issuer_key_id,
            serial: self.serial,
            not_before: self.not_before,
            not_after: self.not_after,
            fingerprint: Some(super::fingerprint(&self.der)),
            public_key_sha256: Some(self.key.hash()),
            names_itself: self.content.names_itself,
            alt_names: self.content.alt_names.clone(),
            extensions: self.content.extensions.clone(),
        }
    }

    /// Checks that `issuer` signed it for a node, and gives its name and facts.
    pub fn verified(&self, issuer: &Self) -> Result<(Certname, Identity)> {
        if !self.is_issued_by(issuer) {
            return Err(Invalid(format!("the certificate was not signed by {:?}", issuer.common_name)));
        }
        Ok((self.certname()?, self.identity(issuer.key.id())))
    }
}
