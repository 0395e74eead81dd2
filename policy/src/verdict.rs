//! Whether a node could be rolled back to the legacy CA, and why not.

use crate::node::{Origin, Side};
use crate::{Identity, Node, Span, Time, legacy::LegacyView, printable};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// Evidence older than this, from the node or about the legacy CA, no longer counts.
pub const FRESH: Span = Span::days(1);
/// Six runs at Puppet's default interval.
const SILENCE: Span = Span::hours(3);
const EXPIRING: Span = Span::days(30);

codes! {
    Verdict {
        Safe = "safe",
        Unverified = "unverified",
        Unsafe = "unsafe",
        NotMigrated = "not-migrated",
        NotApplicable = "not-applicable",
    }
}

codes! {
    ReasonCode {
        LegacyRevoked = "legacy-revoked",
        LegacyExpired = "legacy-expired",
        LegacyRekeyed = "legacy-rekeyed",
        NoLegacyIdentity = "no-legacy-identity",
        ProbeFailed = "probe-failed",
        RevokedHereOnly = "revoked-here-only",
        KeyConflict = "key-conflict",
        NoProbe = "no-probe",
        LegacyViewStale = "legacy-view-stale",
        Silent = "silent",
        Flapping = "flapping",
        LegacyExpiring = "legacy-expiring",
    }
}

/// A verdict and its reason codes. It is cheap, so that whole estates can be filtered by it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Assessment {
    pub verdict: Verdict,
    reasons: u16,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Reason {
    pub code: ReasonCode,
    pub message: String,
    pub fix: String,
}

impl ReasonCode {
    /// Whether its message and fix say nothing particular to one node.
    pub fn is_general(self) -> bool {
        matches!(self, Self::NoLegacyIdentity | Self::NoProbe | Self::LegacyViewStale | Self::Silent | Self::Flapping)
    }

    /// The best verdict that a node with this reason can have.
    pub fn verdict(self) -> Verdict {
        match self {
            Self::Flapping | Self::LegacyExpiring => Verdict::Safe,
            Self::NoProbe | Self::LegacyViewStale | Self::Silent => Verdict::Unverified,
            _ => Verdict::Unsafe,
        }
    }
}

impl Assessment {
    pub fn has(self, code: ReasonCode) -> bool {
        self.reasons & 1 << code as u16 != 0
    }

    pub fn reasons(self) -> impl Iterator<Item = ReasonCode> {
        ReasonCode::ALL.iter().copied().filter(move |code| self.has(*code))
    }

    fn note(&mut self, code: ReasonCode, holds: bool) {
        self.reasons |= u16::from(holds) << code as u16;
    }
}

impl Node {
    /// The legacy certificate that is in the node's old ssldir.
    fn way_back(&self) -> Option<&Identity> {
        self.moved_with.as_deref().or(self.legacy.as_ref())
    }

    /// `last_seen` is when the node last repeated its check-in.
    pub fn assess(&self, view: &LegacyView, last_seen: Option<Time>, now: Time) -> Assessment {
        use ReasonCode::*;
        let mut found = Assessment { verdict: Verdict::NotApplicable, reasons: 0 };
        let check_in = self.check_in.as_deref();
        let no_agent = self.is_compiler()
            || self.current.as_ref().is_some_and(|c| matches!(c.origin, Origin::Generated | Origin::ServiceAccount));
        let is_retired = self.legacy.as_ref().is_some_and(|legacy| view.source(legacy.issuer_key_id).is_none());
        if view.sources.is_empty() || is_retired || self.legacy.is_none() && no_agent {
            return found;
        }
        let valid_on_legacy = || self.legacy.as_ref().is_some_and(|legacy| view.is_valid(legacy, now));
        let Some(current) = &self.current else {
            found.verdict = Verdict::NotMigrated;
            found.note(RevokedHereOnly, self.cleaned && valid_on_legacy());
            return found;
        };
        found.note(RevokedHereOnly, current.revoked_at.is_some() && valid_on_legacy());
        found.note(KeyConflict, !self.conflicts.is_empty() && !current.proven);
        found.note(NoLegacyIdentity, self.legacy.is_none());
        found.note(Flapping, check_in.is_some_and(|check_in| check_in.is_flapping(now)));
        if let (Some(held), Some(newest)) = (self.way_back(), &self.legacy) {
            let until = view.usable_until(held);
            found.note(LegacyRevoked, view.is_revoked(held) || view.is_revoked(newest));
            found.note(LegacyExpired, now > until);
            found.note(LegacyExpiring, now <= until && until - now < EXPIRING);
            found.note(LegacyRekeyed, self.moved_with.is_some());

            let heard = check_in.map(|check_in| check_in.at.max(last_seen.unwrap_or_default()));
            let probe = check_in.and_then(|check_in| check_in.legacy_probe());
            found.note(ProbeFailed, probe.is_some_and(|probe| !probe.ok));
            // A proof shows that the node runs the module, so check-ins are due from then on.
            let due_since = heard.or(current.proven.then_some(current.enrolled_at));
            found.note(Silent, current.revoked_at.is_none() && due_since.is_some_and(|at| now - at > SILENCE));
            let stale = |at: Option<Time>| at.is_none_or(|at| now - at > FRESH);
            if found.reasons().all(|code| code.verdict() != Verdict::Unsafe) {
                found.note(NoProbe, probe.is_none() || stale(heard));
            }
            found.note(LegacyViewStale, stale(view.source(held.issuer_key_id).and_then(|source| source.seen_at())));
        }
        found.verdict = found.reasons().map(ReasonCode::verdict).max().unwrap_or(Verdict::Safe);
        found
    }

