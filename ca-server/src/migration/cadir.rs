//! Reading a Puppet Server cadir, from a directory or a tarball.

use super::{inventory_txt, tarball};
use crate::pki::{Certificate, Chain, Crl};
use pupca_policy::{Certname, Identity, Invalid, KeyId, printable};
use std::io::Read;
use std::path::{Path, PathBuf};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Part {
    Bundle,
    Crl,
    Inventory,
    Serial,
    Key,
    RootKey,
    Signed,
    Request,
}

/// Where each part is in a cadir. The bundle comes first, so that certificates can be checked as they are read.
pub const LAYOUT: [(Part, &str); 8] = [
    (Part::Bundle, "ca_crt.pem"),
    (Part::Crl, "ca_crl.pem"),
    (Part::Inventory, "inventory.txt"),
    (Part::Serial, "serial"),
    (Part::Key, "ca_key.pem"),
    (Part::RootKey, "root_key.pem"),
    (Part::Signed, "signed"),
    (Part::Request, "requests"),
];

/// All that a legacy import reads. No private key is among them.
pub const PUBLIC_PARTS: &[Part] = &[Part::Bundle, Part::Crl, Part::Inventory, Part::Signed];

pub struct File {
    pub part: Part,
    /// Relative to the cadir.
    pub path: String,
    pub bytes: Vec<u8>,
}

pub enum Source {
    Directory(PathBuf),
    Tarball(Box<dyn Read + Send>),
}

impl Part {
    pub fn path(self) -> &'static str {
        LAYOUT.iter().find(|(part, _)| *part == self).map_or("", |(_, path)| path)
    }

    pub(super) fn is_directory(self) -> bool {
        matches!(self, Self::Signed | Self::Request)
    }

    /// The two lists have room for a million certificates.
    fn limit(self) -> u64 {
        if matches!(self, Self::Crl | Self::Inventory) { 128 << 20 } else { 1 << 20 }
    }
}

/// Whether a file in `signed` or `requests` is Puppet's, rather than an editor's or an archiver's.
pub(super) fn is_node_file(name: &str) -> bool {
    name.ends_with(".pem") && !name.starts_with('.')
}

pub(super) fn fault(path: impl std::fmt::Display, why: impl std::fmt::Display) -> Invalid {
    Invalid(printable(&format!("{path}: {why:#}")).into())
}

impl File {
    pub(super) fn read(part: Part, path: String, size: u64, mut from: impl Read) -> Result<Self, Invalid> {
        if size > part.limit() {
            return Err(fault(path, format_args!("it is over {} MiB", part.limit() >> 20)));
        }
        let mut bytes = Vec::new();
        from.read_to_end(&mut bytes).map_err(|error| fault(&path, error))?;
        Ok(Self { part, path, bytes })
    }

    /// Parses it, naming it in any error.
    pub fn parse<T, E: std::fmt::Display>(&self, parse: impl FnOnce(&[u8]) -> Result<T, E>) -> Result<T, Invalid> {
        parse(&self.bytes).map_err(|why| fault(&self.path, why))
    }
}

impl Source {
    /// A cadir, a directory with one in `ca`, a tarball, or `-` for a tarball on standard input.
    pub fn open(path: &Path) -> Result<Self, Invalid> {
        if path == Path::new("-") {
            return Ok(Self::Tarball(Box::new(std::io::stdin())));
        }
        if !path.is_dir() {
            return Ok(Self::Tarball(Box::new(
                std::fs::File::open(path).map_err(|error| fault(path.display(), error))?,
            )));
        }
        let cadir = [path.into(), path.join("ca")].into_iter().find(|dir| dir.join(Part::Bundle.path()).exists());
        cadir.map(Self::Directory).ok_or_else(|| fault(path.display(), "it is not a cadir: it has no ca_crt.pem"))
    }

    /// Hands `each` the files of the wanted parts. Others are not read.
    pub fn walk(self, wanted: &[Part], mut each: impl FnMut(File) -> Result<(), Invalid>) -> Result<(), Invalid> {
        let dir = match self {
            Self::Tarball(reader) => return tarball::walk(reader, wanted, each),
            Self::Directory(dir) => dir,
        };
        for (part, path) in LAYOUT.into_iter().filter(|(part, _)| wanted.contains(part)) {
            if !dir.join(path).try_exists().map_err(|error| fault(path, error))? {
                continue;
            }
            let mut paths = vec![path.to_owned()];
            if part.is_directory() {
                let entries = std::fs::read_dir(dir.join(path)).and_then(Iterator::collect::<Result<Vec<_>, _>>);
                let names = entries.map_err(|error| fault(path, error))?.into_iter().map(|entry| entry.file_name());
                let names = names.map(|name| name.to_string_lossy().into_owned()).filter(|name| is_node_file(name));
                paths = names.map(|name| format!("{path}/{name}")).collect();
                paths.sort_unstable();
            }
            for path in paths {
                let opened = std::fs::File::open(dir.join(&path)).and_then(|file| Ok((file.metadata()?.len(), file)));
                let (size, file) = opened.map_err(|error| fault(&path, error))?;
                each(File::read(part, path, size, file)?)?;
            }
        }
        Ok(())
    }
}

/// The files of a cadir that describe the CA itself.
#[derive(Default)]
pub struct CaFiles(pub Vec<File>);

impl CaFiles {
    pub fn get(&self, part: Part) -> Option<&File> {
        self.0.iter().rfind(|file| file.part == part)
    }

    pub fn require(&self, part: Part) -> Result<&File, Invalid> {
        self.get(part).ok_or_else(|| Invalid(format!("the cadir has no {}", part.path())))
    }

    pub fn chain(&self, signer: Option<KeyId>) -> Result<Chain, Invalid> {
        self.require(Part::Bundle)?.parse(|bundle| Chain::parse(bundle, signer))
    }

    /// The signing CA's own CRL. Its ancestors' go into `chain`.
    pub fn crl(&self, chain: &mut Chain) -> Result<Crl, Invalid> {
        self.require(Part::Crl)?.parse(|text| chain.take_crls(text))
    }

    pub fn inventory(&self) -> Result<Vec<inventory_txt::Line>, Invalid> {
        self.get(Part::Inventory).map_or(Ok(Vec::new()), |file| file.parse(inventory_txt::parse))
    }
}

/// Parses files of `signed` and checks their signatures, on every core. `keep` picks what is needed of each.
pub fn verify_signed<T: Send>(
    files: &[File],
    issuer: &Certificate,
    keep: impl Fn(&File, Certname, Identity, Certificate) -> T + Sync,
) -> Result<Vec<T>, Invalid> {
    let verify = |file: &File| {
        file.parse(|text| {
            let certificate = Certificate::parse_all(text)?.swap_remove(0);
            if certificate.is_ca {
                return Ok(None);
            }
            let verified = certificate.verified(issuer);
            let (name, identity) = verified
                .map_err(|why| format!("{why}; repair the file or move it out of the cadir"))
                .map_err(Invalid)?;
            Ok::<_, Invalid>(Some(keep(file, name, identity, certificate)))
        })
    };
    let share = files.len().div_ceil(std::thread::available_parallelism().map_or(1, usize::from)).max(1);
    std::thread::scope(|scope| {
        let workers: Vec<_> =
            files.chunks(share).map(|files| scope.spawn(|| files.iter().map(verify).collect::<Vec<_>>())).collect();
        let results = workers
            .into_iter()
            .flat_map(|worker| worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        results.filter_map(Result::transpose).collect()
    })
}
