//! `pupca dashboard`: read-only pages, rendered from the API with the caller's own credentials.
//!
//! The token is the first part of every path. Links are relative, so it is in no page, and there is no cookie, which a
//! browser would also send to every other port of the host.

mod charts;
mod expiry;
mod held;
mod history;
mod layout;
mod node;
mod nodes;
mod overview;
mod parts;
mod roles;

use super::{Context, Exit, client::Client, output, serve::stop_signal};
use crate::http::api::model::{CaStatus, Problem};
use crate::http::connections::{self, Connections};
use anyhow::{Context as _, Result, ensure};
use aws_lc_rs::constant_time::verify_slices_are_equal;
use axum::http::{HeaderMap, Method, StatusCode, Uri, header, uri::Authority};
use axum::response::{IntoResponse, Response};
use layout::Page;
use pupca_policy::{Invalid, Time};
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

/// With no server running, how long one opening of the data directory lasts. Other commands wait meanwhile.
const LEASE: Duration = Duration::from_secs(2);
const TEXT: &str = "text/plain; charset=utf-8";
const POLICY: &str =
    "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// Watch the migration in a browser
#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  pupca dashboard
  pupca dashboard --server https://puppet.example.com:8140 --cert me.pem --key me.key --ca ca.pem")]
pub struct Args {
    /// A loopback address. Port 0 picks a free one
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:0")]
    listen: SocketAddr,
}

struct Dashboard {
    cx: Context,
    token: String,
    leased: tokio::sync::Mutex<Option<Client>>,
}

/// What a page is made from.
struct Visit<'a> {
    client: &'a Client,
    /// The query, less the fields of a form that were left empty.
    query: Vec<(String, String)>,
    /// The server's time.
    now: Time,
    has_legacy: bool,
}

impl Visit<'_> {
    fn get(&self, key: &str) -> Option<&str> {
        self.query.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }

    fn without(&self, keys: &[&str]) -> Vec<(&str, &str)> {
        let pairs = self.query.iter().map(|(name, value)| (name.as_str(), value.as_str()));
        pairs.filter(|(name, _)| !keys.contains(name)).collect()
    }
}

impl Args {
    pub async fn run(self, cx: &Context) -> Result<Exit> {
        ensure!(
            self.listen.ip().is_loopback(),
            "--listen must be a loopback address, such as 127.0.0.1:8141; from elsewhere, run it there with --server"
        );
        // A wrong directory or credentials fail here, not in the browser.
        cx.client().await?.get::<CaStatus>("/api/v1/ca").await?;
        cx.release().await;
        let listener = connections::bind(self.listen)
            .with_context(|| format!("cannot listen on {}; change --listen", self.listen))?;
        let (stop, token) = (stop_signal()?, const_hex::encode(crate::pki::random::<16>()));
        output::say(format_args!("Dashboard on http://{}/{token}/", listener.local_addr()?))?;
        output::note("Whoever has this address can read the inventory. Ctrl-C stops it.");

        let (dashboard, connections) =
            (Arc::new(Dashboard { cx: cx.clone(), token, leased: Default::default() }), Connections::default());
        connections.serve_plain(listener, move |request| {
            let (dashboard, (head, _)) = (dashboard.clone(), request.into_parts());
            async move { dashboard.answer(&head.method, &head.uri, &head.headers).await }
        });
        stop.await;
        connections.close(LEASE).await;
        Ok(Exit::Done)
    }
}

/// A site that points its own name at 127.0.0.1 still sends that name. The port is free, for tunnels.
fn is_for_loopback(headers: &HeaderMap) -> bool {
    let authority = headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
    authority.is_some_and(|authority| {
        let host = authority.host().trim_matches(['[', ']']);
        host.eq_ignore_ascii_case("localhost") || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
    })
}

