//! Turning a Puppet Server cadir into a journal.

use super::create::{ACTOR, Fresh};
use super::{chain::installation, custody::Custody, enrol::requested};
use crate::ledger::{Change, Draft, Event, Revocation};
use crate::migration::cadir::{self, CaFiles, File, LAYOUT, Part, Source};
use crate::pki::{self, Crl, Signer, request::Csr};
use anyhow::{Context, Result};
use foldhash::HashMap;
use pupca_policy::{Certname, Serial, Time, hold::HoldCode, node::Origin};

/// Certificates checked and written at a time.
const BATCH: usize = 1000;
const REASON: &str = "adopted from Puppet Server";

pub(super) struct Adoption<'a> {
    pub custody: &'a Custody,
    /// The CA's key, if it is kept elsewhere than in the cadir.
    pub given: Option<&'a dyn Signer>,
    /// Ancestors' CRLs beyond those in the cadir.
    pub crls: Vec<Crl>,
    pub now: Time,
    pub progress: &'a dyn Fn(u64, u64),
}

/// For each serial, the name and expiry of what has it. Puppet Server has been known to give one serial twice.
type Holders = HashMap<Serial, Vec<(Option<Certname>, Time)>>;

impl Adoption<'_> {
    pub fn read(&self, source: Source, draft: &mut Draft) -> Result<Fresh> {
        let (mut ca, mut signed, mut requests) = (CaFiles::default(), Vec::new(), Vec::new());
        source.walk(&LAYOUT.map(|(part, _)| part), |file| {
            match file.part {
                Part::Signed => signed.push(file),
                Part::Request => requests.push(file),
                _ => ca.0.push(file),
            }
            Ok(())
        })?;
        let decode = |file: &File| file.parse(|text| self.custody.decode(text));
        let (key, root_key) = match self.given {
            Some(_) => (None, None),
            None => (Some(decode(ca.require(Part::Key)?)?), ca.get(Part::RootKey).map(decode).transpose()?),
        };
        let signer = self.given.or(key.as_ref().map(|key| key as &dyn Signer));
        let key_name = if key.is_some() { Part::Key.path() } else { "the key given" };
        let chain = ca.chain(signer.map(|signer| signer.public_key().id()));
        let mut chain = chain.with_context(|| format!("reading the CA whose key is {key_name}"))?;
        let crl = ca.crl(&mut chain)?;
        chain.merge_crls(&self.crls);
        if let Err(why) = chain.check(true, self.now) {
            tracing::warn!("the CA is adopted as it is, but {why}");
        }
        let counter = |text: &[u8]| String::from_utf8_lossy(text).trim_start_matches('\u{feff}').trim().parse();
        let next_serial = ca.get(Part::Serial).map(|file| file.parse(counter)).transpose()?;
        let inventory = ca.inventory()?;
        if inventory.is_empty() && !signed.is_empty() {
            tracing::warn!("inventory.txt is missing or empty, so certificates that are not on file cannot be revoked");
        }
        draft.push(ACTOR, &[installation(&chain, REASON), Event::Adopted { next_serial }.because(REASON)], self.now)?;

        // A stray copy of a certificate goes first, so that the file that Puppet Server would serve ends up on file.
        let (mut holders, mut proper, mut strays) = (Holders::default(), Vec::new(), Vec::new());
        for (done, files) in signed.chunks(BATCH).enumerate() {
            (self.progress)((done * BATCH) as u64, signed.len() as u64);
            let issued = cadir::verify_signed(files, chain.signer(), |file, name, identity, certificate| {
                let (held, hashes) = ((identity.serial, identity.not_after), pki::other_hashes(&certificate.der));
                let event = Event::Issued { identity, hashes, origin: Origin::Adopted, proven: false, token: None };
                (file.path == format!("signed/{name}.pem"), held, event.about(&name, REASON).with_der(certificate.der))
            })?;
            for (is_proper, (serial, not_after), change) in issued {
                let holders = holders.entry(serial).or_default();
                let holder = (change.name.clone(), not_after);
                if is_proper || !holders.contains(&holder) {
                    if is_proper { &mut proper } else { &mut strays }.push(change);
                    holders.push(holder);
                }
            }
        }
        let total = signed.len() as u64;
        drop(signed);
        let mut unfiled = Vec::new();
        for line in inventory {
            let holders = holders.entry(line.serial).or_default();
            if holders.iter().all(|(name, _)| *name != line.name) {
                holders.push((line.name.clone(), line.not_after));
                let event =
                    Event::Inventoried { serial: line.serial, not_before: line.not_before, not_after: line.not_after };
                unfiled.push(Change { name: line.name, ..event.because("known only from inventory.txt") });
            }
        }
        let number = crl.number.and_then(Serial::to_u64).unwrap_or(0).saturating_add(1);
        let advance = vec![Event::CrlAdvanced { number }.because(REASON)];
        for changes in [unfiled, strays, proper, revocations(&crl, &holders), pending(&requests)?, advance] {
            changes.chunks(BATCH).try_for_each(|changes| draft.push(ACTOR, changes, self.now))?;
        }
        (self.progress)(total, total);
        Ok(Fresh { chain, key, root_key })
    }
}

fn revocations(crl: &Crl, holders: &Holders) -> Vec<Change> {
    let (mut changes, mut listed) = (Vec::new(), foldhash::HashSet::default());
    for (serial, revoked_at) in crl.entries.iter().copied().filter(|(serial, _)| listed.insert(*serial)) {
        let holders = holders.get(&serial).map_or(&[][..], Vec::as_slice);
        let not_after = holders.iter().map(|(_, not_after)| *not_after).max();
        let revoked = Event::Revoked(Revocation { serial, revoked_at, not_after }).because(REASON);
        changes.extend(holders.iter().map(|(name, _)| Change { name: name.clone(), ..revoked.clone() }));
        changes.extend(holders.is_empty().then_some(revoked));
    }
    changes
}

fn pending(requests: &[File]) -> Result<Vec<Change>> {
    let mut changes = Vec::new();
    for file in requests {
        file.parse(|text| pki::pem::decode(pki::pem::REQUEST, text).and_then(Csr::parse))?;
        // Puppet Server stores a request before it checks it.
        match file.parse(|text| Csr::verified(text).and_then(|csr| Ok((Certname::strict(&csr.common_name)?, csr)))) {
            Ok((name, csr)) => {
                changes.push(requested(
                    &name,
                    &csr,
                    HoldCode::Adopted.because("It was pending on Puppet Server."),
                    false,
                ));
            }
            Err(why) => tracing::warn!("a request that could never be signed is left out: {why}"),
        }
    }
    Ok(changes)
}
