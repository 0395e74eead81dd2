//! The index of events. Each has a row of 37 bytes with short hashes of what it can be searched by, so that a search
//! reads only its likely matches from the journal.

use super::{Result, event::Kind, record::Record};
use parking_lot::RwLock;
use pupca_policy::{Certname, Fingerprint, Serial, Time, node::Place};

const ROW: usize = 37;
/// Rows are stored this many to a value, well under the size at which sled makes blob files.
const CHUNK: u64 = 64;

/// Conditions on an event. All that are given must hold.
#[derive(Debug, Clone, Default)]
pub struct Search {
    pub name: Option<Certname>,
    pub actor: Option<String>,
    pub serial: Option<Serial>,
    pub fingerprint: Option<Fingerprint>,
    /// Any of these. Empty means any kind.
    pub kinds: Vec<Kind>,
    pub since: Option<Time>,
    pub until: Option<Time>,
}

pub struct Timeline {
    chunks: sled::Tree,
    /// The rows of the last chunk, until it is full.
    tail: RwLock<Vec<u8>>,
}

/// The hashes of a name, an actor, a serial and a fingerprint.
type Keys = [Option<[u8; 4]>; 4];

fn keys(
    name: Option<&Certname>,
    actor: Option<&str>,
    serial: Option<Serial>,
    fingerprint: Option<Fingerprint>,
) -> Keys {
    let hash = |bytes: &[u8]| crc32fast::hash(bytes).to_le_bytes();
    [
        name.map(|name| hash(name.as_bytes())),
        actor.map(|actor| hash(actor.as_bytes())),
        serial.map(|serial| hash(serial.bytes())),
        fingerprint.map(|fingerprint| hash(&fingerprint.0.0)),
    ]
}

fn field<const N: usize>(row: &[u8; ROW], start: usize) -> [u8; N] {
    std::array::from_fn(|i| row[start + i])
}

impl Search {
    pub(super) fn matches(&self, record: &Record) -> bool {
        self.name.as_ref().is_none_or(|name| record.name.as_ref() == Some(name))
            && self.actor.as_ref().is_none_or(|actor| record.actor == *actor)
            && self.serial.is_none_or(|serial| record.event.serial() == Some(serial))
            && self.fingerprint.is_none_or(|fingerprint| record.event.fingerprint() == Some(fingerprint))
    }

    /// The place of the row's event, if it is likely to match.
    fn admit(&self, wanted: &Keys, row: &[u8; ROW]) -> Option<Place> {
        let time = Time(i64::from_le_bytes(field(row, 16)));
        let admitted = wanted.iter().enumerate().all(|(i, key)| key.is_none_or(|key| key == field(row, 4 * i)))
            && (self.kinds.is_empty() || self.kinds.iter().any(|kind| *kind as u8 == row[36]))
            && self.since.is_none_or(|since| time >= since)
            && self.until.is_none_or(|until| time < until);
        admitted
            .then(|| Place { offset: u64::from_le_bytes(field(row, 24)), length: u32::from_le_bytes(field(row, 32)) })
    }
}

impl Timeline {
    pub(super) fn new(chunks: sled::Tree, tail: Vec<u8>) -> Self {
        Self { chunks, tail: RwLock::new(tail) }
    }

    pub(super) fn tail(&self) -> Vec<u8> {
        self.tail.read().clone()
    }

    pub(super) fn extend(&self, records: &[Record]) -> Result<()> {
        let mut tail = self.tail.write();
        for Record { seq, time, actor, name, event, line, .. } in records {
            let keys = keys(name.as_ref(), Some(actor), event.serial(), event.fingerprint());
            tail.extend(keys.map(Option::unwrap_or_default).as_flattened());
            tail.extend(time.0.to_le_bytes());
            tail.extend(line.offset.to_le_bytes());
            tail.extend(line.length.to_le_bytes());
            tail.push(event.kind() as u8);
            if seq % CHUNK == 0 {
                self.chunks.insert((seq / CHUNK - 1).to_be_bytes(), tail.as_slice())?;
                tail.clear();
            }
        }
        Ok(())
    }

    /// The places of likely matches among events `first..=last`, which must have been applied.
    pub(super) fn search<'a>(
        &'a self,
        search: &'a Search,
        (first, last): (u64, u64),
        newest_first: bool,
    ) -> impl Iterator<Item = Result<Place>> + 'a {
        let wanted = keys(search.name.as_ref(), search.actor.as_deref(), search.serial, search.fingerprint);
        let mut numbers = first.saturating_sub(1) / CHUNK..last.div_ceil(CHUNK);
        let numbers = std::iter::from_fn(move || if newest_first { numbers.next_back() } else { numbers.next() });
        numbers.flat_map(move |number| {
            let tail = self.tail.read();
            let stored = match self.chunks.get(number.to_be_bytes()) {
                Ok(stored) => stored,
                Err(error) => return vec![Err(error.into())],
            };
            let rows = stored.as_deref().unwrap_or(&tail).as_chunks().0.iter().zip(number * CHUNK + 1..);
            let rows = rows.filter(|(_, seq)| (first..=last).contains(seq));
            let mut places: Vec<_> = rows.filter_map(|(row, _)| search.admit(&wanted, row)).map(Ok).collect();
            if newest_first {
                places.reverse();
            }
            places
        })
    }
}
