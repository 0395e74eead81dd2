//! The audit trail.

use super::parts::{badge, href, moment, node_link, nothing, or_dash, table};
use super::{Page, Visit};
use crate::http::api::model::Event;
use crate::ledger::Kind;
use anyhow::Result;
use maud::{Markup, html};

pub async fn page(visit: &Visit<'_>) -> Result<Page> {
    let events = visit.listing::<Event>("/api/v1/history", "newest", &visit.without(&["cursor"])).await?;
    let fields = html! {
        div.wide { (visit.field("Certname", "name", "web1.example.com")) }
        div { (visit.field("Actor", "actor", "cert:alice")) }
        (visit.choice("Event", "kind", "any", Kind::ALL))
        div { (visit.field("Since", "since", "YYYY-MM-DD")) }
        div { (visit.field("Before", "until", "YYYY-MM-DD")) }
    };
    let body = html! {
        (visit.filters("history", fields))
        section.card { (rows(&events.items, true)) (visit.pager("history", events.next.as_deref())) }
    };
    Ok(Page::new("History", "Every change, newest first, with who made it and why.", body))
}

pub fn rows(events: &[Event], with_names: bool) -> Markup {
    if events.is_empty() {
        return nothing("No event matches.");
    }
    let rows = html! {
        @for event in events {
            tr {
                td { (moment(event.time)) }
                td { (badge(event.kind)) }
                @if with_names { td { (or_dash(event.certname.as_ref().map(node_link))) } }
                td data-label="by" { a href=(href("history", &[("actor", &event.actor)])) { (event.actor) } }
                td.text { (event.reason) @if let Some(serial) = event.serial { " " span.dim.hash { "serial\u{a0}" (serial) } } }
            }
        }
    };
    let mut columns = vec!["Time (UTC)", "Event", "Name", "Actor", "Reason"];
    columns.retain(|column| with_names || *column != "Name");
    table("History", &columns, rows)
}
