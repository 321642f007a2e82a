//! The state of the service as a whole, for coordinators and for probes.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use pilotfish_actors::{NodeStatus, Unavailable};

use crate::app::{App, VERSION};
use crate::error::ApiError;
use crate::wire::request::EXTENSIONS;
use crate::wire::{self, Info, NodeState};

/// The state of the service
///
/// A coordinator that has marked the service down probes this until it says `SERVING`. With shards,
/// it first says so when every shard is built.
#[utoipa::path(get, path = "/api/v1/status", tag = "service", responses(
    (status = 200, description = "The state", body = NodeState),
))]
pub(super) async fn status(State(app): State<Arc<App>>) -> Json<NodeState> {
    Json(app.status().into())
}

/// The version, the index back end and the extensions
#[utoipa::path(get, path = "/api/v1/info", tag = "service", responses(
    (status = 200, description = "What is running", body = Info),
))]
pub(super) async fn info(State(app): State<Arc<App>>) -> Json<Info> {
    Json(Info {
        engine: app.backend.clone(),
        service: "pilotfish".into(),
        version: VERSION.into(),
        extensions: EXTENSIONS.map(String::from).into(),
    })
}

/// Whether the process is alive
///
/// It does not depend on the database, whose outage a restart of this service would not mend.
#[utoipa::path(get, path = "/healthz", tag = "service", responses(
    (status = 200, description = "It is", body = String),
))]
pub(super) async fn health() -> &'static str {
    "ok\n"
}

/// Whether the service should be sent searches
#[utoipa::path(get, path = "/readyz", tag = "service", responses(
    (status = 200, description = "It is `SERVING`", body = String),
    (status = 503, description = "It is starting or stopping", body = wire::Unavailable),
))]
pub(super) async fn readiness(State(app): State<Arc<App>>) -> Result<&'static str, ApiError> {
    match app.status() {
        NodeStatus::Serving => Ok("ok\n"),
        _ => Err(Unavailable::NodeStarting.into()),
    }
}
