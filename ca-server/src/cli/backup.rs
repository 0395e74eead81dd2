//! `pupca backup`.

pub(super) mod archive;

use super::{Context, Exit, client::Client, output};
use crate::files;
use crate::http::api::model::{CaStatus, CheckIn};
use crate::ledger::{Sighting, record};
use anyhow::{Context as _, Result, ensure};
use archive::Contents;
use pupca_policy::Certname;
use std::fs::{File, Permissions};
use std::io::{BufReader, IsTerminal, Read};
use std::os::fd::AsFd;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

/// Write all that a restore needs to one file, whether or not the server runs. It holds the private keys
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pupca backup /var/backups/pupca.tar.gz
  kubectl exec pupca-0 -- pupca backup - > pupca.tar.gz")]
pub struct Args {
    /// Where to write it, or - for standard output. An earlier backup there is replaced in one step
    file: PathBuf,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        cx.require_local()?;
        let (client, spinner) = (cx.client().await?, output::spinner("Backing up"));
        // A replica catches up before it answers. All up to this record is durable, and the backup ends there.
        let status: CaStatus = client.get("/api/v1/ca").await?;
        let mut contents = Contents::new(status.now, status.head_seq, status.head_hash.parse()?);
        contents.files.insert(archive::LAST_SEEN, last_seen(&client).await?);
        cx.release().await;
        for name in archive::COPIED.into_iter().filter(|name| cx.dir.path().join(name).exists()) {
            contents.files.insert(name, files::read(&cx.dir.path().join(name))?);
        }
        let path = cx.dir.journal_or_copy();
        let length = measure(&path, status.head_seq).with_context(|| path.display().to_string())?;
        let journal = File::open(&path)?;
        let write = |out: &File| contents.write(journal, length, out);
        let is_stdout = ["-", "/dev/stdout"].map(Path::new).contains(&self.file.as_path());
        let written = if is_stdout {
            stream(std::io::stdout().as_fd().try_clone_to_owned()?.into(), write)
        } else {
            save(&self.file, write)
        };
        written.with_context(|| format!("cannot write {}", self.file.display()))?;
        drop(spinner);

        if !cx.dir.ca_key().exists() {
            output::note("The CA's key is kept outside the data directory, so this backup does not hold it.");
        }
        let done = format!("Backed up {}. Head: {}", output::count(status.head_seq, "record"), status.head_hash);
        match (is_stdout || self.file.starts_with("/dev") && !self.file.is_file(), cx.globals.json) {
            (true, _) => output::note(done),
            (false, true) => output::json(&contents.manifest)?,
            (false, false) => output::say(done)?,
        }
        Ok(Exit::Done)
    }
}

/// The server saves these only now and then, so they are asked for rather than read from its file.
async fn last_seen(client: &Client) -> Result<Vec<u8>> {
    #[derive(serde::Deserialize)]
    struct Node {
        certname: Certname,
        check_in: Option<CheckIn>,
    }
    let sighting = |Node { certname, check_in }| {
        let CheckIn { last_seen: at, crl_number, .. } = check_in?;
        Some((certname, Sighting { at, crl_number: crl_number.map(|number| number.0) }))
    };
    Ok(serde_json::to_vec(&client.gather::<_, _, Vec<_>>(sighting).await?)?)
}

/// Checks the journal, so that no damage is backed up, and gives its length through record `seq`.
fn measure(journal: &Path, seq: u64) -> Result<u64> {
    let mut length = None;
    record::scan(BufReader::new(File::open(journal)?), |records, _| {
        let last = records.iter().find(|record| record.seq == seq);
        length = length.or(last.map(|record| record.line.offset + u64::from(record.line.length)));
        Ok(())
    })?;
    length.with_context(|| format!("it lacks record {seq}, which the server has"))
}

fn save(path: &Path, write: impl FnOnce(&File) -> std::io::Result<()>) -> Result<()> {
    if path.exists() && !path.is_file() || path.starts_with("/dev/fd") {
        return stream(File::options().write(true).truncate(true).mode(files::PRIVATE).open(path)?, write);
    }
    let mut start = Vec::new();
    if let Ok(old) = File::open(path) {
        old.take(2).read_to_end(&mut start)?;
    }
    ensure!(archive::MAGIC.starts_with(&start), "it exists and is not a backup; name another file");
    // A link is followed, not replaced.
    let path = &path.canonicalize().unwrap_or_else(|_| path.into());
    let new = tempfile::NamedTempFile::new_in(files::parent(path))?;
    stream(new.reopen()?, write)?;
    new.persist(path)?;
    Ok(files::sync(files::parent(path))?)
}

/// Writes to a pipe, or to a file that is open already.
fn stream(out: File, write: impl FnOnce(&File) -> std::io::Result<()>) -> Result<()> {
    ensure!(
        !out.is_terminal(),
        "it is a terminal, which would garble the backup; redirect it, and run kubectl without -t"
    );
    let is_file = out.metadata()?.is_file();
    if is_file && let Err(error) = out.set_permissions(Permissions::from_mode(files::PRIVATE)) {
        tracing::warn!("the backup could not be made private: {error}");
    }
    write(&out)?;
    Ok(if is_file { out.sync_all() } else { Ok(()) }?)
}
