//! The first page: the whole migration at a glance.

use super::charts::{self, Paint, Slice};
use super::parts::{card, href, node_link, nothing, number, relative, tone, toned};
use super::{Page, Visit, expiry, roles};
use crate::http::api::model::{self, Node};
use crate::migration::summary::Summary;
use anyhow::Result;
use maud::{Markup, html};
use pupca_policy::legacy::Dependence;
use pupca_policy::node::State;
use pupca_policy::verdict::{ReasonCode, Verdict};
use std::cmp::Reverse;

const ROLES: usize = 10;
const NO_LEGACY: &str = "No legacy CA is known. To follow a migration here, run `pupca legacy import PATH`.";

pub async fn page(visit: &Visit<'_>) -> Result<Page> {
    let (summary, held): (Summary, model::Page<Node>) = tokio::try_join!(
        visit.client.get("/api/v1/summary"),
        visit.client.query("/api/v1/nodes", &[("state", "requested"), ("limit", "6")]),
    )?;
    let held = card("Held requests", Some(("held", "All held requests")), waiting(visit, &held.items));
    let body = html! {
        (tiles(visit, &summary))
        @if visit.has_legacy {
            div.pair.uneven {
                (card("Progress", None, progress(&summary)))
                (card("By role", Some(("roles", "All roles")), roles::bars(&summary, ROLES)))
            }
            div.pair { (card("Can they go back?", None, rollback(&summary))) (held) }
        } @else {
            div.pair { (card("Progress", None, nothing(NO_LEGACY))) (held) }
        }
        (card("Expiry timeline", Some(("expiry", "What expires next")), expiry::timeline(&summary, visit.now)))
    };
    Ok(Page::new("Overview", "Who has moved, who is stuck, who could go back, and what expires next.", body))
}

fn tiles(visit: &Visit, summary: &Summary) -> Markup {
    let tile = |label: &str, count: u64, note: &str, href: &str, alarm: &str| {
        html! {
            a.card.tile.(if count > 0 { alarm } else { "plain" }) href=(href) {
                span { (label) } b { (number(count)) } small { (note) }
            }
        }
    };
    let signed = format!("{} signed by this CA", number(summary.states.get(&State::Signed).copied().unwrap_or(0)));
    let (expiring, before) = expiry::soon(summary, visit.now);
    let deadline = format!("before {}", before.strftime("%B %Y"));
    let expiring_nodes = href("nodes", &[("sort", "expiry"), ("expires_before", &before.to_string())]);
    html! {
        div.tiles {
            (tile("Nodes", summary.nodes, &signed, "nodes", "plain"))
            (tile("Held requests", summary.held.values().sum(), "wait for an admin", "held", "warn"))
            (tile("Unsafe", roles::judged(&summary.progress, Verdict::Unsafe), "to roll back", "nodes?verdict=unsafe", "bad"))
            (tile("Expiring", expiring, &deadline, &expiring_nodes, "warn"))
        }
    }
}

fn progress(summary: &Summary) -> Markup {
    let needs = |dependence| summary.dependents.get(&dependence).map_or(0, |dependents| dependents.count);
    let slices = [
        Slice::new("Moved", summary.progress.moved, Paint::CURRENT),
        Slice::new("Enrolled here, but on legacy", needs(Dependence::OnLegacy), Paint::BETWEEN),
        Slice::new("Yet to move", needs(Dependence::NotMigrated), Paint::LEGACY),
    ];
    html! { (charts::ring(&slices, "moved")) (charts::legend(&slices)) }
}

fn meaning(code: ReasonCode) -> &'static str {
    match code {
        ReasonCode::LegacyRevoked => "Legacy has revoked the old certificate",
        ReasonCode::LegacyExpired => "The old certificate has expired",
        ReasonCode::LegacyRekeyed => "Legacy gave the name to another key",
        ReasonCode::NoLegacyIdentity => "Legacy never certified the node",
        ReasonCode::ProbeFailed => "The node cannot reach legacy",
        ReasonCode::RevokedHereOnly => "Revoked here, still valid on legacy",
        ReasonCode::KeyConflict => "Another key asked for the name",
        ReasonCode::NoProbe => "The way back is untested today",
        ReasonCode::LegacyViewStale => "The view of legacy is over a day old",
        ReasonCode::Silent => "The node has stopped checking in",
        ReasonCode::Flapping => "The node keeps changing side",
        ReasonCode::LegacyExpiring => "The old certificate expires soon",
    }
}

fn rollback(summary: &Summary) -> Markup {
    let verdicts = roles::verdicts(&summary.progress, None);
    let mut reasons: Vec<_> = summary.reasons.iter().collect();
    reasons.sort_by_key(|(code, count)| Reverse((code.verdict(), **count)));
    html! {
        (charts::bar(&verdicts))
        div.inline { (charts::legend(&verdicts)) }
        ul.reasons {
            @for (code, count) in reasons {
                @let tone = if code.verdict() == Verdict::Safe { "plain" } else { tone(code.verdict().code()) };
                li {
                    a href=(href("nodes", &[("reason", code.code())])) {
                        span { (toned(tone, code)) } span.dim { (meaning(*code)) } b { (number(*count)) }
                    }
                }
            }
        }
    }
}

fn waiting(visit: &Visit, nodes: &[Node]) -> Markup {
    html! {
        @if nodes.is_empty() { (nothing("No request is waiting.")) }
        ul.waiting {
            @for (node, request) in nodes.iter().filter_map(|node| Some((node, node.request.as_ref()?))) {
                li {
                    div { (node_link(&node.certname)) span.dim { (relative(request.requested_at, visit.now)) } }
                    p.dim { (request.reason.message) }
                }
            }
        }
    }
}
