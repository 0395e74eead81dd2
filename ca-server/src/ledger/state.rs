//! What each event does: to the CA as a whole, and to the node it names.

use super::event::{Event, Revocation};
use super::record::{Head, Record};
use foldhash::{HashMap, HashSet};
use pupca_policy::legacy::{LegacySource, LegacyView};
use pupca_policy::node::{Current, Origin, Pending};
use pupca_policy::token::StoredToken;
use pupca_policy::{Certname, KeyId, Node, Serial, Time};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeMap, sync::Arc};

/// What every request may need, and so is kept in memory.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct State {
    pub head: Head,
    pub ca: Option<Arc<Installed>>,
    /// When the bundle, and the CRL chain, last changed as far as this process's clients could see.
    pub bundle_published_at: Time,
    pub crl_published_at: Time,
    pub crl_number: u64,
    pub crl_changed_at: Time,
    /// In the order they were made, each serial once.
    pub revocations: Vec<Revocation>,
    revoked: HashSet<Serial>,
    /// When each pending request arrived.
    pub pending: BTreeMap<Certname, Time>,
    /// For each extra alt name, the serial and expiry of the certificates that have it.
    alt_names: HashMap<String, Vec<(Serial, Time)>>,
    pub tokens: BTreeMap<String, StoredToken>,
    pub legacy: Arc<LegacyView>,
    /// The operation being applied has changed the CRL.
    crl_is_due: bool,
}

/// The latest [`Event::CaInstalled`].
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Installed {
    pub seq: u64,
    pub key_id: KeyId,
    pub bundle: String,
    pub ancestor_crls: String,
}

impl State {
    pub(super) fn new() -> Self {
        Self {
            head: Head::EMPTY,
            ca: None,
            bundle_published_at: Time(0),
            crl_published_at: Time(0),
            crl_number: 0,
            crl_changed_at: Time(0),
            revocations: Vec::new(),
            revoked: HashSet::default(),
            pending: BTreeMap::new(),
            alt_names: HashMap::default(),
            tokens: BTreeMap::new(),
            legacy: Arc::default(),
            crl_is_due: false,
        }
    }

    pub fn is_revoked(&self, serial: Serial) -> bool {
        self.revoked.contains(&serial)
    }

    /// Whether `host` is an extra alt name on a live certificate.
    pub fn is_alt_name(&self, host: &str, now: Time) -> bool {
        let live = |(serial, not_after): &(Serial, Time)| now <= *not_after && !self.is_revoked(*serial);
        self.alt_names.get(host).is_some_and(|holders| holders.iter().rev().any(live))
    }

    /// Applies a record that this process first saw at `learnt_at`, to the CA and to the node that it names.
    pub(super) fn apply(&mut self, record: &Record, node: Option<&mut Node>, learnt_at: Time) {
        let published_at = record.time.max(learnt_at);
        match &record.event {
            Event::CaInstalled { key_id, bundle, ancestor_crls } => {
                if self.ca.as_ref().is_none_or(|ca| ca.bundle != *bundle) {
                    self.bundle_published_at = published_at;
                }
                let (bundle, ancestor_crls) = (bundle.clone(), ancestor_crls.clone());
                self.ca = Some(Arc::new(Installed { seq: record.seq, key_id: *key_id, bundle, ancestor_crls }));
                self.crl_is_due = true;
            }
            Event::CrlAdvanced { number } => {
                self.crl_number = self.crl_number.max(number.saturating_sub(1));
                self.crl_is_due = true;
            }
            Event::Revoked(revocation) if self.revoked.insert(revocation.serial) => {
                self.revocations.push(*revocation);
                self.crl_is_due = true;
            }
            Event::Issued { identity, token, .. } => {
                for name in &identity.alt_names {
                    self.alt_names.entry(name.host()).or_default().push((identity.serial, identity.not_after));
                }
                if let Some(stored) = token.as_ref().and_then(|id| self.tokens.get_mut(id)) {
                    stored.token.used += 1;
                }
            }
            Event::TokenCreated(stored) => _ = self.tokens.insert(stored.token.id.clone(), stored.clone()),
            Event::TokenRevoked { id } => _ = self.tokens.entry(id.clone()).and_modify(|s| s.token.revoked = true),
            Event::LegacyCaSeen(ca) => {
                let legacy = Arc::make_mut(&mut self.legacy);
                match legacy.source_mut(ca.key_id) {
                    Some(source) => source.ca = ca.clone(),
                    None => legacy.sources.push(LegacySource::new(ca.clone())),
                }
            }
            Event::LegacyImported { key_id } => {
                if let Some(source) = Arc::make_mut(&mut self.legacy).source_mut(*key_id) {
                    source.imported_at = Some(record.time);
                }
            }
            Event::LegacyRetired { key_id } => {
                Arc::make_mut(&mut self.legacy).sources.retain(|source| source.ca.key_id != *key_id);
            }
            Event::LegacyRevoked { issuer_key_id, serial } => {
                if let Some(source) = Arc::make_mut(&mut self.legacy).source_mut(*issuer_key_id) {
                    Arc::make_mut(&mut source.revoked).insert(*serial);
                }
            }
            _ => {}
        }
        if let Some(node) = node {
            apply_to_node(record, node);
            match &node.pending {
                Some(pending) => self.pending.insert(node.name.clone(), pending.requested_at),
                None => self.pending.remove(&node.name),
            };
            // An empty node has no row, so nothing of it may carry over, however the records are batched.
            if node.is_empty() {
                *node = Node::new(node.name.clone());
            }
        }
        if record.ends_operation && std::mem::take(&mut self.crl_is_due) {
            self.crl_number = self.crl_number.saturating_add(1);
            (self.crl_changed_at, self.crl_published_at) = (record.time, published_at);
        }
    }
}

