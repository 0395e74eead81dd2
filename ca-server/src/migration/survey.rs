//! Looking over the nodes with all that a verdict needs at hand.

use crate::ledger::{Index, Ledger, Result, Sighting};
use pupca_policy::filter::Filter;
use pupca_policy::node::State;
use pupca_policy::{Certname, Node, Pattern, Time, legacy::LegacyView, verdict::Assessment};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

pub struct Survey {
    ledger: Arc<Ledger>,
    pub index: Arc<Index>,
    pub view: LegacyView,
    pub now: Time,
}

impl Survey {
    pub fn new(ledger: &Arc<Ledger>, now: Time) -> Result<Self> {
        let index = ledger.index()?;
        Ok(Self { view: super::view(ledger, &index), ledger: ledger.clone(), index, now })
    }

    /// When the node last checked in.
    pub fn sighting(&self, node: &Node) -> Option<Sighting> {
        let recorded = Sighting { at: node.check_in.as_ref()?.at, crl_number: None };
        Some(self.ledger.seen().get(&node.name).filter(|seen| seen.at >= recorded.at).unwrap_or(recorded))
    }

    pub fn assess(&self, node: &Node) -> Assessment {
        node.assess(&self.view, self.sighting(node).map(|sighting| sighting.at), self.now)
    }

    /// What `pick` makes of the nodes that match `filter` and, if any are given, one of `names`, in order of name from
    /// `after`. The caller means to take at least `wanted`.
    pub fn select<'a, T: Send + 'a>(
        &'a self,
        names: &'a [Pattern],
        filter: &'a Filter,
        after: Option<&Certname>,
        wanted: usize,
        pick: impl Fn(Node) -> Option<T> + Sync + 'a,
    ) -> Box<dyn Iterator<Item = Result<T>> + 'a> {
        let literals: BTreeSet<_> =
            names.iter().filter_map(Pattern::literal).map(|name| self.index.resolve(name)).collect();
        let patterns: Vec<_> = names.iter().filter(|name| name.literal().is_none()).collect();
        let rest = (after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
        let few: Option<Vec<_>> = if !literals.is_empty() && patterns.is_empty() {
            Some(literals.range(rest).cloned().collect())
        } else {
            let pending = || self.index.state().pending.range(rest).map(|(name, _)| name.clone()).collect();
            (filter.state == Some(State::Requested)).then(pending)
        };
        let pick = move |node: Node| {
            let is_named =
                names.is_empty() || literals.contains(&node.name) || patterns.iter().any(|p| p.matches(&node.name));
            let last_seen = || self.sighting(&node).map(|seen| seen.at);
            let matches =
                is_named && !node.is_empty() && filter.matches(&node, last_seen, || self.assess(&node), self.now);
            if matches { pick(node) } else { None }
        };
        match few {
            Some(few) => {
                Box::new(few.into_iter().filter_map(move |name| self.index.node(&name).map(&pick).transpose()))
            }
            None => {
                let prefix = filter.name.as_ref().map(Pattern::prefix).unwrap_or_default();
                Box::new(self.index.scan(&prefix, after.map(|name| &**name), wanted, pick))
            }
        }
    }

    /// The first `limit` matching nodes with a live certificate, in order of its expiry and then of name, from `after`.
    pub fn soonest(&self, filter: &Filter, after: Option<&(Time, Certname)>, limit: usize) -> Result<Vec<Node>> {
        // Nodes come in order of name, so once the page is full, one must expire before its last to get in.
        let (mut soonest, cut_off) = (BTreeMap::new(), AtomicI64::new(i64::MAX));
        let contender = |node: Node| {
            let rank = (node.expiry().filter(|expiry| expiry.0 < cut_off.load(Relaxed))?, node.name.clone());
            after.is_none_or(|after| rank > *after).then(|| (rank, Box::new(node)))
        };
        for found in self.select(&[], filter, None, limit, contender) {
            soonest.extend([found?]);
            if soonest.len() > limit {
                soonest.pop_last();
                soonest.last_key_value().inspect(|((expiry, _), _)| cut_off.store(expiry.0, Relaxed));
            }
        }
        Ok(soonest.into_values().map(|node| *node).collect())
    }
}
