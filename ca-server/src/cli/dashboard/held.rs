//! The requests that wait for an admin.

use super::parts::{moment, node_link, nothing, relative, toned};
use super::{Page, Visit};
use crate::cli::{list::Advice, output::joined};
use crate::http::api::model::{Node, Request};
use anyhow::Result;
use maud::{Markup, html};

pub async fn page(visit: &Visit<'_>) -> Result<Page> {
    let nodes = visit.listing::<Node>("/api/v1/nodes", "name", &[("state", "requested")]).await?;
    let body = html! {
        @if nodes.items.is_empty() { section.card { (nothing("No request is waiting.")) } }
        @for (node, request) in nodes.items.iter().filter_map(|node| Some((node, node.request.as_ref()?))) {
            section.card { div.heading { h2 { (node_link(&node.certname)) } } (details(visit, node, request)) }
        }
        (visit.pager("held", nodes.next.as_deref()))
    };
    Ok(Page::new(
        "Held requests",
        "Why each one waits. Compare its fingerprint with the agent's before you sign.",
        body,
    ))
}

pub fn details(visit: &Visit, node: &Node, request: &Request) -> Markup {
    let advice = Advice::new(node, request);
    html! {
        p { (toned("warn", request.reason.code)) " " (request.reason.message) }
        @for warning in &advice.warnings { p.warning { (warning) } }
        dl {
            dt { "Requested" }
            dd {
                (moment(request.requested_at)) " " span.dim { (relative(request.requested_at, visit.now)) }
                @if request.proven { ", with proof of the legacy key" }
            }
            @if !request.alt_names.is_empty() { dt { "Alt names" } dd { (joined(&request.alt_names, ", ")) } }
            @for (oid, value) in &request.extensions { dt { (oid) } dd { (value) } }
        }
        p.dim { (advice.remedy) ":" }
        code.command { (advice.command) }
    }
}
