//! PEM text, read leniently and written as Puppet writes it.

use super::Result;
use pem::{EncodeConfig, LineEnding, Pem};
use pupca_policy::Invalid;

pub const CERTIFICATE: &str = "CERTIFICATE";
pub const REQUEST: &str = "CERTIFICATE REQUEST";
pub const CRL: &str = "X509 CRL";
pub const PRIVATE_KEY: &str = "PRIVATE KEY";
pub const PUBLIC_KEY: &str = "PUBLIC KEY";

pub fn encode(label: &str, der: impl Into<Vec<u8>>) -> String {
    pem::encode_config(&Pem::new(label, der), EncodeConfig::new().set_line_ending(LineEnding::LF))
}

/// The blocks whose label ends with `label`, of which there is at least one. Other text is passed over.
pub fn blocks(label: &str, text: &[u8]) -> Result<Vec<Pem>> {
    let text = String::from_utf8_lossy(text);
    // The parser takes a blank line for the end of headers, so only a block with headers keeps one.
    let keeps_blanks = text.contains("Proc-Type:");
    let lines: Vec<_> = text
        .lines()
        .flat_map(|line| line.split('\r'))
        .map(str::trim)
        .filter(|line| keeps_blanks || !line.is_empty())
        .collect();
    let all = pem::parse_many(lines.join("\n")).map_err(|error| match error {
        pem::PemError::InvalidData(_) => Invalid("a PEM block is not valid base64".into()),
        // The parser's other messages quote the input, which may be a key.
        _ => Invalid("a PEM block's BEGIN and END lines do not match".into()),
    })?;
    if all.len() < text.matches("-----BEGIN ").count() {
        return Err(Invalid("a PEM block is cut off: it has no END line".into()));
    }
    let wanted: Vec<_> = all.into_iter().filter(|block| block.tag().ends_with(label)).collect();
    if wanted.is_empty() {
        Err(Invalid(format!("no PEM block \"-----BEGIN {label}-----\" was found")))
    } else {
        Ok(wanted)
    }
}

pub fn decode_all(label: &str, text: &[u8]) -> Result<Vec<Vec<u8>>> {
    Ok(blocks(label, text)?.into_iter().map(Pem::into_contents).collect())
}

/// The one block with this label.
pub fn decode(label: &str, text: &[u8]) -> Result<Vec<u8>> {
    match <[_; 1]>::try_from(decode_all(label, text)?) {
        Ok([der]) => Ok(der),
        Err(all) => Err(Invalid(format!("there are {} {label} blocks where one is expected", all.len()))),
    }
}
