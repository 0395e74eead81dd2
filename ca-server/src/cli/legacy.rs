//! `pupca legacy`.

use super::output::{self, Table, count, joined, say};
use super::{Context, Exit, client::Client};
use crate::http::api::model::{LegacySource, LegacyStatus};
use crate::migration::{cadir::Source, import::Imported, tarball};
use anyhow::{Context as _, Result, bail};
use pupca_policy::{KeyId, Time, legacy::Dependence};
use reqwest::Method;
use std::path::{Path, PathBuf};
use tokio_util::io::{ReaderStream, SyncIoBridge};

pub const NO_LEGACY: &str = "no legacy CA is known; run `pupca legacy import PATH`, or serve with --legacy-url";

/// Keep the legacy CA's identities on record
#[derive(clap::Subcommand)]
pub enum Command {
    /// Record a legacy cadir's identities. It reads no private key; import again to update
    #[command(after_help = "\
Examples:
  pupca legacy import /etc/puppetlabs/puppetserver/ca
  kubectl exec -i pupca-0 -- pupca legacy import - < cadir.tar.gz")]
    Import {
        /// A cadir, a tarball of one, or - for a tarball on standard input
        path: PathBuf,
    },
    /// Show each source and its age, and what still depends on legacy
    #[command(after_help = "Example:\n  pupca legacy status")]
    Status,
    /// Stop trusting a legacy CA, so that its old keys can no longer claim a name here
    #[command(after_help = "Example:\n  pupca legacy retire")]
    Retire {
        /// As `pupca legacy status` shows it [default: the only legacy CA]
        key_id: Option<KeyId>,
        /// Even though nodes may still depend on it
        #[arg(long)]
        force: bool,
    },
}

async fn import(client: &Client, path: &Path) -> Result<Imported> {
    const BUFFER: usize = 256 << 10;
    let (source, (writer, reader)) = (Source::open(path)?, tokio::io::duplex(BUFFER));
    let (bar, writer) = (output::progress("Files sent:", false), SyncIoBridge::new(writer));
    bar.enable_steady_tick(std::time::Duration::from_millis(100));
    let counter = bar.clone();
    let packing = tokio::task::spawn_blocking(move || {
        let mut writer = writer;
        let packed = tarball::pack(source, &mut writer, || counter.inc(1));
        // A fault of ours explains whatever the server then says. If the server hung up first, its word is the cause.
        packed.err().filter(|fault| !fault.0.starts_with(tarball::UNSENT))
    });
    let body = reqwest::Body::wrap_stream(ReaderStream::with_capacity(reader, BUFFER));
    let imported = client.json(client.request(Method::POST, "/api/v1/legacy/import").body(body)).await;
    packing.await?.map_or(imported, |fault| Err(fault.into()))
}

fn print_status(status: &LegacyStatus, now: Time) -> Result<()> {
    let ago = |at: Option<Time>| at.map_or_else(|| "never".into(), |at| format!("{} ago ({at})", (now - at).rough()));
    for source in &status.sources {
        let mut facts = Table::new(&[]);
        facts.row(["legacy CA", &source.subject]);
        facts.row(["key id", &source.key_id.to_string()]);
        facts.row(["expires", &source.not_after.to_string()]);
        facts.row(["revocations", &source.revoked.to_string()]);
        facts.row(["imported", &ago(source.imported_at)]);
        source.url.iter().for_each(|url| facts.row(["watched at", url]));
        if source.url.is_some() || source.polled_at.is_some() {
            facts.row(["last answer", &ago(source.polled_at)]);
        }
        source.error.iter().for_each(|error| facts.row(["unreachable", error]));
        facts.print()?;
        say("")?;
    }
    for (dependence, dependents) in &status.dependents {
        let state = match dependence {
            Dependence::NotMigrated => "not migrated",
            Dependence::OnLegacy => "enrolled here, but on legacy",
        };
        let more = if dependents.count > dependents.examples.len() as u64 { ", …" } else { "" };
        say(format_args!("{} {state}: {}{more}", count(dependents.count, "node"), joined(&dependents.examples, ", ")))?;
    }
    say(match (status.can_retire, status.dependents.is_empty()) {
        (true, _) => {
            "Legacy can be retired: no node depends on it, except as the way back. Then run `pupca legacy retire`."
        }
        (false, true) => {
            "Legacy cannot be retired yet: only an import in the last day shows all its nodes. Run `pupca legacy import PATH`."
        }
        (false, false) => "Legacy cannot be retired yet. `pupca list --side legacy` lists its nodes.",
    })
}

impl Command {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let client = cx.client().await?;
        match self {
            Self::Import { path } => {
                let imported =
                    import(&client, &path).await.with_context(|| format!("cannot import {}", path.display()))?;
                let Imported { subject, names, updated, newly_revoked, .. } = &imported;
                match cx.globals.json {
                    true => output::json(&imported)?,
                    false => say(format_args!(
                        "Imported {subject}: {}, {updated} new or changed, {newly_revoked} newly revoked",
                        count(names, "name")
                    ))?,
                }
            }
            Self::Retire { key_id, force } => {
                let status: LegacyStatus = client.get("/api/v1/legacy").await?;
                let key_id = match (key_id, status.sources.as_slice()) {
                    (Some(key_id), _) | (None, &[LegacySource { key_id, .. }]) => key_id,
                    (None, []) => bail!(NO_LEGACY),
                    (None, _) => bail!("there are several legacy CAs; give a key id from `pupca legacy status`"),
                };
                if !status.can_retire && !force {
                    output::note("Nodes may still depend on legacy. See `pupca legacy status`, or add --force.");
                    return Ok(Exit::Failed);
                }
                let status: LegacyStatus =
                    client.json(client.request(Method::POST, &format!("/api/v1/legacy/{key_id}/retire"))).await?;
                match cx.globals.json {
                    true => output::json(&status)?,
                    false => say(format_args!(
                        "Retired legacy CA {key_id}. Take `proven` out of --autosign if it was the last."
                    ))?,
                }
            }
            Self::Status => match client.get::<LegacyStatus>("/api/v1/legacy").await? {
                status if cx.globals.json => output::json(&status)?,
                status if status.sources.is_empty() => say(NO_LEGACY)?,
                status => print_status(&status, cx.clock.now())?,
            },
        }
        Ok(Exit::Done)
    }
}
