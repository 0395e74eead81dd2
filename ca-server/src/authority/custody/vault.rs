//! Calling Vault or OpenBao, and staying logged in.

use super::HEADING;
use crate::{files, outbound};
use anyhow::{Context, Result, bail, ensure};
use reqwest::{Method, StatusCode, Url};
use serde_json::{Value, json};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

const SERVICE_ACCOUNT_TOKEN: &str = "/var/run/secrets/kubernetes.io/serviceaccount/token";
/// The longest wait for one answer, after which Vault counts as down.
const PATIENCE: Duration = Duration::from_secs(10);
/// Room for a key with a thousand versions.
const MAX_ANSWER: usize = 1 << 20;
/// A token is renewed when a third of its lease has passed, within these bounds. The file may get a new one any time.
const RENEW_EVERY: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(60)];

#[derive(Clone, Default, clap::Args)]
pub struct Settings {
    /// Sign with a Transit key in the Vault or OpenBao at this address
    #[arg(long, global = true, value_name = "URL", help_heading = HEADING)]
    pub vault_addr: Option<Url>,
    /// The name of that key
    #[arg(long, global = true, value_name = "NAME", help_heading = HEADING)]
    pub vault_key: Option<String>,
    /// Its version [default: the one in the CA's certificate; for a new CA, the latest]
    #[arg(long, global = true, value_name = "NUMBER", help_heading = HEADING)]
    pub vault_key_version: Option<u32>,
    /// Where the Transit engine is mounted
    #[arg(long, global = true, value_name = "PATH", default_value = "transit", help_heading = HEADING)]
    pub vault_mount: String,
    /// A Vault token, which is renewed; or with --vault-role, the service-account token to log in with
    #[arg(long, global = true, value_name = "FILE", help_heading = HEADING)]
    vault_token_file: Option<PathBuf>,
    /// Log in under this role with the pod's Kubernetes service account
    #[arg(long, global = true, value_name = "ROLE", help_heading = HEADING)]
    vault_role: Option<String>,
    /// Where the Kubernetes auth method is mounted
    #[arg(long, global = true, value_name = "PATH", default_value = "kubernetes", help_heading = HEADING)]
    vault_auth_mount: String,
    /// Trust only these CA certificates for Vault's TLS [default: the system's]
    #[arg(long, global = true, value_name = "FILE", help_heading = HEADING)]
    vault_ca: Option<PathBuf>,
}

/// Vault did not answer, or is sealed or overloaded. Unlike a refusal, this can pass by itself.
#[derive(Debug, thiserror::Error)]
#[error("Vault is unavailable: {0}")]
pub struct Down(pub String);

#[derive(Debug, thiserror::Error)]
#[error("Vault answered {status} to {call}: {why}")]
struct Refused {
    status: StatusCode,
    call: String,
    why: String,
}

pub struct Vault {
    pub settings: Settings,
    address: Url,
    http: reqwest::Client,
    /// The token from a Kubernetes login, and when to replace it.
    session: tokio::sync::Mutex<Option<(String, Instant)>>,
}

impl Settings {
    /// A client, if the settings name a Vault. It makes no call that can fail.
    pub fn connect(&self) -> Result<Option<Arc<Vault>>> {
        let Some(address) = self.vault_addr.clone() else {
            ensure!(self.vault_key.is_none(), "--vault-key needs --vault-addr");
            return Ok(None);
        };
        ensure!(
            matches!(address.scheme(), "http" | "https") && address.authority().find('@').is_none(),
            "--vault-addr must be like https://vault.example.com:8200"
        );
        ensure!(self.vault_key.is_some(), "--vault-addr needs --vault-key, the name of a Transit key");
        ensure!(
            self.vault_token_file.is_some() || self.vault_role.is_some(),
            "--vault-addr needs --vault-token-file or --vault-role"
        );
        if address.scheme() == "http" && !matches!(address.host_str(), Some("localhost" | "127.0.0.1" | "[::1]")) {
            tracing::warn!("--vault-addr is not https, so whoever can read the network can sign as this CA");
        }
        let http = match &self.vault_ca {
            Some(path) => files::load(path, |bundle| outbound::client(Some(bundle)))?,
            // Plain HTTP needs no roots, and an image may have none.
            None if address.scheme() == "http" => outbound::client(None)?.tls_certs_only([]),
            None => outbound::client(None)?,
        };
        let http = http.timeout(PATIENCE).build().context("cannot set up TLS for Vault; give --vault-ca")?;
        let vault = Arc::new(Vault { settings: self.clone(), address, http, session: Default::default() });
        if self.vault_role.is_none() {
            tokio::spawn(keep_renewing(Arc::downgrade(&vault)));
        }
        Ok(Some(vault))
    }

