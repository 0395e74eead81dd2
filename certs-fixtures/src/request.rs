//! Certificate requests, built the way an agent builds them.

use crate::asn1::{CONTEXT, PRINTABLE_STRING, SET, integer, name, oid, sequence, tlv};
use crate::{Key, extension, to_pem};

/// A request with a fresh P-256 key. Its common name may be any text.
#[derive(Clone, Debug)]
pub struct Request {
    pub name: String,
    pub key: Key,
    signer: Option<Key>,
    extensions: Vec<Vec<u8>>,
    attributes: Vec<Vec<u8>>,
    /// ECDSA signatures are random. Keeping the first makes a resubmission identical, as an agent's is.
    der: std::sync::OnceLock<Vec<u8>>,
}

impl Request {
    pub fn new(name: impl Into<String>) -> Self {
        let (extensions, attributes, der) = Default::default();
        Self { name: name.into(), key: Key::p256(), signer: None, extensions, attributes, der }
    }

    pub fn key(self, key: &Key) -> Self {
        self.change(|request| request.key = key.clone())
    }

    /// Signs with a key other than the one in the request, which makes the signature wrong.
    pub fn signed_by(self, key: &Key) -> Self {
        self.change(|request| request.signer = Some(key.clone()))
    }

    /// Asks for exactly these names: IP addresses, `email:…`, `URI:…` or DNS names.
    pub fn alt_names(self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        let names: Vec<String> = names.into_iter().map(Into::into).collect();
        self.change(|request| request.extensions.push(extension::alt_names(&names)))
    }

    /// A UTF8String extension, by Puppet's short name or a dotted OID.
    pub fn extension(self, name: &str, value: &str) -> Self {
        self.change(|request| request.extensions.push(extension::text(name, value)))
    }

    pub fn raw_extension(self, name: &str, critical: bool, value: &[u8]) -> Self {
        self.change(|request| request.extensions.push(extension::raw(name, critical, value)))
    }

    /// An attribute. Agents write a PrintableString whatever the characters are.
    pub fn attribute(self, name: &str, value: &str) -> Self {
        self.change(|request| request.attributes.push(attribute(name, tlv(PRINTABLE_STRING, value))))
    }

    pub fn challenge_password(self, password: &str) -> Self {
        self.attribute("1.2.840.113549.1.9.7", password)
    }

    /// Advertises renewal, as every 8.x agent does.
    pub fn auto_renew(self) -> Self {
        self.attribute("pp_auth_auto_renew", "true")
    }

    pub fn der(&self) -> &[u8] {
        self.der.get_or_init(|| {
            let mut attributes = self.attributes.clone();
            if !self.extensions.is_empty() {
                attributes.push(attribute("1.2.840.113549.1.9.14", sequence(&self.extensions)));
            }
            attributes.sort();
            let body = [integer(0), name(&self.name), self.key.public_der(), tlv(CONTEXT, attributes.concat())];
            self.signer.as_ref().unwrap_or(&self.key).sign(sequence(&body))
        })
    }

    pub fn pem(&self) -> String {
        to_pem("CERTIFICATE REQUEST", self.der())
    }

    fn change(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self.der.take();
        self
    }
}

impl<T: AsRef<str> + ?Sized> From<&T> for Request {
    fn from(name: &T) -> Self {
        Self::new(name.as_ref())
    }
}

impl From<&Request> for Request {
    /// Shares the signature, so that both send the same bytes.
    fn from(request: &Request) -> Self {
        request.der();
        request.clone()
    }
}

fn attribute(name: &str, value: Vec<u8>) -> Vec<u8> {
    sequence(&[oid(&extension::dotted(name)), tlv(SET, value)])
}
