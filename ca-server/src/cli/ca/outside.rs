//! `pupca ca csr` and `pupca ca install`: running under a root that somebody else keeps.

use crate::authority::create::Creation;
use crate::cli::{Context, Exit, client::Client, init, output, selection::one_of};
use crate::files;
use crate::http::api::model::{self, CaStatus, CaUpdate};
use crate::ledger::Store;
use crate::pki::{Certificate, Chain, Crl, KeyType, issue, pem};
use anyhow::{Context as _, Result, ensure};
use pupca_policy::{Certname, Time, node::Origin};
use std::path::PathBuf;

/// Print a request for the CA's certificate, for an outside root to sign. If there is no CA yet, make its key
#[derive(clap::Args)]
#[command(after_help = "Example:\n  pupca ca csr --ca-name 'Puppet CA: example.com' > puppet-ca.csr")]
pub struct Csr {
    /// For a new CA: its common name [default: "Puppet CA: pupca" and a random suffix]
    #[arg(long, value_name = "NAME")]
    ca_name: Option<String>,
    /// For a new CA: the kind of key
    #[arg(long, value_name = "TYPE", default_value = "rsa4096", value_parser = one_of(KeyType::ALL))]
    key_type: KeyType,
}

/// Take what an outside root issued: the CA's first or renewed certificate, or its ancestors' newer CRLs
#[derive(clap::Args)]
#[command(
    group = clap::ArgGroup::new("given").required(true).multiple(true),
    after_help = "\
Examples:
  pupca ca install --ca-cert puppet-ca.pem --ca-chain root.pem --ca-crl root.crl
  pupca ca install --ca-crl root.crl"
)]
pub struct Install {
    /// The certificate for the request from `pupca ca csr`
    #[arg(long, value_name = "FILE", group = "given")]
    ca_cert: Option<PathBuf>,
    /// The certificates above it, up to the root [default: the present ones]
    #[arg(long, value_name = "FILE", group = "given")]
    ca_chain: Option<PathBuf>,
    /// The CRLs of the CAs above it [default: the present ones]
    #[arg(long, value_name = "FILE", group = "given")]
    ca_crl: Option<PathBuf>,
    /// For a new CA: do without those CRLs. Every agent then needs `certificate_revocation = leaf`
    #[arg(long)]
    without_parent_crls: bool,
    /// Install it even if certificates that Puppet Server issued stop verifying
    #[arg(long)]
    force: bool,
}

/// The store, if it has no CA yet.
async fn vacant(cx: &Context) -> Result<Option<Store>> {
    if cx.server()?.is_some() || cx.dir.journal_or_copy().exists() {
        return Ok(None);
    }
    let store = cx.store().await?;
    Ok((!store.has_ca().await?).then_some(store))
}

impl Csr {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let custody = &cx.globals.custody;
        let request = if let Some(store) = vacant(cx).await? {
            let creation = Creation { key_type: self.key_type, ca_name: self.ca_name, ..Creation::default() };
            let request = creation.request(&store, custody).await?;
            output::note("This request is for a new CA. Give its certificate to `pupca ca install`.");
            request
        } else {
            let chain = cx.client().await?.get::<CaStatus>(super::PATH).await?.parse_chain()?;
            let (old, name) = (chain.signer(), &chain.signer().common_name);
            ensure!(
                self.ca_name.is_none_or(|wanted| wanted == *name),
                "the CA is named {name:?} in all that it has issued; leave out --ca-name"
            );
            issue::ca_request(name, Some(old), &*custody.open(&cx.dir, &old.key).await?).await?
        };
        let request = pem::encode(pem::REQUEST, request);
        if cx.globals.json { output::json(&serde_json::json!({"request": request})) } else { output::print(request) }?;
        Ok(Exit::Done)
    }
}

impl Install {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        if self.ca_cert.is_some()
            && let Some(store) = vacant(cx).await?
        {
            return self.create(cx, store).await;
        }
        let client = cx.client().await?;
        let status: CaStatus = client.get(super::PATH).await?;
        let old = status.parse_chain()?;
        let new = (self.ca_cert.is_some() || self.ca_chain.is_some()).then(|| self.chain(&old)).transpose()?;
        let is_renamed =
            |new: &Chain| (new.signer().serial, &new.signer().issuer) != (old.signer().serial, &old.signer().issuer);
        if !self.force
            && new.as_ref().is_some_and(is_renamed)
            && let Some(name) = tied_to_old_certificate(&client, status.now).await?
        {
            output::complain(&anyhow::anyhow!(
                "the certificates that Puppet Server issued, such as that of {name}, verify only under a CA certificate with \
                 serial {} from the same issuer. Have it issued so, or renew those certificates first, or give --force",
                old.signer().serial
            ));
            return Ok(Exit::Failed);
        }
        let crls = self.ca_crl.as_ref().map(|path| files::load(path, Crl::parse_all)).transpose()?;
        let (bundle, crls) = (new.map(|new| new.bundle), crls.map(|crls| crls.iter().map(Crl::pem).collect()));
        super::update(cx, &client, &status, &CaUpdate { bundle, crls }).await
    }

    async fn create(self, cx: &Context, store: Store) -> Result<Exit> {
        let Self { ca_cert, ca_chain, ca_crl, without_parent_crls, .. } = self;
        let creation = Creation { ca_cert, ca_chain, ca_crl, without_parent_crls, ..Creation::default() };
        ensure!(init::ensure(cx, &store, &creation).await?, "a CA was made here meanwhile; see `pupca ca status`");
        drop(store);
        super::status::show(cx, &cx.client().await?.get(super::PATH).await?)?;
        output::note("The CA is ready. Start it with `pupca serve`.");
        Ok(Exit::Done)
    }

    /// The chain of the certificates given, with the present ones where none are.
    fn chain(&self, old: &Chain) -> Result<Chain> {
        let mut text = String::new();
        for (path, present) in [(&self.ca_cert, &old.certificates[..1]), (&self.ca_chain, old.ancestors())] {
            let given = path.as_ref().map(|path| files::load(path, Certificate::parse_all)).transpose()?;
            text.extend(given.as_deref().unwrap_or(present).iter().map(Certificate::pem));
        }
        let chain = Chain::parse(text.as_bytes(), Some(old.signer().key.id()));
        Ok(chain.context("--ca-cert must answer the request from `pupca ca csr`")?.tidied())
    }
}

/// A node whose live certificate names the issuer and serial of the CA's, which OpenSSL and Java then insist on.
async fn tied_to_old_certificate(client: &Client, now: Time) -> Result<Option<Certname>> {
    let is_suspect = |node: &model::Node| {
        let is_live = node.current.as_ref().is_some_and(|current| !current.revoked && current.not_after >= now);
        is_live && node.origin == Some(Origin::Adopted)
    };
    let suspects: Vec<_> = client.gather(|node| is_suspect(&node).then_some(node.certname)).await?;
    for name in suspects {
        let all: Vec<model::Certificate> = client.get(&crate::cli::client::node_path(&name, "/certificates")).await?;
        if let Some(newest) = all.iter().rev().find_map(|certificate| certificate.pem.as_ref())
            && Certificate::parse_all(newest.as_bytes())?[0].issuer_serial().is_some()
        {
            return Ok(Some(name));
        }
    }
    Ok(None)
}
