//! A cadir as a tar archive, plain or gzipped. It is read as a stream, and nothing is ever unpacked to disk.

use super::cadir::{File, LAYOUT, PUBLIC_PARTS, Part, Source, fault, is_node_file};
use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use pupca_policy::Invalid;
use std::cell::Cell;
use std::io::{self, BufReader, Read, Write};
use std::path::{Component, Path};

/// A real cadir shrinks to about a quarter.
const MAX_RATIO: u64 = 40;
const FREE_BYTES: u64 = 8 << 20;
/// Room for a million certificates.
const MAX_BYTES: u64 = 4 << 30;
/// The most that may stand between two files. The tar library holds long names in memory.
const MAX_HEADERS: u64 = 1 << 20;
/// How an error of [`pack`] begins when the fault is the receiver's.
pub const UNSENT: &str = "the cadir cannot be sent";
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Counts what is read, and fails when `check` objects to the count.
struct Metered<'a, R, F> {
    inner: R,
    count: &'a Cell<u64>,
    check: F,
}

impl<R: Read, F: Fn(u64) -> Option<&'static str>> Read for Metered<'_, R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let size = self.inner.read(buffer)?;
        self.count.set(self.count.get() + size as u64);
        (self.check)(self.count.get()).map_or(Ok(size), |why| Err(io::Error::other(why)))
    }
}

/// Which part of a cadir the path is, the cadir's own path, and the path within it.
fn classify(path: &Path) -> Result<Option<(Part, String, String)>, Invalid> {
    if path.components().any(|component| component == Component::ParentDir) {
        return Err(fault(path.display(), "a path in the tarball may not hold \"..\""));
    }
    let words: Vec<_> = path.iter().map(|word| word.to_string_lossy()).filter(|word| word != ".").collect();
    Ok(LAYOUT.into_iter().find_map(|(part, name)| {
        let (cadir, within) = words.split_at(words.len().checked_sub(1 + usize::from(part.is_directory()))?);
        let fits = within[0] == name && within.get(1).is_none_or(|file| is_node_file(file));
        fits.then(|| (part, cadir.join("/"), within.join("/")))
    }))
}

pub(super) fn walk(
    mut reader: impl Read,
    wanted: &[Part],
    mut each: impl FnMut(File) -> Result<(), Invalid>,
) -> Result<(), Invalid> {
    let broken = |error: io::Error| fault("the tarball cannot be read", error);
    let mut magic = [0; 2];
    reader.read_exact(&mut magic).map_err(broken)?;
    let (packed, unpacked, entry_end) = (Cell::new(0), Cell::new(0), Cell::new(0u64));
    let raw = Metered { inner: BufReader::new(magic.chain(reader)), count: &packed, check: |_| None };
    let inner: Box<dyn Read> = if magic == GZIP_MAGIC { Box::new(MultiGzDecoder::new(raw)) } else { Box::new(raw) };
    let check = |count| match count {
        MAX_BYTES.. => Some("it expands to over 4 GiB"),
        _ if count > FREE_BYTES + MAX_RATIO * packed.get() => Some("it expands to over 40 times its size"),
        _ if count > entry_end.get().saturating_add(MAX_HEADERS) => Some("it has over 1 MiB between two files"),
        _ => None,
    };
    let mut archive = tar::Archive::new(Metered { inner, count: &unpacked, check });
    let mut only_cadir = None;
    for entry in archive.entries().map_err(broken)? {
        let entry = entry.map_err(broken)?;
        entry_end.set(unpacked.get().saturating_add(entry.size()));
        let found = classify(&entry.path().map_err(broken)?)?.filter(|(part, ..)| wanted.contains(part));
        let Some((part, cadir, path)) = found else { continue };
        if *only_cadir.get_or_insert_with(|| cadir.clone()) != cadir {
            return Err(fault(cadir, "the tarball holds more than one cadir"));
        }
        if !entry.header().entry_type().is_file() {
            return Err(fault(path, "it is not a regular file; make the tarball with `tar --dereference`"));
        }
        each(File::read(part, path, entry.size(), entry)?)?;
    }
    // An archive ends with two empty blocks, of which the library has read one. This also checks gzip's trailer.
    match io::copy(&mut archive.into_inner(), &mut io::sink()).map_err(broken)? {
        0 => Err(fault("the tarball cannot be read", "it is cut off")),
        _ => Ok(()),
    }
}

/// Writes a tarball of the files that an import needs, so that no private key leaves the machine. If it fails, what it
/// wrote is no whole archive.
pub fn pack(source: Source, out: impl Write, progress: impl Fn()) -> Result<(), Invalid> {
    let unsent = |error: io::Error| fault(UNSENT, error);
    // Dropping either writer would end the archive as if it were whole.
    let mut archive = std::mem::ManuallyDrop::new(tar::Builder::new(GzEncoder::new(out, Compression::fast())));
    source.walk(PUBLIC_PARTS, |file| {
        let mut header = tar::Header::new_gnu();
        header.set_size(file.bytes.len() as u64);
        progress();
        archive.append_data(&mut header, &file.path, file.bytes.as_slice()).map_err(unsent)
    })?;
    std::mem::ManuallyDrop::into_inner(archive).into_inner().and_then(GzEncoder::finish).map(drop).map_err(unsent)
}
