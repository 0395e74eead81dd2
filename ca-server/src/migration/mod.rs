//! The legacy side: reading cadirs, importing and watching a legacy CA, check-ins, and the facts for a verdict.

pub mod cadir;
pub mod check_in;
pub mod import;
pub mod inventory_txt;
pub mod live;
pub mod summary;
pub mod survey;
pub mod tarball;

use crate::ledger::{self, Change, Event, Index, Ledger};
use crate::pki::{Chain, Crl};
use pupca_policy::legacy::{LegacyCa, LegacyView};
use pupca_policy::{Certname, Invalid, KeyId, Serial};

/// Events are appended this many at a time. Each stands alone, so an import that stops half way can be run again.
const CHUNK: usize = 1000;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error(transparent)]
    Ledger(#[from] ledger::Error),
}

/// The key under which the time of a legacy CA's last answer is kept.
fn poll_key(key_id: KeyId) -> String {
    format!("legacy/{key_id}")
}

/// What is known of the legacy CAs, with when each last answered.
pub fn view(ledger: &Ledger, index: &Index) -> LegacyView {
    let mut view = LegacyView::clone(&index.state().legacy);
    for source in &mut view.sources {
        source.polled_at = ledger.seen().get(&poll_key(source.ca.key_id)).map(|sighting| sighting.at);
    }
    view
}

/// The event that puts a legacy CA on record, unless the record says as much already. An old copy undoes nothing.
fn ca_change(index: &Index, chain: &Chain, crl: Option<&Crl>) -> Result<Option<Change>, Invalid> {
    let (signer, state) = (chain.signer(), index.state());
    let key_id = signer.key.id();
    if state.ca.as_ref().is_some_and(|own| own.key_id == key_id) {
        return Err(Invalid("that is this CA itself, not a legacy one".into()));
    }
    let known = state.legacy.source(key_id).map(|source| &source.ca);
    let expiries = crl.into_iter().chain(&chain.ancestor_crls).filter_map(|crl| crl.next_update);
    let crl_next_update = expiries.min().max(known.and_then(|known| known.crl_next_update));
    let ca = match known {
        Some(known) if known.not_after >= chain.not_after() => LegacyCa { crl_next_update, ..known.clone() },
        _ => {
            let (subject, certificate, not_after) = (signer.common_name.clone(), signer.pem(), chain.not_after());
            LegacyCa { key_id, subject, certificate, not_after, crl_next_update }
        }
    };
    Ok((known != Some(&ca)).then(|| Event::LegacyCaSeen(ca).because(signer.common_name.clone())))
}

/// The serials on `crl` that are not yet known to be revoked.
fn newly_revoked(index: &Index, key_id: KeyId, crl: &Crl) -> Vec<Serial> {
    let known = index.state().legacy.source(key_id).map(|source| source.revoked.clone()).unwrap_or_default();
    let serials = crl.entries.iter().map(|(serial, _)| *serial).filter(|serial| !known.contains(serial));
    serials.collect::<std::collections::BTreeSet<_>>().into_iter().collect()
}

fn revocation(issuer_key_id: KeyId, serial: Serial, name: Option<&Certname>) -> Change {
    Change { name: name.cloned(), ..Event::LegacyRevoked { issuer_key_id, serial }.because("on the legacy CRL") }
}

async fn record(ledger: &Ledger, actor: &str, changes: impl Iterator<Item = Change>) -> ledger::Result<()> {
    let mut changes = changes.peekable();
    while changes.peek().is_some() {
        let changes = changes.by_ref().take(CHUNK).collect();
        ledger.commit(ledger::Operation { changes, ..ledger::Operation::by(actor) }).await?;
    }
    Ok(())
}
