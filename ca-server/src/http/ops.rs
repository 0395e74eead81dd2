//! Liveness, readiness and Prometheus metrics. No series is about one node.

use super::App;
use super::answer::{TEXT, respond, translate};
use crate::authority::Result;
use crate::migration::summary::Summary;
use anyhow::Context;
use axum::{body::Body, extract::Request, http::StatusCode, response::Response};
use prometheus_client::encoding::{EncodeLabelSet, text::encode};
use prometheus_client::metrics::{
    family::Family,
    gauge::{ConstGauge, Gauge},
};
use prometheus_client::registry::Registry;
use pupca_policy::filter::Filter;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// Counting reads every node, so a recent count is reused. A large estate's is reused for longer.
const RECOUNT_AFTER_NODE: Duration = Duration::from_micros(100);
const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

#[derive(Debug, Clone, PartialEq, Eq, Hash, EncodeLabelSet)]
pub(super) struct RequestLabels {
    pub route: &'static str,
    pub status: u16,
}

pub(super) struct Ops {
    app: Arc<App>,
    counted: parking_lot::Mutex<Option<(Instant, Summary)>>,
}

fn gauges(
    label: &'static str,
    values: impl IntoIterator<Item = (impl ToString, i64)>,
) -> Family<[(&'static str, String); 1], Gauge> {
    let family = Family::<_, Gauge>::default();
    values.into_iter().for_each(|(key, value)| _ = family.get_or_create(&[(label, key.to_string())]).set(value));
    family
}

impl Ops {
    pub fn new(app: Arc<App>) -> Self {
        Self { app, counted: None.into() }
    }

    pub async fn handle(self: Arc<Self>, request: Request<Body>) -> Response {
        match (request.uri().path(), self.app.unready()) {
            ("/livez", _) | ("/readyz", None) => respond(StatusCode::OK, TEXT, "ok\n"),
            ("/readyz", Some(why)) => respond(StatusCode::SERVICE_UNAVAILABLE, TEXT, format!("{why}\n")),
            ("/metrics", _) => {
                let metrics =
                    tokio::task::spawn_blocking(move || self.metrics()).await.context("cannot gather metrics");
                match metrics.map_err(Into::into).flatten() {
                    Ok(text) => respond(StatusCode::OK, OPEN_METRICS, text),
                    Err(error) => respond(StatusCode::SERVICE_UNAVAILABLE, TEXT, translate(&error).1),
                }
            }
            _ => respond(StatusCode::NOT_FOUND, TEXT, "try /livez, /readyz or /metrics\n"),
        }
    }

    fn metrics(&self) -> Result<String> {
        let (authority, mut registry) = (&self.app.authority, Registry::with_prefix("pupca"));
        let (survey, expiries) = (authority.survey()?, authority.expiries()?);
        let mut counted = self.counted.lock();
        let recent = counted.take().filter(|(at, summary)| at.elapsed() < RECOUNT_AFTER_NODE * summary.nodes as u32);
        let (_, summary) = counted.insert(match recent {
            Some(recent) => recent,
            None => (Instant::now(), survey.summary(&Filter::default())?),
        });

        registry.register("requests", "Requests answered", self.app.requests.clone());
        registry.register("decisions", "Decisions on certificate requests", authority.decisions.clone());
        registry.register(
            "nodes",
            "Nodes by state",
            gauges("state", summary.states.iter().map(|(k, n)| (k, *n as i64))),
        );
        let verdicts = gauges("verdict", summary.progress.verdicts.iter().map(|(k, n)| (k, *n as i64)));
        registry.register("rollback_verdicts", "Nodes by rollback verdict", verdicts);
        registry.register(
            "ready",
            "Whether this server should get traffic",
            ConstGauge::new(i64::from(self.app.unready().is_none())),
        );
        let lag = ConstGauge::new(authority.ledger.lag().as_secs_f64());
        registry.register("replica_lag_seconds", "Time since this replica knew that it had every record", lag);
        let cas = gauges("depth", expiries.iter().map(|(ca, _)| ca.not_after.0).enumerate());
        registry.register("ca_expiry_timestamp_seconds", "When each CA expires; depth 0 is the signing CA", cas);
        let crls = expiries.iter().enumerate().filter_map(|(depth, (_, crl))| Some((depth, crl.as_ref()?.0)));
        registry.register("crl_expiry_timestamp_seconds", "When each CA's CRL expires", gauges("depth", crls));
        if let Some(oldest) = survey.view.sources.iter().map(|source| source.seen_at().unwrap_or_default()).min() {
            let age = ConstGauge::new((survey.now - oldest).0);
            registry.register("legacy_view_age_seconds", "The age of what is known of the legacy CA", age);
        }
        let mut text = String::new();
        encode(&mut text, &registry).context("cannot encode metrics")?;
        Ok(text)
    }
}
