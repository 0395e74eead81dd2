//! Calling the API: over TLS, over the admin socket, or within this process.

use crate::authority::Peer;
use crate::http::App;
use crate::http::api::model::{Page, Problem, Selected, Selection};
use crate::ledger::{DataDir, SocketPath};
use crate::pki::{Certificate, keyfile};
use crate::{files, outbound};
use anyhow::{Context, Result, ensure};
use pupca_policy::Certname;
use reqwest::{Method, RequestBuilder, Response, Url};
use serde::{Serialize, de::DeserializeOwned};
use std::path::Path;
use std::sync::Arc;

/// The most that the API gives in a page.
pub const PAGE: usize = 1000;

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    base: Url,
    route: Route,
}

#[derive(Clone)]
enum Route {
    Tls,
    Socket(Arc<SocketPath>),
    InProcess(Arc<App>),
}

/// The path of a node, with `rest` after it.
pub fn node_path(name: &str, rest: &str) -> String {
    format!("/api/v1/nodes/{}{rest}", percent_encoding::utf8_percent_encode(name, percent_encoding::NON_ALPHANUMERIC))
}

impl Client {
    pub fn remote(url: &Url, cert: &Path, key: &Path, ca: &Path) -> Result<Self> {
        ensure!(url.scheme() == "https", "--server must be like https://puppet.example.com:8140");
        let certificate = files::load(cert, Certificate::parse_all)?[0].pem();
        let identity = reqwest::Identity::from_pem(
            (certificate + &keyfile::encode(&files::load(key, keyfile::decode_plain)?)).as_bytes(),
        )?;
        let http = files::load(ca, |bundle| outbound::client(Some(bundle)))?.identity(identity).build();
        Ok(Self { http: http.context("--cert and --key do not go together")?, base: url.clone(), route: Route::Tls })
    }

    fn local(builder: reqwest::ClientBuilder, route: Route) -> Result<Self> {
        Ok(Self { http: builder.no_proxy().tls_certs_only([]).build()?, base: "http://localhost".parse()?, route })
    }

    pub fn socket(dir: &DataDir) -> Result<Self> {
        let socket = dir.socket()?;
        Self::local(reqwest::Client::builder().unix_socket(socket.path.clone()), Route::Socket(Arc::new(socket)))
    }

    pub fn in_process(app: Arc<App>) -> Result<Self> {
        Self::local(reqwest::Client::builder(), Route::InProcess(app))
    }

    /// Whether this process has the data directory, which keeps a server from starting.
    pub fn is_in_process(&self) -> bool {
        matches!(self.route, Route::InProcess(_))
    }

    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let mut url = self.base.clone();
        url.set_path(path);
        self.http.request(method, url)
    }

    /// Sends a request. An answer that is not a success is a [`Problem`].
    pub async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let response = match &self.route {
            Route::InProcess(app) => {
                let request = axum::http::Request::try_from(request.build()?)?.map(axum::body::Body::new);
                let response = app.handle(Arc::new(Peer::Local), request).await;
                response.map(|body| reqwest::Body::wrap_stream(body.into_data_stream())).into()
            }
            Route::Socket(socket) => {
                request.send().await.with_context(|| format!("no answer on {}; try again", socket.path.display()))?
            }
            Route::Tls => request
                .send()
                .await
                .with_context(|| format!("no answer from {}; check --server and --ca", self.base))?,
        };
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = outbound::body(response, 1 << 20).await?;
        let plain = |_| Problem {
            kind: String::new(),
            title: status.to_string(),
            status: status.as_u16(),
            detail: String::from_utf8_lossy(&body).into(),
        };
        Err(serde_json::from_slice(&body).unwrap_or_else(plain).into())
    }

    pub async fn json<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let body = self.send(request).await?.bytes().await?;
        serde_json::from_str(str::from_utf8(&body)?).context("the answer is not this pupca's; use the server's version")
    }

    pub async fn text(&self, path: &str) -> Result<String> {
        Ok(self.send(self.request(Method::GET, path)).await?.text().await?)
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.json(self.request(Method::GET, path)).await
    }

    pub async fn query<T: DeserializeOwned>(&self, path: &str, query: &impl Serialize) -> Result<T> {
        self.json(self.request(Method::GET, path).query(query)).await
    }

    /// One page of a listing.
    pub async fn page<T: DeserializeOwned>(
        &self,
        path: &str,
        paging: &impl Serialize,
        filter: &impl Serialize,
    ) -> Result<Page<T>> {
        self.json(self.request(Method::GET, path).query(paging).query(filter)).await
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: &impl Serialize) -> Result<T> {
        self.json(self.request(Method::POST, path).json(body)).await
    }

    /// Hands `each` every page of a selection, fetching the next meanwhile. It gives the names that are unknown.
    pub async fn select<T: DeserializeOwned + Send + 'static>(
        &self,
        request: impl Fn(&Self) -> RequestBuilder,
        mut selection: Selection,
        mut each: impl FnMut(Vec<T>) -> Result<()>,
    ) -> Result<Vec<Certname>> {
        selection.limit = Some(PAGE);
        let fetch = |selection: &Selection| {
            let (client, request) = (self.clone(), request(self).json(selection));
            tokio::spawn(async move { client.json::<Selected<T>>(request).await })
        };
        let (mut unknown, mut coming) = (Vec::new(), Some(fetch(&selection)));
        while let Some(page) = coming {
            let page = page.await??;
            selection.cursor = page.next;
            // Names that are behind the cursor need not be sent again. A page follows, so some are not.
            let cursor = selection.cursor.as_deref().unwrap_or_default();
            selection.names.retain(|name| name.literal().is_none_or(|name| *name.lower_case() >= *cursor));
            coming = selection.cursor.is_some().then(|| fetch(&selection));
            unknown.extend(page.unknown);
            each(page.items)?;
        }
        Ok(unknown)
    }

    /// Goes through the whole inventory, and keeps what `pick` makes of each node.
    pub async fn gather<N, T, C>(&self, pick: impl Fn(N) -> Option<T>) -> Result<C>
    where
        N: DeserializeOwned + Send + 'static,
        C: Default + Extend<T>,
    {
        let mut picked = C::default();
        let keep = |page: Vec<N>| {
            picked.extend(page.into_iter().filter_map(&pick));
            Ok(())
        };
        let request = |client: &Self| client.request(Method::POST, "/api/v1/select");
        self.select(request, Selection::default(), keep).await?;
        Ok(picked)
    }
}
