//! What the passing of time makes necessary.

use super::{Authority, Result};
use crate::files;
use crate::ledger::{Event, Operation};
use pupca_policy::Span;

/// An untouched CRL is reissued this often, so that agents always get one with nearly its whole life ahead.
const CRL_REFRESH: Span = Span::years(1);
/// Serials that have expired are dropped this often at most, since every agent then fetches the CRL again.
const CRL_PRUNE: Span = Span::days(1);

impl Authority {
    /// Expires old requests, refreshes the CRL, and keeps the copy of the bundle in the data directory current.
    pub async fn upkeep(&self) -> Result<()> {
        let (index, now) = (self.ledger.index()?, self.clock.now());
        let (expired, crl_is_old, number) = {
            let state = index.state();
            let expired = state.pending.iter().filter(|(_, at)| now - **at > self.rules.pending_ttl);
            let age = now - state.crl_changed_at;
            let mut expiries = state.revocations.iter().filter_map(|revocation| revocation.not_after);
            let is_old =
                age > CRL_REFRESH || age > CRL_PRUNE && expiries.any(|at| (state.crl_changed_at..now).contains(&at));
            (expired.map(|(name, _)| name.clone()).collect::<Vec<_>>(), is_old, state.crl_number)
        };
        let mut operation = Operation::by("pupca");
        for name in expired {
            let node = index.node(&name)?;
            if node.pending.as_ref().is_some_and(|pending| now - pending.requested_at > self.rules.pending_ttl) {
                let reason = format!("expired after {}", self.rules.pending_ttl);
                operation = operation.given(&node).with(Event::RequestRemoved {}.about(&name, reason));
            }
        }
        operation.changes.extend(crl_is_old.then(|| Event::CrlAdvanced { number }.because("refreshed")));
        self.ledger.commit(operation).await?;
        Ok(files::update(&self.ledger.dir().bundle(), &self.ca()?.bundle.pem, files::PUBLIC)?)
    }
}
