//! What all routes share: reading a body within limits, and translating an error.

use crate::authority::{Error, Result};
use crate::ledger;
use axum::body::Body;
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::Response;
use futures_util::TryStreamExt;
use hyper::body::Body as _;
use pupca_policy::{Invalid, Refusal};
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

pub const TEXT: &str = "text/plain";
pub const JSON: &str = "application/json";
/// For an admin's bodies: room for 100,000 certnames, or a large CRL.
pub const ADMIN_BODY: usize = 16 << 20;

pub fn respond(status: StatusCode, content_type: &'static str, body: impl Into<Body>) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(content_type));
    // Errors quote what the caller sent, which a browser must not take for a page.
    if !status.is_success() {
        response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    }
    response
}

pub fn json(status: StatusCode, content_type: &'static str, value: &impl serde::Serialize) -> Response {
    match serde_json::to_vec(value) {
        Ok(body) => respond(status, content_type, body),
        Err(error) => respond(StatusCode::INTERNAL_SERVER_ERROR, TEXT, error.to_string()),
    }
}

/// The whole body. A slow sender gets 10 seconds, and one more for each 128 KiB that it may send.
pub async fn read(body: Body, limit: usize) -> Result<Vec<u8>> {
    if body.size_hint().lower() > limit as u64 {
        return Err(Error::TooLarge(limit));
    }
    let incomplete = || Invalid("The request body did not arrive whole in time.".into());
    let patience = Duration::from_secs(10 + (limit >> 17) as u64);
    // Gathered into one buffer as it comes, since keeping each piece would let one-byte chunks cost far more than that.
    let gather = async {
        let (mut pieces, mut whole) = (body.into_data_stream(), Vec::new());
        while let Some(piece) = pieces.try_next().await.map_err(|_| incomplete())? {
            if whole.len() + piece.len() > limit {
                return Err(Error::TooLarge(limit));
            }
            whole.extend_from_slice(&piece);
        }
        Ok(whole)
    };
    tokio::time::timeout(patience, gather).await.map_err(|_| incomplete())?
}

pub async fn read_json<T: serde::de::DeserializeOwned>(body: Body, limit: usize) -> Result<T> {
    let parsed = serde_json::from_slice(&read(body, limit).await?);
    Ok(parsed.map_err(|error| Invalid(format!("The request body is not the expected JSON: {error}")))?)
}

/// The status and message for the caller. The details of a failure on our side go only to the log.
pub fn translate(error: &Error) -> (StatusCode, String) {
    let failure = match error {
        Error::Invalid(_) | Error::Refused(Refusal::Lifetime | Refusal::UnusableAltName(_)) => {
            Ok(StatusCode::BAD_REQUEST)
        }
        Error::Denied(_) => Ok(StatusCode::FORBIDDEN),
        Error::NotFound(_) => Ok(StatusCode::NOT_FOUND),
        Error::Refused(_) => Ok(StatusCode::CONFLICT),
        Error::TooLarge(_) => Ok(StatusCode::PAYLOAD_TOO_LARGE),
        Error::Busy(_) | Error::Ledger(ledger::Error::Stale) => Ok(StatusCode::TOO_MANY_REQUESTS),
        Error::Ledger(ledger::Error::Database(_)) => Err("The CA's database is unavailable"),
        Error::Ledger(ledger::Error::Disk(why)) if why.contains("os error 28") => {
            Err("The CA's storage failed: no space is left on its disk")
        }
        Error::Ledger(ledger::Error::Disk(_)) => Err("The CA's storage failed"),
        Error::Ledger(ledger::Error::Closed) => Err("The CA is stopping"),
        Error::Signer(_) => Err("The CA's signing key is unavailable"),
        Error::Unavailable(_) => Err("Something that the CA needs is unavailable"),
    };
    match failure {
        Ok(status) => (status, error.to_string()),
        Err(what) => {
            log_failure(error);
            (StatusCode::SERVICE_UNAVAILABLE, format!("{what}. Its log has the cause; try again once that is fixed."))
        }
    }
}

/// Anybody can cause these while something is down, so at most one in 10 seconds is logged.
fn log_failure(error: &Error) {
    static LOGGED_IN: AtomicI64 = AtomicI64::new(0);
    let period = jiff::Timestamp::now().as_second() / 10;
    if LOGGED_IN.swap(period, Ordering::Relaxed) != period {
        tracing::error!(cause = error.to_string(), "a request failed");
    }
}
