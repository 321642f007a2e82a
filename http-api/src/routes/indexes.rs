//! What anyone may know of the indexes: their names, their options and how far they are built.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use pilotfish_actors::{IndexHandle, Unavailable};
use pilotfish_model::IndexDefinition;

use super::params::IndexPath;
use crate::app::App;
use crate::error::ApiError;
use crate::wire::{self, IndexInfo, IndexStatus};

/// List the indexes that are served or being built
#[utoipa::path(get, path = "/api/v1/indexes", tag = "indexes", responses(
    (status = 200, description = "In the order of their names", body = Vec<IndexInfo>),
))]
pub(super) async fn list(State(app): State<Arc<App>>) -> Json<Vec<IndexInfo>> {
    let indexes = app.directory.indexes();
    Json(indexes.iter().filter_map(|index| Some(describe(index.definition().ok()?))).collect())
}

/// An index's options
#[utoipa::path(get, path = "/api/v1/indexes/{keyspace}/{index}", tag = "indexes", params(IndexPath), responses(
    (status = 200, description = "With the defaults filled in", body = IndexInfo),
    (status = 404, description = "There is no such index", body = String),
    (status = 409, description = "Its definition cannot be served", body = String),
    (status = 501, description = "An Alternator index", body = String),
    (status = 503, description = "The schema has not been read yet", body = wire::Unavailable),
))]
pub(super) async fn index_info(
    State(app): State<Arc<App>>,
    path: IndexPath,
) -> Result<Json<IndexInfo>, ApiError> {
    let index = app.directory.index(&path.into())?;
    Ok(Json(describe(definition(&index)?)))
}

/// How far an index is built, on all its shards
#[utoipa::path(get, path = "/api/v1/indexes/{keyspace}/{index}/status", tag = "indexes", params(IndexPath), responses(
    (status = 200, description = "Its state", body = IndexStatus),
    (status = 404, description = "There is no such index", body = String),
    (status = 503, description = "The schema has not been read yet", body = wire::Unavailable),
))]
pub(super) async fn index_status(
    State(app): State<Arc<App>>,
    path: IndexPath,
) -> Result<Json<IndexStatus>, ApiError> {
    let index = app.directory.index(&path.into())?;
    Ok(Json(match &app.shards {
        Some(shards) => shards.progress(&index),
        None => (&index.status()).into(),
    }))
}

/// The index's definition, or the reason why the index is refused.
pub(super) fn definition(index: &IndexHandle) -> Result<&IndexDefinition, Unavailable> {
    match index.definition() {
        Ok(definition) => Ok(definition),
        Err(why) => Err(Unavailable::Refused { index: index.name().clone(), why: why.clone() }),
    }
}

fn describe(index: &IndexDefinition) -> IndexInfo {
    let name = index.name.clone();
    IndexInfo { keyspace: name.keyspace, index: name.index, options: index.into() }
}
