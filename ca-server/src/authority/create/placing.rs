//! Putting a new journal and its keys in place. The keys go first, so that no journal is ever without them.

use crate::files;
use crate::ledger::{DataDir, Draft, Store};
use anyhow::{Context, Result};
use std::path::PathBuf;

/// The start of the name of a folder with the keys of a CA that was never finished.
pub const ABANDONED: &str = "keys-abandoned-";

/// It exists from before the keys are written until the journal is in place.
fn marker(dir: &DataDir) -> PathBuf {
    dir.path().join("unfinished")
}

/// Runs `write_keys`, then installs `draft`. False if the store had a journal already.
pub async fn install(store: &Store, draft: Draft<'_>, write_keys: impl FnOnce() -> Result<()>) -> Result<bool> {
    let dir = &store.claim.dir;
    let prepared =
        files::replace(&marker(dir), "", files::PRIVATE).and_then(|()| files::create_private_dir(&dir.keys()));
    let written = prepared.and_then(|()| write_keys());
    let was_written = written.is_ok();
    let installed = async { written.map(|()| draft)?.install().await }.await;
    match installed {
        Ok(true) => _ = std::fs::remove_file(marker(dir)),
        // The journal may be in place, or committed, all the same. Then its keys must stay.
        Err(_) if was_written && (store.database.is_some() || dir.journal().exists()) => {}
        _ => {
            [dir.ca_key(), dir.root_key()].iter().for_each(|key| _ = std::fs::remove_file(key));
            _ = std::fs::remove_dir(dir.keys());
            _ = forget(dir);
        }
    }
    installed
}

/// In a store without a CA, clears away what a killed [`install`] left. Keys are set aside, never deleted.
pub fn recover(dir: &DataDir) -> Result<()> {
    if !marker(dir).exists() || dir.bundle().exists() {
        return Ok(());
    }
    if dir.keys().exists() {
        let aside = dir.path().join(format!("{ABANDONED}{}", super::suffix()));
        std::fs::rename(dir.keys(), &aside).with_context(|| format!("cannot create {}", aside.display()))?;
        tracing::warn!("an earlier attempt was interrupted; its keys are now in {}", aside.display());
    }
    forget(dir)
}

fn forget(dir: &DataDir) -> Result<()> {
    [dir.rules(), dir.last_seen()].iter().for_each(|file| _ = std::fs::remove_file(file));
    std::fs::remove_file(marker(dir)).with_context(|| format!("cannot remove {}", marker(dir).display()))
}
