//! `pupca sign`, `revoke`, `clean` and `clear-conflict`.

use super::client::{Client, node_path};
use super::output::{self, count, note, say};
use super::selection::{SelectionArgs, one_of};
use super::{Context, Exit, checks::report_unknown};
use crate::http::api::model::{Certificate, Names, Node, Outcomes, SignOrder};
use anyhow::{Result, ensure};
use pupca_policy::node::State;
use pupca_policy::{Certname, Fingerprint, Role, Serial, Span, approval::SignOptions};
use reqwest::Method;
use std::io::IsTerminal;

/// Names shown before asking. `--dry-run` shows them all.
const PREVIEW: usize = 20;

/// Sign pending requests
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pupca sign web1.example.com
  pupca sign compiler1.example.com --allow-alt-names
  pupca sign --all")]
pub struct Sign {
    /// The certnames whose requests to sign
    #[arg(value_name = "NAME", required_unless_present = "all")]
    names: Vec<Certname>,
    /// Every pending request, except those with a reserved, disputed or doubtful name
    #[arg(long, conflicts_with_all = ["names", "role", "fingerprint"])]
    all: bool,
    /// Grant the alt names that the request asks for
    #[arg(long)]
    allow_alt_names: bool,
    /// Grant the authorization extensions that the request asks for
    #[arg(long)]
    allow_authorization_extensions: bool,
    /// How long the certificate lasts [default: the server's]
    #[arg(long, value_name = "DURATION")]
    ttl: Option<Span>,
    /// Let its holder use the API
    #[arg(long, value_parser = one_of(Role::ALL))]
    role: Option<Role>,
    /// Sign only if the request has this fingerprint, which the agent prints
    #[arg(long)]
    fingerprint: Option<Fingerprint>,
}

#[derive(clap::Args)]
struct Bulk {
    /// Only list the nodes that it would act on
    #[arg(long)]
    dry_run: bool,
    /// Do not ask first
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    selection: SelectionArgs,
}

/// Revoke nodes' certificates. Their names stay taken until they are cleaned
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pupca revoke web1.example.com
  pupca revoke 'web*' --extension pp_datacenter=ams --dry-run
  pupca revoke --serial 5F3A91C04D2E7B11")]
pub struct Revoke {
    /// Revoke only the certificate with this serial, in hex
    #[arg(long, conflicts_with_all = ["names", "file", "dry_run"])]
    serial: Option<Serial>,
    #[command(flatten)]
    bulk: Bulk,
}

/// Revoke nodes' certificates, remove their requests, and free their names
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pupca clean web1.example.com\n  pupca clean --compilers --unseen-for 30d")]
pub struct Clean {
    #[command(flatten)]
    bulk: Bulk,
}

/// Say that a name is with the right key, though another key has asked for it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pupca clear-conflict web1.example.com")]
pub struct ClearConflict {
    /// A certname
    name: Certname,
}

fn report(cx: &Context, outcomes: &Outcomes, done: &str) -> Result<Exit> {
    for failure in &outcomes.failed {
        note(format_args!("{}: {}", failure.certname, failure.detail));
    }
    let printed = match cx.globals.json {
        true => output::json(outcomes),
        false => outcomes.done.iter().try_for_each(|name| say(format_args!("{done} {name}"))),
    };
    // A closed pipe must not turn a failure into a quiet success.
    if outcomes.failed.is_empty() {
        printed?;
    }
    ensure!(outcomes.failed.iter().all(|failure| failure.status < 500), "the CA could not do it all");
    Ok(Exit::failed_if(!outcomes.failed.is_empty()))
}

impl Sign {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let Self { names, all, allow_alt_names, allow_authorization_extensions, ttl, role, fingerprint } = self;
        let options = SignOptions { allow_alt_names, allow_authorization_extensions, ttl, role, fingerprint };
        let client = cx.client().await?;
        let spinner = output::spinner("Signing");
        let outcomes: Outcomes = client.post("/api/v1/sign", &SignOrder { names, all, options }).await?;
        drop(spinner);
        let exit = report(cx, &outcomes, "Signed")?;
        for failure in outcomes.failed.iter().take(PREVIEW) {
            let node = client.get::<Node>(&node_path(&failure.certname, "")).await;
            if let Some(command) = node.ok().and_then(|node| node.request?.sign_command) {
                note(format_args!("Check it with `pupca show {}`. To sign it: {command}", failure.certname.shell()));
            }
        }
        match exit {
            Exit::Failed => note("`pupca list --state requested` shows what waits."),
            Exit::Done if outcomes.done.is_empty() => note("No requests are pending."),
            Exit::Done => {}
        }
        Ok(exit)
    }
}

