//! What orders appends and makes them durable, and the back end that does so with the local file alone.

use super::{Error, Result, log::Log, record::Head, seen::LastSeen};
use crate::files;
use std::path::PathBuf;
use std::time::{Duration, Instant};

/// "Last seen" times that a crash loses only make verdicts more cautious, so they are saved at leisure.
const SAVE_EVERY: Duration = Duration::from_secs(60);

pub trait Journal: Send {
    /// Hands `sink` the lines, in whole operations, that other processes added after `head`. With `exclusive`, nobody
    /// else can append until [`Self::append`] has been called.
    fn follow(&mut self, head: Head, exclusive: bool, sink: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()>;

    /// Makes `lines`, which follow `head` and may be none, durable and adds them to `log`.
    fn append(&mut self, head: Head, lines: &[u8], log: &mut Log) -> Result<()>;

    /// Saves our "last seen" times and takes in others'. It is called every second, and with `last` before closing.
    fn exchange(&mut self, seen: &LastSeen, last: bool) -> Result<()>;
}

pub struct FileJournal {
    last_seen: PathBuf,
    saved_at: Instant,
}

impl FileJournal {
    pub fn open(last_seen: PathBuf, seen: &LastSeen) -> Self {
        if last_seen.exists() {
            match files::load(&last_seen, |json| serde_json::from_slice::<Vec<_>>(json)) {
                Ok(sightings) => seen.merge(sightings),
                Err(error) => tracing::warn!("last-seen times start afresh: {error:#}"),
            }
        }
        Self { last_seen, saved_at: Instant::now() }
    }
}

impl Journal for FileJournal {
    fn follow(&mut self, _: Head, _: bool, _: &mut dyn FnMut(&[u8]) -> Result<()>) -> Result<()> {
        Ok(())
    }

    fn append(&mut self, _: Head, lines: &[u8], log: &mut Log) -> Result<()> {
        if lines.is_empty() { Ok(()) } else { Ok(log.append(lines, true)?) }
    }

    fn exchange(&mut self, seen: &LastSeen, last: bool) -> Result<()> {
        if !last && self.saved_at.elapsed() < SAVE_EVERY {
            return Ok(());
        }
        self.saved_at = Instant::now();
        seen.save(|_| files::replace(&self.last_seen, seen.json()?, files::PRIVATE).map_err(Error::from))
    }
}
