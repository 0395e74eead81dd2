//! All that is known about one certname.

use crate::{AltName, Certname, Digest, Extension, Fingerprint, KeyHash, KeyId, Request, Role, Serial, Time};
use crate::{check_in::CheckIn, hold::Hold};
use serde::{Deserialize, Serialize};

/// The facts of one certificate, on either CA.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Identity {
    pub issuer_key_id: KeyId,
    pub serial: Serial,
    pub not_before: Time,
    pub not_after: Time,
    /// Absent, like the key, for a certificate known only from a line of `inventory.txt`.
    pub fingerprint: Option<Fingerprint>,
    pub public_key_sha256: Option<KeyHash>,
    /// Whether the certname is itself an alt name.
    pub names_itself: bool,
    /// The alt names other than the certname.
    pub alt_names: Vec<AltName>,
    pub extensions: Vec<Extension>,
}

/// The two further hashes that Puppet's status objects carry.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct OtherHashes {
    pub sha1: Digest<20>,
    pub sha512: Digest<64>,
}

/// Where in the journal a certificate's or request's bytes are.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub offset: u64,
    pub length: u32,
}

codes! {
    /// How a certificate came to be signed.
    Origin {
        Autosign = "autosign",
        List = "list",
        Program = "program",
        Proof = "proof",
        Token = "token",
        ServiceAccount = "service-account",
        Manual = "manual",
        Generated = "generated",
        Renewal = "renewal",
        Adopted = "adopted",
    }
}

codes! {
    /// Where a name stands on this CA.
    State {
        Requested = "requested",
        Signed = "signed",
        Revoked = "revoked",
        /// Only a legacy CA knows it.
        LegacyOnly = "legacy-only",
        /// An adopted CA issued to it, and deleted the certificate without revoking it.
        InventoryOnly = "inventory-only",
    }
}

codes! {
    /// Whether the holder of the certificate here is known to be the holder of the legacy one.
    Continuity {
        Proven = "proven",
        Unproven = "unproven",
        None = "none",
    }
}

codes! {
    /// The CA whose servers a node takes its catalog from.
    Side {
        Legacy = "legacy",
        Current = "current",
    }
}

/// The certificate on file for a name.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Current {
    pub identity: Identity,
    pub hashes: OtherHashes,
    pub place: Place,
    /// How and when its key was first certified. Renewal keeps both.
    pub origin: Origin,
    pub enrolled_at: Time,
    pub proven: bool,
    pub revoked_at: Option<Time>,
}

/// A request that waits for an admin.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Pending {
    pub request: Request,
    pub fingerprint: Fingerprint,
    pub hashes: OtherHashes,
    pub place: Place,
    pub requested_at: Time,
    pub proven: bool,
    pub hold: Hold,
    pub revisions: u8,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Node {
    /// The index keeps the name as the row's key.
    #[serde(skip)]
    pub name: Certname,
    /// The number of the last event about it.
    pub version: u64,
    pub current: Option<Current>,
    /// The serial and expiry of its other unrevoked certificates.
    pub earlier: Vec<(Serial, Time)>,
    pub pending: Option<Box<Pending>>,
    /// Other keys that have asked for the name.
    pub conflicts: Vec<KeyHash>,
    /// An admin removed its certificate, and it has not enrolled since.
    pub cleaned: bool,
    /// The newest legacy certificate.
    pub legacy: Option<Identity>,
    /// The legacy certificate that it had when it moved, if legacy has since given the name to another key.
    pub moved_with: Option<Box<Identity>>,
    pub check_in: Option<Box<CheckIn>>,
}

impl Identity {
    /// A certificate known only from a line of `inventory.txt`.
    pub fn unfiled(issuer_key_id: KeyId, serial: Serial, not_before: Time, not_after: Time) -> Self {
        let (fingerprint, public_key_sha256, names_itself, alt_names, extensions) = Default::default();
        Self {
            issuer_key_id,
            serial,
            not_before,
            not_after,
            fingerprint,
            public_key_sha256,
            names_itself,
            alt_names,
            extensions,
        }
    }

    pub fn role(&self) -> Option<Role> {
        Role::of(&self.extensions)
    }

    pub fn has_key(&self, key: KeyHash) -> bool {
        self.public_key_sha256 == Some(key)
    }

    pub fn is(&self, other: &Self) -> bool {
        (self.issuer_key_id, self.serial) == (other.issuer_key_id, other.serial)
    }
}

impl Node {
    pub fn new(name: Certname) -> Self {
        Self { name, ..Self::default() }
    }

    /// Whether there is nothing to keep.
    pub fn is_empty(&self) -> bool {
        self.current.is_none() && self.pending.is_none() && self.legacy.is_none() && self.earlier.is_empty()
    }

    pub fn state(&self) -> State {
        match &self.current {
            Some(current) if current.revoked_at.is_some() => State::Revoked,
            Some(_) => State::Signed,
            None if self.pending.is_some() => State::Requested,
            None if self.earlier.is_empty() => State::LegacyOnly,
            None => State::InventoryOnly,
        }
    }

    pub fn is_proven(&self) -> bool {
        self.current.as_ref().is_some_and(|current| current.proven)
    }

    pub fn is_compiler(&self) -> bool {
        self.check_in.as_ref().is_some_and(|check_in| check_in.compiler)
    }

    pub fn continuity(&self) -> Continuity {
        match self.legacy {
            None => Continuity::None,
            Some(_) if self.is_proven() => Continuity::Proven,
            Some(_) => Continuity::Unproven,
        }
    }

    /// What it last reported, or else what its certificates suggest.
    pub fn side(&self) -> Option<Side> {
        let reported = self.check_in.as_ref().map(|check_in| check_in.side);
        reported.or(self.current.as_ref().map(|_| Side::Current)).or(self.legacy.as_ref().map(|_| Side::Legacy))
    }

    /// The certificate here, or else the legacy one.
    pub fn identity(&self) -> Option<&Identity> {
        self.current.as_ref().map(|current| &current.identity).or(self.legacy.as_ref())
    }

    /// The Puppet extensions that best describe it.
    pub fn extensions(&self) -> &[Extension] {
        let requested = || self.pending.as_ref().map(|pending| &pending.request.extensions);
        self.identity().map(|identity| &identity.extensions).or_else(requested).map_or(&[], Vec::as_slice)
    }

    /// The serial and expiry of all that removing its certificate must revoke.
    pub fn revocable(&self, now: Time) -> Vec<(Serial, Time)> {
        let current = self.current.iter().filter(|current| current.revoked_at.is_none());
        let current = current.map(|current| (current.identity.serial, current.identity.not_after));
        current.chain(self.earlier.iter().copied().filter(|(_, not_after)| *not_after >= now)).collect()
    }
}
