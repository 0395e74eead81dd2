//! `pupca sync`: a compiler's init container and sidecar.
//!
//! Each round refreshes the bundle and CRL, enrols or renews if need be, and tells the CA which CRL is in place. A round
//! that fails leaves the files as they were.

mod enrol;
mod remote;
mod ssldir;
mod trust;

use super::{Context, Exit, serve::stop_signal};
use crate::pki::{Certificate, KeyType, LocalKey};
use crate::{Clock, files};
use anyhow::{Context as _, Result, bail, ensure};
use pupca_policy::{AltName, Certname, Serial, Span, approval::BACKDATE, approval::check_alt_names};
use remote::{Remote, refusal};
use ssldir::Ssldir;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use trust::Trust;

/// How often the CA hears from a compiler whose CRL has not changed, so that it can tell the live ones from the dead.
const CHECK_IN_EVERY: Duration = Duration::from_secs(60);

/// Keep a compiler's ssldir: enrol, renew, and follow the CRL
#[derive(clap::Args)]
#[command(after_help = "\
It needs --server, and --ca for the first contact.

Examples:
  pupca sync --once --server https://pupca:8140 --ca ca.crt --ssldir /ssl --certname compiler-1 --token-file token
  pupca sync --server https://pupca:8140 --ca ca.crt --ssldir /ssl --certname compiler-1")]
pub struct Args {
    /// The Puppet ssldir to keep
    #[arg(long, value_name = "DIR")]
    ssldir: PathBuf,
    /// The server's certname. If another key has it, the certificate gets a suffix; the files' names do not
    #[arg(long, value_name = "NAME", value_parser = Certname::strict)]
    certname: Certname,
    /// A Kubernetes service-account token, or one from `pupca token create`
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
    /// Alt names to ask for. A service-account rule adds its own
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    alt_names: Vec<AltName>,
    /// The kind of key: rsa4096, rsa2048, p256 or p384
    #[arg(long, value_name = "TYPE", default_value = "rsa4096")]
    key_type: KeyType,
    /// How often to ask for the CRL
    #[arg(long, value_name = "DURATION", default_value = "2s")]
    interval: Span,
    /// Exit as soon as the ssldir is usable
    #[arg(long)]
    once: bool,
    /// How long --once keeps trying
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    wait: Span,
}

struct Keeper<'a> {
    args: &'a Args,
    clock: Clock,
    ssldir: Ssldir,
    remote: Remote,
    key: LocalKey,
    trust: Option<Trust>,
    certificate: Option<Certificate>,
    /// The CRL number that the CA was last told of, and when.
    reported: Option<(Serial, Instant)>,
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        let stop = stop_signal()?;
        let mut keeper = Keeper::open(&self, cx)?;
        tokio::select! {
            outcome = keeper.run() => outcome.map(|()| Exit::Done),
            () = stop => if self.once { bail!("stopped before the ssldir was ready") } else { Ok(Exit::Done) },
        }
    }
}

impl<'a> Keeper<'a> {
    fn open(args: &'a Args, cx: &Context) -> Result<Self> {
        check_alt_names(&args.alt_names).context("--alt-names")?;
        ensure!(args.interval > Span(0), "--interval must be at least 1s");
        let server = cx.globals.server.clone().filter(|url| url.scheme() == "https");
        let server = server.context("--server must be like https://puppet.example.com:8140")?;
        let ssldir = Ssldir::new(&args.ssldir, &args.certname);
        let trust = ssldir.trust()?;
        let roots = match &trust {
            Some(trust) => trust.chain.certificates.clone(),
            None => {
                let ca = cx.globals.ca.as_ref().context("the first contact needs the CA's bundle: give --ca FILE")?;
                files::load(ca, Certificate::parse_all)?
            }
        };
        let key = ssldir.key(args.key_type)?;
        let certificate = ssldir.certificate(&key)?;
        let remote = Remote::new(server, &roots, certificate.as_ref(), &key)?;
        Ok(Self { args, clock: cx.clock, ssldir, remote, key, trust, certificate, reported: None })
    }

