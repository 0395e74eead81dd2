//! `pupca restore`.

use super::backup::archive::{self, Contents};
use super::{Context, Exit, output};
use crate::authority::create::{ACTOR, placing};
use crate::files;
use crate::http::api::model::CaStatus;
use crate::ledger::{Draft, Event, Store};
use anyhow::{Context as _, Result, ensure};
use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};

const DATABASE_IN_USE: &str = "the database is not empty; restore into a new one";

/// Bring a backup back, into an empty data directory or database
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pupca restore /var/backups/pupca.tar.gz
  pupca restore - --database-url postgres://pupca@db/pupca < pupca.tar.gz")]
pub struct Args {
    /// What `pupca backup` wrote, or - for standard input
    file: PathBuf,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        cx.require_local()?;
        let (from, was_there, spinner) = (self.open()?, cx.dir.path().exists(), output::spinner("Restoring"));
        let restored = self.restore(cx, &cx.store().await?, from).await;
        if restored.is_err() && !was_there {
            _ = std::fs::remove_dir(cx.dir.path());
        }
        let manifest = restored?.manifest;
        // This also builds the index, so that the first start is a quick one.
        let status: CaStatus = cx.client().await?.get("/api/v1/ca").await?;
        files::update(&cx.dir.bundle(), &status.bundle, files::PUBLIC)?;
        drop(spinner);
        if cx.globals.json {
            return output::json(&status).map(|()| Exit::Done);
        }
        let records = output::count(manifest.head_seq, "record");
        output::say(format_args!("Restored {} with {records}.", status.chain[0].subject))?;
        output::say(format_args!("Revoke again whatever was revoked after {}.", manifest.created_at))?;
        if !cx.dir.ca_key().exists() {
            output::say("The backup holds no key; give it to `pupca serve` with --ca-key or --vault-addr.")?;
        } else if cx.globals.database.database_url.is_some() {
            output::say(format_args!("Every replica needs {}, as --ca-key.", cx.dir.ca_key().display()))?;
        }
        Ok(Exit::Done)
    }

    fn open(&self) -> Result<Box<dyn Read>> {
        // Opening /dev/stdin by name fails when another user made the pipe, as in a container.
        if ["-", "/dev/stdin"].map(Path::new).contains(&self.file.as_path()) {
            ensure!(!std::io::stdin().is_terminal(), "standard input is a terminal; redirect a backup into it");
            return Ok(Box::new(std::io::stdin()));
        }
        Ok(Box::new(std::fs::File::open(&self.file).with_context(|| format!("cannot read {}", self.file.display()))?))
    }

    async fn restore(&self, cx: &Context, store: &Store, from: impl Read) -> Result<Contents> {
        require_empty(store).await?;
        let read = || {
            let (contents, mut draft) = Contents::read(from, |journal| Draft::copy(store, journal, drop))?;
            ensure!(
                draft.head().hash == contents.manifest.head_hash,
                "it is damaged: its journal ends elsewhere than it should"
            );
            contents.files.get(archive::LAST_SEEN).map(|json| draft.set_last_seen(json)).transpose()?;
            Ok((contents, draft))
        };
        let (contents, mut draft) = read().with_context(|| format!("cannot restore {}", self.file.display()))?;

        // Agents may hold CRLs from after the backup. Their numbers cannot have kept up with the milliseconds.
        let (millisecond, now) = (jiff::Timestamp::now().subsec_millisecond(), cx.clock.now());
        let number = (now.0 * 1000 + i64::from(millisecond)).max(0).unsigned_abs();
        let reason = format!("restored from a backup of {}", contents.manifest.created_at);
        draft.push(ACTOR, &[Event::CrlAdvanced { number }.because(reason)], now)?;

        let copy = || {
            let mut copied = contents.files.iter().filter(|(name, _)| archive::COPIED.contains(name));
            copied.try_for_each(|(name, content)| files::replace(&cx.dir.path().join(name), content, files::PRIVATE))
        };
        ensure!(placing::install(store, draft, copy).await?, DATABASE_IN_USE);
        Ok(contents)
    }
}

async fn require_empty(store: &Store) -> Result<()> {
    let dir = &store.claim.dir;
    if !dir.journal_or_copy().exists() {
        ensure!(!store.has_ca().await?, DATABASE_IN_USE);
        placing::recover(dir)?;
    }
    let path = dir.path().display();
    for entry in dir.path().read_dir().with_context(|| format!("cannot read {path}"))? {
        let name = entry?.file_name().to_string_lossy().into_owned();
        // A new volume has the first, and an interrupted restore leaves the others.
        let is_litter = ["lost+found", ".tmp", placing::ABANDONED].iter().any(|start| name.starts_with(start));
        ensure!(is_litter, "{path} is not empty: it holds {name:?}; restore into a new directory");
    }
    Ok(())
}
