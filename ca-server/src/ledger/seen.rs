//! "Last seen" times. They change too often for the journal, so only the latest is kept.

use super::Result;
use compact_str::CompactString;
use crossbeam_utils::sync::{ShardedLock, ShardedLockReadGuard, ShardedLockWriteGuard};
use foldhash::HashMap;
use pupca_policy::Time;
use serde::{Deserialize, Serialize};
use std::sync::PoisonError;

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    pub at: Time,
    /// The CRL that a compiler had then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crl_number: Option<u64>,
}

/// Sightings by certname, or by a key with a `/` for what is not a node. The flag marks those not yet saved.
type Sightings = HashMap<CompactString, (Sighting, bool)>;

/// A scan reads it for each node from several cores, which would fight over a plain lock.
#[derive(Default)]
pub struct LastSeen(ShardedLock<Sightings>);

impl LastSeen {
    fn read(&self) -> ShardedLockReadGuard<'_, Sightings> {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn write(&self) -> ShardedLockWriteGuard<'_, Sightings> {
        self.0.write().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn get(&self, key: &str) -> Option<Sighting> {
        self.read().get(key).map(|(sighting, _)| *sighting)
    }

    pub fn note(&self, key: &str, sighting: Sighting) {
        self.write().insert(key.into(), (sighting, true));
    }

    pub(super) fn merge(&self, sightings: Vec<(String, Sighting)>) {
        let mut all = self.write();
        for (key, sighting) in sightings {
            let known = all.entry(key.into()).or_insert((sighting, false));
            if (sighting.at, sighting.crl_number) > (known.0.at, known.0.crl_number) {
                *known = (sighting, false);
            }
        }
    }

    /// Gives `save` the unsaved sightings, if there are any.
    pub(super) fn save(&self, save: impl FnOnce(&[(CompactString, Sighting)]) -> Result<()>) -> Result<()> {
        let unsaved: Vec<_> =
            self.read().iter().filter(|(_, (_, new))| *new).map(|(k, (s, _))| (k.clone(), *s)).collect();
        if !unsaved.is_empty() {
            save(&unsaved)?;
            let mut all = self.write();
            for (key, saved) in unsaved {
                all.entry(key).and_modify(|(sighting, new)| *new = *sighting != saved);
            }
        }
        Ok(())
    }

    /// Every sighting, as `last-seen.json` holds them.
    pub fn json(&self) -> anyhow::Result<Vec<u8>> {
        Ok(serde_json::to_vec(&self.all())?)
    }

    pub(super) fn all(&self) -> Vec<(CompactString, Sighting)> {
        self.read().iter().map(|(key, (sighting, _))| (key.clone(), *sighting)).collect()
    }
}