    async fn run(&mut self) -> Result<()> {
        let (began, mut last_fault) = (Instant::now(), None);
        loop {
            let outcome = self.round().await;
            let is_usable = self.check_files().is_ok();
            // What will not pass by waiting, and what the files can outlast, both end an init container's wait.
            if self.args.once && !is_usable {
                let is_final = self.certificate.is_some() && self.trust.as_ref().is_some_and(Trust::has_crl);
                if is_final {
                    return self.check_files();
                } else if began.elapsed() >= self.args.wait.duration() {
                    return outcome;
                }
            }
            let fault = outcome.err().map(|error| format!("{error:#}"));
            match &fault {
                _ if fault == last_fault => {}
                Some(fault) if is_usable => tracing::warn!("keeping the last good files: {fault}"),
                Some(fault) => tracing::warn!("{fault}"),
                None => tracing::info!("in step with the CA"),
            }
            if self.args.once && is_usable {
                return Ok(());
            }
            last_fault = fault;
            tokio::time::sleep(self.args.interval.duration()).await;
        }
    }

    async fn round(&mut self) -> Result<()> {
        self.refresh().await?;
        if self.certificate.is_none() {
            self.install(enrol::attempt(&self.remote, self.args, &self.key).await?)?;
        }
        self.check_files()?;
        self.check_in().await.and(self.renew().await)
    }

    /// Whether a server could work with the files.
    fn check_files(&self) -> Result<()> {
        let trust = self.trust.as_ref().filter(|trust| trust.has_crl());
        let (trust, certificate) = trust.zip(self.certificate.as_ref()).context("the ssldir is not complete")?;
        let fault = match () {
            () if trust.revokes(certificate) => "is revoked",
            () if certificate.not_after < self.clock.now() => "has expired",
            () => return Ok(()),
        };
        let name = &certificate.common_name;
        Err(refusal(format!("the certificate of {name} {fault}; empty the ssldir, or replace the pod, to enrol again")))
    }

    async fn refresh(&mut self) -> Result<()> {
        let Some(fetched) = self.remote.fetch().await? else { return Ok(()) };
        let trust = Trust::verified(&fetched.bundle.body, &fetched.crls.body, self.trust.as_ref(), self.clock.now())?;
        if self.ssldir.write_trust(&trust)? {
            tracing::info!(crl_number = trust.crl_number().decimal(), "wrote the bundle and CRL");
        }
        if self.trust.as_ref().is_none_or(|old| old.bundle() != trust.bundle()) {
            self.remote.reconnect(&trust.chain.certificates, self.certificate.as_ref(), &self.key)?;
        }
        self.remote.accept(fetched);
        self.trust = Some(trust);
        Ok(())
    }

    fn install(&mut self, certificate: Certificate) -> Result<()> {
        let chain = &self.trust.as_ref().context("the ssldir has no bundle")?.chain;
        certificate.verified(chain.signer())?;
        ensure!(ssldir::is_for(&certificate, &self.key), "the CA sent a certificate for another key");
        if self.certificate.as_ref().is_none_or(|old| old.der != certificate.der) {
            self.ssldir.write_certificate(&certificate)?;
            self.remote.reconnect(&chain.certificates, Some(&certificate), &self.key)?;
            tracing::info!(certname = certificate.common_name, expires = %certificate.not_after, "wrote the certificate");
            self.certificate = Some(certificate);
        }
        Ok(())
    }

    /// A server reads its certificate only at start, so the last third of the lifetime is left for a restart to come.
    async fn renew(&mut self) -> Result<()> {
        let is_due = |held: &Certificate| {
            (held.not_after - self.clock.now()).0 * 3 < (held.not_after - (held.not_before + BACKDATE)).0
        };
        if self.certificate.as_ref().is_some_and(is_due) {
            self.install(self.remote.renew().await.context("cannot renew the certificate")?)?;
        }
        Ok(())
    }

    async fn check_in(&mut self) -> Result<()> {
        let (Some(trust), Some(certificate)) = (&self.trust, &self.certificate) else { return Ok(()) };
        let number = trust.crl_number();
        if self.reported.is_none_or(|(reported, at)| reported != number || at.elapsed() > CHECK_IN_EVERY) {
            self.remote.check_in(&certificate.common_name, number).await.context("cannot check in")?;
            self.reported = Some((number, Instant::now()));
        }
        Ok(())
    }
}
