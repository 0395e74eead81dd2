//! A DER writer that checks nothing, so that fixtures can be as odd as real clients' output.

use der::asn1::ObjectIdentifier;

pub const BOOLEAN: u8 = 0x01;
pub const OCTET_STRING: u8 = 0x04;
pub const ENUMERATED: u8 = 0x0a;
pub const UTF8_STRING: u8 = 0x0c;
pub const PRINTABLE_STRING: u8 = 0x13;
pub const IA5_STRING: u8 = 0x16;
pub const SET: u8 = 0x31;
/// Add a number to get the tag of a constructed `[n]`.
pub const CONTEXT: u8 = 0xa0;

pub fn tlv(tag: u8, content: impl AsRef<[u8]>) -> Vec<u8> {
    let content = content.as_ref();
    let mut out = vec![tag];
    if content.len() < 0x80 {
        out.push(content.len() as u8);
    } else {
        let length: Vec<u8> = content.len().to_be_bytes().into_iter().skip_while(|&byte| byte == 0).collect();
        out.push(0x80 | length.len() as u8);
        out.extend(length);
    }
    out.extend(content);
    out
}

pub fn sequence(items: &[Vec<u8>]) -> Vec<u8> {
    tlv(0x30, items.concat())
}

pub fn oid(dotted: &str) -> Vec<u8> {
    tlv(0x06, ObjectIdentifier::new(dotted).unwrap_or_else(|_| panic!("{dotted} is not an OID")).as_bytes())
}

pub fn integer(value: u128) -> Vec<u8> {
    let mut bytes: Vec<u8> = value.to_be_bytes().into_iter().skip_while(|&byte| byte == 0).collect();
    if bytes.first().is_none_or(|&byte| byte >= 0x80) {
        bytes.insert(0, 0);
    }
    tlv(0x02, bytes)
}

pub fn bit_string(unused_bits: u8, bytes: &[u8]) -> Vec<u8> {
    tlv(0x03, [&[unused_bits], bytes].concat())
}

/// UTCTime until 2049 and GeneralizedTime after (RFC 5280, 4.1.2.5).
pub fn time(seconds: i64) -> Vec<u8> {
    let text = crate::format_time("%Y%m%d%H%M%SZ", seconds);
    if text.as_str() < "2050" { tlv(0x17, &text[2..]) } else { tlv(0x18, text) }
}

/// A distinguished name that holds only a common name.
pub fn name(common_name: &str) -> Vec<u8> {
    sequence(&[tlv(SET, sequence(&[oid("2.5.4.3"), tlv(UTF8_STRING, common_name)]))])
}
