//! Certificates and CRLs, whoever made them, with the fields that tests assert on.

use std::net::IpAddr;

use der::{Decode, Encode};
use x509_cert::Certificate;
use x509_cert::crl::CertificateList;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::time::Time;

use crate::{Key, extension, from_pem, to_pem};

/// A certificate with its key.
#[derive(Clone, Debug)]
pub struct Identity {
    pub cert: Cert,
    pub key: Key,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Cert {
    pub der: Vec<u8>,
}

impl Cert {
    pub fn from_der(der: Vec<u8>) -> Self {
        Self { der }
    }

    /// The first certificate in `text`.
    pub fn from_pem(text: &str) -> Self {
        Self::all(text).into_iter().next().unwrap_or_else(|| panic!("no certificate in {text:?}"))
    }

    pub fn all(text: &str) -> Vec<Self> {
        from_pem(text).into_iter().map(Self::from_der).collect()
    }

    pub fn pem(&self) -> String {
        to_pem("CERTIFICATE", &self.der)
    }

    pub fn parse(&self) -> Certificate {
        Certificate::from_der(&self.der).expect("a certificate")
    }

    /// The subject's common name.
    pub fn name(&self) -> String {
        let name = self.parse().tbs_certificate().subject().common_name();
        name.expect("a readable subject").expect("a common name").into()
    }

    pub fn subject_der(&self) -> Vec<u8> {
        self.parse().tbs_certificate().subject().to_der().expect("a subject")
    }

    pub fn serial(&self) -> u128 {
        number(self.parse().tbs_certificate().serial_number().as_bytes())
    }

    pub fn fingerprint(&self) -> String {
        crate::fingerprint(&self.der)
    }

    pub fn not_before(&self) -> i64 {
        seconds(self.parse().tbs_certificate().validity().not_before)
    }

    pub fn not_after(&self) -> i64 {
        seconds(self.parse().tbs_certificate().validity().not_after)
    }

    /// The SubjectPublicKeyInfo.
    pub fn public_der(&self) -> Vec<u8> {
        self.parse().tbs_certificate().subject_public_key_info().to_der().expect("a public key")
    }

    pub fn is_for(&self, key: &Key) -> bool {
        self.public_der() == key.public_der()
    }

    /// Sorted DNS names and IP addresses, without prefixes.
    pub fn alt_names(&self) -> Vec<String> {
        let Some(value) = self.raw_extension(extension::ALT_NAMES) else { return Vec::new() };
        let text = |name: &GeneralName| match name {
            GeneralName::DnsName(name) => name.to_string(),
            GeneralName::IpAddress(octets) => match <[u8; 4]>::try_from(octets.as_bytes()) {
                Ok(v4) => IpAddr::from(v4).to_string(),
                Err(_) => IpAddr::from(<[u8; 16]>::try_from(octets.as_bytes()).expect("an address")).to_string(),
            },
            other => format!("{other:?}"),
        };
        let mut names: Vec<String> = SubjectAltName::from_der(&value).expect("alt names").0.iter().map(text).collect();
        names.sort();
        names
    }

    /// The value of a UTF8String extension, by Puppet's short name or a dotted OID.
    pub fn extension(&self, name: &str) -> Option<String> {
        self.raw_extension(name).map(|value| String::from_der(&value).expect("a UTF8String"))
    }

    pub fn raw_extension(&self, name: &str) -> Option<Vec<u8>> {
        let (parsed, wanted) = (self.parse(), extension::dotted(name));
        let found = parsed.tbs_certificate().extensions()?.iter().find(|each| each.extn_id.to_string() == wanted)?;
        Some(found.extn_value.as_bytes().to_vec())
    }
}

impl std::fmt::Debug for Cert {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Cert({}, serial {:X})", self.name(), self.serial())
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Crl {
    pub der: Vec<u8>,
}

impl Crl {
    pub fn from_der(der: Vec<u8>) -> Self {
        Self { der }
    }

    /// The first CRL in `text`, which in a Puppet chain is the signing CA's.
    pub fn from_pem(text: &str) -> Self {
        Self::all(text).into_iter().next().unwrap_or_else(|| panic!("no CRL in {text:?}"))
    }

    pub fn all(text: &str) -> Vec<Self> {
        from_pem(text).into_iter().map(Self::from_der).collect()
    }

    pub fn pem(&self) -> String {
        to_pem("X509 CRL", &self.der)
    }

    pub fn parse(&self) -> CertificateList {
        CertificateList::from_der(&self.der).expect("a CRL")
    }

    /// Sorted, with any repeats kept.
    pub fn serials(&self) -> Vec<u128> {
        let entries = self.parse().tbs_cert_list.revoked_certificates.unwrap_or_default();
        let mut serials: Vec<u128> = entries.iter().map(|entry| number(entry.serial_number.as_bytes())).collect();
        serials.sort();
        serials
    }

    pub fn revokes(&self, cert: &Cert) -> bool {
        self.serials().contains(&cert.serial())
    }

    pub fn number(&self) -> u128 {
        let extensions = self.parse().tbs_cert_list.crl_extensions.unwrap_or_default();
        let found = extensions.iter().find(|each| each.extn_id.to_string() == "2.5.29.20").expect("a CRL number");
        u128::from_der(found.extn_value.as_bytes()).expect("an integer")
    }

    pub fn this_update(&self) -> i64 {
        seconds(self.parse().tbs_cert_list.this_update)
    }

    pub fn next_update(&self) -> i64 {
        seconds(self.parse().tbs_cert_list.next_update.expect("a next update"))
    }
}

fn number(big_endian: &[u8]) -> u128 {
    big_endian.iter().fold(0, |value, &byte| value << 8 | u128::from(byte))
}

fn seconds(time: Time) -> i64 {
    time.to_unix_duration().as_secs() as i64
}
