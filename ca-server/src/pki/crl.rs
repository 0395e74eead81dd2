//! Reading and building CRLs.

use super::asn1::{self, CrlEntry, Entries, Signed, TbsCrl};
use super::{Certificate, Result, Signer, issue::authority_key_id, malformed, pem, signer::seal};
use der::asn1::{AnyRef, IntRef};
use der::oid::db::rfc5280;
use der::{Decode, Encode};
use pupca_policy::{Serial, Span, Time, approval::BACKDATE};

/// An agent that holds an expired CRL cannot fetch a new one, and agents before 8 never refresh theirs.
pub const CRL_TTL: Span = Span::years(15);

#[derive(Debug, Clone)]
pub struct Crl {
    pub der: Vec<u8>,
    pub issuer_name: String,
    pub number: Option<Serial>,
    pub this_update: Time,
    pub next_update: Option<Time>,
    pub is_delta: bool,
    /// Each revoked serial, and when it was revoked.
    pub entries: Vec<(Serial, Time)>,
}

impl Crl {
    pub fn parse(der: Vec<u8>) -> Result<Self> {
        let read = || {
            let tbs: TbsCrl = Signed::from_der(&der)?.body.decode_as()?;
            let extensions = tbs.extensions.unwrap_or_default();
            let find = |oid| extensions.iter().find(|extension| extension.extn_id == oid);
            let number =
                find(rfc5280::ID_CE_CRL_NUMBER).map(|e| asn1::read_serial(IntRef::from_der(e.extn_value.as_bytes())?));
            let entries = asn1::members::<CrlEntry>(tbs.entries.map_or(&[], |entries| entries.0))?;
            let entry = |entry: CrlEntry| Ok((asn1::read_serial(entry.serial)?, asn1::read_time(entry.revoked_at)));
            Ok(Self {
                der: Vec::new(),
                issuer_name: asn1::common_names(tbs.issuer)?.pop().unwrap_or_default(),
                number: number.transpose()?,
                this_update: asn1::read_time(tbs.this_update),
                next_update: tbs.next_update.map(asn1::read_time),
                is_delta: find(rfc5280::ID_CE_DELTA_CRL_INDICATOR).is_some(),
                entries: entries.into_iter().map(entry).collect::<der::Result<_>>()?,
            })
        };
        let parsed = read().map_err(malformed("CRL"))?;
        Ok(Self { der, ..parsed })
    }

    /// Every CRL in PEM text. There is at least one.
    pub fn parse_all(text: &[u8]) -> Result<Vec<Self>> {
        pem::decode_all(pem::CRL, text)?.into_iter().map(Self::parse).collect()
    }

    pub fn pem(&self) -> String {
        pem::encode(pem::CRL, self.der.as_slice())
    }

    pub fn is_issued_by(&self, issuer: &Certificate) -> bool {
        issuer.key.verify(&self.der).is_ok()
    }

    /// Orders one issuer's CRLs from oldest to newest.
    pub fn age_rank(&self) -> (Option<Serial>, Time) {
        (self.number, self.this_update)
    }

    pub fn newest_by<'a>(issuer: &Certificate, crls: impl IntoIterator<Item = &'a Self>) -> Option<&'a Self> {
        crls.into_iter().filter(|crl| !crl.is_delta && crl.is_issued_by(issuer)).max_by_key(|crl| crl.age_rank())
    }
}

/// Adds one entry to those already encoded in `entries`.
pub fn encode_entry(serial: Serial, revoked_at: Time, entries: &mut Vec<u8>) -> der::Result<()> {
    let serial = asn1::serial_bytes(serial);
    let entry = CrlEntry { serial: IntRef::new(&serial)?, revoked_at: asn1::time(revoked_at)?, extensions: None };
    entry.encode_to_vec(entries).map(drop)
}

/// The unsigned CRL for a change made at `changed_at`. The same arguments give the same bytes.
pub fn body(issuer: &Certificate, number: u64, changed_at: Time, entries: &[u8]) -> der::Result<Vec<u8>> {
    TbsCrl {
        version: Some(1),
        algorithm: issuer.key.signature_algorithm(),
        issuer: AnyRef::from_der(&issuer.subject)?,
        this_update: asn1::time(changed_at - BACKDATE)?,
        next_update: Some(asn1::time(changed_at + CRL_TTL)?),
        entries: (!entries.is_empty()).then_some(Entries(entries)),
        extensions: Some(vec![authority_key_id(issuer)?, asn1::extension(rfc5280::ID_CE_CRL_NUMBER, false, &number)?]),
    }
    .to_der()
}

/// A root's CRL: the entries of `previous`, if any, with a new number and lifetime.
pub async fn reissue(
    issuer: &Certificate,
    previous: Option<&Crl>,
    signer: &dyn Signer,
    now: Time,
) -> anyhow::Result<Crl> {
    let mut entries = Vec::new();
    for (serial, revoked_at) in previous.iter().flat_map(|crl| &crl.entries) {
        encode_entry(*serial, *revoked_at, &mut entries)?;
    }
    let number = previous.and_then(|crl| crl.number?.to_u64()).map_or(0, |number| number.saturating_add(1));
    Ok(Crl::parse(seal(&body(issuer, number, now, &entries)?, signer).await?)?)
}
