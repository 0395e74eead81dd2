//! The sled index: a small row for each node, and one for each event. It can always be rebuilt from the journal.
//!
//! sled's flush does not survive a power cut, so the index is trusted only beside a checkpoint, which is written after
//! a clean close has synced sled's files, and removed before they are opened again.

use super::landmarks::{Landmarks, Stretch};
use super::record::{self, Head, Record};
use super::{Result, log::Log, state::State, timeline::Timeline};
use crate::files;
use anyhow::Context;
use foldhash::HashMap;
use parking_lot::{RwLock, RwLockReadGuard};
use pupca_policy::{Certname, Node, Time};
use serde::{Deserialize, Serialize};
use std::collections::hash_map::Entry;
use std::ops::Bound;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

/// Enough for the rows of 100,000 migrated nodes.
const CACHE_BYTES: u64 = 96 << 20;

pub struct Index {
    path: PathBuf,
    nodes: sled::Db,
    landmarks: Landmarks,
    pub(super) timeline: Timeline,
    state: RwLock<State>,
}

#[derive(Serialize, Deserialize)]
struct Checkpoint {
    journal_checksum: u32,
    state: State,
    timeline_tail: Vec<u8>,
}

/// Names this program's file. Rows have no version, so an index that another build wrote is rebuilt, never misread.
fn build() -> String {
    static BUILD: LazyLock<String> = LazyLock::new(|| {
        let file = std::env::current_exe().and_then(std::fs::metadata).map(|file| (file.len(), file.modified().ok()));
        format!("pupca {} {:?}\n", env!("CARGO_PKG_VERSION"), file.ok())
    });
    BUILD.clone()
}

fn decode(name: &[u8], row: &[u8]) -> Result<Node> {
    let mut node: Node = postcard::from_bytes(row).context("a row of the index is damaged")?;
    node.name = Certname::recorded(name).context("a key of the index is damaged")?;
    Ok(node)
}

fn decode_row(row: sled::Result<(sled::IVec, sled::IVec)>) -> Result<Node> {
    let (name, row) = row?;
    decode(&name, &row)
}

impl Index {
    fn open(path: &Path, state: State, timeline_tail: Vec<u8>) -> Result<Self> {
        let nodes = sled::Config::new().path(path).cache_capacity(CACHE_BYTES).flush_every_ms(None).open()?;
        let timeline = Timeline::new(nodes.open_tree("timeline")?, timeline_tail);
        let landmarks = Landmarks(nodes.open_tree("landmarks")?);
        Ok(Self { path: path.into(), nodes, landmarks, timeline, state: RwLock::new(state) })
    }

    /// The index as it was closed, if that was clean and the journal has not changed since.
    pub(super) fn resume(path: &Path, log: &Log) -> Option<Self> {
        // Read now, before an upgrade can replace the file under a running server.
        let (build, file) = (build(), path.join("checkpoint"));
        let bytes = std::fs::read(&file).ok()?;
        std::fs::remove_file(&file).and_then(|()| files::sync(path)).ok()?;
        let Checkpoint { journal_checksum, state, timeline_tail } =
            postcard::from_bytes(unseal(&bytes)?.strip_prefix(build.as_bytes())?).ok()?;
        if state.head.length > log.length() {
            tracing::warn!(records = state.head.seq, "the journal is shorter than when pupca last stopped");
        }
        if (state.head.length, journal_checksum) != (log.length(), log.checksum()) {
            return None;
        }
        let seq = state.head.seq.to_be_bytes();
        let index = Self::open(path, state, timeline_tail).ok()?;
        let closed_at = index.nodes.open_tree("closed").ok()?.get("seq").ok()??;
        (closed_at == seq).then_some(index)
    }

    /// Builds it afresh from the journal, which is checked on the way. The head is that of the last whole operation.
    pub(super) fn rebuild(path: &Path, log: &Log) -> anyhow::Result<Self> {
        if path.exists() {
            std::fs::remove_dir_all(path).with_context(|| format!("cannot remove {}", path.display()))?;
        }
        let index = Self::open(path, State::new(), Vec::new())?;
        let (batches, received) = std::sync::mpsc::sync_channel(2);
        std::thread::scope(|scope| {
            let reading =
                scope.spawn(move || record::scan(log.reader()?, |records, head| Ok(batches.send((records, head))?)));
            received.into_iter().try_for_each(|(records, head)| index.apply(&records, head, Time(0)))?;
            let read = reading.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            read.with_context(|| log.path.display().to_string())
        })?;
        Ok(index)
    }

