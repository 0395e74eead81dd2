//! `pupca serve`.

use super::{Context, Exit, init, output};
use crate::authority::kubernetes::{Kubernetes, KubernetesArgs};
use crate::authority::{Authority, autosign::Autosign, create::Creation};
use crate::files;
use crate::http::connections::{self, Connections};
use crate::http::{App, tls::ServingCertificates};
use crate::migration::live::{Live, LiveArgs};
use anyhow::{Context as _, Result, ensure};
use pupca_policy::approval::{check_alt_names, check_lifetime};
use pupca_policy::{AltName, Pattern, Rules, Span, autosign::Mode};
use rustix::process::{Resource, getrlimit, setrlimit};
use std::net::SocketAddr;
use std::os::unix::fs::PermissionsExt;
use std::sync::Arc;
use std::time::Duration;
use tokio::signal::unix::{SignalKind, signal};

/// How long requests under way get to finish when the server stops. Kubernetes allows 30 seconds in all.
const GRACE: Duration = Duration::from_secs(15);
const UPKEEP_EVERY: Duration = Duration::from_secs(1);

/// Run the CA
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pupca serve --init --autosign all
  pupca serve --name puppet.example.com --autosign list:/etc/pupca/autosign.conf
  pupca serve --autosign all,proven --legacy-url https://old.example.com:8140 --legacy-ca ca_crt.pem")]
pub struct Args {
    /// Make a CA first if there is none
    #[arg(long)]
    init: bool,
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:8140")]
    listen: SocketAddr,
    /// A name or address by which agents reach this server [default: this host's name, puppet, localhost]
    #[arg(long, value_name = "DNS", value_delimiter = ',')]
    name: Vec<AltName>,
    /// Serve /livez, /readyz and /metrics here, over plain HTTP
    #[arg(long, value_name = "ADDR")]
    ops_listen: Option<SocketAddr>,
    /// When told to stop, report not ready and keep serving for this long first
    #[arg(long, value_name = "DURATION", default_value = "0s")]
    shutdown_delay: Span,
    #[command(flatten)]
    signing: Signing,
    #[command(flatten)]
    live: LiveArgs,
    #[command(flatten)]
    kubernetes: KubernetesArgs,
    #[command(flatten)]
    creation: Creation,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Signing")]
struct Signing {
    /// Any of: off, all, proven, list:FILE, exec:FILE
    #[arg(long, value_name = "MODES", value_delimiter = ',', default_value = "off")]
    autosign: Vec<Mode>,
    /// How long an exec: program may run
    #[arg(long, value_name = "DURATION", default_value = "30s")]
    autosign_timeout: Span,
    /// Names that are never autosigned, such as the compilers'
    #[arg(long, value_name = "PATTERN", value_delimiter = ',')]
    reserve: Vec<Pattern>,
    /// Let admins sign requests with alt names, as `puppetserver ca sign` needs
    #[arg(long)]
    allow_alt_names: bool,
    /// Let admins sign requests with authorization extensions
    #[arg(long)]
    allow_authorization_extensions: bool,
    /// How long certificates last
    #[arg(long, value_name = "DURATION", default_value_t = Rules::default().ttl)]
    ttl: Span,
    /// A shorter life for the certificates of agents that renew them
    #[arg(long, value_name = "DURATION")]
    renewal_ttl: Option<Span>,
    /// Do not renew certificates
    #[arg(long)]
    no_renewal: bool,
    /// The most requests that may wait for an admin
    #[arg(long, value_name = "COUNT", default_value_t = Rules::default().max_pending)]
    max_pending: usize,
    /// How long a request may wait. An agent that is still there sends it again
    #[arg(long, value_name = "DURATION", default_value_t = Rules::default().pending_ttl)]
    pending_ttl: Span,
}

fn default_names() -> Vec<AltName> {
    let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
    [&host, "puppet", "localhost"].into_iter().filter_map(|name| name.parse().ok()).collect()
}

impl Signing {
    fn rules(&self, names: &[AltName]) -> Result<Rules> {
        check_alt_names(names).context("--name")?;
        ensure!(
            self.autosign.len() == 1 || !self.autosign.contains(&Mode::Off),
            "--autosign off goes with no other mode"
        );
        let absolute = |mode: &Mode| {
            std::io::Result::Ok(match mode {
                Mode::List(path) => Mode::List(std::path::absolute(path)?),
                Mode::Exec(path) => Mode::Exec(std::path::absolute(path)?),
                mode => mode.clone(),
            })
        };
        Ok(Rules {
            autosign: self.autosign.iter().map(absolute).collect::<Result<_, _>>()?,
            server_names: if names.is_empty() { default_names() } else { names.into() },
            reserve: self.reserve.clone(),
            allow_alt_names: self.allow_alt_names,
            allow_authorization_extensions: self.allow_authorization_extensions,
            ttl: check_lifetime(self.ttl).context("--ttl")?,
            renewal: !self.no_renewal,
            renewal_ttl: self.renewal_ttl.map(check_lifetime).transpose().context("--renewal-ttl")?,
            max_pending: self.max_pending,
            pending_ttl: self.pending_ttl,
        })
    }
}

/// Resolves when the process is told to stop.
pub fn stop_signal() -> Result<impl Future<Output = ()>> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    Ok(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
    })
}

