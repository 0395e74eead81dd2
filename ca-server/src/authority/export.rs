//! Writing the CA out as a Puppet Server cadir.

use super::custody::Custody;
use crate::files::{self, PRIVATE, PUBLIC};
use crate::ledger::{DataDir, Event, Snapshot};
use crate::migration::{cadir::Part, inventory_txt::Line};
use crate::pki::{keyfile, pem, request::Csr};
use anyhow::{Context, Result, ensure};
use pupca_policy::{Certname, Serial};
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

/// A file name holds 255 bytes, four of them for `.pem`.
const LONGEST_NAME: usize = 251;

pub struct Export {
    snapshot: Snapshot,
    inventory: String,
    /// Puppet Server's counter, which it reads as a signed 32-bit number. Our own serials are all above it.
    next_serial: u64,
}

impl Export {
    pub fn read(journal: &Path) -> Result<Self> {
        let (mut inventory, mut next_serial) = (String::new(), 2);
        let snapshot = Snapshot::read(journal, |record| {
            let (serial, step) = match &record.event {
                Event::Adopted { next_serial } => (*next_serial, 0),
                Event::Issued { .. } | Event::Inventoried { .. } | Event::Revoked(_) => (record.event.serial(), 1),
                _ => return Ok(()),
            };
            let small = serial.and_then(Serial::to_u64).filter(|serial| *serial < 1 << 31);
            next_serial = next_serial.max(small.map_or(0, |serial| serial + step));
            let (serial, not_before, not_after) = match &record.event {
                Event::Issued { identity, .. } => (identity.serial, identity.not_before, identity.not_after),
                Event::Inventoried { serial, not_before, not_after } => (*serial, *not_before, *not_after),
                _ => return Ok(()),
            };
            inventory += &Line { serial, not_before, not_after, name: record.name.clone() }.to_string();
            Ok(())
        })?;
        Ok(Self { snapshot, inventory, next_serial })
    }

    /// Writes it beside `target` and renames it into place. It gives the number of certificates.
    pub fn write(&self, target: &Path, crl: &[u8], dir: &DataDir, custody: &Custody) -> Result<usize> {
        let is_free = !target.exists() || target.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        ensure!(is_free, "{} is not empty; name a new directory", target.display());
        let chain = self.snapshot.state.ca.as_ref().context("the journal holds no CA")?.chain()?;
        let key = custody.local(dir, &chain.signer().key)?;
        std::fs::create_dir_all(files::parent(target))?;
        let staging = tempfile::tempdir_in(files::parent(target))?;
        let write = |path: &str, content: &[u8], mode| {
            let file = std::fs::File::options().write(true).create_new(true).mode(mode).open(staging.path().join(path));
            file.and_then(|mut file| file.write_all(content)).with_context(|| format!("cannot write {path}"))
        };
        write(Part::Bundle.path(), chain.bundle.as_bytes(), PUBLIC)?;
        write(Part::Crl.path(), crl, PUBLIC)?;
        write(Part::Inventory.path(), self.inventory.as_bytes(), PUBLIC)?;
        write(Part::Serial.path(), format!("{:04X}", self.next_serial).as_bytes(), PUBLIC)?;
        write(Part::Key.path(), keyfile::encode(&key).as_bytes(), PRIVATE)?;
        write("ca_pub.pem", pem::encode(pem::PUBLIC_KEY, chain.signer().key.spki()).as_bytes(), PUBLIC)?;
        if dir.root_key().exists() {
            let root_key = custody.load(&dir.root_key())?;
            write(Part::RootKey.path(), keyfile::encode(&root_key).as_bytes(), PRIVATE)?;
        }
        let write_node = |part: Part, name: &Certname, label, der| {
            if name.len() > LONGEST_NAME {
                tracing::warn!("{name} is too long for a file name, so Puppet Server cannot keep it on file");
                return Ok(());
            }
            write(&format!("{}/{name}.pem", part.path()), pem::encode(label, der).as_bytes(), PUBLIC)
        };
        [Part::Signed, Part::Request]
            .iter()
            .try_for_each(|part| std::fs::create_dir(staging.path().join(part.path())))?;
        for (name, node) in &self.snapshot.nodes {
            if let Some(current) = &node.current {
                write_node(Part::Signed, name, pem::CERTIFICATE, self.snapshot.der(current.place)?)?;
            }
            // One whose token was blanked no longer verifies. Its agent sends it again.
            let csr = node.pending.as_ref().map(|pending| anyhow::Ok(Csr::parse(self.snapshot.der(pending.place)?)?));
            if let Some(csr) = csr.transpose()?.filter(|csr| csr.key.verify(&csr.der).is_ok()) {
                write_node(Part::Request, name, pem::REQUEST, csr.der)?;
            }
        }
        std::fs::rename(staging.path(), target).with_context(|| format!("cannot create {}", target.display()))?;
        Ok(self.snapshot.nodes.values().filter(|node| node.current.is_some()).count())
    }
}
