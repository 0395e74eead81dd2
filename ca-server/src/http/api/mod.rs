//! `/api/v1`: the inventory, and every admin action. The OpenAPI document is generated from these routes.

mod actions;
mod ca;
mod extract;
mod history;
mod legacy;
pub mod model;
mod nodes;

use super::answer::{self, JSON, translate};
use crate::authority::{Authority, Error, Result};
use crate::migration::survey::Survey;
use anyhow::Context as _;
use axum::extract::{MatchedPath, Request};
use axum::http::{Method, StatusCode};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::{Router, routing::get};
use model::Problem;
use serde_json::Value;
use std::sync::{Arc, LazyLock};
use tokio_util::sync::CancellationToken;
use utoipa::OpenApi;
use utoipa::openapi::{Content, Ref, ResponseBuilder};
use utoipa_axum::{router::OpenApiRouter, routes};

const PROBLEM: &str = "application/problem+json";

#[derive(Clone)]
pub(super) struct Context {
    pub authority: Arc<Authority>,
    pub stopping: CancellationToken,
}

/// A successful answer.
struct Json<T>(T);

#[derive(OpenApi)]
#[openapi(
    info(
        title = "pupca",
        description = "The inventory of a Puppet CA. Call it over TLS with a reader's or an admin's client certificate."
    ),
    components(schemas(Problem))
)]
struct Document;

impl<T: serde::Serialize> IntoResponse for Json<T> {
    fn into_response(self) -> Response {
        answer::json(StatusCode::OK, JSON, &self.0)
    }
}

fn problem(status: StatusCode, detail: String) -> Response {
    answer::json(status, PROBLEM, &Problem::new(status, detail))
}

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let (status, detail) = translate(&self);
        problem(status, detail)
    }
}

impl Context {
    /// Runs a query that may read every node or event, off the threads that serve connections.
    async fn query<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Authority, &Survey) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let authority = self.authority.clone();
        tokio::task::spawn_blocking(move || query(&authority, &authority.survey()?)).await.context("a query failed")?
    }
}

fn routes() -> OpenApiRouter<Context> {
    OpenApiRouter::with_openapi(Document::openapi())
        .routes(routes!(nodes::list))
        .routes(routes!(nodes::one))
        .routes(routes!(nodes::select))
        .routes(routes!(nodes::summary))
        .routes(routes!(nodes::check_in))
        .routes(routes!(history::events))
        .routes(routes!(history::node_certificates))
        .routes(routes!(history::certificates))
        .routes(routes!(actions::sign))
        .routes(routes!(actions::revoke))
        .routes(routes!(actions::clean))
        .routes(routes!(actions::generate))
        .routes(routes!(actions::revoke_serial))
        .routes(routes!(actions::clear_conflict))
        .routes(routes!(actions::tokens, actions::create_token))
        .routes(routes!(actions::revoke_token))
        .routes(routes!(legacy::status))
        .routes(routes!(legacy::import))
        .routes(routes!(legacy::retire))
        .routes(routes!(legacy::migrate_check))
        .routes(routes!(ca::status, ca::install))
}

/// The routes' description, with the errors that any of them can give.
fn document(mut document: utoipa::openapi::OpenApi) -> utoipa::openapi::OpenApi {
    const ERRORS: [(&str, &str); 7] = [
        ("400", "The request is malformed"),
        ("403", "The caller may not do this"),
        ("404", "There is no such thing"),
        ("409", "The CA refuses"),
        ("413", "The body is too large"),
        ("429", "A limit has been reached"),
        ("503", "Storage or the signer is unavailable"),
    ];
    let items = document.paths.paths.values_mut();
    for operation in items.flat_map(|item| [&mut item.get, &mut item.put, &mut item.post, &mut item.delete]).flatten() {
        for (status, description) in ERRORS {
            let content = Content::new(Some(Ref::from_schema_name("Problem")));
            let response = ResponseBuilder::new().description(description).content(PROBLEM, content).build();
            operation.responses.responses.insert(status.into(), response.into());
        }
    }
    document
}

/// Refuses a query on a route that takes none. Ignoring one would turn `?dry_run=true` into the real thing.
async fn refuse_stray_query(path: MatchedPath, request: Request, next: Next) -> Response {
    static DOCUMENT: LazyLock<Value> = LazyLock::new(|| serde_json::json!(routes().into_openapi()));
    let takes_query = |method: &Method| {
        let method = if method == Method::HEAD { "get" } else { &method.as_str().to_lowercase() };
        let parameters = DOCUMENT["paths"][path.as_str()][method]["parameters"].as_array();
        parameters.is_some_and(|all| all.iter().any(|parameter| parameter["in"] == "query"))
    };
    if request.uri().query().is_some_and(|query| !query.is_empty()) && !takes_query(request.method()) {
        return problem(StatusCode::BAD_REQUEST, "This route takes no query. See /api/v1/openapi.json.".into());
    }
    next.run(request).await
}

pub(super) fn router(context: Context) -> Router {
    let describe = async || Json(document(routes().into_openapi()));
    Router::from(routes())
        .route_layer(middleware::from_fn(refuse_stray_query))
        .route("/api/v1/openapi.json", get(describe))
        .fallback(async || problem(StatusCode::NOT_FOUND, "There is no such route. See /api/v1/openapi.json.".into()))
        .method_not_allowed_fallback(async || {
            problem(StatusCode::METHOD_NOT_ALLOWED, "See /api/v1/openapi.json.".into())
        })
        .with_state(context)
}
