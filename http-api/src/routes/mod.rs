//! The table of routes, and the OpenAPI document that their handlers describe.

mod indexes;
mod node;
mod operator;
mod overview;
mod page;
mod shard;

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, FromRequestParts, Path};
use axum::http::header;
use axum::http::request::Parts;
use axum::routing::{get, post};
use pilotfish_actors::{Directory, NodeStatus};
use pilotfish_model::IndexName;
use serde::Deserialize;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::{IntoParams, OpenApi};

pub(crate) use self::shard::{Misdirected, Part};
use crate::ann::{self, Scheduler};
use crate::metrics::{self, Metrics};
use crate::refusal::Refusal;
use crate::shards::Shards;
use crate::{ServeError, ServerConfig, Token};

const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What every handler can reach.
pub(crate) struct App {
    pub(crate) directory: Directory,
    /// Tells this process from its peers, by whatever address it is called.
    pub(crate) id: String,
    /// `None` on a node that holds every row and has no peers.
    pub(crate) shards: Option<Arc<Shards>>,
    pub(crate) scheduler: Scheduler,
    pub(crate) metrics: Metrics,
    pub(crate) token: Option<Token>,
    pub(crate) engine: String,
}

impl App {
    pub(crate) fn new(config: &ServerConfig, directory: Directory) -> Result<Self, ServeError> {
        let id = uuid::Uuid::new_v4().to_string();
        Ok(Self {
            shards: Shards::new(config, &directory, &id)?.map(Arc::new),
            directory,
            id,
            scheduler: Scheduler::new(config.threads).map_err(ServeError::Threads)?,
            metrics: Metrics::default(),
            token: config.token.clone(),
            engine: config.engine.clone(),
        })
    }

    /// What coordinators and probes are told.
    pub(crate) fn status(&self) -> NodeStatus {
        match self.directory.node_status() {
            NodeStatus::Serving if self.shards.as_ref().is_some_and(|it| !it.have_formed()) => {
                NodeStatus::Bootstrapping
            }
            status => status,
        }
    }
}

pub(crate) fn router(app: Arc<App>) -> Router {
    let index = |route| format!("/api/v1/indexes/{{keyspace}}/{{index}}{route}");
    let part = |route| format!("/api/v1/shard/indexes/{{keyspace}}/{{index}}{route}");
    let document = async || ([(header::CONTENT_TYPE, "application/json")], openapi());
    page::routes()
        .route(&index("/ann"), post(ann::ann))
        .route(&index("/bm25"), post(indexes::bm25))
        .route(&index(""), get(indexes::index_info))
        .route(&index("/status"), get(indexes::index_status))
        .route(&index("/verify"), post(operator::verify))
        .route(&index("/explain"), get(operator::explain))
        .route(&index("/similar"), get(operator::similar))
        .route(&part("/ann"), post(ann::sharded::shard_ann))
        .route(&part("/verify"), post(shard::shard_verify))
        .route(&part("/explain"), get(shard::shard_explain))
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
        .fallback(async || Refusal::NoRoute)
        .method_not_allowed_fallback(async || Refusal::WrongMethod)
        // The server has read the body already, within its own limits.
        .layer(DefaultBodyLimit::disable())
        .with_state(app)
}

#[derive(OpenApi)]
#[openapi(
    info(title = "Pilotfish", description = "Vector search for ScyllaDB and Apache Cassandra"),
    paths(
        ann::ann,
        ann::sharded::shard_ann,
        indexes::bm25,
        indexes::index_info,
        indexes::index_status,
        indexes::list,
        metrics::metrics,
        node::health,
        node::info,
        node::readiness,
        node::status,
        operator::explain,
        operator::similar,
        operator::verify,
        overview::overview,
        shard::shard,
        shard::shard_explain,
        shard::shard_overview,
        shard::shard_verify,
    )
)]
struct Document;

fn openapi() -> String {
    let mut document = Document::openapi();
    let token = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
    document.components.get_or_insert_default().add_security_scheme("token", token);
    document.to_pretty_json().unwrap_or_default() + "\n"
}

/// The index that a path names.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(crate) struct Named {
    /// As stored: case-sensitive and unquoted.
    keyspace: String,
    /// Likewise.
    index: String,
}

impl From<Named> for IndexName {
    fn from(Named { keyspace, index }: Named) -> Self {
        Self { keyspace, index }
    }
}

impl<S: Send + Sync> FromRequestParts<S> for Named {
    type Rejection = <Path<Self> as FromRequestParts<S>>::Rejection;

    async fn from_request_parts(head: &mut Parts, state: &S) -> Result<Self, Self::Rejection> {
        Ok(Path::from_request_parts(head, state).await?.0)
    }
}
