//! The ledger: a journal of events, which is the authority, and an index over it, which answers every query.

mod data_dir;
mod draft;
pub mod event;
mod inbox;
mod index;
mod journal;
mod landmarks;
mod log;
mod postgres;
pub mod record;
mod seen;
mod snapshot;
mod state;
mod timeline;
mod writer;

pub use data_dir::{Claim, DataDir, SocketPath};
pub use draft::Draft;
pub use event::{Change, Event, Kind, Revocation};
pub use inbox::Pace;
pub use index::Index;
pub use postgres::{Database, DatabaseArgs};
pub use record::{Head, Record};
pub use seen::{LastSeen, Sighting};
pub use snapshot::Snapshot;
pub use state::{Installed, State};
pub use timeline::Search;

use crate::Clock;
use anyhow::{Context, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use inbox::{Message, Reply};
use journal::{FileJournal, Journal};
use log::Log;
use parking_lot::{Mutex, RwLock};
use postgres::PostgresJournal;
use pupca_policy::{Certname, Node, node::Place};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};
use tokio::sync::{oneshot, watch};
use writer::Writer;

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The facts that the operation was decided on have changed. Decide again.
    #[error("the record changed meanwhile")]
    Stale,
    #[error("storage failed: {0}")]
    Disk(String),
    #[error("the database is unavailable: {0}")]
    Database(String),
    #[error("the server is stopping")]
    Closed,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl From<anyhow::Error> for Error {
    fn from(error: anyhow::Error) -> Self {
        Self::Disk(format!("{error:#}"))
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::Disk(format!("journal: {error}"))
    }
}

impl From<sled::Error> for Error {
    fn from(error: sled::Error) -> Self {
        Self::Disk(format!("index: {error}"))
    }
}

/// A fact that must still hold when an operation is appended.
#[derive(Debug, Clone)]
pub enum Expect {
    /// The node has this version.
    Node(Certname, u64),
    TokenHasUse(String),
    PendingBelow(usize),
    /// The CA's chain is the one installed by this event.
    Ca(u64),
}

/// Changes that are appended together or not at all.
#[derive(Debug, Clone)]
pub struct Operation {
    pub actor: String,
    pub expects: Vec<Expect>,
    pub changes: Vec<Change>,
}

impl Operation {
    pub fn by(actor: impl Into<String>) -> Self {
        Self { actor: actor.into(), expects: Vec::new(), changes: Vec::new() }
    }

    /// Requires that `node` is still as it was read.
    pub fn given(mut self, node: &Node) -> Self {
        self.expects.push(Expect::Node(node.name.clone(), node.version));
        self
    }

    pub fn with(mut self, change: Change) -> Self {
        self.changes.push(change);
        self
    }
}

/// Where a ledger is, or is to be.
pub struct Store {
    pub claim: Claim,
    pub database: Option<Database>,
}

impl Store {
    pub async fn has_ca(&self) -> anyhow::Result<bool> {
        let dir = &self.claim.dir;
        let (path, is_own, is_copy) = (dir.path().display(), dir.journal().exists(), dir.journal_copy().exists());
        match &self.database {
            None if is_copy => bail!("{path} belongs to a replica; give its --database-url"),
            None => Ok(is_own),
            Some(_) if is_own => {
                bail!(
                    "{path} has a journal of its own; move it into the database with `pupca backup` and `pupca restore`"
                )
            }
            // A copy shows that there is a CA, even if the database has lost it.
            Some(database) => Ok(is_copy || !database.is_empty().await?),
        }
    }
}

struct Shared {
    dir: DataDir,
    clock: Clock,
    index: RwLock<Result<Arc<Index>>>,
    seen: LastSeen,
    fault: Mutex<Option<Error>>,
    followed_at: Mutex<Instant>,
    applied: watch::Sender<u64>,
}

impl Shared {
    fn index(&self) -> Result<Arc<Index>> {
        self.index.read().clone()
    }

    fn fault(&self) -> Option<Error> {
        self.fault.lock().clone()
    }
}

pub struct Ledger {
    shared: Arc<Shared>,
    inbox: mpsc::Sender<Message>,
    file: File,
    is_replica: bool,
}

fn read(file: &File, place: Place) -> Result<Vec<u8>> {
    let mut bytes = vec![0; place.length as usize];
    file.read_exact_at(&mut bytes, place.offset)?;
    Ok(bytes)
}

fn read_der(file: &File, place: Place) -> Result<Vec<u8>> {
    let der = BASE64_STANDARD.decode(read(file, place)?);
    Ok(der.with_context(|| format!("the journal is damaged at byte {}", place.offset))?)
}

/// Opens the local lines and their index, dropping a torn write.
fn recover(dir: &DataDir, path: &std::path::Path) -> anyhow::Result<(Log, Index)> {
    let mut log = Log::open(path)?;
    let mut first = Vec::new();
    std::io::BufRead::read_until(&mut log.reader()?, b'\n', &mut first)?;
    record::check_format(&first).with_context(|| path.display().to_string())?;
    if let Some(index) = Index::resume(&dir.index(), &log) {
        return Ok((log, index));
    }
    let index = Index::rebuild(&dir.index(), &log)?;
    let Head { seq, length, .. } = index.state().head;
    if length < log.length() {
        anyhow::ensure!(seq > 0 || path != dir.journal(), "{}: line 1 (byte 0): it is cut off", path.display());
        tracing::warn!(bytes = log.length() - length, after_record = seq, "dropped a torn write from the journal");
        log.truncate(length)?;
    }
    Ok((log, index))
}

