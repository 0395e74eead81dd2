//! `pupca migrate-check` and `pupca rollback-check`.

use super::output::{self, JsonArray, PipeClosed, Table, count, joined, note, optional, say};
use super::{
    Context, Exit, client::Client, legacy::NO_LEGACY, list::NodeTable, selection::SelectionArgs, summary::tally,
};
use crate::http::api::model::{CaStatus, MigrateOptions, Node};
use anyhow::{Result, ensure};
use pupca_policy::forecast::{Forecast, Outcome};
use pupca_policy::{Certname, verdict::Verdict};
use reqwest::Method;
use std::collections::BTreeMap;

const NO_MATCH: &str = "no node matches the selection; try it with `pupca list`";

/// Will these legacy nodes be signed when they move? Exits 1 if any would be held or refused
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  pupca migrate-check --extension pp_role=web\n  pupca migrate-check --file wave1.txt --with-proof"
)]
pub struct Migrate {
    /// Suppose that they send their legacy certificate, as pupca::migrate does. Implied by --autosign proven
    #[arg(long)]
    with_proof: bool,
    #[command(flatten)]
    selection: SelectionArgs,
}

/// Could these nodes go back to legacy? Exits 1 if any is unsafe
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  pupca rollback-check --extension pp_role=web\n  pupca rollback-check web1.example.com --strict"
)]
pub struct Rollback {
    /// Also exit 1 if any is unverified
    #[arg(long)]
    strict: bool,
    /// Print CSV
    #[arg(long)]
    csv: bool,
    #[command(flatten)]
    selection: SelectionArgs,
}

pub fn report_unknown(names: &[Certname]) -> Exit {
    names.iter().for_each(|name| note(format_args!("{name}: unknown to this CA and to legacy; check the spelling")));
    Exit::failed_if(!names.is_empty())
}

async fn connect(cx: &Context) -> Result<Client> {
    let client = cx.client().await?;
    ensure!(client.get::<CaStatus>("/api/v1/ca").await?.legacy_cas > 0, NO_LEGACY);
    Ok(client)
}

/// A check's exit code must not depend on whether all its output was read.
fn unless_closed(printed: Result<()>) -> Result<()> {
    printed.or_else(|error| if error.is::<PipeClosed>() { Ok(()) } else { Err(error) })
}

/// Ends a check with its summary, which stays out of output meant for programs.
fn conclude(
    counts: &BTreeMap<impl std::fmt::Display, u64>,
    unknown: &[Certname],
    is_data: bool,
    failed: bool,
) -> Result<Exit> {
    let failed = report_unknown(unknown) == Exit::Failed || failed;
    ensure!(failed || !counts.is_empty(), NO_MATCH);
    let parts = [tally(counts), if unknown.is_empty() { String::new() } else { format!("{} unknown", unknown.len()) }];
    let total = counts.values().sum::<u64>() + unknown.len() as u64;
    let summary = format!("{}: {}", count(total, "node"), joined(parts.iter().filter(|part| !part.is_empty()), ", "));
    if is_data {
        note(summary)
    } else {
        unless_closed(say(summary))?
    }
    Ok(Exit::failed_if(failed))
}

impl Migrate {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let (client, selection) = (connect(cx).await?, self.selection.selection()?);
        let (is_explicit, options) =
            (SelectionArgs::is_explicit(&selection), MigrateOptions { with_proof: Some(self.with_proof) });
        let (mut counts, mut array, mut table) =
            (BTreeMap::new(), JsonArray::default(), Table::new(&["NAME", "OUTCOME", "CODE", "WHY"]));
        let is_problem = |outcome| matches!(outcome, Outcome::Held | Outcome::Refused);
        let gather = |mut forecasts: Vec<Forecast>| {
            forecasts.retain(|forecast| is_explicit || forecast.outcome != Outcome::NotOnLegacy);
            forecasts.iter().for_each(|forecast| *counts.entry(forecast.outcome).or_default() += 1);
            if cx.globals.json {
                return unless_closed(array.extend(&forecasts));
            }
            for Forecast { certname, outcome, code, message } in forecasts {
                if is_explicit || is_problem(outcome) {
                    table.row([certname.to_string(), outcome.to_string(), optional(code), optional(message)]);
                }
            }
            Ok(())
        };
        let request = |client: &Client| client.request(Method::POST, "/api/v1/migrate-check").query(&options);
        let unknown = client.select(request, selection, gather).await?;
        unless_closed(if cx.globals.json {
            array.finish()
        } else if table.is_empty() {
            Ok(())
        } else {
            table.print()
        })?;
        conclude(&counts, &unknown, cx.globals.json, counts.keys().copied().any(is_problem))
    }
}

impl Rollback {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let (client, selection) = (connect(cx).await?, self.selection.selection()?);
        let (is_explicit, mut counts, mut array, mut csv) =
            (SelectionArgs::is_explicit(&selection), BTreeMap::new(), JsonArray::default(), NodeTable::csv());
        let mut table = Table::new(&["NAME", "VERDICT", "REASONS"]);
        // What is wrong with one node is said for each. Advice that is the same for many is said once.
        let (mut particular, mut general) = (Vec::new(), BTreeMap::new());
        let gather = |nodes: Vec<Node>| {
            nodes.iter().for_each(|node| *counts.entry(node.rollback.verdict).or_default() += 1);
            if cx.globals.json {
                return unless_closed(array.extend(&nodes));
            }
            for node in nodes {
                if self.csv {
                    csv.add(&node);
                } else if is_explicit || !node.rollback.reasons.is_empty() {
                    let Node { certname, rollback, .. } = node;
                    table.row([
                        certname.to_string(),
                        rollback.verdict.to_string(),
                        joined(rollback.reasons.iter().map(|r| r.code), " "),
                    ]);
                    for reason in rollback.reasons {
                        match reason.code.is_general() {
                            true => _ = general.entry((reason.code, reason.message)).or_insert(reason.fix),
                            false => particular
                                .push((format!("{certname}: {}: {}", reason.code, reason.message), reason.fix)),
                        }
                    }
                }
            }
            Ok(())
        };
        let unknown = client.select(|client| client.request(Method::POST, "/api/v1/select"), selection, gather).await?;
        let general = general.into_iter().map(|((code, message), fix)| (format!("{code}: {message}"), fix));
        let advice = particular.into_iter().chain(general).map(|(what, fix)| {
            format!("{}\n  Fix: {}\n", pupca_policy::printable(&what), pupca_policy::printable(&fix))
        });
        unless_closed(match () {
            () if cx.globals.json => array.finish(),
            () if self.csv => csv.table.print_csv(),
            () if table.is_empty() => Ok(()),
            () => table.print().and_then(|()| output::print(format!("\n{}\n", advice.collect::<String>()))),
        })?;
        let failed = counts.contains_key(&Verdict::Unsafe) || self.strict && counts.contains_key(&Verdict::Unverified);
        conclude(&counts, &unknown, cx.globals.json || self.csv, failed)
    }
}
