//! The table of routes, and the OpenAPI document that their handlers describe.

mod access;
mod ann;
mod details;
mod errors;
mod indexes;
mod inspect;
mod metrics;
mod node;
mod operator;
mod overview;
mod page;
mod params;
mod shard;
mod text;
mod unready;

use std::sync::Arc;

use axum::Router;
use axum::extract::DefaultBodyLimit;
use axum::http::header;
use axum::routing::{get, post};
use utoipa::OpenApi;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};

pub(crate) use self::access::{Caller, Transport};
pub(crate) use self::unready::Unanswered;
use crate::app::App;
use crate::error::ApiError;

pub(crate) fn router(app: Arc<App>) -> Router {
    let index = |route| format!("/api/v1/indexes/{{keyspace}}/{{index}}{route}");
    let part = |route| format!("/api/v1/shard/indexes/{{keyspace}}/{{index}}{route}");
    let document = async || ([(header::CONTENT_TYPE, "application/json")], openapi());
    page::routes()
        .route(&index("/ann"), post(ann::ann))
        .route(&index("/bm25"), post(text::bm25))
        .route(&index("/hybrid"), post(text::hybrid))
        .route(&index("/highlight"), post(text::highlight))
        .route(&index(""), get(indexes::index_info))
        .route(&index("/status"), get(indexes::index_status))
        .route(&index("/verify"), post(operator::verify))
        .route(&index("/explain"), get(operator::explain))
        .route(&index("/similar"), get(inspect::similar))
        .route(&index("/inspect"), post(inspect::inspect))
        .route(&index("/details"), get(details::details))
        .route(&part("/ann"), post(ann::shard_ann))
        .route(&part("/statistics"), post(text::shard_statistics))
        .route(&part("/verify"), post(shard::shard_verify))
        .route(&part("/explain"), get(shard::shard_explain))
        .route("/api/v1/channel", get(ann::channel))
        .route("/api/v1/shard", get(shard::shard))
        .route("/api/v1/shard/overview", get(shard::shard_overview))
        .route("/api/v1/indexes", get(indexes::list))
        .route("/api/v1/overview", get(overview::overview))
        .route("/api/v1/status", get(node::status))
        .route("/api/v1/info", get(node::info))
        .route("/healthz", get(node::health))
        .route("/readyz", get(node::readiness))
        .route("/metrics", get(metrics::metrics))
        .route("/api-docs/openapi.json", get(document))
        .fallback(async || ApiError::NoRoute)
        .method_not_allowed_fallback(async || ApiError::WrongMethod)
        // The server has read the body already, within its own limits.
        .layer(DefaultBodyLimit::disable())
        .with_state(app)
}

#[derive(OpenApi)]
#[openapi(
    info(title = "Pilotfish", description = "Vector search for ScyllaDB and Apache Cassandra"),
    paths(
        ann::ann,
        ann::channel,
        ann::shard_ann,
        details::details,
        indexes::index_info,
        indexes::index_status,
        indexes::list,
        inspect::inspect,
        inspect::similar,
        metrics::metrics,
        node::health,
        node::info,
        node::readiness,
        node::status,
        operator::explain,
        operator::verify,
        overview::overview,
        shard::shard,
        shard::shard_explain,
        shard::shard_overview,
        shard::shard_verify,
        text::bm25,
        text::highlight,
        text::hybrid,
        text::shard_statistics,
    )
)]
struct Document;

fn openapi() -> String {
    let mut document = Document::openapi();
    let token = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", token);
    document.to_pretty_json().unwrap_or_default() + "\n"
}
