//! A search, from its body to its answer. It crosses no mailbox, and usually no thread.

mod numbers;
mod request;
mod response;
mod scheduler;

use std::sync::Arc;
use std::time::Instant;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderValue, header};
use axum::response::{IntoResponse, Response};
use pilotfish_actors::Serving;
use pilotfish_search::Searcher;

use self::request::AnnRequest;
pub(crate) use self::request::BadRequest;
use self::response::AnnResponse;
pub(crate) use self::scheduler::Scheduler;
use crate::access::Client;
use crate::refusal::Refusal;
use crate::routes::{App, Named};
use crate::wire;

/// Reading a body this large takes about a millisecond, so it counts as long work.
const LARGE_BODY: usize = 256 << 10;

/// Find the rows nearest to a vector
#[utoipa::path(
    post,
    path = "/api/v1/indexes/{keyspace}/{index}/ann",
    tag = "search",
    params(Named),
    request_body = AnnRequest,
    responses(
        (status = 200, description = "The nearest `min(limit, matching rows)` rows", body = AnnResponse),
        (status = 400, description = "The request does not suit the index", body = String),
        (status = 403, description = "In clear text beside TLS, or from a foreign web page", body = String),
        (status = 404, description = "There is no such index", body = String),
        (status = 409, description = "The index's definition cannot be served", body = String),
        (status = 413, description = "The body is too large", body = String),
        (status = 429, description = "Too many searches are waiting", body = String),
        (status = 501, description = "A full-text or Alternator index", body = String),
        (status = 503, description = "Not just now", body = wire::Unavailable),
    )
)]
pub(crate) async fn ann(
    _: Client,
    State(app): State<Arc<App>>,
    named: Named,
    body: Bytes,
) -> Result<Response, Refusal> {
    let started = Instant::now();
    let _place = app.scheduler.admit().await?;
    let request = if body.len() < LARGE_BODY {
        AnnRequest::parse(&body)?
    } else {
        app.scheduler.run(true, move || AnnRequest::parse(&body)).await??
    };
    let room = app.scheduler.hold(request.search().filter)?;

    let Serving { handle, mut searcher } =
        app.directory.route(&named.into(), request.search().filter)?;
    if request.fresh || handle.settings().fresh {
        handle.catch_up().await?;
        searcher = handle.searcher().unwrap_or(searcher);
    }
    handle.note_search(&request.search());
    let long = searcher.is_long(&request.search());
    let search = move || {
        let _room = room;
        answer(&searcher, &request)
    };
    let answer = app.scheduler.run(long, search).await??;

    app.metrics.searched(&handle, started.elapsed());
    let json = [(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))];
    Ok((json, answer).into_response())
}

fn answer(searcher: &Searcher, request: &AnnRequest) -> Result<Vec<u8>, Refusal> {
    let mut hits = Vec::new();
    searcher.search(&request.search(), &mut hits)?;
    response::write(searcher.definition(), &hits)
        .map_err(|cause| Refusal::Failed(format!("a row's key cannot be written as JSON: {cause}")))
}
