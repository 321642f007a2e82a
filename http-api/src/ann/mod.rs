//! A search, from its body to its answer. It crosses no mailbox, and usually no thread.

mod numbers;
mod request;
mod response;
mod scheduler;
pub(crate) mod sharded;

use std::sync::Arc;
use std::time::Instant;

use axum::body::Bytes;
use axum::extract::State;
use axum::http::{HeaderValue, header};
use axum::response::{IntoResponse, Response};
use pilotfish_actors::{IndexHandle, Serving};
use pilotfish_model::{IndexDefinition, IndexName};
use pilotfish_store::{Hit, Searcher};

use self::request::AnnRequest;
pub(crate) use self::request::BadRequest;
use self::response::AnnResponse;
pub(crate) use self::scheduler::{Place, Scheduler};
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
    let (handle, answer) = find(&app, &named.into(), body, Purpose::Query, answer).await?;
    app.metrics.searched(&handle, started.elapsed());
    let json = [(header::CONTENT_TYPE, HeaderValue::from_static("application/json"))];
    Ok((json, answer).into_response())
}

fn answer(index: &IndexDefinition, hits: Vec<Hit>) -> Result<Vec<u8>, Refusal> {
    response::write(index, &hits)
        .map_err(|cause| Refusal::Failed(format!("a row's key cannot be written as JSON: {cause}")))
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    Query,
    /// An operator's look at the index as it is: it neither waits for the log nor counts towards
    /// live recall.
    Inspection,
}

/// Searches the whole index. `finish` gets the rows on the thread that found them.
pub(crate) async fn find<T: Send + 'static>(
    app: &App,
    name: &IndexName,
    body: Bytes,
    purpose: Purpose,
    finish: impl FnOnce(&IndexDefinition, Vec<Hit>) -> Result<T, Refusal> + Send + 'static,
) -> Result<(Arc<IndexHandle>, T), Refusal> {
    let search = Search::read(app, &body, purpose).await?;
    if let Some(shards) = &app.shards {
        // Boxed, or every search of a node without shards would carry room for the calls to peers.
        return Box::pin(sharded::find(app, shards, name, search, body, finish)).await;
    }
    let Serving { handle, searcher } = app.directory.route(name, search.request.search().filter)?;
    let found = search.run(app, &handle, searcher, finish).await?;
    Ok((handle, found))
}

/// A request that has been read, and the room that its filter takes.
struct Search {
    request: AnnRequest,
    purpose: Purpose,
    _room: Option<Place>,
}

impl Search {
    async fn read(app: &App, body: &Bytes, purpose: Purpose) -> Result<Self, Refusal> {
        let request = if body.len() < LARGE_BODY {
            AnnRequest::parse(body)?
        } else {
            let body = body.clone();
            app.scheduler.run(true, move || AnnRequest::parse(&body)).await??
        };
        Ok(Self { _room: app.scheduler.hold(request.search().filter)?, request, purpose })
    }

    fn is_fresh(&self, index: &IndexHandle) -> bool {
        self.purpose == Purpose::Query && (self.request.fresh || index.settings().fresh)
    }

    /// Searches the rows that this node holds.
    async fn run<T: Send + 'static>(
        self,
        app: &App,
        handle: &IndexHandle,
        mut searcher: Arc<Searcher>,
        finish: impl FnOnce(&IndexDefinition, Vec<Hit>) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Refusal> {
        if self.is_fresh(handle) {
            handle.catch_up().await?;
            searcher = handle.searcher().unwrap_or(searcher);
        }
        if self.purpose == Purpose::Query {
            handle.note_search(&self.request.search());
        }
        let long = searcher.is_long(&self.request.search());
        app.scheduler
            .run(long, move || finish(searcher.definition(), self.hits(&searcher)?))
            .await?
    }

    fn hits(&self, searcher: &Searcher) -> Result<Vec<Hit>, Refusal> {
        let mut hits = Vec::new();
        searcher.search(&self.request.search(), &mut hits)?;
        Ok(hits)
    }
}
