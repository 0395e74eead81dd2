//! The routes, which are thin: they parse, ask the authority, and put its answer in the form that their clients expect.

mod answer;
pub mod api;
pub mod connections;
pub mod ops;
mod puppet;
pub mod tls;

use crate::authority::{Authority, Peer};
use axum::{Router, body::Body, extract::Request, response::Response};
use prometheus_client::metrics::{counter::Counter, family::Family};
use std::sync::Arc;
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

/// What every route has at hand.
pub struct App {
    pub authority: Arc<Authority>,
    /// Cancelled when the server has been told to stop, though it may go on serving for a while.
    pub stopping: CancellationToken,
    requests: Family<ops::RequestLabels, Counter>,
    api: Router,
}

impl App {
    pub fn new(authority: Arc<Authority>) -> Arc<Self> {
        let stopping = CancellationToken::new();
        let api = api::router(api::Context { authority: authority.clone(), stopping: stopping.clone() });
        Arc::new(Self { authority, stopping, requests: Family::default(), api })
    }

    /// Answers a request on the CA's own port, or on the admin socket.
    pub async fn handle(&self, peer: Arc<Peer>, mut request: Request<Body>) -> Response {
        let (route, response) = if request.uri().path().starts_with("/api/") {
            request.extensions_mut().insert(peer);
            let Ok(response) = self.api.clone().oneshot(request).await;
            ("api", response)
        } else {
            puppet::handle(self, &peer, request).await
        };
        self.requests.get_or_create(&ops::RequestLabels { route, status: response.status().as_u16() }).inc();
        response
    }

    /// Why this server should get no traffic, if so. A replica without its database still serves certificates and the
    /// CRL, and all replicas lose it together, so that is no reason.
    pub fn unready(&self) -> Option<&'static str> {
        match self.authority.ledger.fault() {
            _ if self.stopping.is_cancelled() => Some("stopping"),
            Some(crate::ledger::Error::Disk(_)) => Some("error"),
            _ => None,
        }
    }
}
