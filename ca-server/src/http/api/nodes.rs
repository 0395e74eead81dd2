//! Looking at nodes, and a node's own check-in.

use super::extract::{self, Body, Named, Nothing, Query, Reader};
use super::model::{Node, NodeOrder, NodePaging, Page, Selected, Selection};
use super::{Context, Json};
use crate::authority::{Error, Result, retry};
use crate::http::answer;
use crate::migration::check_in::{self, CheckInBody};
use crate::migration::{summary::Summary, survey::Survey};
use axum::extract::{Request, State};
use pupca_policy::{Certname, Invalid, Pattern, Time, access::Action, filter::Filter};

/// A check-in is a few hundred bytes, and any node may send one.
const CHECK_IN_BODY: usize = 64 << 10;

fn bad_cursor(_: Invalid) -> Invalid {
    Invalid("The cursor is not one that this listing gave.".into())
}

/// One page of a selection, with `show` applied to each node.
pub(super) fn page<T>(
    survey: &Survey,
    selection: &Selection,
    show: impl Fn(&pupca_policy::Node) -> T,
) -> Result<Selected<T>> {
    let limit = extract::limit(selection.limit)?;
    let after: Option<Certname> = selection.cursor.as_deref().map(str::parse).transpose().map_err(bad_cursor)?;
    let found =
        survey.select(&selection.names, &selection.filter, after.as_ref(), limit + 1, |node| Some(Box::new(node)));
    let nodes = found.take(limit + 1).collect::<Result<Vec<_>, _>>()?;
    let mut unknown = Vec::new();
    for name in selection.names.iter().filter(|_| after.is_none()).filter_map(Pattern::literal) {
        unknown.extend(survey.index.node(&survey.index.resolve(name.clone()))?.is_empty().then_some(name));
    }
    let next = nodes.get(limit).map(|_| nodes[limit - 1].name.to_string());
    Ok(Selected { items: nodes.iter().take(limit).map(|node| show(node)).collect(), next, unknown })
}

fn page_by_expiry(survey: &Survey, filter: &Filter, paging: &NodePaging) -> Result<Page<Node>> {
    let limit = extract::limit(paging.limit)?;
    let parse = |cursor: &str| {
        let (expiry, name) = cursor.split_once('/').unwrap_or_default();
        Ok::<(Time, Certname), _>((expiry.parse()?, name.parse()?))
    };
    let after = paging.cursor.as_deref().map(parse).transpose().map_err(bad_cursor)?;
    let nodes = survey.soonest(filter, after.as_ref(), limit + 1)?;
    let next = nodes
        .get(limit)
        .map(|_| &nodes[limit - 1])
        .map(|last| format!("{}/{}", last.expiry().unwrap_or_default(), last.name));
    Ok(Page { items: nodes.iter().take(limit).map(|node| Node::new(node, survey)).collect(), next })
}

pub(super) fn show(context: &Context, name: &Certname) -> Result<Json<Node>> {
    let survey = context.authority.survey()?;
    let node = Some(survey.index.node(&survey.index.resolve(name.clone()))?).filter(|node| !node.is_empty());
    let node = node
        .ok_or_else(|| Error::NotFound(format!("Nothing is known of {name}. See `pupca list` or `pupca history`.")))?;
    Ok(Json(Node::new(&node, &survey)))
}

/// List nodes
///
/// Paging neither repeats nor skips a node that stays, whatever else comes and goes.
#[utoipa::path(get, path = "/api/v1/nodes", params(NodePaging, Filter), responses((status = 200, body = Page<Node>)))]
pub(super) async fn list(
    _: Reader,
    State(context): State<Context>,
    Query(paging, filter): Query<NodePaging, Filter>,
) -> Result<Json<Page<Node>>> {
    let query = move |_: &_, survey: &Survey| {
        if paging.order == Some(NodeOrder::Expiry) {
            return page_by_expiry(survey, &filter, &paging);
        }
        let selection = Selection { names: Vec::new(), filter, limit: paging.limit, cursor: paging.cursor };
        page(survey, &selection, |node| Node::new(node, survey))
            .map(|Selected { items, next, .. }| Page { items, next })
    };
    context.query(query).await.map(Json)
}

/// Show one node
#[utoipa::path(get, path = "/api/v1/nodes/{name}", params(("name" = String, Path)), responses((status = 200, body = Node)))]
pub(super) async fn one(_: Reader, State(context): State<Context>, Named(name): Named<Certname>) -> Result<Json<Node>> {
    show(&context, &name)
}

/// List the nodes that match any of many names
///
/// It changes nothing.
#[utoipa::path(post, path = "/api/v1/select", request_body = Selection, responses((status = 200, body = Selected<Node>)))]
pub(super) async fn select(
    _: Reader,
    State(context): State<Context>,
    Body(selection): Body<Selection>,
) -> Result<Json<Selected<Node>>> {
    context.query(move |_, survey| page(survey, &selection, |node| Node::new(node, survey))).await.map(Json)
}

/// Count nodes
#[utoipa::path(get, path = "/api/v1/summary", params(Filter), responses((status = 200, body = Summary)))]
pub(super) async fn summary(
    _: Reader,
    State(context): State<Context>,
    Query(_, filter): Query<Nothing, Filter>,
) -> Result<Json<Summary>> {
    context.query(move |_, survey| Ok(survey.summary(&filter)?)).await.map(Json)
}

/// Report which side a node is on
///
/// Only the node itself may, with its certificate of either CA.
#[utoipa::path(
    post, path = "/api/v1/nodes/{name}/check-in", params(("name" = String, Path)), request_body = CheckInBody,
    responses((status = 200, body = Node))
)]
pub(super) async fn check_in(
    State(context): State<Context>,
    Named(name): Named<Certname>,
    request: Request,
) -> Result<Json<Node>> {
    let ((parts, body), authority) = (request.into_parts(), &context.authority);
    let caller = authority.admit(extract::peer(&parts), Action::CheckIn(&name)).await?;
    let report: CheckInBody = answer::read_json(body, CHECK_IN_BODY).await?;
    retry(|| async { Ok(check_in::record(&authority.ledger, &caller, &name, &report, authority.clock.now()).await?) })
        .await?;
    show(&context, &name)
}