fn apply_to_node(record: &Record, node: &mut Node) {
    let (now, place) = (record.time, record.der.unwrap_or_default());
    node.version = record.seq;
    match &record.event {
        Event::Requested { request, fingerprint, hashes, proven, hold } => {
            let key = request.public_key_sha256;
            let before = node.pending.take().filter(|pending| pending.request.public_key_sha256 == key);
            match &node.current {
                // A request waits beside a certificate only if it claims the name for another key.
                Some(_) if !node.conflicts.contains(&key) => node.conflicts.push(key),
                None if *proven => node.conflicts.clear(),
                _ => {}
            }
            node.pending = Some(Box::new(Pending {
                request: request.clone(),
                fingerprint: *fingerprint,
                hashes: *hashes,
                place,
                requested_at: before.as_ref().map_or(now, |before| before.requested_at),
                proven: *proven,
                hold: hold.clone(),
                revisions: before.map_or(0, |before| before.revisions.saturating_add(1)),
            }));
        }
        Event::RequestRemoved {} => {
            node.pending = None;
            if node.current.is_none() {
                node.conflicts.clear();
            }
        }
        Event::Issued { identity, hashes, origin, proven, .. } => {
            let (identity, hashes, origin, proven) = (identity.clone(), *hashes, *origin, *proven);
            let mut issued = Current { identity, hashes, place, origin, enrolled_at: now, proven, revoked_at: None };
            let before = node.current.take();
            node.earlier.retain(|(_, not_after)| *not_after >= now);
            let superseded = before.as_ref().filter(|before| before.revoked_at.is_none());
            node.earlier.extend(superseded.map(|before| (before.identity.serial, before.identity.not_after)));
            match before {
                Some(before) if origin == Origin::Renewal => {
                    (issued.origin, issued.enrolled_at, issued.proven) =
                        (before.origin, before.enrolled_at, before.proven);
                }
                before => {
                    if before.is_some() || proven {
                        node.conflicts.clear();
                    }
                    // What another key's holder reported says nothing of this one.
                    node.check_in = node.check_in.take().filter(|_| before.is_none());
                    (node.pending, node.moved_with, node.cleaned) = (None, None, false);
                }
            }
            node.current = Some(issued);
        }
        Event::Inventoried { serial, not_after, .. } if *not_after >= now => node.earlier.push((*serial, *not_after)),
        Event::Revoked(revocation) => {
            node.earlier.retain(|(serial, _)| *serial != revocation.serial);
            if let Some(current) = node.current.as_mut().filter(|current| current.identity.serial == revocation.serial)
            {
                current.revoked_at.get_or_insert(revocation.revoked_at);
            }
        }
        Event::Cleaned {} => {
            let (name, legacy) = (node.name.clone(), node.legacy.take());
            *node =
                Node { version: record.seq, cleaned: true, legacy, pending: node.pending.take(), ..Node::new(name) };
        }
        Event::Conflict { public_key_sha256 } => node.conflicts.push(*public_key_sha256),
        Event::ConflictCleared {} => node.conflicts.clear(),
        Event::Confirmed {} => {
            node.conflicts.clear();
            node.current.iter_mut().for_each(|current| current.proven = true);
        }
        Event::LegacySeen(identity) => node.learn(identity.clone()),
        Event::CheckedIn(report) => node.record_check_in(report, now),
        _ => {}
    }
}
