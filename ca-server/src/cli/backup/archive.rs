//! The backup's format, a gzipped tar file: see docs/storage.md.

use crate::files;
use anyhow::{Context, Result, ensure};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use pupca_policy::{Digest, Time};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::io::{self, Read, Write};

/// The version of the backup's format.
const FORMAT: u32 = 1;
/// The first two bytes of a gzip file.
pub const MAGIC: [u8; 2] = [0x1f, 0x8b];
/// Room for the last-seen times of a million nodes.
const MAX_SMALL_FILE: u64 = 256 << 20;

const MANIFEST: &str = "manifest.json";
const JOURNAL: &str = "journal.jsonl";
pub const LAST_SEEN: &str = "last-seen.json";
/// The files that are copied as they are, by their paths in the data directory and in the archive.
pub const COPIED: [&str; 3] = ["rules.json", "keys/ca.key", "keys/root.key"];

#[derive(Serialize, Deserialize)]
pub struct Manifest {
    format: u32,
    pub created_at: Time,
    /// The journal's last record.
    pub head_seq: u64,
    pub head_hash: Digest<32>,
}

/// All of a backup but its journal.
pub struct Contents {
    pub manifest: Manifest,
    pub files: BTreeMap<&'static str, Vec<u8>>,
}

impl Contents {
    pub fn new(created_at: Time, head_seq: u64, head_hash: Digest<32>) -> Self {
        Self { manifest: Manifest { format: FORMAT, created_at, head_seq, head_hash }, files: BTreeMap::new() }
    }

    /// Writes the archive, with the first `length` bytes of `journal`.
    pub fn write(&self, journal: impl Read, length: u64, out: impl Write) -> io::Result<()> {
        let mut archive = tar::Builder::new(GzEncoder::new(out, Compression::fast()));
        let mut add = |path: &str, size: u64, content: &mut dyn Read| {
            let mut header = tar::Header::new_gnu();
            header.set_size(size);
            header.set_mode(files::PRIVATE);
            header.set_mtime(self.manifest.created_at.0.max(0).unsigned_abs());
            archive.append_data(&mut header, path, content.take(size))
        };
        let manifest = serde_json::to_vec_pretty(&self.manifest)?;
        for (path, content) in [(&MANIFEST, &manifest)].into_iter().chain(&self.files) {
            add(path, content.len() as u64, &mut &content[..])?;
        }
        add(JOURNAL, length, &mut { journal })?;
        archive.into_inner()?.finish()?.flush()
    }

    /// Reads an archive to its end, where its checksum is. Nothing that `journal` made of it is sound unless this succeeds.
    pub fn read<T>(from: impl Read, journal: impl FnOnce(&mut dyn Read) -> Result<T>) -> Result<(Self, T)> {
        const DAMAGED: &str = "it is damaged or cut off";
        const FOREIGN: &str = "it is damaged, or is not a backup that `pupca backup` wrote";
        let mut archive = tar::Archive::new(GzDecoder::new(from));
        let mut entries = archive.entries()?;
        let first = entries.next().context(FOREIGN)?.context(FOREIGN)?;
        ensure!(*first.path_bytes() == *MANIFEST.as_bytes(), FOREIGN);
        let manifest: serde_json::Value = serde_json::from_slice(&small(first).context(DAMAGED)?).context(FOREIGN)?;
        // A later manifest may have other members.
        let version = manifest["format"].as_u64().context(FOREIGN)?;
        ensure!(
            version <= FORMAT.into(),
            "it has format version {version}, and this pupca knows only version {FORMAT}; use a newer pupca"
        );
        let mut contents =
            Self { manifest: serde_json::from_value(manifest).context(FOREIGN)?, files: BTreeMap::new() };
        let (mut journal, mut made) = (Some(journal), None);
        for entry in entries {
            let mut entry = entry.context(DAMAGED)?;
            let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
            if let Some(take) = journal.take_if(|_| path == JOURNAL) {
                let mut watched = Watched { from: entry, failed: false };
                let taken = take(&mut watched);
                made = Some(if watched.failed { taken.context(DAMAGED) } else { taken.context(JOURNAL) }?);
            } else {
                let known = COPIED.into_iter().chain([LAST_SEEN]).find(|known| *known == path);
                let known = known.with_context(|| format!("it holds {path:?}, which no backup does"))?;
                contents.files.insert(known, small(&mut entry).context(DAMAGED)?);
            }
        }
        io::copy(&mut archive.into_inner(), &mut io::sink()).context(DAMAGED)?;
        Ok((contents, made.context(DAMAGED)?))
    }
}

fn small(entry: impl Read) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    entry.take(MAX_SMALL_FILE).read_to_end(&mut bytes)?;
    ensure!((bytes.len() as u64) < MAX_SMALL_FILE, "a file in it is too large");
    Ok(bytes)
}

/// Tells a fault in the archive from one in the disk that it is copied to.
struct Watched<R> {
    from: R,
    failed: bool,
}

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.from.read(buffer).inspect_err(|_| self.failed = true)
    }
}
