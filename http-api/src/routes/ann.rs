//! The routes that search: the whole index, this node's shard, and the way to a channel.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};

use super::access::Client;
use super::errors::{Misdirected, NotAClient, SearchErrors};
use super::indexes::definition;
use super::params::{IndexPath, ShardQuery};
use super::unready;
use crate::app::App;
use crate::error::ApiError;
use crate::search::{self, Purpose};
use crate::wire;
use crate::wire::found::Found;
use crate::wire::frame::PROTOCOL;
use crate::wire::request::{Body, Route, SearchRequest};
use crate::wire::response::{self, AnnResponse};

/// Find the rows nearest to a vector
#[utoipa::path(
    post,
    path = "/api/v1/indexes/{keyspace}/{index}/ann",
    tag = "search",
    params(IndexPath),
    request_body = SearchRequest,
    responses(
        (status = 200, description = "The nearest `min(limit, matching rows)` rows", body = AnnResponse),
        NotAClient,
        SearchErrors,
    )
)]
pub(super) async fn ann(
    _: Client,
    State(app): State<Arc<App>>,
    path: IndexPath,
    body: Bytes,
) -> Result<Response, ApiError> {
    respond(&app, path, Route::Ann, body, response::write).await
}

/// Runs a search, and answers with what `write` makes of its rows.
pub(super) async fn respond(
    app: &App,
    path: IndexPath,
    route: Route,
    body: Bytes,
    write: fn(&Found) -> serde_json::Result<Vec<u8>>,
) -> Result<Response, ApiError> {
    let started = Instant::now();
    let _permit = app.scheduler.admit().await?;
    let failed =
        |cause| ApiError::Failed(format!("a row's key cannot be written as JSON: {cause}"));
    let (body, write) =
        (Body::Json(route, body), search::written(app, move |it| write(it).map_err(failed)));
    let found = search::find(app, &path.into(), body, Purpose::Query, write).await;
    let (handle, answer) = match found {
        Ok(found) => found,
        Err(error) => return Ok(unready::refusal(app, error)),
    };
    app.metrics.searched(&handle, started.elapsed());
    Ok(as_json(answer))
}

pub(super) fn as_json(body: Bytes) -> Response {
    ([(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))], body).into_response()
}

/// Turn the connection into a channel, which carries many searches at once in binary frames
#[utoipa::path(get, path = "/api/v1/channel", tag = "search", responses(
    (status = 101, description = "Frames follow, both ways"),
    NotAClient,
    (status = 426, description = "The request lacks `Upgrade: pilotfish/1`", body = String),
))]
pub(super) async fn channel(_: Client, headers: HeaderMap) -> Response {
    let offer = [(header::CONNECTION, "upgrade"), (header::UPGRADE, PROTOCOL)];
    if headers.get(header::UPGRADE).is_some_and(|wanted| wanted == PROTOCOL) {
        (StatusCode::SWITCHING_PROTOCOLS, offer).into_response()
    } else {
        (offer, ApiError::NoUpgrade).into_response()
    }
}

/// Search this node's shard alone
#[utoipa::path(
    post,
    path = "/api/v1/shard/indexes/{keyspace}/{index}/ann",
    tag = "peers",
    params(IndexPath, ShardQuery),
    request_body = SearchRequest,
    responses(
        (status = 200, description = "Distances and packed keys", content_type = "application/octet-stream"),
        NotAClient,
        (status = 404, description = "There is no such index", body = String),
        (status = 429, description = "Too many searches are waiting", body = String),
        (status = 503, description = "Not just now", body = wire::Unavailable),
        Misdirected,
    )
)]
pub(super) async fn shard_ann(
    _: Client,
    State(app): State<Arc<App>>,
    path: IndexPath,
    part: ShardQuery,
    body: Bytes,
) -> Result<Bytes, ApiError> {
    let _permit = app.scheduler.admit_part().await?;
    let serving = app.directory.serving(&path.into())?;
    part.check(definition(&serving.handle)?)?;
    let answer = search::find_part(&app, serving, body, part.call()?).await?;
    if let Some(shards) = &app.shards {
        shards.parts_answered.fetch_add(1, Relaxed);
    }
    Ok(answer)
}
