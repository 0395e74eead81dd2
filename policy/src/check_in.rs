//! A node's report of which side it is on, and which reports are worth an event.

use crate::node::Side;
use crate::{KeyHash, Node, Span, Time};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// A node's changes are counted over this long.
const WINDOW: Span = Span::days(1);
/// Events a node may cause in a window. A node that changes side on every run would otherwise grow the journal.
const MAX_CHANGES: usize = 12;
/// A trial move, a rollback and the real move are three changes of side. More is a node going back and forth.
const FLAPPING: usize = 4;

/// What a node found when it tried the side that it is not on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Probe {
    pub ok: bool,
    pub error: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Report {
    pub side: Side,
    pub probe: Option<Probe>,
    /// The key in the node's legacy ssldir.
    pub legacy_key_sha256: Option<KeyHash>,
    /// Whether it comes from `pupca sync`.
    pub compiler: bool,
}

/// The last report that changed anything.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CheckIn {
    pub side: Side,
    pub probe: Option<Probe>,
    pub compiler: bool,
    pub at: Time,
    /// When recent reports were recorded, and whether each changed side.
    pub changes: Vec<(Time, bool)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Record,
    /// The same result again: only the time moves.
    Repeat,
    /// Too many changes. The record stays as it is, and ages.
    Ignore,
}

impl CheckIn {
    fn recent(&self, now: Time) -> impl Iterator<Item = (Time, bool)> {
        self.changes.iter().copied().filter(move |(at, _)| now - *at < WINDOW)
    }

    pub fn is_flapping(&self, now: Time) -> bool {
        self.recent(now).filter(|(_, changed_side)| *changed_side).count() >= FLAPPING
    }

    /// The probe of the way back, which only a node on this side makes.
    pub fn legacy_probe(&self) -> Option<&Probe> {
        self.probe.as_ref().filter(|_| self.side == Side::Current)
    }
}

impl Node {
    pub fn effect_of(&self, report: &Report, now: Time) -> Effect {
        let Some(last) = &self.check_in else { return Effect::Record };
        let outcome = |probe: &Option<Probe>| probe.as_ref().map(|probe| probe.ok);
        let same =
            (last.side, outcome(&last.probe), last.compiler) == (report.side, outcome(&report.probe), report.compiler);
        if same && !self.caught_up(report.legacy_key_sha256) {
            return Effect::Repeat;
        }
        // Over the limit, evidence for `safe` can still be withdrawn.
        let may_record = last.recent(now).count() < MAX_CHANGES || last.legacy_probe().is_some_and(|probe| probe.ok);
        if may_record { Effect::Record } else { Effect::Ignore }
    }

    pub fn record_check_in(&mut self, report: &Report, now: Time) {
        if self.caught_up(report.legacy_key_sha256) {
            self.moved_with = None;
        }
        let last = self.check_in.take();
        let mut changes: Vec<_> = last.iter().flat_map(|last| last.recent(now)).collect();
        changes.push((now, last.is_some_and(|last| last.side != report.side)));
        let Report { side, probe, compiler, .. } = report.clone();
        self.check_in = Some(Box::new(CheckIn { side, probe, compiler, at: now, changes }));
    }
}
