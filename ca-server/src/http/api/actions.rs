//! What admins do.

use super::extract::{Admin, Body, Named, Reader};
use super::model::{Certificate, Failure, GenerateOrder, Generated, Names, NewToken, Node, Outcomes, SignOrder};
use super::{Context, Json};
use crate::authority::{Error, Removal, Result, Signing, TokenOrder};
use crate::http::answer::translate;
use axum::extract::State;
use pupca_policy::{Certname, Invalid, Serial, approval::Order, token::Token};
use std::collections::BTreeSet;

impl FromIterator<(Certname, Result<()>)> for Outcomes {
    fn from_iter<I: IntoIterator<Item = (Certname, Result<()>)>>(results: I) -> Self {
        let mut outcomes = Self::default();
        for (certname, result) in results {
            match result.map_err(|error| translate(&error)) {
                Ok(()) => outcomes.done.push(certname),
                Err((status, detail)) => outcomes.failed.push(Failure { certname, status: status.as_u16(), detail }),
            }
        }
        outcomes
    }
}

fn resolve(context: &Context, typed: Vec<Certname>) -> Result<Vec<Certname>> {
    let index = context.authority.ledger.index()?;
    Ok(typed.into_iter().map(|name| index.resolve(name)).collect())
}

async fn remove(
    context: &Context,
    actor: &str,
    names: Vec<Certname>,
    what: Removal,
    lacks: &str,
) -> Result<Json<Outcomes>> {
    let names = resolve(context, names)?;
    let missing = BTreeSet::from_iter(context.authority.remove(actor, &names, what).await?);
    let outcome = |name: Certname| {
        let result = if missing.contains(&name) {
            Err(Error::NotFound(format!("It has no {lacks} on this CA.")))
        } else {
            Ok(())
        };
        (name, result)
    };
    Ok(Json(BTreeSet::from_iter(names).into_iter().map(outcome).collect()))
}

/// Sign pending requests
#[utoipa::path(post, path = "/api/v1/sign", request_body = SignOrder, responses((status = 200, body = Outcomes)))]
pub(super) async fn sign(
    Admin(actor): Admin,
    State(context): State<Context>,
    Body(order): Body<SignOrder>,
) -> Result<Json<Outcomes>> {
    let which = match (order.all, order.names.is_empty()) {
        (false, false) => Signing::Named(resolve(&context, order.names)?),
        (true, true) if order.options.role.is_none() => Signing::All,
        (true, true) => return Err(Invalid("A role is given only by name.".into()).into()),
        _ => return Err(Invalid("Give either names or all.".into()).into()),
    };
    Ok(Json(context.authority.sign_requests(&actor, which, &order.options).await?.into_iter().collect()))
}

/// Revoke every live certificate of some names
#[utoipa::path(post, path = "/api/v1/revoke", request_body = Names, responses((status = 200, body = Outcomes)))]
pub(super) async fn revoke(
    Admin(actor): Admin,
    State(context): State<Context>,
    Body(Names { names }): Body<Names>,
) -> Result<Json<Outcomes>> {
    remove(&context, &actor, names, Removal::Revoke, "certificate").await
}

/// Revoke some names' certificates, remove their requests, and free the names
#[utoipa::path(post, path = "/api/v1/clean", request_body = Names, responses((status = 200, body = Outcomes)))]
pub(super) async fn clean(
    Admin(actor): Admin,
    State(context): State<Context>,
    Body(Names { names }): Body<Names>,
) -> Result<Json<Outcomes>> {
    remove(&context, &actor, names, Removal::Everything, "certificate or request").await
}

/// Certify a key for a name that is free
#[utoipa::path(
    post, path = "/api/v1/nodes/{name}/generate", params(("name" = String, Path)), request_body = GenerateOrder,
    responses((status = 200, body = Generated))
)]
pub(super) async fn generate(
    Admin(actor): Admin,
    State(Context { authority, .. }): State<Context>,
    Named(name): Named<String>,
    Body(GenerateOrder { request, alt_names, role, usage, ttl }): Body<GenerateOrder>,
) -> Result<Json<Generated>> {
    let certificate =
        authority.generate(&actor, &name, request.as_bytes(), &Order { alt_names, role, usage, ttl }).await?;
    Ok(Json(Generated { certificate: certificate.pem(), bundle: authority.ca()?.chain.bundle.clone() }))
}

/// Revoke one certificate of this CA
#[utoipa::path(
    post, path = "/api/v1/certificates/{serial}/revoke", params(("serial" = String, Path)),
    responses((status = 200, body = Vec<Certificate>))
)]
pub(super) async fn revoke_serial(
    Admin(actor): Admin,
    State(context): State<Context>,
    Named(serial): Named<Serial>,
) -> Result<Json<Vec<Certificate>>> {
    context.authority.revoke_serial(&actor, serial).await?;
    super::history::own_certificate(&context, serial).await
}

/// Say that a name is with the right key, though another has asked for it
#[utoipa::path(delete, path = "/api/v1/nodes/{name}/conflicts", params(("name" = String, Path)), responses((status = 200, body = Node)))]
pub(super) async fn clear_conflict(
    Admin(actor): Admin,
    State(context): State<Context>,
    Named(name): Named<Certname>,
) -> Result<Json<Node>> {
    context.authority.clear_conflict(&actor, &resolve(&context, vec![name.clone()])?[0]).await?;
    super::nodes::show(&context, &name)
}

/// List enrolment tokens
#[utoipa::path(get, path = "/api/v1/tokens", responses((status = 200, body = Vec<Token>)))]
pub(super) async fn tokens(_: Reader, State(context): State<Context>) -> Result<Json<Vec<Token>>> {
    context.authority.tokens().map(Json)
}

/// Create an enrolment token
#[utoipa::path(post, path = "/api/v1/tokens", request_body = TokenOrder, responses((status = 200, body = NewToken)))]
pub(super) async fn create_token(
    Admin(actor): Admin,
    State(context): State<Context>,
    Body(order): Body<TokenOrder>,
) -> Result<Json<NewToken>> {
    let (details, token) = context.authority.create_token(&actor, order).await?;
    Ok(Json(NewToken { details, token }))
}

/// Revoke an enrolment token
#[utoipa::path(post, path = "/api/v1/tokens/{id}/revoke", params(("id" = String, Path)), responses((status = 200, body = Token)))]
pub(super) async fn revoke_token(
    Admin(actor): Admin,
    State(context): State<Context>,
    Named(id): Named<String>,
) -> Result<Json<Token>> {
    context.authority.revoke_token(&actor, &id).await.map(Json)
}
