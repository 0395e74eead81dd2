//! A CA in this process, called through its own routes, on a clock that can be set.

use anyhow::{Context, Result, ensure};
use certs_fixtures::{Cert, Identity, Request};
use http_body_util::BodyExt;
use pupca::authority::{Authority, Peer, custody::Custody};
use pupca::ledger::{DataDir, Ledger, Store};
use pupca::{Clock, files, http::App};
use serde_json::{Value, json};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};

static NOW: AtomicI64 = AtomicI64::new(0);

pub struct Site(Arc<App>);

pub fn set_clock(time: i64) {
    NOW.store(time, Ordering::Relaxed);
}

/// A caller who presents this certificate in TLS.
pub fn holder(identity: &Identity) -> Peer {
    Peer::Presented(identity.cert.der.clone(), Default::default())
}

impl Site {
    /// Opens the CA as `serve --autosign all --reserve 'db*,vault*' --renewal-ttl 90d` would.
    pub async fn open(path: &Path) -> Result<Self> {
        let (dir, clock) = (DataDir::new(path), Clock::new(|| NOW.load(Ordering::Relaxed)));
        let store = Store { claim: dir.claim()?.context("the directory is in use")?, database: None };
        let ledger = Arc::new(Ledger::open(store, clock).await?);
        let signer = Custody::default().open(&dir, &Authority::public_key(&ledger)?).await?;
        let mut authority = Authority::new(ledger, signer, Default::default(), clock)?;
        authority.rules.autosign = vec!["all".parse()?];
        authority.rules.reserve = vec!["db*".parse()?, "vault*".parse()?];
        authority.rules.renewal_ttl = Some("90d".parse()?);
        files::replace(&dir.rules(), serde_json::to_vec(&authority.rules)?, files::PUBLIC)?;
        Ok(Self(App::new(Arc::new(authority))))
    }

    pub async fn close(self) -> Result<()> {
        Ok(self.0.authority.ledger.close().await?)
    }

    async fn call(&self, peer: Peer, method: &str, path: &str, body: Vec<u8>) -> Result<(u16, String)> {
        let request = hyper::Request::builder().method(method).uri(path).body(body.into())?;
        let (head, body) = self.0.handle(Arc::new(peer), request).await.into_parts();
        Ok((head.status.as_u16(), String::from_utf8(body.collect().await?.to_bytes().into())?))
    }

    /// Calls the inventory API, which must agree.
    pub async fn post(&self, peer: Peer, route: &str, body: impl Into<Vec<u8>>) -> Result<Value> {
        let (status, answer) = self.call(peer, "POST", &format!("/api/v1/{route}"), body.into()).await?;
        ensure!(status == 200, "{route}: {answer}");
        Ok(serde_json::from_str(&answer)?)
    }

    /// Sends a request as an agent does. It may be signed, held or refused.
    pub async fn submit(&self, peer: Peer, request: &Request) -> Result<()> {
        let path = format!("/puppet-ca/v1/certificate_request/{}", request.name);
        let (status, answer) = self.call(peer, "PUT", &path, request.pem().into()).await?;
        ensure!(matches!(status, 200 | 400), "{}: {answer}", request.name);
        Ok(())
    }

    pub async fn collect(&self, request: &Request) -> Result<Identity> {
        let path = format!("/puppet-ca/v1/certificate/{}", request.name);
        let (status, answer) = self.call(Peer::Anonymous, "GET", &path, Vec::new()).await?;
        ensure!(status == 200, "{answer}");
        Ok(Identity { cert: Cert::from_pem(&answer), key: request.key.clone() })
    }

    pub async fn generate(&self, peer: Peer, name: &str, mut order: Value) -> Result<Identity> {
        let request = Request::new(name);
        order["request"] = json!(request.pem());
        self.post(peer, &format!("nodes/{name}/generate"), order.to_string()).await?;
        self.collect(&request).await
    }

    pub async fn check_in(&self, node: &Identity, report: Value) -> Result<()> {
        self.post(holder(node), &format!("nodes/{}/check-in", node.cert.name()), report.to_string()).await.map(drop)
    }
}
