//! Progress and rollback verdicts by `pp_role`.

use super::charts::{self, Paint, Slice};
use super::parts::{href, nothing, number, table, toned};
use super::{Page, Visit};
use crate::migration::summary::{Progress, Summary};
use anyhow::Result;
use maud::{Markup, html};
use pupca_policy::verdict::Verdict;

pub async fn page(visit: &Visit<'_>) -> Result<Page> {
    let summary: Summary = visit.client.get("/api/v1/summary").await?;
    let columns =
        ["Role", "Progress", "#Nodes", "#Moved", "#Remaining", "#Safe", "#Unverified", "#Unsafe", "Can it go back?"];
    let rows = html! {
        @for (role, progress) in &summary.roles {
            tr {
                th.role scope="row" { (role_link(role)) }
                td.chart { div { (charts::bar(&moves(progress))) span { (charts::share(&moves(progress))) } } }
                td.number data-label="nodes" { (number(progress.verdicts.values().sum())) }
                td.number data-label="moved" { (number(progress.moved)) }
                td.number data-label="remaining" { (number(progress.remaining)) }
                @for slice in verdicts(progress, Some(role)) {
                    td.number data-label=(slice.label.to_lowercase()) {
                        @match slice.href.filter(|_| slice.count > 0 && !role.is_empty()) {
                            Some(href) => a href=(href) { (number(slice.count)) },
                            None => span.dim[slice.count == 0] { (number(slice.count)) },
                        }
                    }
                }
                td { (answer(progress)) }
            }
        }
    };
    let body = html! {
        section.card { @if summary.roles.is_empty() { (nothing("There are no nodes yet.")) } @else { (table("Roles", &columns, rows)) } }
    };
    Ok(Page::new("Roles", "Nodes grouped by the pp_role in their certificate.", body))
}

/// A role can go back only if each of its moved nodes can.
fn answer(progress: &Progress) -> Markup {
    match [Verdict::Unsafe, Verdict::Unverified, Verdict::Safe].map(|verdict| judged(progress, verdict)) {
        [0, 0, 0] => toned("plain", "none moved"),
        [0, 0, _] => toned("good", "yes"),
        [0, _, _] => toned("warn", "unverified"),
        _ => toned("bad", "not all of it"),
    }
}

pub fn judged(progress: &Progress, verdict: Verdict) -> u64 {
    progress.verdicts.get(&verdict).copied().unwrap_or(0)
}

/// The verdicts on moved nodes, each leading to those nodes.
pub fn verdicts(progress: &Progress, role: Option<&str>) -> [Slice; 3] {
    let kinds = [
        ("Safe", Verdict::Safe, Paint::GOOD),
        ("Unverified", Verdict::Unverified, Paint::WARN),
        ("Unsafe", Verdict::Unsafe, Paint::BAD),
    ];
    kinds.map(|(label, verdict, paint)| {
        let query: Vec<_> = [("verdict", verdict.code())].into_iter().chain(role.map(|role| ("role", role))).collect();
        Slice { href: Some(href("nodes", &query)), ..Slice::new(label, judged(progress, verdict), paint) }
    })
}

fn moves(progress: &Progress) -> [Slice; 2] {
    [Slice::new("Moved", progress.moved, Paint::CURRENT), Slice::new("Remaining", progress.remaining, Paint::LEGACY)]
}

pub fn role_link(role: &str) -> Markup {
    html! { @if role.is_empty() { span.dim { "no role" } } @else { a href=(href("nodes", &[("role", role)])) { (role) } } }
}

/// The largest roles that have anything to move, furthest along first.
pub fn bars(summary: &Summary, most: usize) -> Markup {
    let size = |progress: &Progress| progress.moved + progress.remaining;
    let mut roles: Vec<_> = summary.roles.iter().filter(|(_, progress)| size(progress) > 0).collect();
    roles.sort_by_key(|(_, progress)| std::cmp::Reverse(size(progress)));
    roles.truncate(most);
    roles.sort_by_key(|(_, progress)| progress.remaining * 1000 / size(progress));
    html! {
        @if roles.is_empty() { (nothing("No node needs the legacy CA, and none has moved from it.")) }
        ul.roles {
            @for (role, progress) in roles {
                li {
                    (role_link(role))
                    (charts::bar(&moves(progress)))
                    b { (charts::share(&moves(progress))) }
                    span.dim { (number(progress.moved)) " of " (number(size(progress))) }
                }
            }
        }
    }
}
