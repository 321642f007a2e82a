//! A search of the rows that this node holds. No other module hands a request to a [`Searcher`].

use std::sync::Arc;

use bytes::Bytes;
use pilotfish_actors::IndexHandle;
use pilotfish_model::IndexDefinition;
use pilotfish_store::{Hit, Request, Searcher};
use tokio::sync::OwnedSemaphorePermit;

use crate::app::App;
use crate::error::ApiError;
use crate::wire::request::AnnRequest;

/// Reading a body this large takes about a millisecond, so it counts as long work.
const LARGE_BODY: usize = 256 << 10;

/// On whose behalf a search runs.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Purpose {
    /// A client's search.
    Query,
    /// An operator's look at the index as it is: it neither waits for the log nor counts towards
    /// live recall.
    Inspection,
}

/// A request that has been read, and the permit for its filter.
pub(super) struct Search {
    pub(super) body: AnnRequest,
    pub(super) purpose: Purpose,
    _permit: Option<OwnedSemaphorePermit>,
}

impl Search {
    /// Parses a body and admits its filter. A large body is parsed on the threads for long
    /// searches.
    pub(super) async fn read(app: &App, body: &Bytes, purpose: Purpose) -> Result<Self, ApiError> {
        let body = if body.len() < LARGE_BODY {
            AnnRequest::parse(body)?
        } else {
            let body = body.clone();
            app.scheduler.run(true, move || AnnRequest::parse(&body)).await??
        };
        let permit =
            body.filter.as_ref().map_or(Ok(None), |filter| app.scheduler.admit_filter(filter))?;
        Ok(Self { body, purpose, _permit: permit })
    }

    /// The search as the store takes it.
    pub(super) fn request(&self) -> Request<'_> {
        let AnnRequest { limit, filter, ef, exact, .. } = &self.body;
        let plain = Request::new(self.body.vector(), *limit);
        let filter = filter.as_ref().unwrap_or(plain.filter);
        Request { filter, beam: *ef, exact: *exact, ..plain }
    }

    /// Whether the search is expected to take too long for an HTTP worker.
    pub(super) fn is_long(&self, searcher: &Searcher) -> bool {
        searcher.is_long(&self.request())
    }

    /// Whether the search must wait until every acknowledged write is applied.
    pub(super) fn is_fresh(&self, index: &IndexHandle) -> bool {
        self.purpose == Purpose::Query && (self.body.fresh || index.settings().fresh)
    }

    /// Searches the rows that this node holds.
    pub(super) async fn run<T: Send + 'static>(
        self,
        app: &App,
        handle: &IndexHandle,
        mut searcher: Arc<Searcher>,
        finish: impl FnOnce(&IndexDefinition, Vec<Hit>) -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        if self.is_fresh(handle) {
            handle.catch_up().await?;
            searcher = handle.searcher().unwrap_or(searcher);
        }
        if self.purpose == Purpose::Query {
            handle.note_search(&self.request());
        }
        let long = self.is_long(&searcher);
        app.scheduler
            .run(long, move || finish(searcher.definition(), self.hits(&searcher)?))
            .await?
    }

    fn hits(&self, searcher: &Searcher) -> Result<Vec<Hit>, ApiError> {
        let mut hits = Vec::new();
        searcher.search(&self.request(), &mut hits)?;
        Ok(hits)
    }
}
