//! Selecting nodes.

use crate::node::{Continuity, Side, State};
use crate::verdict::{Assessment, ReasonCode, Verdict};
use crate::{Extension, Invalid, Node, Pattern, Span, Time};
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// `pp_role=web`, or several joined by commas that must all hold.
#[derive(Debug, Clone, PartialEq)]
pub struct ExtensionMatch(Vec<Extension>);

/// Conditions on a node. All that are given must hold.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, utoipa::ToSchema, utoipa::IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
pub struct Filter {
    /// `requested` also finds a request that waits beside a certificate.
    #[param(inline)]
    pub state: Option<State>,
    /// A certname, or a pattern with `*` and `?`.
    #[param(value_type = Option<String>, example = "web*.example.com")]
    pub name: Option<Pattern>,
    /// A Puppet extension and its value. Join several with commas.
    #[param(value_type = Option<String>, example = "pp_role=web")]
    pub extension: Option<ExtensionMatch>,
    /// Unrevoked certificates that expire within this long from now, or have expired.
    #[param(value_type = Option<String>, example = "30d")]
    pub expires_within: Option<Span>,
    /// Unrevoked certificates that expire at or after this time.
    #[param(value_type = Option<String>, example = "2030-01-01T00:00:00Z")]
    pub expires_after: Option<Time>,
    /// Unrevoked certificates that expire before this time.
    #[param(value_type = Option<String>, example = "2040-01-01T00:00:00Z")]
    pub expires_before: Option<Time>,
    #[param(inline)]
    pub side: Option<Side>,
    #[param(inline)]
    pub continuity: Option<Continuity>,
    #[param(inline)]
    pub verdict: Option<Verdict>,
    /// A reason for the rollback verdict.
    #[param(inline)]
    pub reason: Option<ReasonCode>,
    /// Whether it is a compiler kept by `pupca sync`.
    pub compiler: Option<bool>,
    /// Nodes that have checked in, but not for this long.
    #[param(value_type = Option<String>, example = "30d")]
    pub unseen_for: Option<Span>,
}

impl ExtensionMatch {
    pub fn and(self, other: Self) -> Self {
        Self([self.0, other.0].concat())
    }
}

impl FromStr for ExtensionMatch {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let mut wanted: Vec<Extension> = Vec::new();
        for part in text.split(',') {
            let pair =
                part.split_once('=').map(|(oid, value)| Ok(Extension { oid: oid.parse()?, value: value.into() }));
            match (pair, wanted.last_mut()) {
                (Some(Ok(extension)), _) => wanted.push(extension),
                // The comma was part of the value.
                (_, Some(last)) => last.value.extend([",", part]),
                (Some(Err(error)), None) => return Err(error),
                (None, None) => return Err(Invalid::new(text, "is not an extension and value like pp_role=web")),
            }
        }
        Ok(Self(wanted))
    }
}

impl fmt::Display for ExtensionMatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.iter().map(|e| format!("{}={}", e.oid, e.value)).collect::<Vec<_>>().join(","))
    }
}

text_serde!(ExtensionMatch);

impl Node {
    /// When its unrevoked certificate on this CA expires.
    pub fn expiry(&self) -> Option<Time> {
        self.current.as_ref().filter(|current| current.revoked_at.is_none()).map(|current| current.identity.not_after)
    }
}

impl Filter {
    pub fn matches(
        &self,
        node: &Node,
        last_seen: impl FnOnce() -> Option<Time>,
        assess: impl FnOnce() -> Assessment,
        now: Time,
    ) -> bool {
        let expiry = node.expiry();
        let facts = self.state.is_none_or(|s| s == node.state() || s == State::Requested && node.pending.is_some())
            && self.name.as_ref().is_none_or(|pattern| pattern.matches(&node.name))
            && self.extension.as_ref().is_none_or(|all| all.0.iter().all(|one| node.extensions().contains(one)))
            && self.expires_within.is_none_or(|span| expiry.is_some_and(|at| at <= now + span))
            && self.expires_after.is_none_or(|after| expiry.is_some_and(|at| at >= after))
            && self.expires_before.is_none_or(|before| expiry.is_some_and(|at| at < before))
            && self.side.is_none_or(|side| node.side() == Some(side))
            && self.compiler.is_none_or(|compiler| node.is_compiler() == compiler)
            && self.unseen_for.is_none_or(|span| last_seen().is_some_and(|at| now - at >= span))
            && self.continuity.is_none_or(|continuity| node.continuity() == continuity);
        if !facts || self.verdict.is_none() && self.reason.is_none() {
            return facts;
        }
        let found = assess();
        self.verdict.is_none_or(|verdict| found.verdict == verdict) && self.reason.is_none_or(|code| found.has(code))
    }
}
