//! The CA's own certificates.

use super::extract::{Admin, Body, Reader};
use super::model::{CaLink, CaStatus, CaUpdate};
use super::{Context, Json};
use crate::authority::{Authority, Result};
use crate::migration::check_in::CrlNumber;
use crate::pki::Crl;
use axum::extract::State;

fn describe(authority: &Authority) -> Result<Json<CaStatus>> {
    let (ca, expiries, index) = (authority.ca()?, authority.expiries()?, authority.ledger.index()?);
    let state = index.state();
    let link = |(ca, crl_next_update): (crate::pki::Certificate, _)| CaLink {
        key_id: ca.key.id(),
        serial: ca.serial,
        not_after: ca.not_after,
        subject: ca.common_name,
        crl_next_update,
    };
    Ok(Json(CaStatus {
        now: authority.clock.now(),
        fingerprint: ca.chain.fingerprint(),
        chain: expiries.into_iter().map(link).collect(),
        bundle: ca.chain.bundle.clone(),
        ancestor_crls: ca.chain.ancestor_crls_pem(),
        crl_number: CrlNumber(state.crl_number),
        legacy_cas: state.legacy.sources.len(),
        head_seq: state.head.seq,
        head_hash: state.head.hash.to_string(),
    }))
}

/// Show the CA's chain and every expiry in it
#[utoipa::path(get, path = "/api/v1/ca", operation_id = "ca_status", responses((status = 200, body = CaStatus)))]
pub(super) async fn status(_: Reader, State(context): State<Context>) -> Result<Json<CaStatus>> {
    describe(&context.authority)
}

/// Install new certificates for the CA's key, or newer CRLs of its ancestors
#[utoipa::path(put, path = "/api/v1/ca", request_body = CaUpdate, responses((status = 200, body = CaStatus)))]
pub(super) async fn install(
    Admin(actor): Admin,
    State(context): State<Context>,
    Body(update): Body<CaUpdate>,
) -> Result<Json<CaStatus>> {
    let crls = update.crls.map(|text| Crl::parse_all(text.as_bytes())).transpose()?.unwrap_or_default();
    context.authority.update_chain(&actor, update.bundle.as_deref().map(str::as_bytes), &crls).await?;
    describe(&context.authority)
}
