//! The flags that every command takes, and finding the CA that they point to.

use super::{client::Client, logging::Logging};
use crate::authority::{Authority, autosign::Autosign, custody::Custody};
use crate::http::App;
use crate::ledger::{DataDir, DatabaseArgs, Ledger, Store};
use crate::pki::{PublicKey, Signer};
use crate::{Clock, files};
use anyhow::{Context as _, Result, bail, ensure};
use futures_util::future::BoxFuture;
use pupca_policy::{Rules, Span};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long to wait for another command, or a starting server, to let go of the data directory.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Globals {
    /// The CA's data directory
    #[arg(long, global = true, value_name = "DIR", default_value = "./pupca-data")]
    pub data_dir: PathBuf,
    /// Print the API's own objects
    #[arg(long, global = true)]
    pub json: bool,
    /// A TOML file of settings, each named like its flag
    #[arg(long, global = true, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// Talk to this server, with --cert, --key and --ca, instead of using the data directory
    #[arg(long, global = true, value_name = "URL")]
    pub server: Option<reqwest::Url>,
    /// Your certificate, from `pupca generate NAME --role admin`
    #[arg(long, global = true, value_name = "FILE")]
    pub cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, global = true, value_name = "FILE")]
    pub key: Option<PathBuf>,
    /// The CA's bundle
    #[arg(long, global = true, value_name = "FILE")]
    pub ca: Option<PathBuf>,
    #[command(flatten)]
    pub database: DatabaseArgs,
    #[command(flatten)]
    pub custody: Custody,
    #[command(flatten)]
    pub logging: Logging,
}

#[derive(Clone)]
pub struct Context {
    pub globals: Globals,
    pub dir: DataDir,
    pub clock: Clock,
    /// The ledger, while this process has it open.
    ledger: Arc<parking_lot::Mutex<Option<Arc<Ledger>>>>,
}

/// Fetches the CA's key only when there is something to sign, so that looking needs no key or passphrase.
struct OnDemand {
    key: PublicKey,
    cx: (Custody, DataDir),
    signer: tokio::sync::OnceCell<Arc<dyn Signer>>,
}

impl Signer for OnDemand {
    fn public_key(&self) -> &PublicKey {
        &self.key
    }

    fn sign<'a>(&'a self, message: &'a [u8]) -> BoxFuture<'a, Result<Vec<u8>>> {
        Box::pin(async move {
            self.signer.get_or_try_init(|| self.cx.0.open(&self.cx.1, &self.key)).await?.sign(message).await
        })
    }
}

impl Context {
    pub fn new(globals: Globals, clock: Clock) -> Self {
        Self { dir: DataDir::new(&globals.data_dir), globals, clock, ledger: Arc::default() }
    }

    /// Takes the data directory for this process, or gives `None` once a server is found to have it.
    async fn try_store(&self) -> Result<Option<Store>> {
        let (began, database) = (Instant::now(), self.globals.database.database()?);
        loop {
            if let Some(claim) = self.dir.claim()? {
                return Ok(Some(Store { claim, database }));
            }
            if self.dir.is_served() {
                return Ok(None);
            }
            ensure!(
                began.elapsed() < PATIENCE,
                "{} is in use by another pupca; stop that first",
                self.dir.path().display()
            );
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }

    /// For commands that work on the data directory's files.
    pub fn require_local(&self) -> Result<()> {
        ensure!(
            self.globals.server.is_none(),
            "this command works only where the data directory is; leave out --server"
        );
        Ok(())
    }

    /// The data directory, which is created if need be, for this process alone.
    pub async fn store(&self) -> Result<Store> {
        let in_use =
            || format!("{} is in use: another pupca server is already running on it", self.dir.path().display());
        self.try_store().await?.with_context(in_use)
    }

    pub fn no_ca(&self) -> anyhow::Error {
        let place = if self.globals.database.database_url.is_some() {
            "the database".into()
        } else {
            self.dir.path().display().to_string()
        };
        anyhow::anyhow!(
            "there is no CA in {place}; check --data-dir, restore a backup, or make one with `pupca init` or `serve --init`"
        )
    }

    /// Opens the ledger until [`Self::release`], which follows every command.
    pub async fn open(&self, store: Store) -> Result<Arc<Ledger>> {
        if !store.has_ca().await? {
            return Err(self.no_ca());
        }
        let ledger = Arc::new(Ledger::open(store, self.clock).await?);
        Ok(self.ledger.lock().insert(ledger).clone())
    }

    /// Closes the ledger if this process has it, and so lets go of the data directory.
    pub async fn release(&self) {
        let ledger = self.ledger.lock().take();
        if let Some(ledger) = ledger
            && let Err(error) = ledger.close().await
        {
            tracing::warn!("the index will be rebuilt at the next start: {error}");
        }
    }

    /// A client of the running server, if there is one.
    pub fn server(&self) -> Result<Option<Client>> {
        let Globals { server, cert, key, ca, .. } = &self.globals;
        match (server, cert, key, ca) {
            (Some(url), Some(cert), Some(key), Some(ca)) => Client::remote(url, cert, key, ca).map(Some),
            (Some(_), ..) => {
                bail!("--server needs --cert, --key and --ca; `pupca generate NAME --role admin --out DIR` makes them")
            }
            (None, ..) => self.dir.is_served().then(|| Client::socket(&self.dir)).transpose(),
        }
    }

    /// A client of the API. If no server is running, this process opens the CA and answers its own calls.
    pub async fn client(&self) -> Result<Client> {
        if let Some(client) = self.server()? {
            return Ok(client);
        }
        let is_missing =
            !self.dir.path().try_exists().with_context(|| format!("cannot read {}", self.dir.path().display()))?;
        if is_missing && self.globals.database.database_url.is_none() {
            return Err(self.no_ca());
        }
        let Some(store) = self.try_store().await? else { return Client::socket(&self.dir) };
        let ledger = self.open(store).await?;
        let rules = match self.dir.rules().exists() {
            true => files::load(&self.dir.rules(), |json| serde_json::from_slice(json))?,
            false => Rules::default(),
        };
        let autosign = Autosign::open(&rules.autosign, Span(0)).unwrap_or_default();
        let cx = (self.globals.custody.clone(), self.dir.clone());
        let signer = OnDemand { key: Authority::public_key(&ledger)?, cx, signer: Default::default() };
        let mut authority = Authority::new(ledger, Arc::new(signer), rules, self.clock)?;
        authority.autosign = autosign;
        Client::in_process(App::new(Arc::new(authority)))
    }
}