    pub(super) fn close(&self, log: &Log) -> anyhow::Result<()> {
        let state = self.state().clone();
        self.nodes.open_tree("closed")?.insert("seq", &state.head.seq.to_be_bytes())?;
        self.nodes.flush()?;
        for dir in [self.path.join("blobs"), self.path.clone()] {
            std::fs::read_dir(&dir)?.try_for_each(|entry| files::sync(&entry?.path()))?;
        }
        let checkpoint = Checkpoint { journal_checksum: log.checksum(), state, timeline_tail: self.timeline.tail() };
        let mut bytes = postcard::to_extend(&checkpoint, build().into_bytes())?;
        bytes.extend(crc32fast::hash(&bytes).to_be_bytes());
        files::replace(&self.path.join("checkpoint"), bytes, files::PRIVATE)
    }

    /// Applies whole operations. A reader sees each node wholly before them or wholly after.
    pub(super) fn apply(&self, records: &[Record], head: Head, learnt_at: Time) -> Result<()> {
        let mut touched = HashMap::default();
        for name in records.iter().filter_map(|record| record.name.as_ref()) {
            if let Entry::Vacant(slot) = touched.entry(name) {
                slot.insert(self.node(name)?);
            }
        }
        let mut state = self.state.write();
        for record in records {
            state.apply(record, record.name.as_ref().and_then(|name| touched.get_mut(name)), learnt_at);
        }
        drop(state);
        for (name, node) in touched {
            match node.is_empty() {
                true => self.nodes.remove(name.as_bytes())?,
                false => {
                    self.nodes.insert(name.as_bytes(), postcard::to_stdvec(&node).context("cannot encode a row")?)?
                }
            };
            self.landmarks.note(name.as_bytes(), !node.is_empty())?;
        }
        self.timeline.extend(records)?;
        self.state.write().head = head;
        Ok(())
    }

    /// Fails if sled has met an error in the background.
    pub(super) fn check(&self) -> Result<()> {
        Ok(self.nodes.contains_key([0]).map(drop)?)
    }

    /// Do not hold this across a call that takes it again, or across an await.
    pub fn state(&self) -> RwLockReadGuard<'_, State> {
        self.state.read()
    }

    /// A node, which is empty if nothing is known of the name.
    pub fn node(&self, name: &Certname) -> Result<Node> {
        self.nodes
            .get(name.as_bytes())?
            .map_or_else(|| Ok(Node::new(name.clone())), |row| decode(name.as_bytes(), &row))
    }

    /// The name that an admin means: as typed if there is such a node, and otherwise in lower case.
    pub fn resolve(&self, typed: Certname) -> Certname {
        let lower_case = typed.lower_case();
        if lower_case != typed && matches!(self.nodes.contains_key(typed.as_bytes()), Ok(false)) {
            lower_case
        } else {
            typed
        }
    }

    /// The nodes whose names come after `after`, in order of name.
    pub fn nodes(&self, after: Option<&str>) -> impl Iterator<Item = Result<Node>> + use<> {
        self.nodes.range(range("", after)).map(decode_row)
    }

    /// What `pick` makes of those of them whose names start with `prefix`, for a caller who wants at least `wanted`.
    pub fn scan<T: Send, F: Fn(Node) -> Option<T> + Sync>(
        &self,
        prefix: &str,
        after: Option<&str>,
        wanted: usize,
        pick: F,
    ) -> impl Iterator<Item = Result<T>> + use<T, F> {
        let nodes = self.nodes.clone();
        let read =
            move |stretch| nodes.range(stretch).filter_map(|row| decode_row(row).map(&pick).transpose()).collect();
        self.landmarks.scan(range(prefix, after), wanted, read)
    }
}

/// The names that start with `prefix` and come after `after`.
fn range(prefix: &str, after: Option<&str>) -> Stretch {
    let start = after.filter(|after| *after >= prefix).map_or(Bound::Included(prefix), Bound::Excluded);
    // No UTF-8 has this byte.
    (start.map(Into::into), Bound::Excluded([prefix.as_bytes(), &[0xff]].concat().into()))
}

fn unseal(bytes: &[u8]) -> Option<&[u8]> {
    let (content, checksum) = bytes.split_last_chunk()?;
    (crc32fast::hash(content).to_be_bytes() == *checksum).then_some(content)
}
