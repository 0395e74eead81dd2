//! The calls that a compiler makes to the CA.

use crate::cli::client::node_path;
use crate::http::api::model::Problem;
use crate::outbound;
use crate::pki::{Certificate, LocalKey, keyfile, pem, request::Csr};
use anyhow::{Context, Result};
use bytes::Bytes;
use pupca_policy::{Serial, printable};
use reqwest::header::{ETAG, HeaderValue, IF_NONE_MATCH};
use reqwest::{Method, RequestBuilder, StatusCode, Url};
use std::time::Duration;

/// A pod that vanished leaves a connection that is silent, and revocations wait behind it for this long.
const SILENCE: Duration = Duration::from_secs(10);
const TIMEOUT: Duration = Duration::from_secs(120);
/// Room for a CRL of over a million entries.
const MAX_ANSWER_BYTES: usize = 64 << 20;

pub(super) struct Remote {
    server: Url,
    http: reqwest::Client,
    accepted: Option<Documents>,
}

#[derive(Clone, PartialEq)]
pub(super) struct Answer {
    status: StatusCode,
    tag: Option<HeaderValue>,
    pub body: Bytes,
}

#[derive(PartialEq)]
pub(super) struct Documents {
    pub bundle: Answer,
    pub crls: Answer,
}

fn problem(status: StatusCode, detail: String) -> anyhow::Error {
    Problem { kind: String::new(), title: status.to_string(), status: status.as_u16(), detail }.into()
}

/// An error that means "the CA said no", and so exits 1.
pub(super) fn refusal(detail: String) -> anyhow::Error {
    problem(StatusCode::FORBIDDEN, detail)
}

fn client(roots: &[Certificate], certificate: Option<&Certificate>, key: &LocalKey) -> Result<reqwest::Client> {
    let roots: String = roots.iter().map(Certificate::pem).collect();
    let mut builder = outbound::client(Some(roots.as_bytes()))?.read_timeout(SILENCE).timeout(TIMEOUT);
    if let Some(certificate) = certificate {
        builder =
            builder.identity(reqwest::Identity::from_pem((certificate.pem() + &keyfile::encode(key)).as_bytes())?);
    }
    Ok(builder.build()?)
}

impl Answer {
    fn success(self) -> Result<Self> {
        if self.status.is_success() {
            return Ok(self);
        }
        let detail = serde_json::from_slice::<Problem>(&self.body).map(|problem| problem.detail);
        let detail = detail.unwrap_or_else(|_| String::from_utf8_lossy(&self.body).into());
        Err(problem(self.status, format!("the CA answered {}: {:.500}", self.status, printable(detail.trim()))))
    }

    fn certificate(&self) -> Result<Certificate> {
        Ok(Certificate::parse(pem::decode(pem::CERTIFICATE, &self.body)?)?)
    }
}

impl Remote {
    pub fn new(server: Url, roots: &[Certificate], certificate: Option<&Certificate>, key: &LocalKey) -> Result<Self> {
        Ok(Self { server, http: client(roots, certificate, key)?, accepted: None })
    }

    pub fn reconnect(
        &mut self,
        roots: &[Certificate],
        certificate: Option<&Certificate>,
        key: &LocalKey,
    ) -> Result<()> {
        client(roots, certificate, key).map(|http| self.http = http)
    }

    fn request(&self, method: Method, route: &str) -> Result<RequestBuilder> {
        Ok(self.http.request(method, self.server.join("/puppet-ca/v1/")?.join(route)?))
    }

    async fn send(&self, request: RequestBuilder) -> Result<Answer> {
        let response = request.send().await.map_err(reqwest::Error::without_url);
        let response = response.with_context(|| format!("no answer from {}; check --server and --ca", self.server))?;
        let (status, tag) = (response.status(), response.headers().get(ETAG).cloned());
        Ok(Answer { status, tag, body: outbound::body(response, MAX_ANSWER_BYTES).await? })
    }

    async fn poll(&self, route: &str, known: Option<&Answer>) -> Result<Answer> {
        let mut request = self.request(Method::GET, route)?;
        if let Some(tag) = known.and_then(|known| known.tag.as_ref()) {
            request = request.header(IF_NONE_MATCH, tag);
        }
        match (self.send(request).await?, known) {
            (Answer { status: StatusCode::NOT_MODIFIED, .. }, Some(known)) => Ok(known.clone()),
            (answer, _) => answer.success(),
        }
    }

    /// The bundle and the CRLs, unless they are the ones last accepted.
    pub async fn fetch(&self) -> Result<Option<Documents>> {
        let known = self.accepted.as_ref();
        let bundle = self.poll("certificate/ca", known.map(|known| &known.bundle)).await?;
        let crls = self.poll("certificate_revocation_list/ca", known.map(|known| &known.crls)).await?;
        Ok(Some(Documents { bundle, crls }).filter(|fetched| Some(fetched) != known))
    }

    pub fn accept(&mut self, documents: Documents) {
        self.accepted = Some(documents);
    }

    async fn find(&self, route: &str) -> Result<Option<Answer>> {
        let answer = self.send(self.request(Method::GET, route)?).await?;
        (answer.status != StatusCode::NOT_FOUND).then(|| answer.success()).transpose()
    }

    pub async fn certificate(&self, name: &str) -> Result<Option<Certificate>> {
        self.find(&format!("certificate/{name}")).await?.as_ref().map(Answer::certificate).transpose()
    }

    pub async fn pending(&self, name: &str) -> Result<Option<Csr>> {
        let found = self.find(&format!("certificate_request/{name}")).await?;
        Ok(found.map(|answer| Csr::parse(pem::decode(pem::REQUEST, &answer.body)?)).transpose()?)
    }

    pub async fn submit(&self, name: &str, request: String, bearer: Option<&str>) -> Result<()> {
        let put = self.request(Method::PUT, &format!("certificate_request/{name}"))?.body(request);
        self.send(bearer.into_iter().fold(put, RequestBuilder::bearer_auth)).await?.success().map(drop)
    }

    pub async fn renew(&self) -> Result<Certificate> {
        self.send(self.request(Method::POST, "certificate_renewal")?).await?.success()?.certificate()
    }

    pub async fn check_in(&self, name: &str, crl_number: Serial) -> Result<()> {
        let report = serde_json::json!({"side": "current", "probe": null, "crl_number": crl_number.decimal()});
        self.send(self.request(Method::POST, &node_path(name, "/check-in"))?.json(&report)).await?.success().map(drop)
    }
}
