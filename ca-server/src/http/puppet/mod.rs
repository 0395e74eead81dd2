//! Puppet Server's CA API. Paths, statuses and error texts are its own, because clients match them.

mod admin;
mod agent;
mod services;
mod status;

use super::App;
use super::answer::{TEXT, respond, translate};
use crate::authority::{Authority, Error, Peer, Result};
use axum::http::{HeaderMap, HeaderValue, Method};
use axum::{body::Body, extract::Request, response::Response};
use percent_encoding::percent_decode_str;
use pupca_policy::access::{Action, Caller, Denied};
use pupca_policy::printable;
use std::sync::Arc;

/// The Puppet that Puppet Server 8.4 bundles. Agents judge a compiler at the same address by it.
const PUPPET_VERSION: &str = "8.4.0";

/// One request to a CA route.
struct Call<'a> {
    authority: &'a Arc<Authority>,
    peer: &'a Peer,
    headers: &'a HeaderMap,
    query: &'a str,
    /// All of the path after the route's name.
    name: &'a str,
}

impl Call<'_> {
    async fn admit(&self, action: Action<'_>) -> Result<Caller> {
        self.authority.admit(self.peer, action).await
    }

    fn header(&self, name: axum::http::HeaderName) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }
}

/// The answer, and the route's name for metrics.
pub(super) async fn handle(app: &App, peer: &Peer, request: Request<Body>) -> (&'static str, Response) {
    let (parts, body) = request.into_parts();
    let path = percent_decode_str(parts.uri.path()).decode_utf8_lossy();
    let words: Vec<_> = path.split('/').filter(|word| !word.is_empty()).collect();
    let (route, answer) = match words.as_slice() {
        ["status", "v1", rest @ ..] if parts.method == Method::GET => return ("status", services::answer(app, rest)),
        ["puppet-ca", "v1", route, name @ ..] => {
            let (query, name) = (parts.uri.query().unwrap_or_default(), &name.join("/"));
            dispatch(
                &Call { authority: &app.authority, peer, headers: &parts.headers, query, name },
                &parts.method,
                route,
                body,
            )
            .await
        }
        ["puppet-ca", ..] => no_route(),
        _ => ("other", Err(Error::NotFound("Not Found".into()))),
    };
    let mut response = answer.unwrap_or_else(|error| {
        let (status, mut message) = translate(&error);
        if let Error::Denied(_) = error {
            let method = parts.method.as_str().to_ascii_lowercase();
            message = format!("Forbidden request: {} (method :{method}). Cause: {message}.", printable(&path));
        }
        tracing::debug!(route, status = status.as_u16(), message, "refused");
        respond(status, TEXT, message)
    });
    if words.first() == Some(&"puppet-ca") {
        response.headers_mut().insert("x-puppet-version", HeaderValue::from_static(PUPPET_VERSION));
    }
    (route, response)
}

fn no_route() -> (&'static str, Result<Response>) {
    ("other", Err(Denied("there is no such route".into()).into()))
}

/// The futures of all but the busiest routes are boxed, which keeps every connection's own state small.
async fn dispatch(call: &Call<'_>, method: &Method, route: &str, body: Body) -> (&'static str, Result<Response>) {
    const CRL: &str = "certificate_revocation_list";
    const REQUEST: &str = "certificate_request";
    const STATUS: &str = "certificate_status";
    match (method.as_str(), route, call.name) {
        ("GET", "certificate", _) => ("certificate", agent::certificate(call).await),
        ("GET", CRL, "ca") => (CRL, Box::pin(agent::crl(call)).await),
        ("PUT", CRL, "" | "ca") => (CRL, Box::pin(admin::upload_crls(call, body)).await),
        ("PUT", REQUEST, _) => (REQUEST, Box::pin(agent::submit(call, body)).await),
        ("GET", REQUEST, _) => (REQUEST, Box::pin(agent::request(call)).await),
        ("DELETE", REQUEST, _) => (REQUEST, Box::pin(admin::delete_request(call)).await),
        ("POST", "certificate_renewal", "") => ("certificate_renewal", Box::pin(agent::renew(call)).await),
        ("GET", "expirations", "") => ("expirations", Box::pin(agent::expirations(call)).await),
        ("GET", STATUS, _) => (STATUS, Box::pin(status::one(call)).await),
        ("PUT", STATUS, _) => (STATUS, Box::pin(admin::set_state(call, body)).await),
        ("DELETE", STATUS, _) => (STATUS, Box::pin(admin::delete(call)).await),
        ("GET", "certificate_statuses", _) => ("certificate_statuses", Box::pin(status::all(call)).await),
        ("PUT", "clean", "") => ("clean", Box::pin(admin::clean(call, body)).await),
        ("POST", "sign", "" | "all") => ("sign", Box::pin(admin::sign(call, body)).await),
        _ => no_route(),
    }
}
