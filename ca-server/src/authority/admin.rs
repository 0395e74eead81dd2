//! What an admin can do to a node: sign, generate, revoke, clean.

use super::{Authority, Error, Result, retry, revocations};
use crate::ledger::{Event, Kind, Operation, Revocation, Search};
use crate::migration;
use crate::pki::{Certificate, request::Csr};
use futures_util::{StreamExt, stream};
use pupca_policy::approval::{self, Order, SignOptions};
use pupca_policy::{Certname, KeyId, Refusal, Serial, enrol::Applicant};
use std::collections::BTreeSet;

/// Enough signatures in flight to keep the cores busy and share syncs.
const SIGNED_AT_ONCE: usize = 32;

/// Which requests to sign.
pub enum Signing {
    Named(Vec<Certname>),
    /// Every pending one that needs no special attention.
    All,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Removal {
    /// Revoke every live certificate, and keep the name taken.
    Revoke,
    /// Revoke them, and free the name.
    Certificates,
    Request,
    /// The certificates and the request.
    Everything,
}

impl Authority {
    pub async fn sign_request(&self, actor: &str, name: &Certname, options: &SignOptions, bulk: bool) -> Result<()> {
        retry(|| async {
            let (index, now) = (self.ledger.index()?, self.clock.now());
            let (node, view) = (index.node(name)?, migration::view(&self.ledger, &index));
            let pending = node.pending.as_ref().ok_or_else(|| Refusal::NoRequest(name.clone()))?;
            let is_alt_name = index.state().is_alt_name(name, now);
            let applicant =
                Applicant { is_alt_name, ..Applicant::new(&node, &pending.request, &self.rules, &view, now) };
            let approved = approval::sign(&applicant, options, bulk)?;
            let key = Csr::parse(self.ledger.der(pending.place)?)?.key;
            let mut operation = Operation::by(actor).given(&node);
            if node.current.is_some() {
                operation.changes = revocations(&node, "replaced by another key: signed by hand", now);
            }
            self.issue(&approved, &key, None, "signed by hand".into(), operation).await.map(drop)
        })
        .await
    }

    /// Signs each on its own, and gives each one's outcome.
    pub async fn sign_requests(
        &self,
        actor: &str,
        which: Signing,
        options: &SignOptions,
    ) -> Result<Vec<(Certname, Result<()>)>> {
        let (names, bulk): (BTreeSet<_>, _) = match which {
            Signing::Named(names) => (names.into_iter().collect(), false),
            Signing::All => (self.ledger.index()?.state().pending.keys().cloned().collect(), true),
        };
        let sign = |name: Certname| async move {
            let outcome = self.sign_request(actor, &name, options, bulk).await;
            (name, outcome)
        };
        Ok(stream::iter(names).map(sign).buffered(SIGNED_AT_ONCE).collect().await)
    }

    /// Certifies the key of `request` as an admin orders. Nothing else is taken from the request.
    pub async fn generate(&self, actor: &str, name: &str, request: &[u8], order: &Order) -> Result<Certificate> {
        let (name, key) = (Certname::strict(name)?, Csr::verified(request)?.key);
        retry(|| async {
            let node = self.node(&name)?;
            let approved = approval::generate(&node, key.hash(), order, &self.rules, self.clock.now())?;
            let reason = order.role.map_or_else(|| "generated".into(), |role| format!("generated with role {role}"));
            self.issue(&approved, &key, None, reason, Operation::by(actor).given(&node)).await
        })
        .await
    }

    /// Acts on all the names in one append, and so with one new CRL. It gives those that had nothing to act on.
    pub async fn remove(&self, actor: &str, names: &[Certname], what: Removal) -> Result<Vec<Certname>> {
        retry(|| async {
            let (mut operation, mut missing, mut done) = (Operation::by(actor), Vec::new(), BTreeSet::new());
            for name in names.iter().filter(|name| done.insert(*name)) {
                let node = self.node(name)?;
                let certificates = what != Removal::Request && (node.current.is_some() || !node.earlier.is_empty());
                let request = matches!(what, Removal::Request | Removal::Everything) && node.pending.is_some();
                // A proven request beside a certificate would outlast the revocation as a way back in.
                let request = request
                    || certificates && node.current.is_some() && node.pending.is_some() && what == Removal::Revoke;
                if !certificates && !request {
                    missing.push(name.clone());
                    continue;
                }
                operation = operation.given(&node);
                let reason = if what == Removal::Revoke { "revoked by an admin" } else { "cleaned by an admin" };
                if certificates {
                    operation.changes.extend(revocations(&node, reason, self.clock.now()));
                    operation.changes.extend((what != Removal::Revoke).then(|| Event::Cleaned {}.about(name, reason)));
                }
                operation.changes.extend(request.then(|| Event::RequestRemoved {}.about(name, reason)));
            }
            self.ledger.commit(operation).await?;
            Ok(missing)
        })
        .await
    }

    /// Revokes one certificate of this CA, leaving the name's others alone.
    pub async fn revoke_serial(&self, actor: &str, serial: Serial) -> Result<()> {
        let kinds = vec![Kind::Issued, Kind::ServingIssued, Kind::Inventoried];
        let found =
            self.ledger.search(&Search { serial: Some(serial), kinds, ..Search::default() }, None, true, 1)?.pop();
        let record =
            found.ok_or_else(|| Error::NotFound(format!("This CA has issued no certificate with serial {serial}.")))?;
        let not_after = match &record.event {
            Event::Inventoried { not_after, .. } => Some(*not_after),
            event => event.identity().map(|identity| identity.not_after),
        };
        if !self.ledger.index()?.state().is_revoked(serial) {
            let mut change = Event::Revoked(Revocation { serial, revoked_at: self.clock.now(), not_after })
                .because("revoked by serial");
            change.name = record.name;
            self.ledger.commit(Operation::by(actor).with(change)).await?;
        }
        Ok(())
    }

    pub async fn retire_legacy(&self, actor: &str, key_id: KeyId) -> Result<()> {
        let subject = self.ledger.index()?.state().legacy.source(key_id).map(|source| source.ca.subject.clone());
        let subject = subject
            .ok_or_else(|| Error::NotFound("No legacy CA has that key id. See `pupca legacy status`.".into()))?;
        if self.live.as_ref().is_some_and(|live| live.key_id() == key_id) {
            return Err(Refusal::StillWatched.into());
        }
        Ok(self.ledger.commit(Operation::by(actor).with(Event::LegacyRetired { key_id }.because(subject))).await?)
    }

    /// An admin has checked that the name is with the right key.
    pub async fn clear_conflict(&self, actor: &str, name: &Certname) -> Result<()> {
        retry(|| async {
            let node = self.node(name)?;
            let mut operation = Operation::by(actor).given(&node);
            operation.changes.extend(
                (!node.conflicts.is_empty()).then(|| Event::ConflictCleared {}.about(name, "checked by an admin")),
            );
            Ok(self.ledger.commit(operation).await?)
        })
        .await
    }
}
