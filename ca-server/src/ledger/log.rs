//! The file of journal lines, which every back end keeps on the local disk.

use crate::files;
use anyhow::{Context, Result};
use std::fs::{File, OpenOptions};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

/// Large enough that reading a whole journal is not bound by system calls, and small enough to stay in cache.
const READ_BUFFER: usize = 128 << 10;

pub struct Log {
    file: File,
    pub path: PathBuf,
    length: u64,
    /// The CRC-32 of the whole file. Checking it at start finds damage far faster than following the hash chain.
    checksum: crc32fast::Hasher,
    /// A failed write may have left bytes past `length`.
    ragged: bool,
}

impl Log {
    pub fn open(path: &Path) -> Result<Self> {
        let open = || {
            let file = OpenOptions::new()
                .read(true)
                .write(true)
                .create(true)
                .truncate(false)
                .mode(files::PRIVATE)
                .open(path)?;
            let mut log = Self { file, path: path.into(), length: 0, checksum: Default::default(), ragged: false };
            // A process that was killed may have written records that it never synced, and they are about to be served.
            log.sync()?;
            log.measure()?;
            io::Result::Ok(log)
        };
        open().with_context(|| format!("cannot open {}", path.display()))
    }

    fn measure(&mut self) -> io::Result<()> {
        (self.length, self.checksum) = Default::default();
        let mut reader = self.reader()?;
        while let chunk @ [_, ..] = reader.fill_buf()? {
            let size = chunk.len();
            self.checksum.update(chunk);
            self.length += size as u64;
            reader.consume(size);
        }
        Ok(())
    }

    pub fn reader(&self) -> io::Result<BufReader<File>> {
        Ok(BufReader::with_capacity(READ_BUFFER, File::open(&self.path)?))
    }

    pub fn length(&self) -> u64 {
        self.length
    }

    pub fn checksum(&self) -> u32 {
        self.checksum.clone().finalize()
    }

    /// Drops a torn write.
    pub fn truncate(&mut self, length: u64) -> io::Result<()> {
        self.file.set_len(length)?;
        self.file.sync_data()?;
        self.measure()
    }

    /// Adds all of `lines` or none.
    pub fn append(&mut self, lines: &[u8], durable: bool) -> io::Result<()> {
        self.trim()?;
        self.ragged = true;
        let written =
            self.file.write_all_at(lines, self.length).and_then(|()| if durable { self.sync() } else { Ok(()) });
        if written.is_err() {
            // If this fails too, the next append tries again before it writes.
            _ = self.trim();
            return written;
        }
        self.ragged = false;
        self.length += lines.len() as u64;
        self.checksum.update(lines);
        Ok(())
    }

    /// Finds out whether appends work again. What it writes has no newline, so after a crash it is a torn write.
    pub fn probe(&mut self) -> io::Result<()> {
        self.trim()?;
        self.ragged = true;
        let written = self.file.write_all_at(&[b' '; 16 << 10], self.length).and_then(|()| self.sync());
        written.and(self.trim())
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }

    pub fn trim(&mut self) -> io::Result<()> {
        if self.ragged {
            self.file.set_len(self.length)?;
            self.sync()?;
            self.ragged = false;
        }
        Ok(())
    }
}