    /// Read at each use, because Vault Agent and the kubelet replace it.
    fn credential(&self) -> Result<String> {
        let path = self.vault_token_file.as_deref().unwrap_or(Path::new(SERVICE_ACCOUNT_TOKEN));
        let token = files::read_text(path)?.trim().to_owned();
        let is_token = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
        ensure!(is_token, "{} must hold one token and nothing else", path.display());
        Ok(token)
    }
}

impl Vault {
    /// Calls `path`, whose parts are joined by slashes: with POST if there is a body, and otherwise with GET.
    pub async fn call(&self, path: &[&str], body: Option<&Value>) -> Result<Value> {
        let Some(role) = &self.settings.vault_role else {
            return self.send(path, Some(&self.settings.credential()?), body).await;
        };
        let token = self.log_in(role, None).await?;
        match self.send(path, Some(&token), body).await {
            // The token may have been revoked.
            Err(error) if error.downcast_ref::<Refused>().is_some_and(|no| no.status == StatusCode::FORBIDDEN) => {
                self.send(path, Some(&self.log_in(role, Some(&token)).await?), body).await
            }
            answer => answer,
        }
    }

    /// The present session's token, unless that is near its end or is the one `refused`.
    async fn log_in(&self, role: &str, refused: Option<&str>) -> Result<String> {
        let mut session = self.session.lock().await;
        if let Some((token, _)) =
            session.as_ref().filter(|(token, until)| Instant::now() < *until && refused != Some(token))
        {
            return Ok(token.clone());
        }
        let login = json!({"role": role, "jwt": self.settings.credential()?});
        let answer = self.send(&["auth", &self.settings.vault_auth_mount, "login"], None, Some(&login)).await?;
        let token = answer["auth"]["client_token"].as_str().context("Vault's answer to the login has no token")?;
        *session = Some((token.into(), Instant::now() + lease(&answer) * 2 / 3));
        Ok(token.into())
    }

    async fn send(&self, path: &[&str], token: Option<&str>, body: Option<&Value>) -> Result<Value> {
        let (mut url, method) = (self.address.clone(), if body.is_some() { Method::POST } else { Method::GET });
        let parts = path.iter().flat_map(|part| part.split('/')).filter(|part| !part.is_empty());
        url.path_segments_mut().ok().context("--vault-addr has no host")?.pop_if_empty().push("v1").extend(parts);
        let call = format!("{method} {}", url.path());
        let mut request = self.http.request(method, url);
        if let Some(token) = token {
            request = request.header("X-Vault-Token", token);
        }
        if let Some(body) = body {
            request = request.json(body);
        }
        let exchange = async {
            let response = request.send().await?;
            anyhow::Ok((response.status(), outbound::body(response, MAX_ANSWER).await?))
        };
        let (status, answer) = exchange.await.map_err(|error| Down(format!("{error:#}")))?;
        let answer: Value = serde_json::from_slice(&answer).unwrap_or_default();
        if status.is_success() {
            return Ok(answer);
        }
        let errors = answer["errors"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let mut why = errors.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
        why += match status {
            StatusCode::FORBIDDEN => "; check the token or role, and its policy",
            StatusCode::NOT_FOUND if why.is_empty() => "there is no such key; check --vault-key",
            StatusCode::NOT_FOUND => "; check --vault-mount and --vault-auth-mount",
            _ => "",
        };
        // A standby node redirects, and the token goes only where it was pointed.
        if status.is_server_error() || status.is_redirection() || status == StatusCode::TOO_MANY_REQUESTS {
            bail!(Down(format!("it answered {status} to {call}: {why}")));
        }
        bail!(Refused { status, call, why })
    }
}

fn lease(answer: &Value) -> Duration {
    Duration::from_secs(answer["auth"]["lease_duration"].as_u64().unwrap_or(0).min(u32::MAX.into()))
}

/// Keeps the token in the file alive, even while nothing is signed, for as long as the client is in use.
async fn keep_renewing(vault: Weak<Vault>) {
    let [soonest, latest] = RENEW_EVERY;
    while let Some(held) = vault.upgrade() {
        let pause = match held.call(&["auth/token/renew-self"], Some(&json!({}))).await {
            Ok(answer) => (lease(&answer) / 3).clamp(soonest, latest),
            Err(error) if error.is::<Down>() => soonest,
            // Not every token can be renewed. If this one is no good, signing says so.
            Err(error) => {
                tracing::debug!("the Vault token was not renewed: {error:#}");
                latest
            }
        };
        drop(held);
        tokio::time::sleep(pause).await;
    }
}
