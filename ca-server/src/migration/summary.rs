//! Counts over the whole estate, from one pass.

use super::survey::Survey;
use crate::ledger::Result;
use compact_str::CompactString;
use foldhash::HashMap;
use pupca_policy::hold::HoldCode;
use pupca_policy::node::{Continuity, Side, State};
use pupca_policy::verdict::{Assessment, ReasonCode, Verdict};
use pupca_policy::{Certname, Node, PuppetOid, Time, filter::Filter, legacy::Dependence};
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

/// All that nodes are counted by. An estate has few different ones, so a pass counts these and unfolds them after.
#[derive(PartialEq, Eq, Hash)]
struct Standing {
    state: State,
    continuity: Continuity,
    hold: Option<HoldCode>,
    side: Option<Side>,
    found: Assessment,
    moved: bool,
    dependence: Option<Dependence>,
}

/// What a pass needs of one node.
struct Tally {
    /// Its name, if it still needs the legacy CA.
    dependent: Option<Certname>,
    standing: Standing,
    role: CompactString,
    expiry: Option<Time>,
    legacy_expiry: Option<Time>,
}

fn count<K: Ord>(counts: &mut BTreeMap<K, u64>, keys: impl IntoIterator<Item = K>, nodes: u64) {
    keys.into_iter().for_each(|key| *counts.entry(key).or_default() += nodes);
}

fn zeros<K: Ord + Copy>(keys: &[K]) -> BTreeMap<K, u64> {
    keys.iter().map(|key| (*key, 0)).collect()
}

impl Dependents {
    fn add(&mut self, name: Certname) {
        self.count += 1;
        if self.examples.len() < EXAMPLES {
            self.examples.push(name);
        }
    }
}

impl Progress {
    fn zeroed() -> Self {
        Self { sides: zeros(Side::ALL), verdicts: zeros(Verdict::ALL), ..Self::default() }
    }

    fn add(&mut self, standing: &Standing, nodes: u64) {
        count(&mut self.sides, standing.side, nodes);
        count(&mut self.verdicts, [standing.found.verdict], nodes);
        self.moved += nodes * u64::from(standing.moved);
        self.remaining += nodes * u64::from(standing.dependence.is_some());
    }
}

impl Summary {
    fn add(&mut self, role: &str, standing: &Standing, nodes: u64) {
        self.nodes += nodes;
        count(&mut self.states, [standing.state], nodes);
        count(&mut self.continuity, [standing.continuity], nodes);
        count(&mut self.held, standing.hold, nodes);
        count(&mut self.reasons, standing.found.reasons(), nodes);
        self.progress.add(standing, nodes);
        self.roles.entry(role.into()).or_insert_with(Progress::zeroed).add(standing, nodes);
    }
}

impl Survey {
    fn tally(&self, node: Node) -> Tally {
        let legacy = node.legacy.as_ref();
        let role = node.extensions().iter().find(|extension| extension.oid == PuppetOid::ROLE);
        let dependence = node.dependence(&self.view, self.now);
        Tally {
            standing: Standing {
                state: node.state(),
                continuity: node.continuity(),
                hold: node.pending.as_ref().map(|pending| pending.hold.code),
                side: node.side(),
                found: self.assess(&node),
                moved: legacy.is_some() && node.current.is_some() && node.side() == Some(Side::Current),
                dependence,
            },
            role: role.map(|role| role.value.clone()).unwrap_or_default(),
            expiry: node.expiry(),
            legacy_expiry: legacy.filter(|legacy| !self.view.is_revoked(legacy)).map(|legacy| legacy.not_after),
            dependent: dependence.and(Some(node.name)),
        }
    }

    /// The nodes that still need the legacy CA, which takes no verdicts.
    pub fn dependents(&self) -> Result<BTreeMap<Dependence, Dependents>> {
        let mut dependents = BTreeMap::<_, Dependents>::new();
        let dependent = |node: Node| Some((node.dependence(&self.view, self.now)?, node.name));
        for found in self.select(&[], &Filter::default(), None, usize::MAX, dependent) {
            let (kind, name) = found?;
            dependents.entry(kind).or_default().add(name);
        }
        Ok(dependents)
    }

    pub fn summary(&self, filter: &Filter) -> Result<Summary> {
        let (states, continuity) = (zeros(State::ALL), zeros(Continuity::ALL));
        let mut summary = Summary { states, continuity, progress: Progress::zeroed(), ..Summary::default() };
        let mut days = HashMap::<i64, Expiries>::default();
        let mut roles = HashMap::<CompactString, HashMap<Standing, u64>>::default();
        let day = |time: Time| time.0.div_euclid(86_400);
        for node in self.select(&[], filter, None, usize::MAX, |node| Some(self.tally(node))) {
            let Tally { dependent, standing, role, expiry, legacy_expiry } = node?;
            if let Some(expiry) = expiry {
                days.entry(day(expiry)).or_default().current += 1;
            }
            if let Some(expiry) = legacy_expiry {
                days.entry(day(expiry)).or_default().legacy += 1;
            }
            if let Some((kind, name)) = standing.dependence.zip(dependent) {
                summary.dependents.entry(kind).or_default().add(name);
            }
            let role = Some(role).filter(|role| roles.len() < MAX_ROLES || roles.contains_key(role));
            *roles.entry(role.unwrap_or_default()).or_default().entry(standing).or_default() += 1;
        }
        for (role, standings) in &roles {
            standings.iter().for_each(|(standing, nodes)| summary.add(role, standing, *nodes));
        }
        for (day, due) in days {
            let month = summary.expiries.entry(Time(day * 86_400).civil().strftime("%Y-%m").to_string()).or_default();
            *month = Expiries { current: month.current + due.current, legacy: month.legacy + due.legacy };
        }
        Ok(summary)
    }
}
