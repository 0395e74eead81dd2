//! Looking over the nodes with all that a verdict needs at hand.

use crate::ledger::{Index, Ledger, Result, Sighting};
use pupca_policy::filter::Filter;
use pupca_policy::node::State;
use pupca_policy::{Certname, Node, Pattern, Time, legacy::LegacyView, verdict::Assessment};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;
use std::sync::Arc;

pub struct Survey {
    ledger: Arc<Ledger>,
    pub index: Arc<Index>,
    pub view: LegacyView,
    pub now: Time,
}

type Nodes<'a> = Box<dyn Iterator<Item = Result<Node>> + 'a>;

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

    fn named(&self, names: Vec<Certname>) -> Nodes<'_> {
        let nodes = names.into_iter().map(|name| self.index.node(&name));
        Box::new(nodes.filter(|node| !node.as_ref().is_ok_and(Node::is_empty)))
    }

    /// In order of name from `after`, the nodes that match `filter` and, if any are given, one of `names`.
    pub fn select<'a>(&'a self, names: &'a [Pattern], filter: &'a Filter, after: Option<&Certname>) -> Nodes<'a> {
        let literals: BTreeSet<_> =
            names.iter().filter_map(Pattern::literal).map(|name| self.index.resolve(name)).collect();
        let patterns: Vec<_> = names.iter().filter(|name| name.literal().is_none()).collect();
        let rest = (after.map_or(Bound::Unbounded, Bound::Excluded), Bound::Unbounded);
        let candidates = if !literals.is_empty() && patterns.is_empty() {
            self.named(literals.range(rest).cloned().collect())
        } else if filter.state == Some(State::Requested) {
            let pending = self.index.state().pending.range(rest).map(|(name, _)| name.clone()).collect();
            self.named(pending)
        } else {
            let prefix = filter.name.as_ref().map(Pattern::prefix).unwrap_or_default();
            Box::new(self.index.nodes(&prefix, after.map(|name| &**name)))
        };
        Box::new(candidates.filter(move |node| {
            let Ok(node) = node else { return true };
            (names.is_empty() || literals.contains(&node.name) || patterns.iter().any(|name| name.matches(&node.name)))
                && filter.matches(node, || self.sighting(node).map(|seen| seen.at), || self.assess(node), self.now)
        }))
    }

    /// The first `limit` matching nodes with a live certificate, in order of its expiry and then of name, from `after`.
    pub fn soonest(&self, filter: &Filter, after: Option<&(Time, Certname)>, limit: usize) -> Result<Vec<Node>> {
        let mut soonest = BTreeMap::new();
        for node in self.select(&[], filter, None) {
            let node = node?;
            let Some(rank) = node.expiry().map(|expiry| (expiry, node.name.clone())) else { continue };
            let makes_the_cut = soonest.len() < limit || soonest.last_key_value().is_some_and(|(last, _)| rank < *last);
            if makes_the_cut && after.is_none_or(|after| rank > *after) {
                soonest.insert(rank, node);
                if soonest.len() > limit {
                    soonest.pop_last();
                }
            }
        }
        Ok(soonest.into_values().collect())
    }
}
