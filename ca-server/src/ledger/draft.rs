//! A new journal, written aside and put in place whole, so that a failure leaves no CA half made.

use super::record::{self, Head, Record};
use super::{Change, Store, seen::LastSeen};
use crate::files;
use anyhow::{Context, Result, ensure};
use pupca_policy::Time;
use std::io::{BufRead, BufReader, BufWriter, Read, Write};
use tempfile::NamedTempFile;

pub struct Draft<'a> {
    store: &'a Store,
    file: BufWriter<NamedTempFile>,
    head: Head,
    seen: LastSeen,
}

impl<'a> Draft<'a> {
    pub fn new(store: &'a Store) -> Result<Self> {
        let dir = store.claim.dir.path();
        let file = NamedTempFile::new_in(dir).with_context(|| format!("cannot write in {}", dir.display()))?;
        Ok(Self { store, file: BufWriter::new(file), head: Head::EMPTY, seen: LastSeen::default() })
    }

    /// Starts from a copy of another journal, which must be whole. `each` sees its records.
    pub fn copy(store: &'a Store, mut journal: impl Read, mut each: impl FnMut(Record)) -> Result<Self> {
        let mut draft = Self::new(store)?;
        let length = std::io::copy(&mut journal, &mut draft.file)?;
        draft.head = record::scan(draft.reader()?, |records, _| {
            records.into_iter().for_each(&mut each);
            Ok(())
        })?;
        ensure!(draft.head.length == length && length > 0, "the journal is cut off after record {}", draft.head.seq);
        Ok(draft)
    }

    fn reader(&mut self) -> Result<impl BufRead + use<>> {
        self.file.flush()?;
        Ok(BufReader::new(self.file.get_ref().reopen()?))
    }

    pub fn head(&self) -> Head {
        self.head
    }

    /// Adds one operation.
    pub fn push(&mut self, actor: &str, changes: &[Change], now: Time) -> Result<()> {
        let mut lines = Vec::new();
        self.head.write(actor, changes, now, &mut lines)?;
        self.file.write_all(&lines).context("cannot write the new journal")
    }

    /// Takes "last seen" times, in the form that [`LastSeen::json`] gives.
    pub fn set_last_seen(&mut self, json: &[u8]) -> Result<()> {
        self.seen.merge(serde_json::from_slice(json).context("the last-seen times are damaged")?);
        Ok(())
    }

    /// Makes it the store's journal. False, and nothing changes, if the store has one already.
    pub async fn install(mut self) -> Result<bool> {
        let (journal, dir) = (self.reader()?, &self.store.claim.dir);
        if let Some(database) = &self.store.database {
            return Ok(database.fill(journal, &self.seen).await?);
        }
        if dir.journal().exists() {
            return Ok(false);
        }
        files::replace(&dir.last_seen(), self.seen.json()?, files::PRIVATE)?;
        let file = self.file.into_inner()?;
        file.as_file().sync_all()?;
        file.persist(dir.journal())?;
        files::sync(dir.path())?;
        files::sync(files::parent(dir.path()))?;
        Ok(true)
    }
}
