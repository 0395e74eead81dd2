//! Serial numbers and hashes.

use crate::Invalid;
use std::{fmt, str::FromStr};

/// A certificate's serial number: at most 20 bytes (RFC 5280 section 4.1.2.2). Upper-case hex as text.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Serial([u8; 20]);

/// A hash. Lower-case hex as text.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest<const N: usize>(pub [u8; N]);

/// The SHA-256 of a SubjectPublicKeyInfo.
pub type KeyHash = Digest<32>;

/// The SHA-1 of a CA's public key (RFC 5280 section 4.2.1.2, method 1). It tells issuers apart; their names do not.
pub type KeyId = Digest<20>;

/// The SHA-256 of a certificate or request. As text, Puppet's upper-case pairs joined by colons.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Fingerprint(pub Digest<32>);

fn significant(bytes: &[u8]) -> &[u8] {
    let zeros = bytes.iter().take_while(|b| **b == 0).count();
    &bytes[zeros.min(bytes.len().saturating_sub(1))..]
}

impl Serial {
    /// From big-endian bytes.
    pub fn new(bytes: &[u8]) -> Option<Self> {
        let bytes = significant(bytes);
        let mut padded = [0; 20];
        padded[20usize.checked_sub(bytes.len())?..].copy_from_slice(bytes);
        Some(Self(padded))
    }

    /// Big-endian, without leading zeros.
    pub fn bytes(&self) -> &[u8] {
        significant(&self.0)
    }

    pub fn to_u64(self) -> Option<u64> {
        let (high, low) = self.0.split_last_chunk()?;
        high.iter().all(|b| *b == 0).then(|| u64::from_be_bytes(*low))
    }

    pub fn decimal(self) -> String {
        if let Some(small) = self.to_u64() {
            return small.to_string();
        }
        let (mut quotient, mut remainder) = (self.0, 0u16);
        for byte in &mut quotient {
            let value = remainder << 8 | u16::from(*byte);
            (*byte, remainder) = ((value / 10) as u8, value % 10);
        }
        format!("{}{remainder}", Self(quotient).decimal())
    }
}

impl From<u64> for Serial {
    fn from(number: u64) -> Self {
        Self::new(&number.to_be_bytes()).unwrap_or_default()
    }
}

impl fmt::Display for Serial {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut hex = const_hex::Buffer::<20, false>::new();
        f.pad(&hex.format_upper(&self.0)[40 - 2 * self.bytes().len()..])
    }
}

impl FromStr for Serial {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let digits = text.trim_start_matches("0x").trim_start_matches("0X").replace(':', "");
        let bytes = const_hex::decode(if digits.len() % 2 == 1 { format!("0{digits}") } else { digits });
        let serial = bytes.ok().filter(|bytes| !bytes.is_empty()).and_then(|bytes| Self::new(&bytes));
        serial.ok_or_else(|| Invalid::new(text, "is not a serial number of at most 40 hex digits"))
    }
}

impl<const N: usize> Digest<N> {
    /// Upper-case pairs joined by colons. Status lists print four a node, so it avoids the formatting machinery.
    pub fn write_pairs(&self, out: &mut Vec<u8>) {
        let digit = |nibble: u8| const_hex::HEX_CHARS_UPPER[usize::from(nibble)];
        out.extend_from_slice(self.0.map(|byte| [digit(byte >> 4), digit(byte & 15), b':']).as_flattened());
        out.pop();
    }
}

impl<const N: usize> fmt::Display for Digest<N> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(const_hex::Buffer::<N, false>::new().format(&self.0))
    }
}

impl<const N: usize> FromStr for Digest<N> {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let digits: Vec<u8> = text.bytes().filter(|b| *b != b':').collect();
        let bytes = const_hex::decode_to_array(digits);
        bytes.map(Self).map_err(|_| Invalid::new(text, &format!("is not a hash of {} hex digits", 2 * N)))
    }
}

impl fmt::Display for Fingerprint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut pairs = Vec::with_capacity(96);
        self.0.write_pairs(&mut pairs);
        f.pad(str::from_utf8(&pairs).map_err(|_| fmt::Error)?)
    }
}

impl FromStr for Fingerprint {
    type Err = Invalid;

    /// Also takes the `(SHA256)` that Puppet prints before it.
    fn from_str(text: &str) -> Result<Self, Invalid> {
        text.trim().trim_start_matches("(SHA256)").trim_start().parse().map(Self)
    }
}

text_serde!([] Serial, &[u8], |v: &Self, out: S| out.serialize_bytes(v.bytes()), Self::new);
text_serde!([const N: usize] Digest<N>, &[u8], |v: &Self, out: S| out.serialize_bytes(&v.0),
    |raw: &[u8]| raw.try_into().ok().map(Self));
text_serde!([] Fingerprint, Digest<32>, |v: &Self, out| serde::Serialize::serialize(&v.0, out), |raw| Some(Self(raw)));
