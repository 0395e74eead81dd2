//! pupca, a Puppet certificate authority. docs/architecture.md describes the parts.
//!
//! This library exists for the binary, its tests and its fuzz targets. It is not a stable interface.

pub mod authority;
pub mod cli;
mod clock;
pub mod files;
pub mod http;
pub mod ledger;
pub mod migration;
pub mod outbound;
pub mod pki;

pub use clock::Clock;
