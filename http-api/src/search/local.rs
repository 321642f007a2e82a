//! A search of the rows that this node holds. No other module hands a request to a [`Searcher`].

use std::sync::Arc;

use pilotfish_actors::{IndexHandle, Unavailable};
use pilotfish_model::{Filter, IndexDefinition, IndexName, KeyTest, Predicate};
use pilotfish_store::{Hit, Plan, Request, Searcher};
use tokio::sync::OwnedSemaphorePermit;

use crate::app::App;
use crate::error::ApiError;
use crate::wire::request::{AnnRequest, Body};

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
    /// The keys will be written as JSON. One that has no such form would fail the whole answer, here
    /// or at the coordinator, so its row is passed over.
    pub(super) needs_json_keys: bool,
    /// The plan, if it had to be made before the search is run.
    plan: Option<Plan>,
    _permit: Option<OwnedSemaphorePermit>,
}

impl Search {
    /// Parses a body and admits its filter. A large body is parsed on the threads for long
    /// searches.
    pub(super) async fn read(app: &App, body: &Body, purpose: Purpose) -> Result<Self, ApiError> {
        let needs_json_keys = purpose == Purpose::Query && matches!(body, Body::Json(_));
        let body = if body.json_length() < LARGE_BODY {
            body.parse()?
        } else {
            let body = body.clone();
            app.scheduler.run(true, move || body.parse()).await??
        };
        let permit =
            body.filter.as_ref().map_or(Ok(None), |filter| app.scheduler.admit_filter(filter))?;
        Ok(Self { body, purpose, needs_json_keys, plan: None, _permit: permit })
    }

    /// The request's filter, which is empty if it has none.
    pub(super) fn filter(&self) -> &Filter {
        static EVERY_ROW: Filter = Filter { restrictions: Vec::new(), allow_filtering: false };
        self.body.filter.as_ref().unwrap_or(&EVERY_ROW)
    }

    /// Whether an index may answer the search, which named the index `named`.
    pub(super) fn allows(&self, named: &IndexName, index: &IndexDefinition) -> bool {
        !self.body.pinned || index.name == *named
    }

    /// Whether the search is expected to take too long for an HTTP worker. It is planned to find
    /// that out, unless reading its filter would take too long itself.
    pub(super) fn is_long(
        &mut self,
        handle: &IndexHandle,
        searcher: &Arc<Searcher>,
    ) -> Result<bool, ApiError> {
        if self.plan.is_none() && !self.filter().is_long() {
            self.plan = Some(self.prepare(handle, searcher)?);
        }
        Ok(self.plan.as_ref().is_none_or(Plan::is_long))
    }

    /// Whether the search must wait until every acknowledged write is applied.
    pub(super) fn is_fresh(&self, index: &IndexHandle) -> bool {
        self.purpose == Purpose::Query && (self.body.fresh || index.settings().fresh)
    }

    /// Searches the rows that this node holds.
    pub(super) async fn run<T: Send + 'static>(
        mut self,
        app: &App,
        handle: &Arc<IndexHandle>,
        mut searcher: Arc<Searcher>,
        finish: impl FnOnce(&IndexDefinition, Vec<Hit>) -> Result<T, ApiError> + Send + 'static,
    ) -> Result<T, ApiError> {
        if self.is_fresh(handle) && !handle.has_caught_up_within(self.body.quiet) {
            handle.catch_up().await?;
            // The index may have been built anew meanwhile.
            (searcher, self.plan) = (handle.searcher().unwrap_or(searcher), None);
        }
        let (long, handle) = (self.is_long(handle, &searcher)?, handle.clone());
        let search = move || {
            let plan = self.plan.take().map_or_else(|| self.prepare(&handle, &searcher), Ok)?;
            let mut hits = Vec::new();
            plan.run(&mut hits)?;
            let index = searcher.definition();
            let is_unwritable = |hit: &&Hit| !hit.key.has_json_form(&index.key_columns);
            // Such keys are rare, so only a search that has met one pays for testing every row.
            if self.needs_json_keys
                && let Some(hit) = hits.iter().find(is_unwritable)
            {
                handle.note_key_without_json(|| index.key_to_text(&hit.key));
                let writable = Predicate::Key(KeyTest::HasJsonForm(index.key_columns.clone()));
                let predicate = Predicate::And(vec![self.predicate(index)?, writable]);
                let request = self.request(&predicate);
                searcher.prepare_with_beam(&request, handle.search_beam())?.run(&mut hits)?;
            }
            finish(index, hits)
        };
        app.scheduler.run(long, search).await?
    }

    /// The filter's JSON ends here.
    fn predicate(&self, index: &IndexDefinition) -> Result<Predicate, Unavailable> {
        self.filter().bind(index).map_err(|error| Unavailable::Filter(error.into()))
    }

    fn request<'a>(&'a self, predicate: &'a Predicate) -> Request<'a> {
        let AnnRequest { limit, ef, exact, .. } = self.body;
        Request { vector: self.body.vector(), limit, predicate, beam: ef, exact }
    }

    fn prepare(&self, handle: &IndexHandle, searcher: &Arc<Searcher>) -> Result<Plan, ApiError> {
        let predicate = self.predicate(searcher.definition())?;
        let request = self.request(&predicate);
        if self.purpose == Purpose::Query {
            handle.note_search(searcher, &request);
        }
        Ok(searcher.prepare_with_beam(&request, handle.search_beam())?)
    }
}
