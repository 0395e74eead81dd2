//! `pupca export-cadir`.

use super::{Context, Exit, output};
use crate::authority::export::Export;
use crate::http::api::model::CaStatus;
use anyhow::Result;
use std::path::PathBuf;

/// Write the CA out as a cadir that Puppet Server can run on. It holds the private key
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pupca export-cadir /tmp/ca")]
pub struct Args {
    /// A new or empty directory
    dir: PathBuf,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        cx.require_local()?;
        let (client, _spinner) = (cx.client().await?, output::spinner("Exporting"));
        // A replica catches up before it answers. The CRL is fetched last, so it lacks no revocation in the journal.
        client.get::<CaStatus>("/api/v1/ca").await?;
        let export = Export::read(&cx.dir.journal_or_copy())?;
        let crl = client.text("/puppet-ca/v1/certificate_revocation_list/ca").await?;
        let certificates = export.write(&self.dir, crl.as_bytes(), &cx.dir, &cx.globals.custody)?;
        output::say(format_args!(
            "Wrote a cadir with {} to {}",
            output::count(certificates, "certificate"),
            self.dir.display()
        ))?;
        Ok(Exit::Done)
    }
}
