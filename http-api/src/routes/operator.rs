//! The routes that read the table on an operator's behalf.

use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use pilotfish_actors::{Findings, IndexHandle};
use pilotfish_model::{PrimaryKey, Timestamp};
use tokio::sync::SemaphorePermit;

use super::access::Operator;
use super::errors::{NotAnOperator, OperatorErrors};
use super::indexes::definition;
use super::params::{IndexPath, KeyQuery};
use crate::app::App;
use crate::error::ApiError;
use crate::wire::request::BadRequest;
use crate::wire::{self, Verification, VerifyRequest};

/// Compare an index with its table, row by row
///
/// It answers when the whole table is read. Closing the connection stops the work. With shards,
/// every replica that serves the index compares its own part.
#[utoipa::path(
    post,
    path = "/api/v1/indexes/{keyspace}/{index}/verify",
    tag = "operators",
    security((), ("token" = [])),
    params(IndexPath),
    request_body = Option<VerifyRequest>,
    responses((status = 200, description = "What differs", body = Verification), NotAnOperator, OperatorErrors)
)]
pub(super) async fn verify(
    _: Operator,
    State(app): State<Arc<App>>,
    path: IndexPath,
    body: Bytes,
) -> Result<Json<Verification>, ApiError> {
    let repair = wants_repair(&body)?;
    let index = app.directory.index(&path.into())?;
    let (definition, own) = (definition(&index)?, verify_here(&index, repair));
    Ok(Json(match &app.shards {
        Some(shards) => shards.verify(definition, body, own).await?,
        None => own.await?,
    }))
}

pub(super) fn wants_repair(body: &[u8]) -> Result<bool, BadRequest> {
    let request: Option<VerifyRequest> = match body {
        [] => None,
        json => serde_json::from_slice(json).map_err(|error| BadRequest::of(json, &error))?,
    };
    Ok(request.unwrap_or_default().repair)
}

pub(super) async fn verify_here(
    index: &IndexHandle,
    repair: bool,
) -> Result<Verification, ApiError> {
    let found = index.verify(repair).await?;
    let findings = |Findings { count, keys }| wire::Findings { count, keys };
    Ok(Verification {
        clean: found.is_clean(),
        repaired: found.repaired,
        rows: found.rows,
        missing: findings(found.missing),
        stale: findings(found.stale),
        surplus: findings(found.surplus),
        unreachable: findings(found.unreachable),
        rejected: found.rejected,
        in_flight: found.in_flight,
        skipped: Vec::new(),
    })
}

/// Say why a row is or is not found
#[utoipa::path(
    get,
    path = "/api/v1/indexes/{keyspace}/{index}/explain",
    tag = "operators",
    security((), ("token" = [])),
    params(IndexPath, KeyQuery),
    responses((status = 200, description = "Why", body = wire::Explanation), NotAnOperator, OperatorErrors)
)]
pub(super) async fn explain(
    _: Operator,
    State(app): State<Arc<App>>,
    path: IndexPath,
    row: Result<Query<KeyQuery>, QueryRejection>,
) -> Result<Json<wire::Explanation>, ApiError> {
    let (_permit, index, key) = look_up(&app, path, row).await?;
    Ok(Json(explain_anywhere(&app, &index, &key).await?))
}

pub(super) async fn explain_anywhere(
    app: &App,
    index: &IndexHandle,
    key: &PrimaryKey,
) -> Result<wire::Explanation, ApiError> {
    let own = explain_here(index, key.clone());
    match &app.shards {
        Some(shards) => shards.explain(definition(index)?, key, own).await,
        None => own.await,
    }
}

pub(super) async fn explain_here(
    index: &IndexHandle,
    key: PrimaryKey,
) -> Result<wire::Explanation, ApiError> {
    let found = index.explain(key).await?;
    Ok(wire::Explanation {
        verdict: found.verdict.to_string(),
        detail: found.detail,
        indexed_at: found.indexed_at.map(time_text),
        written_at: found.written_at.map(time_text),
        expires_at: found.expires_at.map(time_text),
    })
}

pub(super) async fn look_up(
    app: &App,
    path: IndexPath,
    row: Result<Query<KeyQuery>, QueryRejection>,
) -> Result<(SemaphorePermit<'_>, Arc<IndexHandle>, PrimaryKey), ApiError> {
    let Query(KeyQuery { key }) = row.or(Err(ApiError::NoKey))?;
    let permit = app.scheduler.admit().await?;
    let index = app.directory.index(&path.into())?;
    let key = definition(&index)?.key_from_text(&key)?;
    Ok((permit, index, key))
}

/// `USING TIMESTAMP` can give any number, so one that is no date stays a number.
fn time_text(time: Timestamp) -> String {
    const YEAR_10000: i64 = 253_402_300_800_000_000;
    match time.to_system_time().filter(|_| (0..YEAR_10000).contains(&time.0)) {
        Some(date) => humantime::format_rfc3339_micros(date).to_string(),
        None => time.0.to_string(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_write_timestamp_can_be_shown() {
        assert_eq!(time_text(Timestamp(1_500_000)), "1970-01-01T00:00:01.500000Z");
        assert_eq!(time_text(Timestamp(-1)), "-1");
        assert_eq!(time_text(Timestamp::MAX), "9223372036854775807");
    }
}
