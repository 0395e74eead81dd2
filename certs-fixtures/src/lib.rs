//! Keys, requests and whole Puppet Server cadirs for tests.
//!
//! Nothing here uses pupca's own encoders, so a mistake there cannot hide behind the same mistake here.
//! Times are Unix seconds. Every function panics on failure, which fails the test that called it.
//!
//! ```
//! use certs_fixtures::{Cadir, Leaf, Request};
//!
//! let mut legacy = Cadir::two_tier();
//! let web = legacy.issue(Leaf::new("web.example.com").extension("pp_role", "web"));
//! legacy.revoke("web.example.com");
//! legacy.add_request(&Request::new("db.example.com").alt_names(["db", "192.0.2.1"]));
//! assert!(legacy.crl().revokes(&web.cert));
//! ```

pub mod asn1;
mod cadir;
mod extension;
mod issuer;
mod key;
mod parsed;
mod request;

use std::path::Path;

pub use cadir::{Cadir, Keys};
pub use issuer::{Issuer, Leaf};
pub use key::{Key, KeyType};
pub use parsed::{Cert, Crl, Identity};
pub use request::Request;

pub const DAY: i64 = 86_400;
pub const YEAR: i64 = 365 * DAY;

pub fn now() -> i64 {
    jiff::Timestamp::now().as_second()
}

/// The text of a request in `captured/csr/`, such as `agent7-rsa2048`.
pub fn captured_request(stem: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("captured/csr/{stem}.csr"));
    std::fs::read_to_string(&path).unwrap_or_else(|error| panic!("{}: {error}", path.display()))
}

/// A PEM block with LF line ends, as OpenSSL writes it.
pub fn to_pem(label: &str, der: &[u8]) -> String {
    pem::encode_config(&pem::Pem::new(label, der), pem::EncodeConfig::new().set_line_ending(pem::LineEnding::LF))
}

/// The contents of every PEM block in `text`.
pub fn from_pem(text: &str) -> Vec<Vec<u8>> {
    pem::parse_many(text).expect("PEM text").into_iter().map(pem::Pem::into_contents).collect()
}

/// SHA-256 as lower-case hex.
pub fn sha256_hex(bytes: &[u8]) -> String {
    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, bytes);
    digest.as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}

/// SHA-256 as Puppet prints it: upper-case pairs joined by colons.
pub fn fingerprint(bytes: &[u8]) -> String {
    let hex = sha256_hex(bytes).to_uppercase();
    (0..hex.len()).step_by(2).map(|at| &hex[at..at + 2]).collect::<Vec<_>>().join(":")
}

fn format_time(format: &str, time: i64) -> String {
    jiff::Timestamp::from_second(time).expect("a time in range").strftime(format).to_string()
}
