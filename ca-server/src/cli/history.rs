//! `pupca history`.

use super::output::{self, JsonArray, Table, optional};
use super::{Context, Exit, client::PAGE, selection::one_of};
use crate::http::api::model::{Event, EventFilter, EventOrder, EventPaging, Page};
use crate::ledger::Kind;
use anyhow::{Result, ensure};
use pupca_policy::{Certname, Invalid, Span, Time};

const PATH: &str = "/api/v1/history";

/// Show the audit trail, oldest first
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pupca history web1.example.com --kind issued     Who signed that?
  pupca history --actor cert:alice --since 7d
  pupca history --limit 20 --follow")]
pub struct Args {
    /// Only events about this certname
    name: Option<Certname>,
    /// Such as cert:NAME, legacy:NAME, anonymous or local
    #[arg(long)]
    actor: Option<String>,
    /// Only events of this kind
    #[arg(long, value_parser = one_of(Kind::ALL), ignore_case = true)]
    kind: Option<Kind>,
    /// A time, a date, or how long ago, such as 7d
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Only events before then
    #[arg(long, value_name = "WHEN")]
    until: Option<String>,
    /// Only the last so many
    #[arg(long, value_name = "COUNT")]
    limit: Option<usize>,
    /// Keep printing events as they happen. With --json, one object to a line
    #[arg(long, short, conflicts_with = "csv")]
    follow: bool,
    /// Print CSV
    #[arg(long)]
    csv: bool,
}

fn moment(text: Option<&String>, now: Time) -> Result<Option<Time>, Invalid> {
    // A bare number could be a year as well as a count of seconds.
    let ago = |text: &str| text.parse::<Span>().ok().filter(|_| text.ends_with(char::is_alphabetic));
    text.map(|text| ago(text).map_or_else(|| text.parse(), |ago| Ok(now - ago))).transpose()
}

fn table(events: &[Event], header: &[&str]) -> Table {
    let mut table = Table::new(header);
    for Event { seq, time, kind, certname, actor, reason, serial, .. } in events {
        let cells: [&dyn ToString; 7] =
            [seq, time, kind, &optional(certname.as_ref()), &optional(*serial), actor, reason];
        table.row(cells.map(ToString::to_string));
    }
    table
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let (client, now) = (cx.client().await?, cx.clock.now());
        ensure!(!self.follow || !client.is_in_process(), "--follow needs a running server; start `pupca serve`");
        let (since, until) = (moment(self.since.as_ref(), now)?, moment(self.until.as_ref(), now)?);
        let filter = EventFilter { name: self.name, actor: self.actor, kind: self.kind, since, until };
        let (mut events, wanted) = (Vec::<Event>::new(), self.limit.unwrap_or(usize::MAX));
        let mut paging = EventPaging { order: Some(EventOrder::Newest), ..EventPaging::default() };
        loop {
            paging.limit = Some((wanted - events.len()).clamp(1, PAGE));
            let page: Page<Event> = client.page(PATH, &paging, &filter).await?;
            events.extend(page.items);
            paging.cursor = events.last().map(|last| last.seq);
            if page.next.is_none() || events.len() >= wanted {
                break;
            }
        }
        let newest = events.first().map(|newest| newest.seq);
        events.truncate(wanted);
        events.reverse();
        cx.release().await;
        let mut widths = Vec::new();
        let lines =
            |events: &[Event]| events.iter().try_for_each(|event| output::print(output::json_line(event)? + "\n"));
        if cx.globals.json && self.follow {
            lines(&events)?;
        } else if cx.globals.json {
            let mut array = JsonArray::default();
            array.extend(&events).and_then(|()| array.finish())?;
        } else if self.csv {
            table(&events, &["seq", "time", "kind", "certname", "serial", "actor", "reason"]).print_csv()?;
        } else if events.is_empty() && !self.follow {
            output::note("No events match. Try fewer filters, or check the name with `pupca list`.");
        } else {
            table(&events, &["SEQ", "TIME", "EVENT", "NAME", "SERIAL", "ACTOR", "REASON"]).print_below(&mut widths)?;
        }
        if !self.follow {
            return Ok(Exit::Done);
        }
        let mut paging = EventPaging { cursor: newest, wait: Some(25), limit: Some(PAGE), order: None };
        loop {
            let page: Page<Event> = client.page(PATH, &paging, &filter).await?;
            if cx.globals.json { lines(&page.items) } else { table(&page.items, &[]).print_below(&mut widths) }?;
            paging.cursor = page.next.map(|next| next.parse()).transpose()?;
        }
    }
}
