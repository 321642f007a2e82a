//! The routes that search by keywords: alone, fused with other searches, and to mark matches.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::State;
use axum::response::Response;
use pilotfish_actors::Serving;
use pilotfish_model::Filter;
use pilotfish_store::{Highlighter, SearchError, Weights};
use serde::Serialize;
use utoipa::ToSchema;

use super::access::Client;
use super::ann::{as_json, respond};
use super::errors::{Misdirected, NotAClient, SearchErrors};
use super::indexes::definition;
use super::params::{IndexPath, ShardQuery};
use super::unready;
use crate::app::App;
use crate::error::ApiError;
use crate::search;
use crate::wire::ranking::{HighlightRequest, keywords};
use crate::wire::request::{BadRequest, Route, SearchRequest};
use crate::wire::response::{self, ScoredResponse};
use crate::wire::statistics;

/// Find the rows that match some keywords best
///
/// The body has `query` in place of `vector`.
#[utoipa::path(
    post,
    path = "/api/v1/indexes/{keyspace}/{index}/bm25",
    tag = "search",
    params(IndexPath),
    request_body = SearchRequest,
    responses(
        (status = 200, description = "The best `min(limit, matching rows)` rows", body = ScoredResponse),
        NotAClient,
        SearchErrors,
    )
)]
pub(super) async fn bm25(
    _: Client,
    State(app): State<Arc<App>>,
    path: IndexPath,
    body: Bytes,
) -> Result<Response, ApiError> {
    respond(&app, path, Route::Bm25, body, response::write_scored).await
}

/// Fuse several searches of one table by their ranks
///
/// The first is the body's own `vector` or `query`, on the index in the path. `fuse` has the others.
#[utoipa::path(
    post,
    path = "/api/v1/indexes/{keyspace}/{index}/hybrid",
    tag = "search",
    params(IndexPath),
    request_body = SearchRequest,
    responses(
        (status = 200, description = "The rows with the highest sums of 1 / (60 + rank)", body = ScoredResponse),
        NotAClient,
        SearchErrors,
    )
)]
pub(super) async fn hybrid(
    _: Client,
    State(app): State<Arc<App>>,
    path: IndexPath,
    body: Bytes,
) -> Result<Response, ApiError> {
    respond(&app, path, Route::Hybrid, body, response::write_scored).await
}

/// A fragment of each text, or a null for one that has no term of the query.
#[derive(Serialize, ToSchema)]
struct Highlights {
    /// HTML: at most 150 characters of the text, escaped, with each matching term in `<b>`.
    highlights: Vec<Option<String>>,
}

/// Mark what a keyword search matches in some texts
#[utoipa::path(
    post,
    path = "/api/v1/indexes/{keyspace}/{index}/highlight",
    tag = "search",
    params(IndexPath),
    request_body = HighlightRequest,
    responses(
        (status = 200, description = "One entry for each text", body = Highlights),
        NotAClient,
        SearchErrors,
    )
)]
pub(super) async fn highlight(
    _: Client,
    State(app): State<Arc<App>>,
    path: IndexPath,
    body: Bytes,
) -> Result<Response, ApiError> {
    let _permit = app.scheduler.admit().await?;
    let Serving { searcher, .. } = match app.directory.route(&path.into(), &Filter::default()) {
        Ok(serving) => serving,
        Err(error) => return Ok(unready::refusal(&app, error.into())),
    };
    let mark = move || {
        let index = searcher.definition();
        let options = index.text.ok_or_else(|| SearchError::other_kind(index))?;
        let HighlightRequest { query, plain, documents } =
            serde_json::from_slice(&body).map_err(|error| BadRequest::of(&body, &error))?;
        let query = keywords(options, &query, plain).map_err(SearchError::from)?;
        // Rarity only chooses among fragments, so this shard's own statistics will do.
        let statistics = searcher.statistics(&query)?;
        let weights = Weights::new(query, &statistics);
        let highlighter = Highlighter::new(options.analyzer, &weights);
        let highlights =
            documents.iter().map(|text| highlighter.highlight(text.as_ref()?)).collect();
        serde_json::to_vec(&Highlights { highlights })
            .map_err(|it| ApiError::Failed(it.to_string()))
    };
    Ok(as_json(app.scheduler.answers.hold(app.scheduler.run(true, mark).await??.into())?))
}

/// What this node's shard adds to the statistics that a keyword search is scored by
#[utoipa::path(
    post,
    path = "/api/v1/shard/indexes/{keyspace}/{index}/statistics",
    tag = "peers",
    params(IndexPath, ShardQuery),
    request_body = SearchRequest,
    responses(
        (status = 200, description = "Documents, their total length, and each term's frequency", body = String),
        NotAClient,
        SearchErrors,
        Misdirected,
    )
)]
pub(super) async fn shard_statistics(
    _: Client,
    State(app): State<Arc<App>>,
    path: IndexPath,
    part: ShardQuery,
    body: Bytes,
) -> Result<String, ApiError> {
    let _permit = app.scheduler.admit_part().await?;
    let serving = app.directory.serving(&path.into())?;
    part.check(definition(&serving.handle)?)?;
    Ok(statistics::write(&search::count_part(&app, serving, body, part.call()?).await?))
}
