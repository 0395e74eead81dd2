//! `/status/v1`, which health checks, containers and `puppetserver ca` read.

use crate::http::App;
use crate::http::answer::{self, JSON, TEXT, respond};
use axum::{http::StatusCode, response::Response};
use pupca_policy::printable;
use serde_json::{Map, Value, json};

/// The first Puppet Server with the bulk signing routes. The CLI uses them if it sees this version or a later one.
const SERVICE_VERSION: &str = "8.4.0";
/// An agent with `server_list` asks for `server` or `master` even when it only wants the CA.
const SERVICES: [&str; 4] = ["ca", "server", "master", "status-service"];

pub(super) fn answer(app: &App, path: &[&str]) -> Response {
    // A stopping server still answers all that reaches it. Only readiness tells balancers to look elsewhere.
    let (status, state) = match app.unready() {
        Some("error") => (StatusCode::SERVICE_UNAVAILABLE, "error"),
        _ => (StatusCode::OK, "running"),
    };
    let service = || {
        json!({
            "service_version": SERVICE_VERSION, "service_status_version": 1, "detail_level": "info",
            "state": state, "status": {}, "active_alerts": [],
        })
    };
    match path {
        ["simple", name] if !SERVICES.contains(name) => {
            respond(StatusCode::NOT_FOUND, TEXT, format!("not found: {}", printable(name)))
        }
        ["services", name] if !SERVICES.contains(name) => {
            let message = format!("No status information found for service {name}");
            answer::json(StatusCode::NOT_FOUND, JSON, &json!({ "kind": "service-not-found", "msg": message }))
        }
        ["simple"] | ["simple", _] => respond(status, TEXT, state),
        ["services"] => answer::json(status, JSON, &Map::from_iter(SERVICES.map(|name| (name.into(), service())))),
        ["services", name] => {
            let mut one = service();
            one["service_name"] = Value::from(*name);
            answer::json(status, JSON, &one)
        }
        _ => respond(StatusCode::NOT_FOUND, TEXT, "Not Found"),
    }
}
