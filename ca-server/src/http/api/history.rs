//! The audit trail, and the certificates in it.

use super::extract::{self, Named, Nothing, Query, Reader};
use super::model::{Certificate, CertificateQuery, Event, EventFilter, EventOrder, EventPaging, Identity, Page};
use super::{Context, Json};
use crate::authority::{Authority, Result};
use crate::ledger::{self, Kind, Record, Search};
use crate::migration::survey::Survey;
use axum::extract::State;
use pupca_policy::{Certname, Invalid, node::Side};
use std::time::Duration;

const MAX_WAIT: u8 = 60;

fn event(record: Record) -> Event {
    let Record { seq, time, actor, name, reason, event, .. } = record;
    Event {
        seq,
        time,
        kind: event.kind(),
        certname: name,
        actor,
        reason,
        serial: event.serial(),
        fingerprint: event.fingerprint(),
    }
}

/// List events
#[utoipa::path(get, path = "/api/v1/history", params(EventPaging, EventFilter), responses((status = 200, body = Page<Event>)))]
pub(super) async fn events(
    _: Reader,
    State(context): State<Context>,
    Query(paging, filter): Query<EventPaging, EventFilter>,
) -> Result<Json<Page<Event>>> {
    let (limit, newest_first) = (extract::limit(paging.limit)?, paging.order == Some(EventOrder::Newest));
    if paging.wait.is_some_and(|wait| wait > MAX_WAIT || newest_first) {
        return Err(Invalid(format!("wait is at most {MAX_WAIT}, and goes only with the oldest first")).into());
    }
    let EventFilter { name, actor, kind, since, until } = filter;
    let index = context.authority.ledger.index()?;
    let name = name.map(|name| index.resolve(name));
    let search = Search { name, actor, kinds: kind.into_iter().collect(), since, until, ..Search::default() };
    let deadline = tokio::time::Instant::now() + Duration::from_secs(paging.wait.unwrap_or(0).into());
    let (mut applied, mut cursor) = (context.authority.ledger.watch(), paging.cursor);
    loop {
        let search = search.clone();
        let query = move |authority: &Authority, survey: &Survey| {
            let searched_to = survey.index.state().head.seq;
            Ok((searched_to, authority.ledger.search(&search, cursor, newest_first, limit + 1)?))
        };
        let (searched_to, mut records) = context.query(query).await?;
        let goes_on = records.len() > limit || paging.wait.is_some();
        records.truncate(limit);
        cursor = records.last().map(|last| last.seq).or(cursor.max(Some(searched_to)));
        let is_news = records.is_empty() && paging.wait.is_some() && {
            let changed = context.stopping.run_until_cancelled(tokio::time::timeout_at(deadline, applied.changed()));
            matches!(changed.await, Some(Ok(Ok(()))))
        };
        if !is_news {
            let next = cursor.filter(|_| goes_on).map(|seq| seq.to_string());
            return Ok(Json(Page { items: records.into_iter().map(event).collect(), next }));
        }
    }
}

fn certificate(authority: &Authority, survey: &Survey, record: Record) -> Result<Option<Certificate>> {
    let identity = match &record.event {
        ledger::Event::Inventoried { serial, not_before, not_after } => {
            &pupca_policy::Identity::unfiled(authority.ca()?.chain.signer().key.id(), *serial, *not_before, *not_after)
        }
        event => match event.identity() {
            Some(identity) => identity,
            None => return Ok(None),
        },
    };
    let (ca, revoked) = match record.event.kind() {
        Kind::LegacySeen => (Side::Legacy, survey.view.is_revoked(identity)),
        _ => (Side::Current, survey.index.state().is_revoked(identity.serial)),
    };
    let pem = record.der.map(|place| authority.certificate_pem(place, identity.fingerprint)).transpose()?;
    let identity = Identity::new(identity, revoked);
    Ok(Some(Certificate {
        certname: record.name,
        ca,
        identity,
        recorded_at: record.time,
        actor: record.actor,
        reason: record.reason,
        pem,
    }))
}

async fn find(context: &Context, search: Search) -> Result<Json<Vec<Certificate>>> {
    let search =
        Search { kinds: vec![Kind::Issued, Kind::ServingIssued, Kind::Inventoried, Kind::LegacySeen], ..search };
    let query = move |authority: &Authority, survey: &Survey| {
        let records = authority.ledger.search(&search, None, false, usize::MAX)?;
        records.into_iter().filter_map(|record| certificate(authority, survey, record).transpose()).collect()
    };
    context.query(query).await.map(Json)
}

/// List every certificate that a name has had, oldest first
#[utoipa::path(
    get, path = "/api/v1/nodes/{name}/certificates", params(("name" = String, Path)),
    responses((status = 200, body = Vec<Certificate>))
)]
pub(super) async fn node_certificates(
    _: Reader,
    State(context): State<Context>,
    Named(name): Named<Certname>,
) -> Result<Json<Vec<Certificate>>> {
    let name = context.authority.ledger.index()?.resolve(name);
    find(&context, Search { name: Some(name), ..Search::default() }).await
}

/// Find certificates by serial or fingerprint
#[utoipa::path(get, path = "/api/v1/certificates", params(CertificateQuery), responses((status = 200, body = Vec<Certificate>)))]
pub(super) async fn certificates(
    _: Reader,
    State(context): State<Context>,
    Query(_, CertificateQuery { serial, fingerprint }): Query<Nothing, CertificateQuery>,
) -> Result<Json<Vec<Certificate>>> {
    if serial.is_none() && fingerprint.is_none() {
        return Err(Invalid("Give a serial or a fingerprint.".into()).into());
    }
    find(&context, Search { serial, fingerprint, ..Search::default() }).await
}

pub(super) async fn own_certificate(context: &Context, serial: pupca_policy::Serial) -> Result<Json<Vec<Certificate>>> {
    let Json(mut found) = find(context, Search { serial: Some(serial), ..Search::default() }).await?;
    found.retain(|certificate| certificate.ca == Side::Current);
    Ok(Json(found))
}