/// Does what time makes necessary, for as long as it is awaited. A failure is logged when it begins.
async fn upkeep(authority: Arc<Authority>, serving: Arc<ServingCertificates>) {
    let mut is_failing = false;
    loop {
        let outcome = serving.refresh(&authority).await.and(authority.upkeep().await.map_err(Into::into));
        if let (false, Err(error)) = (std::mem::replace(&mut is_failing, outcome.is_err()), outcome) {
            tracing::warn!("upkeep failed, and will be tried again: {error:#}");
        }
        tokio::time::sleep(if is_failing { 10 * UPKEEP_EVERY } else { UPKEEP_EVERY }).await;
    }
}

impl Args {
    async fn open(&self, cx: &Context) -> Result<Authority> {
        let rules = self.signing.rules(&self.name)?;
        let (autosign, kubernetes) =
            (Autosign::open(&rules.autosign, self.signing.autosign_timeout)?, Kubernetes::new(&self.kubernetes)?);
        if !self.init && cx.globals.database.database_url.is_none() && !cx.dir.path().exists() {
            return Err(cx.no_ca());
        }
        let store = cx.store().await?;
        if self.init && init::ensure(cx, &store, &self.creation).await? {
            tracing::info!("made a new CA");
        }
        let ledger = cx.open(store).await?;
        let signer = cx.globals.custody.open(&cx.dir, &Authority::public_key(&ledger)?).await?;
        files::update(&cx.dir.rules(), serde_json::to_vec_pretty(&rules)?, files::PUBLIC)?;
        let mut authority = Authority::new(ledger, signer, rules, cx.clock)?;
        authority.live = Live::start(&self.live, &authority.ledger, cx.clock).await?;
        (authority.autosign, authority.kubernetes) = (autosign, kubernetes);
        files::update(&cx.dir.bundle(), &authority.ca()?.bundle.pem, files::PUBLIC)?;
        Ok(authority)
    }

    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let files = getrlimit(Resource::Nofile);
        _ = setrlimit(Resource::Nofile, rustix::process::Rlimit { current: files.maximum, ..files });
        let authority = Arc::new(self.open(cx).await?);
        let serving = Arc::new(ServingCertificates::default());
        // With certificates from an earlier start, it can serve while the signer is down.
        serving.refresh(&authority).await.or_else(|error| if serving.are_loaded() { Ok(()) } else { Err(error) })?;

        let stop = stop_signal()?;
        let bind = |address, flag| {
            connections::bind(address).with_context(|| format!("cannot listen on {address}; change {flag}"))
        };
        let (listener, ops) =
            (bind(self.listen, "--listen")?, self.ops_listen.map(|address| bind(address, "--ops-listen")).transpose()?);
        let (app, connections, address) = (App::new(authority.clone()), Connections::default(), listener.local_addr()?);
        let socket = cx.dir.socket()?;
        connections.serve_admin(bind_socket(&socket.path).context("cannot make the admin socket")?, app.clone());
        connections.serve_tls(listener, serving.clone().config()?, app.clone());
        let mut banner = String::new();
        if let Some(ops) = ops {
            banner += &format!("Operations on http://{}\n", ops.local_addr()?);
            connections.serve_ops(ops, app.clone());
        }
        let mut background = tokio::task::JoinSet::new();
        background.spawn(upkeep(authority.clone(), serving));
        authority.live.iter().for_each(|live| _ = background.spawn(live.clone().watch()));
        authority
            .kubernetes
            .iter()
            .for_each(|kubernetes| _ = background.spawn(kubernetes.clone().publish(authority.clone())));

        let (fingerprint, port) = (authority.ca()?.chain.fingerprint(), address.port());
        let host =
            authority.rules.server_names.iter().map(AltName::host).find(|host| !host.contains('*')).unwrap_or_default();
        // The server goes on whether or not anybody reads this.
        _ = output::print(format!(
            "{banner}Listening on https://{address}\nCA fingerprint: {fingerprint}\nEnrol an agent with:\n  \
             puppet ssl bootstrap --ca_server {host} --ca_port {port} --ca_fingerprint {fingerprint}\n"
        ));
        tracing::info!(%address, autosign = output::joined(&authority.rules.autosign, ","), version = env!("CARGO_PKG_VERSION"), "serving");

        stop.await;
        tracing::info!("stopping");
        app.stopping.cancel();
        tokio::time::sleep(self.shutdown_delay.duration()).await;
        _ = std::fs::remove_file(&socket.path);
        if !connections.close(GRACE).await {
            tracing::warn!("some requests were cut off");
        }
        background.shutdown().await;
        Ok(Exit::Done)
    }
}

/// Whoever can connect is an admin, so the socket is private from the moment it exists.
fn bind_socket(path: &std::path::Path) -> std::io::Result<tokio::net::UnixListener> {
    let mask = rustix::process::umask(rustix::fs::Mode::from_raw_mode(0o077));
    _ = std::fs::remove_file(path);
    let listener = tokio::net::UnixListener::bind(path);
    rustix::process::umask(mask);
    std::fs::set_permissions(path, std::fs::Permissions::from_mode(files::PRIVATE)).and(listener)
}
