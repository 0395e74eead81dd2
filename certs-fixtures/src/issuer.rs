//! One CA certificate with its key, issuing in Puppet Server's profile.

use crate::asn1::{self, BOOLEAN, CONTEXT, ENUMERATED, OCTET_STRING, bit_string, integer, oid, sequence, time, tlv};
use crate::{Cert, Crl, DAY, Identity, Key, YEAR, extension, now};

/// What to put in a certificate. By default: a fresh P-256 key, valid from yesterday for five years.
#[derive(Clone, Debug)]
pub struct Leaf {
    pub(crate) name: String,
    pub(crate) serial: Option<u128>,
    pub(crate) validity: (i64, i64),
    key: Key,
    alt_names: Vec<String>,
    extensions: Vec<Vec<u8>>,
}

impl Leaf {
    pub fn new(name: impl Into<String>) -> Self {
        let name = name.into();
        let validity = (now() - DAY, now() + 5 * YEAR);
        Self { alt_names: vec![name.clone()], name, serial: None, validity, key: Key::p256(), extensions: Vec::new() }
    }

    pub fn key(self, key: &Key) -> Self {
        Self { key: key.clone(), ..self }
    }

    pub fn serial(self, serial: u128) -> Self {
        Self { serial: Some(serial), ..self }
    }

    pub fn valid(self, not_before: i64, not_after: i64) -> Self {
        Self { validity: (not_before, not_after), ..self }
    }

    pub fn expired(self) -> Self {
        self.valid(now() - 5 * YEAR, now() - DAY)
    }

    /// Names besides its own.
    pub fn alt_names(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.alt_names.extend(names.into_iter().map(Into::into));
        self
    }

    /// A UTF8String extension, by Puppet's short name or a dotted OID.
    pub fn extension(mut self, name: &str, value: &str) -> Self {
        self.extensions.push(extension::text(name, value));
        self
    }

    pub fn raw_extension(mut self, name: &str, critical: bool, value: &[u8]) -> Self {
        self.extensions.push(extension::raw(name, critical, value));
        self
    }

    pub fn cli_auth(self) -> Self {
        self.extension("pp_cli_auth", "true")
    }
}

impl<T: AsRef<str> + ?Sized> From<&T> for Leaf {
    fn from(name: &T) -> Self {
        Self::new(name.as_ref())
    }
}

#[derive(Clone, Debug)]
pub struct Issuer {
    pub cert: Cert,
    pub key: Key,
}

impl Issuer {
    /// A self-signed CA with the name, key, serial and dates of `profile`.
    pub fn root(profile: Leaf) -> Self {
        let cert = certificate(&asn1::name(&profile.name), &profile.key, &profile, ca_extensions());
        Self { cert, key: profile.key }
    }

    pub fn intermediate(&self, profile: Leaf) -> Self {
        Self { cert: certificate(&self.cert.subject_der(), &self.key, &profile, ca_extensions()), key: profile.key }
    }

    pub fn issue(&self, leaf: Leaf) -> Identity {
        let extensions = vec![
            extension::alt_names(&leaf.alt_names),
            extension::raw("2.5.29.19", true, &sequence(&[])),
            extension::raw("2.5.29.37", true, &sequence(&[oid("1.3.6.1.5.5.7.3.1"), oid("1.3.6.1.5.5.7.3.2")])),
            extension::raw("2.5.29.15", true, &bit_string(5, &[0xa0])),
        ];
        Identity { cert: certificate(&self.cert.subject_der(), &self.key, &leaf, extensions), key: leaf.key }
    }

    /// A CRL that lists `serials` as compromised an hour ago.
    pub fn crl(&self, number: u128, serials: &[u128], next_update: i64) -> Crl {
        let this_update = time(now().min(next_update) - 3600);
        let reason = sequence(&[extension::raw("2.5.29.21", false, &tlv(ENUMERATED, [1]))]);
        let entry = |&serial: &u128| sequence(&[integer(serial), this_update.clone(), reason.clone()]);
        let entries: Vec<_> = serials.iter().map(entry).collect();
        let extensions = [authority_key_id(&self.key), extension::raw("2.5.29.20", false, &integer(number))];
        Crl::from_der(self.key.sign(sequence(&[
            integer(1),
            self.key.signature_algorithm(),
            self.cert.subject_der(),
            this_update.clone(),
            time(next_update),
            if entries.is_empty() { Vec::new() } else { sequence(&entries) },
            tlv(CONTEXT, sequence(&extensions)),
        ])))
    }
}

fn certificate(issuer: &[u8], signer: &Key, leaf: &Leaf, mut extensions: Vec<Vec<u8>>) -> Cert {
    extensions.push(authority_key_id(signer));
    extensions.push(extension::raw("2.5.29.14", false, &tlv(OCTET_STRING, leaf.key.id())));
    extensions.extend_from_slice(&leaf.extensions);
    Cert::from_der(signer.sign(sequence(&[
        tlv(CONTEXT, integer(2)),
        integer(leaf.serial.unwrap_or(1)),
        signer.signature_algorithm(),
        issuer.to_vec(),
        sequence(&[time(leaf.validity.0), time(leaf.validity.1)]),
        asn1::name(&leaf.name),
        leaf.key.public_der(),
        tlv(CONTEXT + 3, sequence(&extensions)),
    ])))
}

fn ca_extensions() -> Vec<Vec<u8>> {
    vec![
        extension::raw("2.5.29.19", true, &sequence(&[tlv(BOOLEAN, [0xff])])),
        extension::raw("2.5.29.15", true, &bit_string(1, &[0x06])),
    ]
}

fn authority_key_id(key: &Key) -> Vec<u8> {
    extension::raw("2.5.29.35", false, &sequence(&[tlv(0x80, key.id())]))
}
