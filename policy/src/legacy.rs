//! What is known of the legacy CAs, and how a newly seen legacy certificate changes a node's record.

use crate::node::{Side, State};
use crate::{Identity, KeyHash, KeyId, Node, Role, Serial, Time, approval::BACKDATE};
use foldhash::HashSet;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct LegacyCa {
    pub key_id: KeyId,
    pub subject: String,
    /// Its signing certificate, as PEM.
    pub certificate: String,
    /// The earliest expiry in its chain.
    pub not_after: Time,
    /// When its CRL expires. Absent until a CRL has been seen.
    pub crl_next_update: Option<Time>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LegacySource {
    pub ca: LegacyCa,
    pub revoked: Arc<HashSet<Serial>>,
    pub imported_at: Option<Time>,
    pub polled_at: Option<Time>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct LegacyView {
    pub sources: Vec<LegacySource>,
}

codes! {
    /// How a node still needs the legacy CA.
    Dependence {
        /// It has a valid legacy certificate, and none here.
        NotMigrated = "not-migrated",
        /// It has a certificate here, but last reported from the legacy side.
        OnLegacy = "on-legacy",
    }
}

impl LegacySource {
    pub fn new(ca: LegacyCa) -> Self {
        Self { ca, revoked: Arc::default(), imported_at: None, polled_at: None }
    }

    pub fn seen_at(&self) -> Option<Time> {
        self.imported_at.max(self.polled_at)
    }
}

impl LegacyView {
    /// Whether there is a legacy CA, and every one has been imported or has answered at least once.
    pub fn is_known(&self) -> bool {
        !self.sources.is_empty() && self.sources.iter().all(|source| source.seen_at().is_some())
    }

    pub fn source(&self, key_id: KeyId) -> Option<&LegacySource> {
        self.sources.iter().find(|source| source.ca.key_id == key_id)
    }

    pub fn source_mut(&mut self, key_id: KeyId) -> Option<&mut LegacySource> {
        self.sources.iter_mut().find(|source| source.ca.key_id == key_id)
    }

    pub fn is_revoked(&self, identity: &Identity) -> bool {
        self.source(identity.issuer_key_id).is_some_and(|source| source.revoked.contains(&identity.serial))
    }

    /// When the certificate stops working: at its own expiry, its CA's or its CRL's.
    pub fn usable_until(&self, identity: &Identity) -> Time {
        let ca = self.source(identity.issuer_key_id).map(|source| &source.ca);
        let limits = [ca.map(|ca| ca.not_after), ca.and_then(|ca| ca.crl_next_update)];
        limits.into_iter().flatten().fold(identity.not_after, Time::min)
    }

    pub fn is_valid(&self, identity: &Identity, now: Time) -> bool {
        self.source(identity.issuer_key_id).is_some()
            && !self.is_revoked(identity)
            && now <= self.usable_until(identity)
    }
}

impl Node {
    /// Nodes that an admin removed here do not count, nor do the legacy servers themselves, which have `pp_cli_auth`.
    pub fn dependence(&self, view: &LegacyView, now: Time) -> Option<Dependence> {
        let legacy = self.legacy.as_ref().filter(|legacy| view.is_valid(legacy, now))?;
        match self.state() {
            State::Signed => (self.side() == Some(Side::Legacy)).then_some(Dependence::OnLegacy),
            State::Revoked => None,
            _ if self.cleaned || legacy.role() == Some(Role::Admin) => None,
            _ => Some(Dependence::NotMigrated),
        }
    }

    /// Whether `seen` adds to the record: it is newer, or is the whole of a certificate known only by its serial.
    pub fn would_learn(&self, seen: &Identity) -> bool {
        self.legacy.as_ref().is_none_or(|known| {
            if known.is(seen) {
                known.fingerprint.is_none() && seen.fingerprint.is_some()
            } else if known.issuer_key_id == seen.issuer_key_id && seen.serial.bytes().len() <= 4 {
                // Puppet's serials count up, whatever its clock did.
                seen.serial > known.serial
            } else {
                seen.not_before > known.not_before
            }
        })
    }

    /// Records a legacy certificate. If legacy gave the name to another key after the node moved, the node's old
    /// ssldir still holds the one before, which is kept.
    pub fn learn(&mut self, seen: Identity) {
        if !self.would_learn(&seen) {
            return;
        }
        let held = self.moved_with.take().or(self.legacy.take().map(Box::new));
        if let (Some(held), Some(current)) = (held, &self.current) {
            let same_key = held.is(&seen) || held.public_key_sha256.is_some_and(|key| seen.has_key(key));
            // Puppet backdates by a day. The view was stale at the move, and the node already had this one.
            let predates_move = held.not_before < seen.not_before && seen.not_before + BACKDATE < current.enrolled_at;
            self.moved_with = (!same_key && !predates_move).then_some(held);
        }
        self.legacy = Some(seen);
    }

    /// Whether the node's having `key` in its old ssldir shows that it holds the newest legacy certificate after all.
    pub fn caught_up(&self, key: Option<KeyHash>) -> bool {
        self.moved_with.is_some() && self.legacy.as_ref().zip(key).is_some_and(|(legacy, key)| legacy.has_key(key))
    }
}
