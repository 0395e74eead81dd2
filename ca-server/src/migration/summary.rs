//! Counts over the whole estate, from one pass.

use super::survey::Survey;
use crate::ledger::Result;
use pupca_policy::hold::HoldCode;
use pupca_policy::node::{Continuity, Side, State};
use pupca_policy::verdict::{Assessment, ReasonCode, Verdict};
use pupca_policy::{Certname, Extension, Node, PuppetOid, Time, filter::Filter, legacy::Dependence};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use utoipa::ToSchema;

/// Agents choose their own `pp_role`, so the number of groups is bounded. Further ones count as having none.
const MAX_ROLES: usize = 500;
const EXAMPLES: usize = 10;

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Summary {
    pub nodes: u64,
    pub states: BTreeMap<State, u64>,
    pub continuity: BTreeMap<Continuity, u64>,
    /// Why requests wait.
    pub held: BTreeMap<HoldCode, u64>,
    pub reasons: BTreeMap<ReasonCode, u64>,
    #[serde(flatten)]
    pub progress: Progress,
    /// Progress by `pp_role`. Nodes without one are under the empty name.
    pub roles: BTreeMap<String, Progress>,
    /// Unrevoked certificates by the month in which they expire, as `2027-03`.
    pub expiries: BTreeMap<String, Expiries>,
    /// The nodes that still need the legacy CA.
    pub dependents: BTreeMap<Dependence, Dependents>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Progress {
    pub sides: BTreeMap<Side, u64>,
    pub verdicts: BTreeMap<Verdict, u64>,
    /// Nodes of a legacy CA that are on this side.
    pub moved: u64,
    /// Nodes that still need the legacy CA.
    pub remaining: u64,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
pub struct Expiries {
    pub current: u64,
    pub legacy: u64,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct Dependents {
    pub count: u64,
    /// The first few names.
    pub examples: Vec<Certname>,
}

fn count<K: Ord>(counts: &mut BTreeMap<K, u64>, keys: impl IntoIterator<Item = K>) {
    keys.into_iter().for_each(|key| *counts.entry(key).or_default() += 1);
}

fn zeros<K: Ord + Copy>(keys: &[K]) -> BTreeMap<K, u64> {
    keys.iter().map(|key| (*key, 0)).collect()
}

impl Progress {
    fn new() -> Self {
        Self { sides: zeros(Side::ALL), verdicts: zeros(Verdict::ALL), ..Self::default() }
    }

    fn add(&mut self, node: &Tally) {
        count(&mut self.sides, node.side);
        count(&mut self.verdicts, [node.found.verdict]);
        self.moved += u64::from(node.moved);
        self.remaining += u64::from(node.dependence.is_some());
    }
}

/// What is counted of one node.
struct Tally {
    name: Certname,
    state: State,
    continuity: Continuity,
    hold: Option<HoldCode>,
    side: Option<Side>,
    found: Assessment,
    moved: bool,
    dependence: Option<Dependence>,
    role: Option<Extension>,
    expiry: Option<Time>,
    legacy_expiry: Option<Time>,
}

impl Survey {
    fn tally(&self, node: Node) -> Tally {
        let legacy = node.legacy.as_ref();
        Tally {
            state: node.state(),
            continuity: node.continuity(),
            hold: node.pending.as_ref().map(|pending| pending.hold.code),
            side: node.side(),
            found: self.assess(&node),
            moved: legacy.is_some() && node.current.is_some() && node.side() == Some(Side::Current),
            dependence: node.dependence(&self.view, self.now),
            role: node.extensions().iter().find(|extension| extension.oid == PuppetOid::ROLE).cloned(),
            expiry: node.expiry(),
            legacy_expiry: legacy.filter(|legacy| !self.view.is_revoked(legacy)).map(|legacy| legacy.not_after),
            name: node.name,
        }
    }

    pub fn summary(&self, filter: &Filter) -> Result<Summary> {
        let (states, continuity) = (zeros(State::ALL), zeros(Continuity::ALL));
        let mut summary = Summary { states, continuity, progress: Progress::new(), ..Summary::default() };
        let (mut days, mut roles) =
            (foldhash::HashMap::<i64, Expiries>::default(), foldhash::HashMap::<String, Progress>::default());
        let day = |time: Time| time.0.div_euclid(86_400);
        for node in self.select(&[], filter, None, usize::MAX, |node| Some(self.tally(node))) {
            let node = node?;
            summary.nodes += 1;
            count(&mut summary.states, [node.state]);
            count(&mut summary.continuity, [node.continuity]);
            count(&mut summary.held, node.hold);
            count(&mut summary.reasons, node.found.reasons());
            summary.progress.add(&node);

            let role = node.role.as_ref().map(|role| role.value.as_str());
            let role = role.filter(|role| roles.len() < MAX_ROLES || roles.contains_key(*role)).unwrap_or_default();
            let progress = match roles.get_mut(role) {
                Some(progress) => progress,
                None => roles.entry(role.into()).or_insert_with(Progress::new),
            };
            progress.add(&node);

            if let Some(expiry) = node.expiry {
                days.entry(day(expiry)).or_default().current += 1;
            }
            if let Some(expiry) = node.legacy_expiry {
                days.entry(day(expiry)).or_default().legacy += 1;
            }
            if let Some(dependents) = node.dependence.map(|kind| summary.dependents.entry(kind).or_default()) {
                dependents.count += 1;
                dependents.examples.extend(Some(node.name).filter(|_| dependents.count <= EXAMPLES as u64));
            }
        }
        summary.roles = roles.into_iter().collect();
        for (day, due) in days {
            let month = summary.expiries.entry(Time(day * 86_400).civil().strftime("%Y-%m").to_string()).or_default();
            *month = Expiries { current: month.current + due.current, legacy: month.legacy + due.legacy };
        }
        Ok(summary)
    }
}
