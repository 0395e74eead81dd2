//! The decisions of pupca: names, vetting, autosign, who may call what, and rollback verdicts.
//!
//! Nothing here does I/O or reads a clock. Callers gather the facts, pass `now`, and act on the answer. The signer takes
//! an [`Approved`], which only this crate can build, so no path to a certificate skips a check.

#[macro_use]
mod text;

pub mod access;
pub mod approval;
pub mod autosign;
pub mod check_in;
pub mod enrol;
pub mod extension;
pub mod filter;
pub mod forecast;
pub mod hold;
pub mod ids;
pub mod legacy;
pub mod name;
pub mod node;
pub mod time;
pub mod token;
pub mod verdict;

pub use approval::{Approved, Refusal, Request, Rules};
pub use extension::{Extension, PuppetOid, Role};
pub use ids::{Digest, Fingerprint, KeyHash, KeyId, Serial};
pub use name::{AltName, Certname, Pattern};
pub use node::{Identity, Node};
pub use text::{Invalid, is_hidden, lines, printable};
pub use time::{Span, Time};
