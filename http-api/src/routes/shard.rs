//! The routes that peers call. Each answers for this node alone, so no call can start another.

use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};

use super::access::Operator;
use super::errors::{Misdirected, NotAnOperator, OperatorErrors};
use super::indexes::definition;
use super::params::{IndexPath, KeyQuery, ShardQuery};
use super::{operator, overview};
use crate::app::App;
use crate::error::ApiError;
use crate::wire::report::ShardReport;
use crate::wire::{Explanation, Overview, Verification, VerifyRequest};

/// Which shard this node holds, and how far it has built it
#[utoipa::path(get, path = "/api/v1/shard", tag = "peers", responses(
    (status = 200, description = "As of now", body = ShardReport),
))]
pub(super) async fn shard(State(app): State<Arc<App>>) -> Json<ShardReport> {
    Json(ShardReport::of(&app.directory, &app.id))
}

/// The overview of this node alone
#[utoipa::path(get, path = "/api/v1/shard/overview", tag = "peers", security((), ("token" = [])), responses(
    (status = 200, description = "As of now", body = Overview),
    NotAnOperator,
))]
pub(super) async fn shard_overview(_: Operator, State(app): State<Arc<App>>) -> Json<Overview> {
    Json(overview::of_this_node(&app))
}

/// Compare this node's shard with its part of the table
#[utoipa::path(
    post,
    path = "/api/v1/shard/indexes/{keyspace}/{index}/verify",
    tag = "peers",
    security((), ("token" = [])),
    params(IndexPath, ShardQuery),
    request_body = Option<VerifyRequest>,
    responses((status = 200, description = "What differs", body = Verification), NotAnOperator, OperatorErrors, Misdirected)
)]
pub(super) async fn shard_verify(
    _: Operator,
    State(app): State<Arc<App>>,
    path: IndexPath,
    part: ShardQuery,
    body: Bytes,
) -> Result<Json<Verification>, ApiError> {
    let index = app.directory.index(&path.into())?;
    part.check(definition(&index)?)?;
    Ok(Json(operator::verify_here(&index, operator::wants_repair(&body)?).await?))
}

/// Say why a row of this node's shard is or is not found
#[utoipa::path(
    get,
    path = "/api/v1/shard/indexes/{keyspace}/{index}/explain",
    tag = "peers",
    security((), ("token" = [])),
    params(IndexPath, ShardQuery, KeyQuery),
    responses((status = 200, description = "Why", body = Explanation), NotAnOperator, OperatorErrors, Misdirected)
)]
pub(super) async fn shard_explain(
    _: Operator,
    State(app): State<Arc<App>>,
    path: IndexPath,
    part: ShardQuery,
    row: Result<Query<KeyQuery>, QueryRejection>,
) -> Result<Json<Explanation>, ApiError> {
    let Query(KeyQuery { key }) = row.or(Err(ApiError::NoKey))?;
    let _permit = app.scheduler.admit_part().await?;
    let index = app.directory.index(&path.into())?;
    let definition = definition(&index)?;
    part.check(definition)?;
    Ok(Json(operator::explain_here(&index, definition.key_from_text(&key)?).await?))
}
