//! What expires when.

use super::charts::{self, Column, Paint, Slice};
use super::parts::{card, day, or_dash, table};
use super::{Page, Visit, nodes};
use crate::http::api::model::{CaStatus, Node};
use crate::migration::summary::{Expiries, Summary};
use anyhow::Result;
use jiff::{ToSpan, civil::Date};
use maud::{Markup, html};
use pupca_policy::Time;

/// This quarter, and the five years for which a certificate lasts by default.
const QUARTERS: i32 = 21;

pub async fn page(visit: &Visit<'_>, ca: &CaStatus) -> Result<Page> {
    let (summary, soonest) = tokio::try_join!(
        visit.client.get::<Summary>("/api/v1/summary"),
        visit.listing::<Node>("/api/v1/nodes", "expiry", &[]),
    )?;
    let chain = html! {
        @for link in &ca.chain {
            tr {
                th scope="row" { (link.subject) }
                td data-label="expires" { (day(link.not_after, visit.now)) }
                td data-label="its CRL" { (or_dash(link.crl_next_update.map(|at| day(at, visit.now)))) }
            }
        }
    };
    let soonest = html! { (nodes::rows(visit, &soonest.items)) (visit.pager("expiry", soonest.next.as_deref())) };
    let body = html! {
        (card("By quarter", None, timeline(&summary, visit.now)))
        (card("This CA", None, table("The CA's chain", &["Certificate", "Expires", "Its CRL expires"], chain)))
        (card("Soonest first", None, soonest))
    };
    Ok(Page::new("Expiry", "When unrevoked certificates run out.", body))
}

fn months(summary: &Summary) -> impl Iterator<Item = (Date, Expiries)> {
    summary.expiries.iter().filter_map(|(month, due)| Some((format!("{month}-01").parse().ok()?, *due)))
}

/// How many of this CA's certificates expire before the third month from now begins, and that day.
pub fn soon(summary: &Summary, now: Time) -> (u64, Date) {
    let before = now.civil().date().first_of_month().saturating_add(3.months());
    (months(summary).filter(|(month, _)| *month < before).map(|(_, due)| due.current).sum(), before)
}

fn series(due: Expiries) -> [Slice; 2] {
    [Slice::new("This CA", due.current, Paint::CURRENT), Slice::new("Legacy CA", due.legacy, Paint::LEGACY)]
}

pub fn timeline(summary: &Summary, now: Time) -> Markup {
    let quarter = |date: Date| i32::from(date.year()) * 4 + i32::from(date.month() - 1) / 3;
    let first = quarter(now.civil().date());
    let column = |at: i32| {
        let (title, label) = match at - first {
            ..0 => ("Before this quarter".into(), "Past".into()),
            QUARTERS.. => ("Later".into(), "Later".into()),
            _ if at % 4 == 0 => (format!("Q{} {}", at % 4 + 1, at / 4), (at / 4).to_string()),
            _ => (format!("Q{} {}", at % 4 + 1, at / 4), format!("Q{}", at % 4 + 1)),
        };
        let within = months(summary).filter(|(month, _)| quarter(*month).clamp(first - 1, first + QUARTERS) == at);
        let is_major = at % 4 == 0 && (0..QUARTERS).contains(&(at - first));
        Column { title, label, is_major, slices: series(within.map(|(_, due)| due).fold(Expiries::default(), add)) }
    };
    let columns: Vec<_> = (first - 1..=first + QUARTERS).map(column).collect();
    html! {
        (charts::columns("Certificates that expire in each quarter", &columns))
        div.inline { (charts::legend(&series(summary.expiries.values().copied().fold(Expiries::default(), add)))) }
    }
}

fn add(sum: Expiries, due: Expiries) -> Expiries {
    Expiries { current: sum.current + due.current, legacy: sum.legacy + due.legacy }
}
