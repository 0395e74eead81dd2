//! Who is calling, and what they may do.

use crate::{Certname, Identity, Role, Time};
use std::sync::Arc;

/// A client certificate whose signature has been checked against a known CA.
#[derive(Debug, Clone, PartialEq)]
pub struct Credential {
    pub name: Certname,
    pub identity: Identity,
    pub der: Vec<u8>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Caller {
    /// No usable certificate, and why.
    Anonymous(&'static str),
    /// A valid certificate of a legacy CA. Its extensions confer nothing.
    Legacy(Arc<Credential>),
    /// A valid certificate of this CA.
    Certified(Arc<Credential>),
    /// Whoever can reach the data directory.
    Local,
}

#[derive(Debug, Clone, Copy)]
pub enum Action<'a> {
    Enrol(&'a str),
    CheckIn(&'a str),
    /// Renewal and expiry dates: anything with a certificate of this CA.
    ActAsAgent,
    Read,
    Administer,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Denied(pub String);

/// What the ledger says of a client certificate at this moment.
pub struct Standing {
    pub ours: bool,
    pub revoked: bool,
    pub ca_not_after: Time,
}

impl Caller {
    pub const NO_CERTIFICATE: Self = Self::Anonymous("no client certificate was sent");
    pub const FOREIGN: Self = Self::Anonymous("the client certificate is not one that a known CA issued to a client");

    pub fn judge(credential: Arc<Credential>, standing: &Standing, now: Time) -> Self {
        let identity = &credential.identity;
        match standing {
            Standing { revoked: true, .. } => Self::Anonymous("the client certificate is revoked"),
            _ if now > identity.not_after => Self::Anonymous("the client certificate has expired"),
            _ if now < identity.not_before => Self::Anonymous("the client certificate is not valid yet"),
            _ if now > standing.ca_not_after => Self::Anonymous("the client certificate's CA has expired"),
            Standing { ours: true, .. } => Self::Certified(credential),
            Standing { ours: false, .. } => Self::Legacy(credential),
        }
    }

    fn role(&self) -> Option<Role> {
        match self {
            Self::Local => Some(Role::Admin),
            Self::Certified(credential) => credential.identity.role(),
            Self::Anonymous(_) | Self::Legacy(_) => None,
        }
    }

    pub fn may(&self, action: Action) -> Result<(), Denied> {
        let (allowed, needs) = match (action, self) {
            (Action::Enrol(name), Self::Legacy(own)) => (*own.name == *name, "that name's own certificate, or none"),
            (Action::Enrol(_), _) => (true, ""),
            (Action::CheckIn(name), _) => (
                matches!(self, Self::Legacy(own) | Self::Certified(own) if *own.name == *name),
                "that node's own certificate",
            ),
            (Action::ActAsAgent, _) => (matches!(self, Self::Certified(_) | Self::Local), "a certificate of this CA"),
            (Action::Read, _) => (self.role().is_some(), "a certificate from `pupca generate NAME --role reader`"),
            (Action::Administer, _) => {
                (self.role() == Some(Role::Admin), "a certificate from `pupca generate NAME --role admin`")
            }
        };
        match self {
            _ if allowed => Ok(()),
            Self::Anonymous(why) => Err(Denied(format!("{why}; this needs {needs}"))),
            _ => Err(Denied(format!("{} may not do this; it needs {needs}", self.actor()))),
        }
    }

    /// How the history names the caller. No certname can pass for another kind of caller.
    pub fn actor(&self) -> String {
        match self {
            Self::Anonymous(_) => "anonymous".into(),
            Self::Legacy(credential) => format!("legacy:{}", credential.name),
            Self::Certified(credential) => format!("cert:{}", credential.name),
            Self::Local => "local".into(),
        }
    }
}
