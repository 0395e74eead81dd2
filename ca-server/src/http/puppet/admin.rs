//! The routes with which `puppetserver ca` and Foreman change things.

use super::Call;
use crate::authority::{Error, Removal, Result, Signing};
use crate::http::answer::{self, ADMIN_BODY, JSON, TEXT, respond};
use crate::pki::Crl;
use axum::http::{StatusCode, header};
use axum::{body::Body, response::Response};
use pupca_policy::node::State;
use pupca_policy::{Certname, Invalid, Node, Refusal, Span, access::Action, approval::SignOptions};
use serde::Deserialize;

#[derive(Deserialize)]
struct Desire {
    desired_state: String,
    cert_ttl: Option<i64>,
}

#[derive(Deserialize)]
struct Names {
    certnames: Vec<String>,
    #[serde(default, rename = "async")]
    in_background: bool,
}

impl Call<'_> {
    async fn admin(&self) -> Result<String> {
        Ok(self.admit(Action::Administer).await?.actor())
    }

    /// The named node, if this CA has anything for it.
    fn known_node(&self) -> Result<Node> {
        let node = Some(self.node()?).filter(|node| node.state() != State::LegacyOnly);
        node.ok_or_else(|| Error::NotFound("Invalid certificate subject.".into()))
    }
}

impl Names {
    /// Those that could be certnames, and the rest.
    fn split(self) -> (Vec<Certname>, Vec<String>) {
        let usable = self.certnames.iter().filter_map(|name| name.parse().ok()).collect();
        (usable, self.certnames.into_iter().filter(|name| name.parse::<Certname>().is_err()).collect())
    }
}

fn no_content() -> Result<Response> {
    let mut response = Response::default();
    *response.status_mut() = StatusCode::NO_CONTENT;
    Ok(response)
}

pub(super) async fn set_state(call: &Call<'_>, body: Body) -> Result<Response> {
    let actor = call.admin().await?;
    if call.header(header::CONTENT_TYPE).is_some_and(|kind| !kind.contains("json") && !kind.contains("pson")) {
        return Ok(respond(StatusCode::UNSUPPORTED_MEDIA_TYPE, TEXT, "Unsupported media type."));
    }
    let Desire { desired_state, cert_ttl } = answer::read_json(body, ADMIN_BODY).await?;
    match desired_state.as_str() {
        "signed" => {
            let options = SignOptions { ttl: cert_ttl.map(Span), ..SignOptions::default() };
            call.authority.sign_request(&actor, &call.known_node()?.name, &options, false).await?;
        }
        // `puppetserver ca clean` deletes after a 404 or 409, so only a name with no certificate may get either.
        "revoked" => {
            if let [name] = &*call.authority.remove(&actor, &[call.known_node()?.name], Removal::Revoke).await? {
                return Ok(respond(
                    StatusCode::CONFLICT,
                    TEXT,
                    format!("Cannot revoke certificate for host {name} without a signed certificate"),
                ));
            }
        }
        other => {
            return Err(Invalid(format!(
                "State {other:?} invalid; Must specify desired state of 'signed' or 'revoked'."
            ))
            .into());
        }
    }
    no_content()
}

pub(super) async fn delete(call: &Call<'_>) -> Result<Response> {
    call.authority.remove(&call.admin().await?, &[call.known_node()?.name], Removal::Everything).await?;
    no_content()
}

pub(super) async fn delete_request(call: &Call<'_>) -> Result<Response> {
    match call.authority.remove(&call.admin().await?, &[call.node()?.name], Removal::Request).await?.is_empty() {
        true => no_content(),
        false => Err(call.not_found("certificate_request")),
    }
}

pub(super) async fn clean(call: &Call<'_>, body: Body) -> Result<Response> {
    let actor = call.admin().await?;
    let names: Names = answer::read_json(body, ADMIN_BODY).await?;
    if names.in_background {
        return Err(Invalid("Async mode is not currently supported.".into()).into());
    }
    let (names, unusable) = names.split();
    let missing = call.authority.remove(&actor, &names, Removal::Certificates).await?;
    let missing: Vec<_> = missing
        .iter()
        .map(|name| &**name)
        .chain(unusable.iter().map(String::as_str))
        .map(|name| format!("{name:?}"))
        .collect();
    let message = match missing.is_empty() {
        true => "Successfully cleaned all certs.".into(),
        false => format!("The following certs do not exist and cannot be revoked: [{}]", missing.join(" ")),
    };
    Ok(respond(StatusCode::OK, TEXT, message))
}

pub(super) async fn sign(call: &Call<'_>, body: Body) -> Result<Response> {
    let actor = call.admin().await?;
    let (which, mut no_csr) = match call.name {
        "all" => (Signing::All, Vec::new()),
        _ => match answer::read_json(body, ADMIN_BODY).await.map(Names::split) {
            Ok((names, unusable)) => (Signing::Named(names), unusable),
            Err(Error::Invalid(why)) => return Ok(respond(StatusCode::UNPROCESSABLE_ENTITY, TEXT, why.0)),
            Err(error) => return Err(error),
        },
    };
    let (mut signed, mut errors) = (Vec::new(), Vec::new());
    for (name, outcome) in call.authority.sign_requests(&actor, which, &SignOptions::default()).await? {
        match outcome {
            Ok(()) => signed.push(name),
            Err(Error::Refused(Refusal::NoRequest(_))) => no_csr.push(name.to_string()),
            Err(error) => {
                tracing::warn!(certname = &*name, cause = error.to_string(), "not signed");
                errors.push(name);
            }
        }
    }
    Ok(answer::json(
        StatusCode::OK,
        JSON,
        &serde_json::json!({ "signed": signed, "no-csr": no_csr, "signing-errors": errors }),
    ))
}

pub(super) async fn upload_crls(call: &Call<'_>, body: Body) -> Result<Response> {
    let actor = call.admin().await?;
    let crls = Crl::parse_all(&answer::read(body, ADMIN_BODY).await?);
    let crls = crls.map_err(|why| Invalid(format!("No valid CRLs submitted: {why}.")))?;
    call.authority.update_chain(&actor, None, &crls).await?;
    Ok(respond(StatusCode::OK, TEXT, "Successfully updated CRLs."))
}
