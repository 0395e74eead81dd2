//! One node: its verdict, both identities, its certificates and its history.

use super::parts::{badge, card, day, href, moment, nothing, or_dash, prose, relative, table};
use super::{Page, Visit, held, history, roles::role_link};
use crate::cli::{client::node_path, list::conflict_advice, output::joined};
use crate::http::api::model::{Certificate, Event, Identity, Node};
use anyhow::Result;
use maud::{Markup, html};
use pupca_policy::node::Side;
use pupca_policy::{Certname, Time, verdict::Verdict};
use std::collections::BTreeSet;

pub async fn page(visit: &Visit<'_>) -> Result<Page> {
    let name: Certname = visit.get("name").unwrap_or_default().parse()?;
    let (paths, about) = ([node_path(&name, ""), node_path(&name, "/certificates")], [("name", &*name)]);
    let (node, certificates, events) = tokio::try_join!(
        visit.client.get::<Node>(&paths[0]),
        visit.client.get::<Vec<Certificate>>(&paths[1]),
        visit.listing::<Event>("/api/v1/history", "newest", &about),
    )?;
    let lead = html! {
        (badge(node.state))
        @if let Some(role) = node.puppet_role() { " role " (role_link(role)) }
        @if let Some(role) = node.role { " " (role) " of this CA" }
    };
    let body = html! {
        @if let Some(request) = &node.request { (card("Held request", None, held::details(visit, &node, request))) }
        @if !node.conflicts.is_empty() { (card("Another key has asked for this name", None, rivals(&node))) }
        div.pair { (card("Can it go back?", None, rollback(&node))) (card("Migration", None, facts(&node, visit.now))) }
        @if node.legacy.is_some() || node.current.is_some() {
            div.pair {
                (card("Legacy identity", None, identity(node.legacy.as_ref(), &node, visit.now)))
                (card("Current identity", None, identity(node.current.as_ref(), &node, visit.now)))
            }
            (card("Certificates", None, issued(&certificates, visit.now)))
        }
        (card("History", Some((&href("history", &about), "Search its history")), history::rows(&events.items, false)))
    };
    Ok(Page::new(name, lead, body))
}

fn rivals(node: &Node) -> Markup {
    html! {
        dl { @for key in &node.conflicts { dt { "Refused key" } dd.hash { (key) } } }
        @for line in conflict_advice(node).iter().flatten() { p { (prose(line)) } }
    }
}

fn rollback(node: &Node) -> Markup {
    let meaning = match node.rollback.verdict {
        Verdict::Safe => "It recently reached legacy with its old ssldir.",
        Verdict::Unverified => "Nothing is known against it, but recent evidence is missing.",
        Verdict::Unsafe => "Fix this before rolling it back.",
        Verdict::NotMigrated => "It has no certificate here.",
        Verdict::NotApplicable => "It is not a migrating agent.",
    };
    html! {
        p { (badge(node.rollback.verdict)) " " (meaning) }
        @for reason in &node.rollback.reasons {
            div.reason {
                p { b { (reason.code) } " " (reason.message) }
                p.dim { "Fix: " (prose(&reason.fix)) }
            }
        }
    }
}

fn facts(node: &Node, now: Time) -> Markup {
    html! {
        dl {
            dt { "Side" } dd { (or_dash(node.side.map(Side::code))) }
            dt { "Continuity" } dd { (badge(node.continuity)) }
            @if let Some((at, origin)) = node.enrolled_at.zip(node.origin) {
                dt { "Enrolled" } dd { (moment(at)) " " span.dim { (origin) } }
            }
            dt { "Last check-in" }
            @if let Some(check_in) = &node.check_in {
                dd { (moment(check_in.last_seen)) " " span.dim { (relative(check_in.last_seen, now)) } }
                @if let Some(probe) = &check_in.probe {
                    dt { "Other side" } dd { @if probe.ok { "reachable" } @else { "unreachable" } }
                }
                @if let Some(number) = check_in.crl_number { dt { "Has CRL" } dd { (number.0) } }
            } @else { dd.dim { "never" } }
        }
    }
}

/// Both sides get the same rows, so that they line up.
fn identity(identity: Option<&Identity>, node: &Node, now: Time) -> Markup {
    let Some(identity) = identity else { return nothing("It has no certificate on this side.") };
    let oids: BTreeSet<_> = node.legacy.iter().chain(&node.current).flat_map(|side| side.extensions.keys()).collect();
    html! {
        dl {
            dt { "Status" } dd { (badge(identity.status(now))) }
            dt { "Serial" } dd.hash { (identity.serial) }
            dt { "Valid from" } dd { (day(identity.not_before, now)) }
            dt { "Expires" } dd { (day(identity.not_after, now)) }
            dt { "Alt names" } dd { (or_dash(Some(joined(&identity.alt_names, ", ")).filter(|names| !names.is_empty()))) }
            @for oid in oids { dt { (oid) } dd { (or_dash(identity.extensions.get(oid))) } }
            dt { "Fingerprint" } dd.hash { (or_dash(identity.fingerprint.map(maud::display))) }
            dt { "Public key" } dd.hash { (or_dash(identity.public_key_sha256.map(maud::display))) }
            dt { "Issuer key" } dd.hash { (identity.issuer_key_id) }
        }
    }
}

fn issued(certificates: &[Certificate], now: Time) -> Markup {
    let rows = html! {
        @for Certificate { ca, identity, recorded_at, actor, .. } in certificates.iter().rev() {
            tr {
                th.hash scope="row" { (identity.serial) }
                td { (ca) }
                td { (badge(identity.status(now))) }
                td data-label="expires" { (day(identity.not_after, now)) }
                td data-label="recorded" { (moment(*recorded_at)) }
                td data-label="by" { (actor) }
            }
        }
    };
    table("Certificates", &["Serial", "CA", "Status", "Expires", "Recorded (UTC)", "By"], rows)
}
