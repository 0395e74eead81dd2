//! Why an operation did not happen.

use crate::{ledger, migration};
use pupca_policy::{Invalid, Refusal, access::Denied};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Denied(#[from] Denied),
    #[error("{0}")]
    NotFound(String),
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error("The request body is over the limit of {} KiB.", .0 >> 10)]
    TooLarge(usize),
    /// A stated limit has been reached.
    #[error("{0}")]
    Busy(String),
    #[error(transparent)]
    Ledger(#[from] ledger::Error),
    #[error("the CA's key cannot sign: {0:#}")]
    Signer(anyhow::Error),
    /// Something else that the operation needs is down, or broken.
    #[error("{0:#}")]
    Unavailable(#[from] anyhow::Error),
}

impl From<migration::Error> for Error {
    fn from(error: migration::Error) -> Self {
        match error {
            migration::Error::Invalid(error) => error.into(),
            migration::Error::Ledger(error) => error.into(),
        }
    }
}
