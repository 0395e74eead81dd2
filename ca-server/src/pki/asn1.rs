//! The X.509 structures, with names and keys kept as the bytes they came in.
//!
//! x509-cert's own are too strict to read what Puppet writes (request version 2, version 1 CRLs), and re-encode names,
//! which an issuer's must never be.

use der::asn1::{AnyRef, BitStringRef, GeneralizedTime, IntRef, ObjectIdentifier, OctetString, UintRef, UtcTime};
use der::{DateTime, Decode, Encode, Reader, Sequence, SliceReader, Tag, Tagged, oid::db::rfc4519};
use pupca_policy::{Serial, Time};
use x509_cert::{ext::Extension, spki::AlgorithmIdentifierRef, time::Time as X509Time};

/// The outer shape of a certificate, a request and a CRL.
#[derive(Sequence)]
pub struct Signed<'a> {
    pub body: AnyRef<'a>,
    pub algorithm: AlgorithmIdentifierRef<'a>,
    pub signature: BitStringRef<'a>,
}

#[derive(Clone, Sequence)]
pub struct TbsCertificate<'a> {
    #[asn1(context_specific = "0", default = "Default::default")]
    pub version: u8,
    pub serial: IntRef<'a>,
    pub algorithm: AlgorithmIdentifierRef<'a>,
    pub issuer: AnyRef<'a>,
    pub validity: Validity,
    pub subject: AnyRef<'a>,
    pub public_key: AnyRef<'a>,
    #[asn1(context_specific = "1", tag_mode = "IMPLICIT", optional = "true")]
    pub issuer_unique_id: Option<BitStringRef<'a>>,
    #[asn1(context_specific = "2", tag_mode = "IMPLICIT", optional = "true")]
    pub subject_unique_id: Option<BitStringRef<'a>>,
    #[asn1(context_specific = "3", optional = "true")]
    pub extensions: Option<Vec<Extension>>,
}

#[derive(Clone, Sequence)]
pub struct Validity {
    pub not_before: X509Time,
    pub not_after: X509Time,
}

#[derive(Sequence)]
pub struct RsaPublicKey<'a> {
    pub modulus: UintRef<'a>,
    pub exponent: UintRef<'a>,
}

#[derive(Sequence)]
pub struct RequestInfo<'a> {
    pub version: IntRef<'a>,
    pub subject: AnyRef<'a>,
    pub public_key: AnyRef<'a>,
    pub attributes: Option<AnyRef<'a>>,
}

/// A name's part, or a request's attribute, whose value is then a set.
#[derive(Sequence)]
pub struct Attribute<'a> {
    pub oid: ObjectIdentifier,
    pub value: AnyRef<'a>,
}

#[derive(Sequence)]
pub struct TbsCrl<'a> {
    pub version: Option<u8>,
    pub algorithm: AlgorithmIdentifierRef<'a>,
    pub issuer: AnyRef<'a>,
    pub this_update: X509Time,
    pub next_update: Option<X509Time>,
    pub entries: Option<Entries<'a>>,
    #[asn1(context_specific = "0", optional = "true")]
    pub extensions: Option<Vec<Extension>>,
}

/// A CRL's entries, already encoded.
pub struct Entries<'a>(pub &'a [u8]);

#[derive(Sequence)]
pub struct CrlEntry<'a> {
    pub serial: IntRef<'a>,
    pub revoked_at: X509Time,
    pub extensions: Option<AnyRef<'a>>,
}

impl der::FixedTag for Entries<'_> {
    const TAG: Tag = Tag::Sequence;
}

impl<'a> der::DecodeValue<'a> for Entries<'a> {
    type Error = der::Error;

    fn decode_value<R: Reader<'a>>(reader: &mut R, header: der::Header) -> der::Result<Self> {
        reader.read_slice(header.length()).map(Self)
    }
}

impl der::EncodeValue for Entries<'_> {
    fn value_len(&self) -> der::Result<der::Length> {
        self.0.len().try_into()
    }

    fn encode_value(&self, writer: &mut impl der::Writer) -> der::Result<()> {
        writer.write(self.0)
    }
}

/// The members of a SET or SEQUENCE, in the order they came.
pub fn members<'a, T: Decode<'a, Error = der::Error>>(content: &'a [u8]) -> der::Result<Vec<T>> {
    let mut reader = SliceReader::new(content)?;
    std::iter::from_fn(|| (!reader.is_finished()).then(|| reader.decode())).collect()
}

/// A string of any ASN.1 kind. Agents put any characters in a PrintableString.
pub fn text(value: AnyRef) -> String {
    match value.tag() {
        Tag::BmpString => value.decode_as::<der::asn1::BmpString>().map(|text| text.to_string()).unwrap_or_default(),
        _ => String::from_utf8_lossy(value.value()).into_owned(),
    }
}

pub fn common_names(name: AnyRef) -> der::Result<Vec<String>> {
    let mut found = Vec::new();
    for part in members::<AnyRef>(name.value())? {
        let attributes = members::<Attribute>(part.value())?;
        found.extend(attributes.into_iter().filter(|a| a.oid == rfc4519::CN).map(|a| text(a.value)));
    }
    Ok(found)
}

/// The name `CN=common_name`.
pub fn name(common_name: &str) -> der::Result<Vec<u8>> {
    let part = Attribute { oid: rfc4519::CN, value: AnyRef::new(Tag::Utf8String, common_name.as_bytes())? }.to_der()?;
    vec![AnyRef::new(Tag::Set, &part)?].to_der()
}

pub fn extension(extn_id: ObjectIdentifier, critical: bool, value: &impl Encode) -> der::Result<Extension> {
    Ok(Extension { extn_id, critical, extn_value: OctetString::new(value.to_der()?)? })
}

pub fn find<'a, T>(extensions: &'a [Extension]) -> der::Result<Option<T>>
where
    T: Decode<'a, Error = der::Error> + der::oid::AssociatedOid,
{
    extensions.iter().find(|e| e.extn_id == T::OID).map(|e| T::from_der(e.extn_value.as_bytes())).transpose()
}

pub fn read_serial(serial: IntRef) -> der::Result<Serial> {
    Serial::new(serial.as_bytes()).ok_or_else(|| Tag::Integer.length_error().into())
}

/// The content of the INTEGER for a serial.
pub fn serial_bytes(serial: Serial) -> Vec<u8> {
    let sign: &[u8] = if serial.bytes()[0] >= 0x80 { &[0] } else { &[] };
    [sign, serial.bytes()].concat()
}

pub fn read_time(time: X509Time) -> Time {
    Time(time.to_unix_duration().as_secs().cast_signed()).min(Time::MAX)
}

/// UTCTime through 2049 and GeneralizedTime after (RFC 5280 section 4.1.2.5).
pub fn time(time: Time) -> der::Result<X509Time> {
    let moment = DateTime::from_unix_duration((time.min(Time::MAX) - Time(0)).duration())?;
    Ok(UtcTime::from_date_time(moment).map_or_else(|_| GeneralizedTime::from_date_time(moment).into(), Into::into))
}