    pub fn explain(&self, code: ReasonCode, view: &LegacyView) -> Reason {
        let name = || self.name.shell();
        let until = || self.way_back().map(|held| view.usable_until(held)).unwrap_or_default();
        let enrol_again = || {
            format!(
                "Enrol it on legacy again: `puppetserver ca clean --certname {}` there, then `puppet ssl clean` and \
                 `puppet ssl bootstrap` on the node with --ssldir and --ca_server set to the legacy ones.",
                name()
            )
        };
        let (message, fix): (String, String) = match code {
            ReasonCode::LegacyRevoked => ("The legacy CA has revoked its certificate.".into(), enrol_again()),
            ReasonCode::LegacyExpired => {
                (format!("Its legacy certificate, CA or CRL expired at {}.", until()), enrol_again())
            }
            ReasonCode::LegacyExpiring => (
                format!("Its legacy certificate, CA or CRL expires at {}.", until()),
                "Finish its migration before then, or renew what expires on legacy.".into(),
            ),
            ReasonCode::LegacyRekeyed => {
                ("The legacy CA has given the name to another key since the node moved.".into(), enrol_again())
            }
            ReasonCode::NoLegacyIdentity => (
                "The legacy CA is not known to have certified it.".into(),
                "Import a fresh copy with `pupca legacy import PATH`. If it is a new node, enrol it on legacy first."
                    .into(),
            ),
            ReasonCode::ProbeFailed => {
                let error = self.check_in.as_ref().and_then(|check_in| check_in.probe.as_ref()?.error.as_deref());
                (
                    format!(
                        "It could not reach legacy with its old ssldir: {}",
                        printable(error.unwrap_or("no detail"))
                    ),
                    "Restore the legacy server or the node's old ssldir, then run the agent.".into(),
                )
            }
            ReasonCode::RevokedHereOnly => (
                "It is revoked here, but its legacy certificate still works.".into(),
                format!("puppetserver ca revoke --certname {}", name()),
            ),
            ReasonCode::KeyConflict => (
                "Another key has asked for this name, so the certificate may be a stranger's.".into(),
                format!(
                    "Compare keys with `pupca show {0}`. Then `pupca clean {0}` if the certificate is not the node's, \
                     or `pupca clear-conflict {0}` if it is.",
                    name()
                ),
            ),
            ReasonCode::NoProbe if self.side() == Some(Side::Legacy) => {
                ("It is on legacy, so it does not probe the way back.".into(), "None is needed until it moves.".into())
            }
            ReasonCode::NoProbe => (
                "It has not shown in the last day that it can reach legacy.".into(),
                "Apply pupca::migrate to it and run the agent.".into(),
            ),
            ReasonCode::LegacyViewStale => (
                "What is known of the legacy CA is over a day old.".into(),
                "Run `pupca legacy import PATH` again, or serve with --legacy-url.".into(),
            ),
            ReasonCode::Silent => (
                "It has not checked in for over 3 hours, and may be stranded.".into(),
                "Run `puppet agent --test` on the node.".into(),
            ),
            ReasonCode::Flapping => (
                "It keeps changing side.".into(),
                "Give pupca::migrate::enabled the same value in the Hiera data of both sides.".into(),
            ),
        };
        Reason { code, message, fix }
    }
}
