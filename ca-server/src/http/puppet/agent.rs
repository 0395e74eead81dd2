//! The routes that agents use.

use super::Call;
use crate::authority::{Enrolment, Error, Published, Result, Submission};
use crate::http::answer::{self, JSON, TEXT, respond};
use crate::pki::{Certificate, pem, request::MAX_REQUEST_BYTES};
use axum::http::{HeaderValue, StatusCode, header};
use axum::{body::Body, response::Response};
use pupca_policy::access::Action;
use pupca_policy::approval::BACKDATE;
use pupca_policy::{Invalid, Node, Refusal, Span, Time, printable};
use std::collections::BTreeMap;

/// An agent sends the time of its own copy by its own clock, and newer ones move that time on after a 304. So one wrong
/// 304 would hide a change for good, and a clock this much fast must not cause one.
const CLOCK_MARGIN: Span = Span::minutes(5);

impl Call<'_> {
    /// The named node, which is empty if the name is unknown or could not be one.
    pub(super) fn node(&self) -> Result<Node> {
        self.name.parse().map_or_else(|_| Ok(Node::default()), |name| self.authority.node(&name))
    }

    pub(super) fn not_found(&self, what: &str) -> Error {
        Error::NotFound(format!("Could not find {what} {}", printable(self.name)))
    }

    fn has_copy_from(&self, published_at: Time) -> bool {
        let since = self.header(header::IF_MODIFIED_SINCE).and_then(|date| httpdate::parse_http_date(date).ok());
        let since = since.and_then(|since| since.duration_since(std::time::UNIX_EPOCH).ok());
        since.is_some_and(|since| Time(since.as_secs().cast_signed()) >= published_at + CLOCK_MARGIN)
    }

    fn publish(&self, document: Published) -> Response {
        let is_unchanged = match self.headers.get(header::IF_NONE_MATCH) {
            Some(tag) => tag.as_bytes() == document.tag,
            None => self.has_copy_from(document.at),
        };
        let mut response = if is_unchanged { not_modified() } else { respond(StatusCode::OK, TEXT, document.pem) };
        response.headers_mut().extend(HeaderValue::from_maybe_shared(document.tag).map(|tag| (header::ETAG, tag)));
        response
    }
}

fn not_modified() -> Response {
    respond(StatusCode::NOT_MODIFIED, TEXT, Body::empty())
}

pub(super) async fn certificate(call: &Call<'_>) -> Result<Response> {
    call.authority.try_to_be_current().await;
    if call.name == "ca" {
        return Ok(call.publish(call.authority.ca()?.bundle.clone()));
    }
    let current = call.node()?.current.ok_or_else(|| call.not_found("certificate"))?;
    if call.has_copy_from(current.enrolled_at.max(current.identity.not_before + BACKDATE)) {
        return Ok(not_modified());
    }
    Ok(respond(StatusCode::OK, TEXT, call.authority.certificate_pem(current.place, current.identity.fingerprint)?))
}

pub(super) async fn crl(call: &Call<'_>) -> Result<Response> {
    call.authority.try_to_be_current().await;
    Ok(call.publish(call.authority.crl().await?))
}

pub(super) async fn submit(call: &Call<'_>, body: Body) -> Result<Response> {
    let pem = answer::read(body, MAX_REQUEST_BYTES).await?;
    let caller = call.admit(Action::Enrol(call.name)).await?;
    let bearer = call.header(header::AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer "));
    let rules = &call.authority.rules;
    match call.authority.enrol(&Submission { caller: &caller, name: call.name, pem: &pem, bearer }).await {
        // Puppet Server answers 400 when autosign meets content that it would not sign, and keeps the request.
        Ok(Enrolment::Held { hold, approved: true }) if rules.forbids(hold.code) => Err(Invalid(hold.message).into()),
        Ok(Enrolment::Signed | Enrolment::Held { .. }) => Ok(respond(StatusCode::OK, TEXT, Body::empty())),
        Err(Error::Refused(taken @ Refusal::Taken(..))) => Err(Invalid(taken.to_string()).into()),
        Err(error) => Err(error),
    }
}

pub(super) async fn request(call: &Call<'_>) -> Result<Response> {
    call.authority.try_to_be_current().await;
    let pending = call.node()?.pending.ok_or_else(|| call.not_found("certificate_request"))?;
    if pending.request.has_challenge {
        call.admit(Action::Administer).await?;
    }
    Ok(respond(StatusCode::OK, TEXT, pem::encode(pem::REQUEST, call.authority.ledger.der(pending.place)?)))
}

pub(super) async fn renew(call: &Call<'_>) -> Result<Response> {
    if !call.authority.rules.renewal {
        // Agents take 404 to mean that renewal is off.
        return Err(Error::NotFound("Certificate renewal is turned off.".into()));
    }
    let caller = call.admit(Action::ActAsAgent).await?;
    Ok(respond(StatusCode::OK, TEXT, call.authority.renew(&caller).await?))
}

pub(super) async fn expirations(call: &Call<'_>) -> Result<Response> {
    call.admit(Action::ActAsAgent).await?;
    let expiries = call.authority.expiries()?;
    let dates = |date: fn(&(Certificate, Option<Time>)) -> Option<Time>| -> BTreeMap<_, _> {
        expiries.iter().filter_map(|link| Some((&link.0.common_name, date(link)?.puppet().to_string()))).collect()
    };
    let (certificates, crls) = (dates(|(ca, _)| Some(ca.not_after)), dates(|(_, crl)| *crl));
    Ok(answer::json(StatusCode::OK, JSON, &serde_json::json!({ "ca-certs": certificates, "crls": crls })))
}
