//! What the journal says, read without the index.

use crate::ledger::{Event, Head, Snapshot};
use crate::pki::{Certificate, Chain};
use anyhow::{Context, Result, ensure};
use foldhash::HashSet;
use pupca_policy::{Certname, Digest, Identity, Serial, node::Place};
use std::path::{Path, PathBuf};

pub struct Audit {
    path: PathBuf,
    pub snapshot: Snapshot,
    pub chain: Chain,
    issued: Vec<Issued>,
    /// The names and serials that changed while the server was being asked, about which it may have said either thing.
    pub late_names: HashSet<Certname>,
    pub late_serials: HashSet<Serial>,
}

struct Issued {
    seq: u64,
    name: Option<Certname>,
    identity: Identity,
    place: Option<Place>,
}

impl Audit {
    /// Follows the hash chain to its end. Records after `since` count as late.
    pub fn read(path: &Path, since: u64) -> Result<Self> {
        let (mut issued, mut late_names, mut late_serials) = (Vec::new(), HashSet::default(), HashSet::default());
        let snapshot = Snapshot::read(path, |record| {
            if let Event::Issued { identity, .. } | Event::ServingIssued { identity } = &record.event {
                let (name, identity) = (record.name.clone(), identity.clone());
                issued.push(Issued { seq: record.seq, name, identity, place: record.der });
            }
            if record.seq > since {
                late_names.extend(record.name.clone());
                late_serials.extend(record.event.serial());
            }
            Ok(())
        })?;
        let installed = snapshot.state.ca.as_ref();
        let chain =
            installed.with_context(|| format!("{}: line 1 (byte 0): it is cut off", path.display()))?.chain()?;
        Ok(Self { path: path.into(), snapshot, chain, issued, late_names, late_serials })
    }

    pub fn head(&self) -> Head {
        self.snapshot.state.head
    }

    pub fn holds(&self, hash: Digest<32>) -> Result<bool> {
        Ok(hash == self.head().hash || super::holds(&self.path, self.head().seq, hash)?)
    }

    /// Meaningful only while nothing else has the data directory.
    pub fn torn_write(&self) -> Result<Option<String>> {
        let Head { seq, length, .. } = self.head();
        let extra = self.path.metadata()?.len().saturating_sub(length);
        Ok((extra > 0).then(|| {
            format!(
                "{}: line {} (byte {length}): a torn write of {extra} bytes, as a crash leaves; the next start drops it",
                self.path.display(),
                seq + 1
            )
        }))
    }

    pub fn certificates(&self) -> usize {
        self.issued.len()
    }

    /// A fault for each certificate that the CA did not sign, or that is not what its record says.
    pub fn check_certificates(&self) -> Vec<String> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let fault = |issued: &Issued| Some(format!("record {}: {:#}", issued.seq, self.check(issued).err()?));
        std::thread::scope(|scope| {
            let shares = self.issued.chunks(self.issued.len().div_ceil(cores).max(1));
            let threads: Vec<_> =
                shares.map(|share| scope.spawn(move || share.iter().filter_map(fault).collect::<Vec<_>>())).collect();
            let joined = threads.into_iter().map(|thread| thread.join());
            joined.flat_map(|faults| faults.unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
        })
    }

    fn check(&self, issued: &Issued) -> Result<()> {
        let certificate = Certificate::parse(self.snapshot.der(issued.place.context("it has no certificate")?)?)?;
        let ca = self.chain.signer();
        ensure!(certificate.is_issued_by(ca), "its certificate was not signed by {:?}", ca.common_name);
        let is_for_name = issued.name.as_ref().is_none_or(|name| certificate.certname().is_ok_and(|own| own == *name));
        ensure!(
            is_for_name && certificate.identity(ca.key.id()) == issued.identity,
            "its certificate is not the one that it describes"
        );
        Ok(())
    }
}