fn confirm(verb: &str, names: &[Certname]) -> Result<bool> {
    names.iter().take(PREVIEW).for_each(|name| note(format_args!("  {name}")));
    if names.len() > PREVIEW {
        note(format_args!("  and {} more", names.len() - PREVIEW));
    }
    note(format_args!("Really {verb} {}? This cannot be undone. [y/N]", count(names.len(), "node")));
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim().to_ascii_lowercase().as_str(), "y" | "yes"))
}

impl Bulk {
    async fn run(self, cx: &Context, verb: &str, done: &str, applies: fn(&Node) -> bool) -> Result<Exit> {
        let has_file = self.selection.has_file();
        let selection = self.selection.selection()?;
        ensure!(!selection.is_everything(), "say which nodes to {verb}: give names or a filter");
        let is_explicit = SelectionArgs::is_explicit(&selection);
        // A script that spells out its names has said what it means.
        let asks = !is_explicit || has_file || selection.names.len() > 1 && std::io::stdin().is_terminal();
        let (mut names, mut unknown) = (Vec::new(), Vec::new());
        if is_explicit && !self.dry_run {
            names.extend(selection.names.iter().filter_map(|name| name.literal()));
        } else {
            let select = |client: &Client| client.request(Method::POST, "/api/v1/select");
            let gather = |nodes: Vec<Node>| {
                names.extend(nodes.into_iter().filter(applies).map(|node| node.certname));
                Ok(())
            };
            unknown = cx.client().await?.select(select, selection, gather).await?;
        }
        // Other commands, and a starting server, need not wait for the answer to the question below.
        cx.release().await;
        let exit = report_unknown(&unknown);
        if names.is_empty() {
            note(format_args!("There is nothing to {verb}. Try the same selection with `pupca list`."));
            return Ok(Exit::Failed);
        }
        if self.dry_run {
            return report(cx, &Outcomes { done: names, failed: Vec::new() }, &format!("Would {verb}")).map(|_| exit);
        }
        if asks && !self.yes && !confirm(verb, &names)? {
            note("Nothing was changed. Add --yes to go ahead without asking.");
            return Ok(Exit::Failed);
        }
        let (client, spinner) = (cx.client().await?, output::spinner("Working"));
        let outcomes = client.post(&format!("/api/v1/{verb}"), &Names { names }).await?;
        drop(spinner);
        Ok(Exit::failed_if(report(cx, &outcomes, done)? == Exit::Failed || exit == Exit::Failed))
    }
}

impl Revoke {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let Some(serial) = self.serial else {
            return self
                .bulk
                .run(cx, "revoke", "Revoked", |node| matches!(node.state, State::Signed | State::InventoryOnly))
                .await;
        };
        ensure!(
            self.bulk.selection.selection()?.is_everything(),
            "--serial names one certificate; leave out the filters"
        );
        let client = cx.client().await?;
        let revoked: Vec<Certificate> =
            client.json(client.request(Method::POST, &format!("/api/v1/certificates/{serial}/revoke"))).await?;
        if cx.globals.json { output::json(&revoked) } else { say(format_args!("Revoked serial {serial}")) }
            .map(|()| Exit::Done)
    }
}

impl Clean {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        self.bulk.run(cx, "clean", "Cleaned", |node| node.state != State::LegacyOnly).await
    }
}

impl ClearConflict {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let client = cx.client().await?;
        let node: Node = client.json(client.request(Method::DELETE, &node_path(&self.name, "/conflicts"))).await?;
        if cx.globals.json { output::json(&node) } else { say(format_args!("{} has no key conflict", self.name)) }
            .map(|()| Exit::Done)
    }
}
