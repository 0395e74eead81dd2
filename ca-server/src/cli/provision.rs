//! `pupca provision`: the chart's init container.
//!
//! A pod cannot tell a first install from a lost volume by looking at the volume, and nor can a template that GitOps
//! renders again. So the CA's key is recorded in a ConfigMap, the anchor, before the CA first serves. The chart does not
//! render the anchor, so nothing prunes it, and while it exists no CA is made.

use super::{Context, Exit, init};
use crate::authority::kubernetes::{Api, Kind, Object};
use crate::authority::{Authority, create::Creation};
use anyhow::{Context as _, Result, ensure};
use serde_json::json;

const KEY_FIELD: &str = "public-key-sha256";

/// In a Kubernetes pod, make the CA the first time, and ever after check that it is still there
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pupca provision --anchor pupca-anchor
  pupca provision --anchor pupca-anchor --from-cadir cadir.tar.gz")]
pub struct Args {
    /// The ConfigMap that records which CA this is
    #[arg(long, value_name = "NAME", value_parser = |name: &str| Object::new(Kind::ConfigMap, name))]
    anchor: Object,
    /// Make no CA, even if none is recorded
    #[arg(long)]
    no_create: bool,
    #[command(flatten)]
    creation: Creation,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        cx.require_local()?;
        let (api, anchor) = (Api::in_cluster()?, &self.anchor);
        // The anchor is read first. Another replica writes it only after making the CA, which is then found below.
        let recorded = api.get(anchor).await?;
        let store = cx.store().await?;
        let place = if store.database.is_some() { "the database" } else { "the volume" };
        if !store.has_ca().await? {
            ensure!(
                recorded.is_none(),
                "{anchor} records a CA, but {place} has none. Bring its data back, or fill it with `pupca restore`. \
                 To abandon that CA and every certificate that it issued, delete {anchor}"
            );
            ensure!(
                !self.no_create,
                "{place} has no CA, and ca.create (--no-create) forbids making one. Fill it with `pupca restore`, or \
                 set ca.create=true if this is a first install"
            );
            let has_parents = self.creation.ca_cert.is_some() || self.creation.from_cadir.is_some();
            let hint = if has_parents { " (in the Helm chart, --ca-crl is ca.parentCrls)" } else { "" };
            if init::ensure(cx, &store, &self.creation).await.with_context(|| format!("cannot set up the CA{hint}"))? {
                tracing::info!("set up the CA");
            }
        }

        let key = Authority::public_key(&*cx.open(store).await?)?.hash().to_string();
        match recorded {
            Some(recorded) => ensure!(
                recorded["data"][KEY_FIELD] == key,
                "{place} holds another CA than the one that {anchor} records. Check which data is attached. If the \
                 change is meant, delete {anchor}"
            ),
            None => api.apply(anchor, json!({"immutable": true, "data": {KEY_FIELD: key}})).await?,
        }
        tracing::info!(key, "the CA is the one that {anchor} records");
        Ok(Exit::Done)
    }
}
