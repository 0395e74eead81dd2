//! Reading and writing whole files, with errors that name them.

use anyhow::{Context, Result};
use std::fs::{DirBuilder, File, Permissions};
use std::io::Write;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;

pub const PRIVATE: u32 = 0o600;
pub const PUBLIC: u32 = 0o644;

pub fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// Reads a file and parses it.
pub fn load<T, E: Into<anyhow::Error>>(path: &Path, parse: impl FnOnce(&[u8]) -> Result<T, E>) -> Result<T> {
    parse(&read(path)?).map_err(Into::into).with_context(|| path.display().to_string())
}

/// UTF-8 text, without any byte-order mark.
pub fn read_text(path: &Path) -> Result<String> {
    load(path, |bytes| {
        str::from_utf8(bytes).map(|text| text.trim_start_matches('\u{feff}').into()).context("not UTF-8")
    })
}

pub fn parent(path: &Path) -> &Path {
    path.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

/// Replaces a file in one step, and durably.
pub fn replace(path: &Path, content: impl AsRef<[u8]>, mode: u32) -> Result<()> {
    let write = || {
        let mut file = tempfile::Builder::new().permissions(Permissions::from_mode(mode)).tempfile_in(parent(path))?;
        file.write_all(content.as_ref())?;
        file.as_file().sync_all()?;
        file.persist(path)?;
        sync(parent(path))
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}

/// Like [`replace`], but leaves a file alone if it is right already.
pub fn update(path: &Path, content: impl AsRef<[u8]>, mode: u32) -> Result<()> {
    if std::fs::read(path).is_ok_and(|old| old == content.as_ref()) { Ok(()) } else { replace(path, content, mode) }
}

/// Makes a file, or a directory's list of names, durable.
pub fn sync(path: &Path) -> std::io::Result<()> {
    File::open(path)?.sync_all()
}

pub fn create_private_dir(path: &Path) -> Result<()> {
    let created = DirBuilder::new().recursive(true).mode(0o700).create(path);
    created.with_context(|| format!("cannot create {}", path.display()))
}
