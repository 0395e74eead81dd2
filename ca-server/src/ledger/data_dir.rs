//! The files in the data directory, and the lock that gives it to one process.

use crate::files;
use anyhow::{Context, Result};
use std::fs::{File, TryLockError};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone)]
pub struct DataDir(PathBuf);

/// The data directory, held by this process until dropped.
#[derive(Debug)]
pub struct Claim {
    pub dir: DataDir,
    _lock: File,
}

/// A path to the admin socket. It is valid while this value lives.
pub struct SocketPath {
    pub path: PathBuf,
    _dir: File,
}

impl DataDir {
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self(path.into())
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn journal(&self) -> PathBuf {
        self.0.join("journal.jsonl")
    }

    /// A replica's copy of the journal in the database. Its own name keeps it from ever being served as a second CA.
    pub fn journal_copy(&self) -> PathBuf {
        self.0.join("journal-copy.jsonl")
    }

    /// Whichever of the two this directory has.
    pub fn journal_or_copy(&self) -> PathBuf {
        Some(self.journal_copy()).filter(|copy| copy.exists()).unwrap_or_else(|| self.journal())
    }

    pub fn index(&self) -> PathBuf {
        self.0.join("index")
    }

    pub fn last_seen(&self) -> PathBuf {
        self.0.join("last-seen.json")
    }

    /// The settings of the last `serve`, for commands that run while no server does.
    pub fn rules(&self) -> PathBuf {
        self.0.join("rules.json")
    }

    pub fn bundle(&self) -> PathBuf {
        self.0.join("ca.pem")
    }

    /// The last CRL that a remote signer signed.
    pub fn signed_crl(&self) -> PathBuf {
        self.0.join("crl.der")
    }

    pub fn keys(&self) -> PathBuf {
        self.0.join("keys")
    }

    pub fn ca_key(&self) -> PathBuf {
        self.keys().join("ca.key")
    }

    pub fn root_key(&self) -> PathBuf {
        self.keys().join("root.key")
    }

    /// A serving certificate with its key.
    pub fn serving_key(&self, key_type: &str) -> PathBuf {
        self.0.join(format!("serving-{key_type}.pem"))
    }

    pub fn socket(&self) -> std::io::Result<SocketPath> {
        /// `sun_path` holds 104 bytes on the BSDs and 108 on Linux.
        const LONGEST: usize = 100;
        let (dir, path) = (File::open(&self.0)?, self.0.join("admin.sock"));
        let short = || format!("/proc/self/fd/{}/admin.sock", dir.as_raw_fd()).into();
        Ok(SocketPath { path: if path.as_os_str().len() > LONGEST { short() } else { path }, _dir: dir })
    }

    /// Whether a server answers on the admin socket.
    pub fn is_served(&self) -> bool {
        self.socket().and_then(|socket| std::os::unix::net::UnixStream::connect(&socket.path)).is_ok()
    }

    /// Creates the directory if need be, and takes it. `None` if another process has it.
    pub fn claim(&self) -> Result<Option<Claim>> {
        files::create_private_dir(&self.0)?;
        let lock = File::open(&self.0).with_context(|| format!("cannot open {}", self.0.display()))?;
        match lock.try_lock() {
            Ok(()) => Ok(Some(Claim { dir: self.clone(), _lock: lock })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(error)) => Err(error).with_context(|| format!("cannot lock {}", self.0.display())),
        }
    }
}
