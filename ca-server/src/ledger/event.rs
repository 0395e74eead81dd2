//! The changes that the journal records. Their JSON is the storage format: see docs/storage.md.

use pupca_policy::check_in::Report;
use pupca_policy::hold::Hold;
use pupca_policy::legacy::LegacyCa;
use pupca_policy::node::{Origin, OtherHashes};
use pupca_policy::token::StoredToken;
use pupca_policy::{Certname, Fingerprint, Identity, KeyHash, KeyId, Request, Serial, Time};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Event {
    /// The CA's bundle and its ancestors' CRLs, as PEM. It is the first event, and recurs when either changes.
    CaInstalled {
        key_id: KeyId,
        bundle: String,
        ancestor_crls: String,
    },
    /// A Puppet Server CA was adopted, whose serial counter stood here.
    Adopted {
        next_serial: Option<Serial>,
    },
    /// A new CRL is due, numbered at least this.
    CrlAdvanced {
        number: u64,
    },
    Requested {
        request: Request,
        fingerprint: Fingerprint,
        hashes: OtherHashes,
        proven: bool,
        hold: Hold,
    },
    RequestRemoved {},
    Issued {
        identity: Identity,
        hashes: OtherHashes,
        origin: Origin,
        proven: bool,
        token: Option<String>,
    },
    /// A certificate that an adopted CA issued and no longer had on file.
    Inventoried {
        serial: Serial,
        not_before: Time,
        not_after: Time,
    },
    Revoked(Revocation),
    Cleaned {},
    Conflict {
        public_key_sha256: KeyHash,
    },
    ConflictCleared {},
    /// The holder of the legacy key vouched for the certificate on file.
    Confirmed {},
    /// A certificate for this server itself.
    ServingIssued {
        identity: Identity,
    },
    LegacyCaSeen(LegacyCa),
    LegacyImported {
        key_id: KeyId,
    },
    LegacySeen(Identity),
    LegacyRevoked {
        issuer_key_id: KeyId,
        serial: Serial,
    },
    /// Its certificates prove nothing any more.
    LegacyRetired {
        key_id: KeyId,
    },
    CheckedIn(Report),
    TokenCreated(StoredToken),
    TokenRevoked {
        id: String,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Revocation {
    pub serial: Serial,
    pub revoked_at: Time,
    /// Absent for a serial known only from an adopted CRL, which is then listed for good.
    pub not_after: Option<Time>,
}

pupca_policy::codes! {
    /// The kind of an event.
    Kind {
        CaInstalled = "ca-installed",
        Adopted = "adopted",
        CrlAdvanced = "crl-advanced",
        Requested = "requested",
        RequestRemoved = "request-removed",
        Issued = "issued",
        Inventoried = "inventoried",
        Revoked = "revoked",
        Cleaned = "cleaned",
        Conflict = "conflict",
        ConflictCleared = "conflict-cleared",
        Confirmed = "confirmed",
        ServingIssued = "serving-issued",
        LegacyCaSeen = "legacy-ca-seen",
        LegacyImported = "legacy-imported",
        LegacySeen = "legacy-seen",
        LegacyRevoked = "legacy-revoked",
        LegacyRetired = "legacy-retired",
        CheckedIn = "checked-in",
        TokenCreated = "token-created",
        TokenRevoked = "token-revoked",
    }
}

/// An event on its way to the journal.
#[derive(Debug, Clone)]
pub struct Change {
    pub name: Option<Certname>,
    pub event: Event,
    pub reason: String,
    /// The certificate or request that the event is about.
    pub der: Option<Vec<u8>>,
}

impl Event {
    pub fn kind(&self) -> Kind {
        match self {
            Self::CaInstalled { .. } => Kind::CaInstalled,
            Self::Adopted { .. } => Kind::Adopted,
            Self::CrlAdvanced { .. } => Kind::CrlAdvanced,
            Self::Requested { .. } => Kind::Requested,
            Self::RequestRemoved {} => Kind::RequestRemoved,
            Self::Issued { .. } => Kind::Issued,
            Self::Inventoried { .. } => Kind::Inventoried,
            Self::Revoked(_) => Kind::Revoked,
            Self::Cleaned {} => Kind::Cleaned,
            Self::Conflict { .. } => Kind::Conflict,
            Self::ConflictCleared {} => Kind::ConflictCleared,
            Self::Confirmed {} => Kind::Confirmed,
            Self::ServingIssued { .. } => Kind::ServingIssued,
            Self::LegacyCaSeen(_) => Kind::LegacyCaSeen,
            Self::LegacyImported { .. } => Kind::LegacyImported,
            Self::LegacySeen(_) => Kind::LegacySeen,
            Self::LegacyRevoked { .. } => Kind::LegacyRevoked,
            Self::LegacyRetired { .. } => Kind::LegacyRetired,
            Self::CheckedIn(_) => Kind::CheckedIn,
            Self::TokenCreated(_) => Kind::TokenCreated,
            Self::TokenRevoked { .. } => Kind::TokenRevoked,
        }
    }

    /// The whole certificate that it puts on record, on either CA.
    pub fn identity(&self) -> Option<&Identity> {
        match self {
            Self::Issued { identity, .. } | Self::ServingIssued { identity } | Self::LegacySeen(identity) => {
                Some(identity)
            }
            _ => None,
        }
    }

    pub fn serial(&self) -> Option<Serial> {
        match self {
            Self::Inventoried { serial, .. } | Self::LegacyRevoked { serial, .. } => Some(*serial),
            Self::Revoked(revocation) => Some(revocation.serial),
            _ => self.identity().map(|identity| identity.serial),
        }
    }

    pub fn fingerprint(&self) -> Option<Fingerprint> {
        match self {
            Self::Requested { fingerprint, .. } => Some(*fingerprint),
            _ => self.identity()?.fingerprint,
        }
    }

    pub fn because(self, reason: impl Into<String>) -> Change {
        Change { name: None, event: self, reason: reason.into(), der: None }
    }

    pub fn about(self, name: &Certname, reason: impl Into<String>) -> Change {
        Change { name: Some(name.clone()), ..self.because(reason) }
    }
}

impl Change {
    pub fn with_der(self, der: Vec<u8>) -> Self {
        Self { der: Some(der), ..self }
    }
}
