//! `pupca ca`: the CA's own certificates.

mod extend;
mod outside;
mod status;

use super::{Context, Exit, client::Client, output};
use crate::http::api::model::{CaStatus, CaUpdate};
use crate::pki::{Chain, Crl};
use anyhow::Result;

const PATH: &str = "/api/v1/ca";

/// Watch and renew the CA's own certificate, or put it under an outside root
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pupca ca status\n  pupca ca extend --root-key /media/offline/root.key")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Status(status::Args),
    Extend(extend::Args),
    Csr(outside::Csr),
    Install(outside::Install),
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        match self.command {
            Command::Status(args) => args.run(cx).await,
            Command::Extend(args) => args.run(cx).await,
            Command::Csr(args) => args.run(cx).await,
            Command::Install(args) => args.run(cx).await,
        }
    }
}

impl CaStatus {
    /// The certificates and CRLs that it holds as text.
    pub(super) fn parse_chain(&self) -> Result<Chain> {
        let mut chain = Chain::parse(self.bundle.as_bytes(), self.chain.first().map(|signer| signer.key_id))?;
        if !self.ancestor_crls.is_empty() {
            chain.merge_crls(&Crl::parse_all(self.ancestor_crls.as_bytes())?);
        }
        Ok(chain)
    }
}

/// Installs `update`, and shows the chain as it then is.
async fn update(cx: &Context, client: &Client, old: &CaStatus, update: &CaUpdate) -> Result<Exit> {
    let new: CaStatus = client.json(client.request(reqwest::Method::PUT, PATH).json(update)).await?;
    if client.is_in_process() {
        crate::files::update(&cx.dir.bundle(), &new.bundle, crate::files::PUBLIC)?;
    }
    status::show(cx, &new)?;
    if new.fingerprint != old.fingerprint {
        output::note("The fingerprint has changed. Update ca_fingerprint wherever new agents are given one.");
        output::note("Puppet 8 agents fetch the new bundle within a day. For older ones, see docs/keys.md.");
    } else if new.ancestor_crls == old.ancestor_crls {
        output::note("Nothing changed: the CA had all of that, or newer.");
    }
    Ok(Exit::Done)
}
