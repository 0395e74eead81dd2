//! `pupca ca extend`. The signing happens in this process, so the server never sees the root's key.

use crate::cli::{Context, Exit};
use crate::http::api::model::{CaStatus, CaUpdate};
use crate::pki::{Certificate, LocalKey, Signer, crl, issue};
use anyhow::{Result, bail, ensure};
use pupca_policy::Span;
use std::path::PathBuf;

const OUTSIDE: &str = "have the outside root sign the request from `pupca ca csr`, then run `pupca ca install`";

/// Renew the CA's certificates with the same names, serials and keys, so that all it has issued stays valid
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  pupca ca extend\n  pupca ca extend --root-key /media/offline/root.key")]
pub struct Args {
    /// The root's private key [default: keys/root.key in the data directory]
    #[arg(long, value_name = "FILE")]
    root_key: Option<PathBuf>,
    /// How long they last from now. None is ever shortened
    #[arg(long, value_name = "DURATION", default_value_t = issue::CA_TTL)]
    ttl: Span,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let client = cx.client().await?;
        let status: CaStatus = client.get(super::PATH).await?;
        let (chain, until) = (status.parse_chain()?, status.now + self.ttl);
        let extend = async |old: &Certificate, issuer, key: &dyn Signer| {
            issue::extended(old, until.max(old.not_after), issuer, key).await
        };
        let (renewed, crls) = match &chain.certificates[..] {
            [only] if only.is_root() => {
                let key = match self.root_key {
                    Some(_) => std::sync::Arc::new(self.root_key(cx, only)?),
                    None => cx.globals.custody.open(&cx.dir, &only.key).await?,
                };
                (vec![extend(only, None, &*key).await?], None)
            }
            [signing, root] if root.is_root() => {
                let key = self.root_key(cx, root)?;
                let crl = crl::reissue(root, chain.crl_of(root), &key, status.now).await?;
                (vec![extend(signing, Some(root), &key).await?, extend(root, None, &key).await?], Some(crl.pem()))
            }
            _ => bail!("this CA is not directly below a root of its own; {OUTSIDE}"),
        };
        // An adopted bundle keeps its order, and any other certificates in it.
        let newest = |old: &Certificate| {
            renewed
                .iter()
                .find(|new| new.key == old.key && new.subject == old.subject && new.issuer == old.issuer)
                .unwrap_or(old)
                .pem()
        };
        let bundle = Certificate::parse_all(status.bundle.as_bytes())?.iter().map(newest).collect();
        super::update(cx, &client, &status, &CaUpdate { bundle: Some(bundle), crls }).await
    }

    fn root_key(&self, cx: &Context, root: &Certificate) -> Result<LocalKey> {
        let (path, name) = (self.root_key.clone().unwrap_or_else(|| cx.dir.root_key()), &root.common_name);
        ensure!(
            self.root_key.is_some() || path.exists(),
            "this needs the key of {name:?}; give it with --root-key, or {OUTSIDE}"
        );
        let key = cx.globals.custody.load(&path)?;
        ensure!(*key.public_key() == root.key, "{} is not the key of {name:?}; check --root-key", path.display());
        Ok(key)
    }
}