fn respond(status: StatusCode, content_type: &'static str, body: impl IntoResponse) -> Response {
    let headers = [
        (header::CONTENT_TYPE, content_type),
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    (status, headers, body).into_response()
}

impl Dashboard {
    async fn answer(self: Arc<Self>, method: &Method, uri: &Uri, headers: &HeaderMap) -> Response {
        let path = uri.path().trim_start_matches('/');
        let (token, page) = path.split_once('/').map_or((path, None), |(token, page)| (token, Some(page)));
        if !is_for_loopback(headers) || verify_slices_are_equal(token.as_bytes(), self.token.as_bytes()).is_err() {
            return respond(StatusCode::FORBIDDEN, TEXT, "Open the whole address that `pupca dashboard` printed.\n");
        }
        match page {
            _ if ![Method::GET, Method::HEAD].contains(method) => {
                let refusal = ([(header::ALLOW, "GET, HEAD")], "The dashboard is read-only.\n");
                respond(StatusCode::METHOD_NOT_ALLOWED, TEXT, refusal)
            }
            // Relative links need the final slash.
            None => respond(StatusCode::SEE_OTHER, TEXT, [(header::LOCATION, format!("/{token}/"))]),
            Some("style.css") => respond(StatusCode::OK, "text/css; charset=utf-8", include_str!("style.css")),
            Some("icon.svg") => respond(StatusCode::OK, "image/svg+xml", include_str!("icon.svg")),
            Some(page) => {
                let (status, html) = match self.visit(page, uri.query().unwrap_or_default()).await {
                    Ok(html) => (StatusCode::OK, html),
                    Err(error) => failure(&error),
                };
                respond(status, "text/html; charset=utf-8", html)
            }
        }
    }

    /// A server may start or stop at any time, so each visit looks for one.
    async fn visit(self: Arc<Self>, page: &str, query: &str) -> Result<String> {
        if let Some(client) = self.cx.server()? {
            return render(&client, page, query).await;
        }
        let mut leased = self.leased.lock().await;
        let client = match &mut *leased {
            Some(client) => client,
            none => {
                tokio::spawn(self.clone().end_lease());
                none.insert(self.cx.client().await?)
            }
        };
        render(client, page, query).await
    }

    async fn end_lease(self: Arc<Self>) {
        tokio::time::sleep(LEASE).await;
        let mut leased = self.leased.lock().await;
        *leased = None;
        self.cx.release().await;
    }
}

async fn render(client: &Client, path: &str, query: &str) -> Result<String> {
    let mut query: Vec<(String, String)> = serde_urlencoded::from_str(query)?;
    query.retain(|(_, value)| !value.trim().is_empty());
    let ca: CaStatus = client.get("/api/v1/ca").await?;
    let visit = &Visit { client, query, now: ca.now, has_legacy: ca.legacy_cas > 0 };
    let page = match path {
        "" => overview::page(visit).await,
        "roles" => roles::page(visit).await,
        "nodes" => nodes::page(visit).await,
        "node" => node::page(visit).await,
        "held" => held::page(visit).await,
        "expiry" => expiry::page(visit, &ca).await,
        "history" => history::page(visit).await,
        _ => Err(Problem::new(StatusCode::NOT_FOUND, "There is no such page.".into()).into()),
    };
    Ok(page?.finish(path, Some(&ca)))
}

fn failure(error: &anyhow::Error) -> (StatusCode, String) {
    let status = match error.downcast_ref::<Problem>() {
        Some(problem) => StatusCode::from_u16(problem.status).ok(),
        None => error.is::<Invalid>().then_some(StatusCode::BAD_REQUEST),
    };
    let status = status.unwrap_or(StatusCode::BAD_GATEWAY);
    let title = match status {
        StatusCode::BAD_REQUEST => "That query is not understood",
        StatusCode::FORBIDDEN => "The CA refuses these credentials",
        StatusCode::NOT_FOUND => "Not found",
        _ => "The CA did not answer",
    };
    let body = maud::html! { section.card { p { (parts::prose(&format!("{error:#}"))) } } };
    (status, Page::new(title, status.to_string(), body).finish("error", None))
}
