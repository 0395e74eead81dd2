//! `pupca list`.

use super::output::{self, JsonArray, Table, date, joined, optional};
use super::selection::{SelectionArgs, one_of};
use super::{Context, Exit, client::Client, client::PAGE};
use crate::http::api::model::{Node, NodeOrder, NodePaging, Request, Selection};
use anyhow::Result;
use pupca_policy::{Certname, Extension, PuppetOid, verdict::ReasonCode};
use reqwest::Method;
use std::collections::BTreeSet;

/// List nodes, and say why each pending request waits
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pupca list --side current                    Who has moved?
  pupca list --state requested                 Who is stuck, and why?
  pupca list --sort expiry --limit 10          What expires next?
  pupca list 'web*' --extension pp_role=web --csv")]
pub struct Args {
    /// By expiry, only unrevoked certificates of this CA are listed
    #[arg(long, value_name = "ORDER", default_value = "name", value_parser = one_of(NodeOrder::ALL))]
    sort: NodeOrder,
    /// At most this many
    #[arg(long, value_name = "COUNT")]
    limit: Option<std::num::NonZeroUsize>,
    /// Print CSV, with more columns
    #[arg(long)]
    csv: bool,
    #[command(flatten)]
    selection: SelectionArgs,
}

type Column = (&'static str, fn(&Node) -> String);

/// The reasons for its verdict. A second key is worth knowing of even where it does not count against a rollback.
pub fn reason_codes(node: &Node) -> BTreeSet<ReasonCode> {
    let conflict = (!node.conflicts.is_empty()).then_some(ReasonCode::KeyConflict);
    node.rollback.reasons.iter().map(|reason| reason.code).chain(conflict).collect()
}

fn reasons(node: &Node) -> String {
    joined(reason_codes(node), " ")
}

const TABLE: &[Column] = &[
    ("NAME", |node| node.certname.to_string()),
    ("STATE", |node| node.state.to_string()),
    ("EXPIRES", |node| optional(node.current.as_ref().map(|current| date(current.not_after)))),
    ("PP_ROLE", |node| optional(node.puppet_role())),
    ("SIDE", |node| optional(node.side)),
    ("CONTINUITY", |node| node.continuity.to_string()),
    ("ROLLBACK", |node| node.rollback.verdict.to_string()),
    ("REASONS", reasons),
];

const COMPILERS: &[Column] = &[
    TABLE[0],
    TABLE[1],
    TABLE[2],
    ("CRL", |node| optional(node.check_in.as_ref().and_then(|check_in| Some(check_in.crl_number?.0)))),
    ("LAST SEEN", |node| optional(node.check_in.as_ref().map(|check_in| check_in.last_seen))),
];

const CSV: &[Column] = &[
    ("certname", TABLE[0].1),
    ("state", TABLE[1].1),
    ("serial", |node| optional(node.current.as_ref().map(|current| current.serial))),
    ("fingerprint", |node| optional(node.current.as_ref().and_then(|current| current.fingerprint))),
    ("not_after", |node| optional(node.current.as_ref().map(|current| current.not_after))),
    ("legacy_serial", |node| optional(node.legacy.as_ref().map(|legacy| legacy.serial))),
    ("legacy_not_after", |node| optional(node.legacy.as_ref().map(|legacy| legacy.not_after))),
    ("pp_role", TABLE[3].1),
    ("side", TABLE[4].1),
    ("continuity", TABLE[5].1),
    ("verdict", TABLE[6].1),
    ("reasons", reasons),
    ("held_because", |node| optional(node.request.as_ref().map(|request| &request.reason))),
    ("last_seen", COMPILERS[4].1),
];

/// Nodes as rows.
pub struct NodeTable {
    columns: &'static [Column],
    pub table: Table,
}

impl NodeTable {
    fn new(columns: &'static [Column]) -> Self {
        Self { columns, table: Table::new(&columns.iter().map(|(title, _)| *title).collect::<Vec<_>>()) }
    }

    pub fn csv() -> Self {
        Self::new(CSV)
    }

    pub fn add(&mut self, node: &Node) {
        self.table.row(self.columns.iter().map(|(_, cell)| cell(node)));
    }
}

/// What an admin should know before acting on a held request, and how to act.
pub struct Advice {
    pub warnings: Vec<&'static str>,
    pub remedy: &'static str,
    pub command: String,
}

impl Advice {
    pub fn new(node: &Node, request: &Request) -> Self {
        let is_role =
            |(oid, value): (&PuppetOid, &String)| Extension { oid: oid.clone(), value: value.into() }.claims_a_role();
        let rivals = (!node.conflicts.is_empty()).then_some("More than one key has asked for this name.");
        let power = request.extensions.iter().any(is_role).then_some("BEWARE: it asks for power over this CA.");
        let (remedy, command) = match &request.sign_command {
            Some(command) => ("To sign it", format!("{command} --fingerprint {}", request.fingerprint)),
            None => (
                "It cannot be signed. Correct the agent's request, or remove it",
                format!("pupca clean {}", node.certname.shell()),
            ),
        };
        Self { warnings: rivals.into_iter().chain(power).collect(), remedy, command }
    }
}

/// What to do about another key that asked for a certified name, whose request the CA did not keep.
pub fn conflict_advice(node: &Node) -> Option<[String; 2]> {
    let name = node.certname.shell();
    (node.request.is_none() && !node.conflicts.is_empty()).then(|| {
        [
            format!("If the host was rebuilt: `pupca clean {name}`, or `pupca token create --name {name} --replace`."),
            format!("If its certificate is with the right key: `pupca clear-conflict {name}`."),
        ]
    })
}

/// A paragraph on why a node is stuck, and what to do about it.
pub fn print_advice(node: &Node) -> Result<()> {
    let name = &node.certname;
    let (heading, lines) = if let Some(request) = &node.request {
        let Advice { warnings, remedy, command } = Advice::new(node, request);
        let why = joined([request.reason.message.as_str()].into_iter().chain(warnings), " ");
        (format!("{name} is held ({}):", request.reason.code), [why, format!("{remedy}: {command}")])
    } else if let Some(lines) = conflict_advice(node) {
        (format!("{name} was asked for by another key, which was refused (key-conflict):"), lines)
    } else {
        return Ok(());
    };
    output::say("")?;
    output::heading(heading)?;
    lines.iter().try_for_each(|line| output::say(format_args!("  {line}")))
}

/// Hands `each` the first `limit` nodes of a selection, a page at a time. It gives the names that are unknown.
async fn fetch(
    client: Client,
    mut selection: Selection,
    (order, limit): (NodeOrder, usize),
    mut each: impl FnMut(Vec<Node>) -> Result<()>,
) -> Result<Vec<Certname>> {
    if selection.filter.name.is_none() && matches!(&*selection.names, [pattern] if pattern.literal().is_none()) {
        selection.filter.name = selection.names.pop();
    }
    if selection.names.is_empty() && limit <= PAGE {
        let paging = NodePaging { limit: Some(limit), cursor: None, order: Some(order) };
        return each(client.page("/api/v1/nodes", &paging, &selection.filter).await?.items).map(|()| Vec::new());
    }
    let (mut room, mut unsorted) = (limit, Vec::new());
    let mut pass_on = |mut nodes: Vec<Node>| {
        nodes.truncate(room);
        room -= nodes.len();
        each(nodes)
    };
    let gather = |nodes: Vec<Node>| match order {
        NodeOrder::Name => pass_on(nodes),
        NodeOrder::Expiry => {
            unsorted.extend(nodes.into_iter().filter(|node| node.current.as_ref().is_some_and(|held| !held.revoked)));
            Ok(())
        }
    };
    let unknown = client.select(|client| client.request(Method::POST, "/api/v1/select"), selection, gather).await?;
    unsorted.sort_by_key(|node| node.current.as_ref().map(|current| current.not_after));
    pass_on(unsorted).map(|()| unknown)
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let (selection, json) = (self.selection.selection()?, cx.globals.json);
        let (is_everything, is_compilers) = (selection.is_everything(), selection.filter.compiler == Some(true));
        let mut rows =
            if self.csv { NodeTable::csv() } else { NodeTable::new(if is_compilers { COMPILERS } else { TABLE }) };
        let (mut array, mut stuck) = (JsonArray::default(), Vec::new());
        let read = (!json).then(|| output::progress("Nodes read:", false));
        let gather = |nodes: Vec<Node>| {
            let Some(read) = &read else { return array.extend(&nodes) };
            read.inc(nodes.len() as u64);
            nodes.iter().for_each(|node| rows.add(node));
            stuck.extend(nodes.into_iter().filter(|node| node.request.is_some() || !node.conflicts.is_empty()));
            Ok(())
        };
        let wanted = (self.sort, self.limit.map_or(usize::MAX, usize::from));
        let unknown = fetch(cx.client().await?, selection, wanted, gather).await?;
        drop(read);
        // A pager may take its time over the output.
        cx.release().await;
        if json {
            array.finish()?;
        } else if self.csv {
            rows.table.print_csv()?;
        } else if !rows.table.is_empty() {
            rows.table.print()?;
            stuck.iter().try_for_each(print_advice)?;
        } else if unknown.is_empty() {
            output::note(match is_everything {
                true => "No nodes yet. `pupca serve` prints the command that enrols an agent.",
                false => "No nodes match. `pupca summary` shows what there is.",
            });
        }
        Ok(super::checks::report_unknown(&unknown))
    }
}
