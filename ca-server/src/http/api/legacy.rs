//! The legacy CA: importing it, its status, and whether its nodes could move.

use super::extract::{Admin, Body, Named, Nothing, Query, Reader};
use super::model::{LegacySource, LegacyStatus, MigrateOptions, Selected, Selection};
use super::{Context, Json};
use crate::authority::{Authority, Result};
use crate::migration::import::{Imported, Legacy};
use crate::migration::{cadir::Source, survey::Survey};
use anyhow::Context as _;
use axum::extract::{Request, State};
use futures_util::{StreamExt, stream};
use pupca_policy::forecast::{Circumstances, Forecast};
use pupca_policy::{KeyId, verdict::FRESH};
use std::time::Duration;
use tokio_util::io::{StreamReader, SyncIoBridge};

/// How long an upload may stall.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(utoipa::ToSchema)]
#[schema(value_type = String, format = Binary)]
pub(super) struct Tarball(#[expect(dead_code, reason = "it only describes the body")] Vec<u8>);

/// Show what is known of the legacy CAs, and what still needs them
#[utoipa::path(get, path = "/api/v1/legacy", operation_id = "legacy_status", responses((status = 200, body = LegacyStatus)))]
pub(super) async fn status(_: Reader, State(context): State<Context>) -> Result<Json<LegacyStatus>> {
    let query = |authority: &Authority, survey: &Survey| {
        let describe = |source: &pupca_policy::legacy::LegacySource| {
            let live = authority.live.as_ref().filter(|live| live.key_id() == source.ca.key_id);
            LegacySource {
                subject: source.ca.subject.clone(),
                key_id: source.ca.key_id,
                not_after: source.ca.not_after,
                revoked: source.revoked.len(),
                imported_at: source.imported_at,
                url: live.map(|live| live.url.to_string()),
                polled_at: source.polled_at,
                error: live.and_then(|live| live.failure()),
                age_seconds: source.seen_at().map(|at| (survey.now - at).0),
            }
        };
        let sources: Vec<_> = survey.view.sources.iter().map(describe).collect();
        let dependents = if sources.is_empty() { Default::default() } else { survey.dependents()? };
        // Only an import lists every name.
        let is_fresh = sources.iter().all(|source| source.imported_at.is_some_and(|at| survey.now - at <= FRESH));
        Ok(LegacyStatus { can_retire: !sources.is_empty() && is_fresh && dependents.is_empty(), sources, dependents })
    };
    context.query(query).await.map(Json)
}

/// Record a legacy cadir's identities
///
/// The body is a tarball of the cadir, plain or gzipped. Private keys in it are not read, but leave them out.
#[utoipa::path(
    post, path = "/api/v1/legacy/import", request_body(content = Tarball, content_type = "application/octet-stream"),
    responses((status = 200, body = Imported))
)]
pub(super) async fn import(
    Admin(actor): Admin,
    State(context): State<Context>,
    request: Request,
) -> Result<Json<Imported>> {
    let pieces = stream::try_unfold(request.into_body().into_data_stream(), async |mut pieces| {
        let piece = tokio::time::timeout(PATIENCE, pieces.next()).await?.transpose().map_err(std::io::Error::other)?;
        std::io::Result::Ok(piece.map(|piece| (piece, pieces)))
    });
    let source = Source::Tarball(Box::new(SyncIoBridge::new(StreamReader::new(Box::pin(pieces)))));
    let legacy = tokio::task::spawn_blocking(|| Legacy::read(source)).await.context("the import failed")??;
    Ok(Json(legacy.record(&context.authority.ledger, &actor).await?))
}

/// Retire a legacy CA
///
/// Its certificates no longer prove a name or check in, and its nodes get no verdict. Their records stay. Importing it
/// again brings it back.
#[utoipa::path(
    post, path = "/api/v1/legacy/{key_id}/retire", params(("key_id" = String, Path)),
    responses((status = 200, body = LegacyStatus))
)]
pub(super) async fn retire(
    Admin(actor): Admin,
    State(context): State<Context>,
    Named(key_id): Named<KeyId>,
) -> Result<Json<LegacyStatus>> {
    context.authority.retire_legacy(&actor, key_id).await?;
    status(Reader, State(context)).await
}

/// Foresee what would happen if nodes asked to enrol now
///
/// It changes nothing.
#[utoipa::path(
    post, path = "/api/v1/migrate-check", params(MigrateOptions), request_body = Selection,
    responses((status = 200, body = Selected<Forecast>))
)]
pub(super) async fn migrate_check(
    _: Reader,
    State(context): State<Context>,
    Query(_, options): Query<Nothing, MigrateOptions>,
    Body(selection): Body<Selection>,
) -> Result<Json<Selected<Forecast>>> {
    let query = move |authority: &Authority, survey: &Survey| {
        super::nodes::page(survey, &selection, |node| {
            let is_alt_name = survey.index.state().is_alt_name(&node.name, survey.now);
            let (with_proof, listed) = (options.with_proof.unwrap_or(false), authority.autosign.lists(&node.name));
            node.forecast(&Circumstances {
                rules: &authority.rules,
                legacy: &survey.view,
                with_proof,
                is_alt_name,
                listed,
                now: survey.now,
            })
        })
    };
    context.query(query).await.map(Json)
}
