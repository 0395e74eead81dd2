//! `pupca summary`.

use super::output::{self, Table, count, joined, say};
use super::{Context, Exit, selection::FilterArgs};
use crate::migration::summary::Summary;
use anyhow::Result;
use pupca_policy::verdict::Verdict;
use std::{collections::BTreeMap, fmt::Display};

/// Count nodes by state, verdict and role
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pupca summary\n  pupca summary --extension pp_datacenter=ams")]
pub struct Args {
    #[command(flatten)]
    filter: FilterArgs,
}

/// `3 safe, 1 unsafe`.
pub fn tally(counts: &BTreeMap<impl Display, u64>) -> String {
    joined(counts.iter().filter(|(_, count)| **count > 0).map(|(what, count)| format!("{count} {what}")), ", ")
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let summary: Summary = cx.client().await?.query("/api/v1/summary", &self.filter.filter()).await?;
        if cx.globals.json {
            return output::json(&summary).map(|()| Exit::Done);
        }
        say(count(summary.nodes, "node"))?;
        let mut totals = Table::new(&[]);
        totals.row(["state".into(), tally(&summary.states)]);
        let (moved, movers) = (summary.progress.moved, summary.progress.moved + summary.progress.remaining);
        if let Some(share) = (moved * 100).checked_div(movers) {
            totals.row(["moved".into(), format!("{moved} of {movers} ({share}%)")]);
        }
        totals.row(["held".into(), tally(&summary.held)]);
        totals.row(["rollback".into(), tally(&summary.progress.verdicts)]);
        totals.row(["reasons".into(), tally(&summary.reasons)]);
        totals.print()?;
        if movers > 0 {
            let mut roles = Table::new(&["PP_ROLE", "MOVED", "REMAINING", "SAFE", "UNVERIFIED", "UNSAFE"]);
            for (role, progress) in summary.roles.iter().chain([(&"(all)".to_owned(), &summary.progress)]) {
                let verdicts = [Verdict::Safe, Verdict::Unverified, Verdict::Unsafe]
                    .map(|v| progress.verdicts.get(&v).copied().unwrap_or(0));
                let numbers = [&[progress.moved, progress.remaining][..], &verdicts].concat();
                if numbers.iter().any(|number| *number > 0) {
                    roles.row([role.clone()].into_iter().chain(numbers.iter().map(u64::to_string)));
                }
            }
            say("")?;
            roles.print()?;
        }
        Ok(Exit::Done)
    }
}