impl Ledger {
    /// Opens a store that [has a CA](Store::has_ca).
    pub async fn open(store: Store, clock: Clock) -> anyhow::Result<Self> {
        let (inbox, messages) = mpsc::channel();
        let (opened, outcome) = oneshot::channel();
        let (runtime, wake) = (tokio::runtime::Handle::current(), inbox.clone());
        let Store { claim, database } = store;
        let (dir, is_replica) = (claim.dir.clone(), database.is_some());
        let path = if is_replica { dir.journal_copy() } else { dir.journal() };
        let log_path = path.clone();
        let start = move || {
            let (log, index) = recover(&dir, &log_path).or_else(|error| {
                if !is_replica {
                    return Err(error);
                }
                tracing::warn!("fetching the journal again, as the local copy is unusable: {error:#}");
                std::fs::rename(&log_path, log_path.with_extension("damaged"))?;
                recover(&dir, &log_path)
            })?;
            let seen = LastSeen::default();
            let journal: Box<dyn Journal> = match database {
                Some(database) => {
                    Box::new(PostgresJournal::new(database, runtime, move || _ = wake.send(Message::Follow(None))))
                }
                None => Box::new(FileJournal::open(dir.last_seen(), &seen)),
            };
            let (index, fault) = (RwLock::new(Ok(Arc::new(index))), Mutex::default());
            let (followed_at, applied) = (Mutex::new(Instant::now()), watch::Sender::default());
            let shared = Arc::new(Shared { dir, clock, index, seen, fault, followed_at, applied });
            let mut writer = Writer { shared, journal, log };
            writer.follow(false)?;
            writer.journal.exchange(&writer.shared.seen, false)?;
            anyhow::Ok(writer)
        };
        std::thread::Builder::new().name("ledger".into()).spawn(move || match start() {
            Ok(writer) => {
                _ = opened.send(Ok(writer.shared.clone()));
                let (reply, closed) = writer.run(&messages);
                drop(claim);
                _ = reply.send(closed);
            }
            Err(error) => {
                drop(claim);
                _ = opened.send(Err(error));
            }
        })?;
        let shared = outcome.await??;
        Ok(Self { shared, inbox, file: File::open(&path)?, is_replica })
    }

    async fn ask(&self, message: impl FnOnce(Reply) -> Message) -> Result<()> {
        let (reply, answer) = oneshot::channel();
        self.inbox.send(message(reply)).map_err(|_| Error::Closed)?;
        answer.await.map_err(|_| Error::Closed)?
    }

    /// Returns once the operation is durable and visible to every reader. One without changes does nothing.
    pub async fn commit(&self, operation: Operation) -> Result<()> {
        self.commit_paced(operation, Pace::AtOnce).await
    }

    pub async fn commit_paced(&self, operation: Operation, pace: Pace) -> Result<()> {
        if operation.changes.is_empty() {
            return Ok(());
        }
        self.ask(|reply| Message::Commit(operation, pace, reply)).await
    }

    /// Returns once all that any replica has acknowledged is visible here, or fails within `patience`.
    pub async fn catch_up(&self, patience: Duration) -> Result<()> {
        if !self.is_replica {
            return Ok(());
        }
        if let Some(fault @ Error::Database(_)) = self.fault() {
            return Err(fault);
        }
        let answer = tokio::time::timeout(patience, self.ask(|reply| Message::Follow(Some(reply)))).await;
        answer.unwrap_or_else(|_| Err(Error::Database("it does not answer".into())))
    }

    /// Stops the writer and leaves the index ready for a fast start. Nothing can be read or written after.
    pub async fn close(&self) -> Result<()> {
        self.ask(Message::Close).await
    }

    pub fn index(&self) -> Result<Arc<Index>> {
        self.shared.index()
    }

    pub fn seen(&self) -> &LastSeen {
        &self.shared.seen
    }

    pub fn dir(&self) -> &DataDir {
        &self.shared.dir
    }

    /// Why writes fail at present, if they do.
    pub fn fault(&self) -> Option<Error> {
        self.shared.fault()
    }

    /// How long ago this replica last knew that it had every record.
    pub fn lag(&self) -> Duration {
        if self.is_replica { self.shared.followed_at.lock().elapsed() } else { Duration::ZERO }
    }

    /// Wakes whenever events have been applied.
    pub fn watch(&self) -> watch::Receiver<u64> {
        self.shared.applied.subscribe()
    }

    /// The certificate or request at `place`.
    pub fn der(&self, place: Place) -> Result<Vec<u8>> {
        read_der(&self.file, place)
    }

    /// Up to `limit` matching events that come after event `from`, or before it if `newest_first`.
    pub fn search(&self, search: &Search, from: Option<u64>, newest_first: bool, limit: usize) -> Result<Vec<Record>> {
        let index = self.index()?;
        let last = index.state().head.seq;
        let range = match from {
            None => (1, last),
            Some(from) if newest_first => (1, last.min(from.saturating_sub(1))),
            Some(from) => (from.saturating_add(1), last),
        };
        let record = |place: Result<Place>| {
            let place = place?;
            let record = Record::parse(&read(&self.file, place)?, place.offset);
            Ok(record.with_context(|| format!("the journal is damaged at byte {}", place.offset))?)
        };
        let records = index.timeline.search(search, range, newest_first).map(record);
        records.filter(|record| record.as_ref().map_or(true, |record| search.matches(record))).take(limit).collect()
    }
}

impl Drop for Ledger {
    fn drop(&mut self) {
        _ = self.inbox.send(Message::Close(oneshot::channel().0));
    }
}
