//! The table of nodes. It takes every filter of the API, a search for part of a name, and a role.

use super::parts::{badge, day, node_link, nothing, number, or_dash, table};
use super::{Page, Visit, roles::role_link};
use crate::cli::list::reason_codes;
use crate::cli::output::{count, joined};
use crate::http::api::model::{Node, NodeOrder};
use crate::migration::summary::Summary;
use anyhow::Result;
use maud::{Markup, html};
use pupca_policy::node::{Continuity, Side, State};
use pupca_policy::verdict::{ReasonCode, Verdict};

/// The parameters that the form has a field for.
const FIELDS: [&str; 8] = ["q", "role", "state", "side", "continuity", "verdict", "reason", "sort"];

pub async fn page(visit: &Visit<'_>) -> Result<Page> {
    let name = visit.get("q").map(|q| if q.contains(['*', '?']) { q.into() } else { format!("*{}*", q.trim()) });
    let role = visit.get("role").map(|role| format!("pp_role={role}"));
    let extension = joined(visit.get("extension").into_iter().chain(role.as_deref()), ",");
    let mut filter = visit.without(&["q", "role", "extension", "sort", "cursor"]);
    filter.extend(name.as_deref().map(|name| ("name", name)));
    filter.extend((!extension.is_empty()).then_some(("extension", &*extension)));
    let order = visit.get("sort").map_or(Ok(NodeOrder::Name), str::parse)?;
    let (nodes, summary) = tokio::try_join!(
        visit.listing::<Node>("/api/v1/nodes", order.code(), &filter),
        visit.client.query::<Summary>("/api/v1/summary", &filter),
    )?;

    let others = visit.without(&[&FIELDS[..], &["cursor"]].concat());
    let fields = html! {
        div.wide { (visit.field("Name", "q", "web1, or *.ams.example.com")) }
        div { (visit.field("Role", "role", "any")) }
        (visit.choice("State", "state", "any", State::ALL))
        (visit.choice("Side", "side", "any", Side::ALL))
        (visit.choice("Continuity", "continuity", "any", Continuity::ALL))
        (visit.choice("Rollback", "verdict", "any", Verdict::ALL))
        (visit.choice("Reason", "reason", "any", ReasonCode::ALL))
        (visit.choice("Sort by", "sort", "name", &[NodeOrder::Expiry]))
        @for (name, value) in &others { input type="hidden" name=(name) value=(value); }
    };
    let lead = html! {
        @match order {
            NodeOrder::Name => (count(number(summary.nodes), "node")),
            NodeOrder::Expiry => {
                (count(number(summary.expiries.values().map(|due| due.current).sum()), "node")) " with a certificate here"
            }
        }
        @for (name, value) in &others { " · " code { (name) "=" (value) } }
    };
    let body = html! {
        (visit.filters("nodes", fields))
        section.card { (rows(visit, &nodes.items)) (visit.pager("nodes", nodes.next.as_deref())) }
    };
    Ok(Page::new("Nodes", lead, body))
}

pub fn rows(visit: &Visit, nodes: &[Node]) -> Markup {
    if nodes.is_empty() {
        return nothing("No node matches.");
    }
    let rows = html! {
        @for node in nodes {
            tr {
                th scope="row" { (node_link(&node.certname)) }
                td.role data-label="role" { (or_dash(node.puppet_role().map(role_link))) }
                td { (badge(node.state)) }
                td data-label="expires" { (or_dash(node.current.as_ref().map(|current| day(current.not_after, visit.now)))) }
                td data-label="side" { (or_dash(node.side.map(Side::code))) }
                td data-label="continuity" { (node.continuity) }
                td data-label="rollback" {
                    (badge(node.rollback.verdict)) " "
                    span.dim { (joined(reason_codes(node), ", ")) }
                }
            }
        }
    };
    table("Nodes", &["Name", "Role", "State", "Expires", "Side", "Continuity", "Rollback"], rows)
}
