//! `pupca list`.

use super::output::{self, JsonArray, Table, date, joined, optional};
use super::selection::{SelectionArgs, one_of};
use super::{Context, Exit, client::PAGE};
use crate::http::api::model::{Node, NodeOrder, NodePaging, Request, Selection};
use anyhow::Result;
use pupca_policy::{Extension, PuppetOid};
use reqwest::Method;

/// List nodes, and say why each pending request waits
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pupca list --side current                    Who has moved?
  pupca list --state requested                 Who is stuck, and why?
  pupca list --sort expiry --limit 10          What expires next?
  pupca list 'web*' --extension pp_role=web --csv")]
pub struct Args {
    #[arg(long, default_value = "name", value_parser = one_of(NodeOrder::ALL))]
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

fn reasons(node: &Node) -> String {
    joined(node.rollback.reasons.iter().map(|reason| reason.code), " ")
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

/// Why a node's request waits, and what to do about it.
pub fn held(node: &Node) -> Option<[String; 3]> {
    let request = node.request.as_ref()?;
    let Advice { warnings, remedy, command } = Advice::new(node, request);
    Some([
        format!("{} is held ({}):", node.certname, request.reason.code),
        format!("  {}", joined([request.reason.message.as_str()].into_iter().chain(warnings), " ")),
        format!("  {remedy}: {command}"),
    ])
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let (client, selection) = (cx.client().await?, self.selection.selection()?);
        let columns = if selection.filter.compiler == Some(true) { COMPILERS } else { TABLE };
        let (mut rows, mut array, mut notes) =
            (NodeTable::new(if self.csv { CSV } else { columns }), JsonArray::default(), Vec::new());
        let mut room = self.limit.map_or(usize::MAX, usize::from);
        let (limit, mut unknown) = (room, Vec::new());
        let mut show = |mut nodes: Vec<Node>| {
            nodes.truncate(room);
            room -= nodes.len();
            if cx.globals.json {
                return array.extend(&nodes);
            }
            nodes.iter().for_each(|node| rows.add(node));
            notes.extend(nodes.iter().filter_map(held));
            Ok(())
        };
        let select = |client: &super::client::Client| client.request(Method::POST, "/api/v1/select");
        match (selection, self.sort) {
            (Selection { names, filter, .. }, order) if names.is_empty() && limit <= PAGE => {
                let paging = NodePaging { limit: Some(limit), cursor: None, order: Some(order) };
                show(client.page("/api/v1/nodes", &paging, &filter).await?.items)?;
            }
            (selection, NodeOrder::Name) => unknown = client.select(select, selection, show).await?,
            (selection, NodeOrder::Expiry) => {
                let mut all = Vec::new();
                unknown = client
                    .select(select, selection, |nodes: Vec<Node>| {
                        all.extend(nodes);
                        Ok(())
                    })
                    .await?;
                all.retain(|node| node.current.as_ref().is_some_and(|current| !current.revoked));
                all.sort_by_key(|node| node.current.as_ref().map(|current| current.not_after));
                show(all)?;
            }
        }
        if cx.globals.json {
            array.finish()?;
        } else if self.csv {
            rows.table.print_csv()?;
        } else if rows.table.is_empty() {
            output::note("No nodes.");
        } else {
            rows.table.print()?;
            for lines in notes {
                output::say("")?;
                lines.iter().try_for_each(output::say)?;
            }
        }
        Ok(super::checks::report_unknown(&unknown))
    }
}
