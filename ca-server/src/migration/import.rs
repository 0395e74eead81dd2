//! Putting a legacy cadir's identities on record.

use super::Error;
use super::cadir::{self, CaFiles, PUBLIC_PARTS, Part, Source};
use crate::ledger::{Event, Ledger};
use crate::pki::{Chain, Crl};
use foldhash::{HashMap, HashSet};
use pupca_policy::{Certname, Identity, Invalid, KeyId, Node, approval::BACKDATE};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// Certificates held in memory before they are checked and reduced to their facts.
const BATCH: usize = 2048;

/// A legacy cadir, read and checked.
pub struct Legacy {
    chain: Chain,
    crl: Crl,
    /// Each name's certificates, oldest first.
    names: BTreeMap<Certname, Vec<Identity>>,
}

#[derive(Debug, Clone, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Imported {
    pub subject: String,
    #[schema(value_type = String)]
    pub key_id: KeyId,
    /// The certnames in the cadir.
    pub names: usize,
    /// Those whose record changed.
    pub updated: usize,
    pub newly_revoked: usize,
}

impl Legacy {
    pub fn read(source: Source) -> Result<Self, Invalid> {
        let (mut ca, mut unchecked, mut found) = (CaFiles::default(), Vec::new(), Vec::new());
        let mut check = |ca: &CaFiles, files: Vec<_>| {
            found.extend(cadir::verify_signed(&files, ca.chain(None)?.signer(), |_, name, identity, _| {
                (name, identity)
            })?);
            Ok(())
        };
        source.walk(PUBLIC_PARTS, |file| {
            if file.part == Part::Signed {
                unchecked.push(file)
            } else {
                ca.0.push(file)
            }
            let is_due = unchecked.len() >= BATCH && ca.get(Part::Bundle).is_some();
            if is_due { check(&ca, std::mem::take(&mut unchecked)) } else { Ok(()) }
        })?;
        check(&ca, unchecked)?;
        let mut chain = ca.chain(None)?;
        let (crl, key_id) = (ca.crl(&mut chain)?, chain.signer().key.id());

        let on_file: HashSet<_> = found.iter().map(|(_, identity)| identity.serial).collect();
        let inventory = ca.inventory()?.into_iter().filter(|line| !on_file.contains(&line.serial));
        let inventory = inventory.filter_map(|line| {
            Some((line.name?, Identity::unfiled(key_id, line.serial, line.not_before, line.not_after)))
        });
        let mut names = BTreeMap::<_, Vec<_>>::new();
        for (name, identity) in found.into_iter().chain(inventory) {
            names.entry(name).or_insert_with(|| Vec::with_capacity(1)).push(identity);
        }
        // The certificate on file is the one that Puppet Server serves, whatever the inventory says.
        names
            .values_mut()
            .for_each(|all| all.sort_by_key(|identity| (identity.fingerprint.is_some(), identity.serial)));
        Ok(Self { chain, crl, names })
    }

    pub async fn record(self, ledger: &Ledger, actor: &str) -> Result<Imported, Error> {
        let (index, key_id) = (ledger.index()?, self.chain.signer().key.id());
        let ca = super::ca_change(&index, &self.chain, Some(&self.crl))?;
        let revoked = super::newly_revoked(&index, key_id, &self.crl);
        let mut holders: HashMap<_, _> = revoked.iter().map(|serial| (*serial, None)).collect();
        let (mut seen, mut updated) = (Vec::new(), 0);
        for (name, identities) in &self.names {
            for identity in identities {
                holders.entry(identity.serial).and_modify(|holder| *holder = Some(name));
            }
            let news = news(&index.node(name)?, identities);
            updated += usize::from(!news.is_empty());
            seen.extend(news.into_iter().map(|identity| (name, identity)));
            tokio::task::coop::consume_budget().await;
        }
        // Revocations come before identities, and the time of the import last, so that no half of it looks too good.
        let mut changes: Vec<_> = ca.into_iter().collect();
        changes.extend(revoked.iter().map(|serial| super::revocation(key_id, *serial, holders[serial])));
        super::record(ledger, actor, changes.into_iter()).await?;
        for chunk in seen.chunks(super::CHUNK) {
            let mut changes = Vec::new();
            for (name, identity) in chunk {
                changes.push(Event::LegacySeen(Identity::clone(identity)).about(name, "in the imported cadir"));
            }
            super::record(ledger, actor, changes.into_iter()).await?;
        }
        let done = Event::LegacyImported { key_id }.because(format!("{} names, {updated} updated", self.names.len()));
        super::record(ledger, actor, [done].into_iter()).await?;
        let subject = self.chain.signer().common_name.clone();
        Ok(Imported { subject, key_id, names: self.names.len(), updated, newly_revoked: revoked.len() })
    }
}

/// What to record for a node: its newest certificate and, if that came only after the node moved, the one that it moved
/// with. An import before the move would have recorded that one.
fn news<'a>(node: &Node, identities: &'a [Identity]) -> Vec<&'a Identity> {
    let Some((newest, older)) = identities.split_last().filter(|(newest, _)| node.would_learn(newest)) else {
        return Vec::new();
    };
    let moved_at = node.current.as_ref().filter(|_| node.legacy.is_none()).map(|current| current.enrolled_at);
    let moved_at = moved_at.filter(|moved_at| newest.not_before + BACKDATE >= *moved_at);
    let held = older.iter().rfind(|older| moved_at.is_some_and(|moved_at| older.not_before + BACKDATE <= moved_at));
    held.into_iter().chain([newest]).collect()
}
