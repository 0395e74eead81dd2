//! A client of the API server, with the pod's own credentials.

use crate::{files, outbound};
use anyhow::{Context, Result, bail};
use pupca_policy::{Invalid, printable};
use reqwest::{RequestBuilder, StatusCode, header::CONTENT_TYPE};
use serde_json::{Value, json};
use std::{fmt, path::Path, str::FromStr, time::Duration};

const CREDENTIALS: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const TIMEOUT: Duration = Duration::from_secs(15);
/// An object holds at most 1 MiB, which base64 and metadata enlarge.
const MAX_ANSWER_BYTES: usize = 4 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    ConfigMap,
    Secret,
}

/// A ConfigMap or Secret in the pod's namespace.
#[derive(Debug, Clone)]
pub struct Object {
    pub kind: Kind,
    name: String,
}

pub struct Api {
    http: reqwest::Client,
    base: String,
    namespace: String,
}

impl Object {
    pub fn new(kind: Kind, name: &str) -> Result<Self, Invalid> {
        let is_label =
            |label: &str| !label.is_empty() && label.bytes().all(|b| matches!(b, b'a'..=b'z' | b'0'..=b'9' | b'-'));
        match name.split('.').all(is_label) {
            true => Ok(Self { kind, name: name.into() }),
            false => Err(Invalid(format!("{name:?} is not a name of lower-case letters, digits, dashes and dots"))),
        }
    }
}

impl FromStr for Object {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.split_once('/') {
            Some((kind, name)) if kind.eq_ignore_ascii_case("configmap") => Self::new(Kind::ConfigMap, name),
            Some((kind, name)) if kind.eq_ignore_ascii_case("secret") => Self::new(Kind::Secret, name),
            _ => Err(Invalid(format!("{text:?} is not configmap/NAME or secret/NAME"))),
        }
    }
}

impl fmt::Display for Object {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}/{}", format!("{:?}", self.kind).to_lowercase(), self.name)
    }
}

/// The API server's refusal.
#[derive(Debug, thiserror::Error)]
#[error("Kubernetes answered {status}: {message}")]
pub struct Refused {
    status: StatusCode,
    message: String,
}

impl Refused {
    pub fn is(error: &anyhow::Error, status: StatusCode) -> bool {
        error.downcast_ref::<Self>().is_some_and(|refused| refused.status == status)
    }
}

fn credential(name: &str) -> Result<String> {
    Ok(files::read_text(&Path::new(CREDENTIALS).join(name))?.trim().into())
}

impl Api {
    pub fn in_cluster() -> Result<Self> {
        let [Ok(host), Ok(port)] = ["KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT"].map(std::env::var) else {
            bail!("this is not a Kubernetes pod: KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT are not set");
        };
        let base =
            if host.contains(':') { format!("https://[{host}]:{port}") } else { format!("https://{host}:{port}") };
        let bundle = credential("ca.crt").context("the pod needs automountServiceAccountToken")?;
        let http = outbound::client(Some(bundle.as_bytes()))?.timeout(TIMEOUT).build()?;
        Ok(Self { http, base, namespace: credential("namespace")? })
    }

    fn url(&self, object: &Object) -> String {
        format!("{}/api/v1/namespaces/{}/{}", self.base, self.namespace, object.to_string().replace('/', "s/"))
    }

    async fn send(&self, request: RequestBuilder) -> Result<Value> {
        // The kubelet replaces the token as it ages.
        let response = request.bearer_auth(credential("token")?).send().await.context("no answer from Kubernetes")?;
        let status = response.status();
        let body = serde_json::from_slice::<Value>(&outbound::body(response, MAX_ANSWER_BYTES).await?);
        if !status.is_success() {
            let message = body.ok().and_then(|body| Some(printable(body["message"].as_str()?).into_owned()));
            return Err(Refused { status, message: message.unwrap_or_default() }.into());
        }
        body.context("Kubernetes did not answer in JSON")
    }

    pub async fn post(&self, path: &str, body: &Value) -> Result<Value> {
        self.send(self.http.post(format!("{}{path}", self.base)).json(body)).await
    }

    pub async fn get(&self, object: &Object) -> Result<Option<Value>> {
        match self.send(self.http.get(self.url(object))).await {
            Err(error) if Refused::is(&error, StatusCode::NOT_FOUND) => Ok(None),
            found => found.map(Some).with_context(|| format!("cannot read {object}")),
        }
    }

    /// Creates the object or sets these fields, leaving others' fields alone. Unlike a POST, a Role can limit this to
    /// one name.
    pub async fn apply(&self, object: &Object, mut fields: Value) -> Result<()> {
        fields["apiVersion"] = json!("v1");
        fields["kind"] = json!(format!("{:?}", object.kind));
        fields["metadata"]["name"] = json!(object.name);
        let request = self.http.patch(self.url(object)).query(&[("fieldManager", "pupca"), ("force", "true")]);
        let request = request.header(CONTENT_TYPE, "application/apply-patch+yaml").body(fields.to_string());
        self.send(request).await.map(drop).with_context(|| format!("cannot write {object}"))
    }
}
