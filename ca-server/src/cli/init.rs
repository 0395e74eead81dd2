//! `pupca init`.

use super::{Context, Exit, output};
use crate::authority::create::Creation;
use crate::http::api::model::CaStatus;
use crate::ledger::Store;
use anyhow::{Result, ensure};
use std::io::IsTerminal;

/// Without a terminal, progress is a line for this many certificates.
const LINE_EVERY: u64 = 10_000;

/// Make a CA, or adopt Puppet Server's
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pupca init
  pupca init --from-cadir /etc/puppetlabs/puppetserver/ca
  pupca init --ca-cert tls.crt --ca-key tls.key --ca-chain ca.crt --ca-crl root.crl")]
pub struct Args {
    #[command(flatten)]
    creation: Creation,
}

/// Makes the CA unless there is one. True if this call made it.
pub async fn ensure(cx: &Context, store: &Store, creation: &Creation) -> Result<bool> {
    if store.has_ca().await? {
        return Ok(false);
    }
    let bar = output::progress("Adopting certificates", true);
    let progress = |done, total| {
        bar.set_length(total);
        bar.set_position(done);
        if !std::io::stderr().is_terminal() && total > 0 && (done % LINE_EVERY == 0 || done == total) {
            output::note(format_args!("Adopting certificates: {done}/{total}"));
        }
    };
    creation.create(store, &cx.globals.custody, cx.clock.now(), &progress).await
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        cx.require_local()?;
        let was_there = cx.dir.path().exists();
        let made = ensure(cx, &cx.store().await?, &self.creation).await;
        if made.is_err() && !was_there {
            _ = std::fs::remove_dir(cx.dir.path());
        }
        ensure!(made?, "there is a CA here already; see `pupca ca status`, or name another --data-dir");
        // This also builds the index, so that the first start is a quick one.
        let status: CaStatus = cx.client().await?.get("/api/v1/ca").await?;
        if cx.globals.json {
            return output::json(&status).map(|()| Exit::Done);
        }
        output::say(format_args!("{} is ready in {}", status.chain[0].subject, cx.dir.path().display()))?;
        output::say(format_args!("CA fingerprint: {}", status.fingerprint))?;
        if cx.globals.database.database_url.is_some() && cx.dir.ca_key().exists() {
            output::say(format_args!(
                "Keep {} safe: every replica needs ca.key, as --ca-key.",
                cx.dir.keys().display()
            ))?;
        }
        output::say("Start it with `pupca serve`.").map(|()| Exit::Done)
    }
}
