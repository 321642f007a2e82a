//! A search of the rows that this node holds. No other module hands a request to a [`Searcher`].

use std::sync::Arc;
use std::time::Duration;

use pilotfish_actors::{IndexHandle, Serving};
use pilotfish_model::{Filter, IndexDefinition, IndexName, KeyTest, Predicate};
use pilotfish_store::{
    Hit, Plan, Query, Request, SearchError, Searcher, Statistics, TextPlan, TextRequest,
};
use tokio::sync::OwnedSemaphorePermit;

use super::Finish;
use super::words::Matchers;
use crate::app::App;
use crate::error::ApiError;
use crate::wire::found::Found;
use crate::wire::request::{BadRequest, Body, SearchRequest};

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
    pub(super) body: SearchRequest,
    pub(super) purpose: Purpose,
    /// The keys will be written as JSON. One that has no such form would fail the whole answer, here
    /// or at the coordinator, so its row is passed over.
    pub(super) needs_json_keys: bool,
    /// Which of a hybrid request's searches this is.
    pub(super) leg: Option<usize>,
    /// What a keyword search is scored by, if not by the rows that this node now holds: those of all
    /// the shards, or those of its first page.
    pub(super) statistics: Option<Statistics>,
    /// The plan, if it had to be made before the search is run.
    plan: Option<AnyPlan>,
    permit: Option<Arc<OwnedSemaphorePermit>>,
}

enum AnyPlan {
    Vector(Plan),
    Text(TextPlan),
}

impl Search {
    /// Parses a body and admits its filter. A large body is parsed on the threads for long
    /// searches.
    pub(super) async fn read(app: &App, body: &Body, purpose: Purpose) -> Result<Self, ApiError> {
        let needs_json_keys = purpose == Purpose::Query && matches!(body, Body::Json(..));
        let body = if body.json_length() < LARGE_BODY {
            body.parse()?
        } else {
            let body = body.clone();
            app.scheduler.run(true, move || body.parse()).await??
        };
        let permit =
            body.filter.as_ref().map_or(Ok(None), |filter| app.scheduler.admit_filter(filter))?;
        let (leg, statistics, plan) = (None, body.statistics(), None);
        Ok(Self {
            body,
            purpose,
            needs_json_keys,
            leg,
            statistics,
            plan,
            permit: permit.map(Arc::new),
        })
    }

    /// One of the searches of a hybrid request.
    pub(super) fn leg(&self, at: usize) -> Result<Self, BadRequest> {
        let (body, permit) = (self.body.leg(at)?, self.permit.clone());
        Ok(Self { body, leg: Some(at), statistics: None, plan: None, permit, ..*self })
    }

    /// The request's filter, which is empty if it has none.
    pub(super) fn filter(&self) -> &Filter {
        self.body.filter.as_deref().unwrap_or(Filter::NONE)
    }

    /// Whether an index may answer the search, which named the index `named`.
    pub(super) fn allows(&self, named: &IndexName, index: &IndexDefinition) -> bool {
        !self.body.pinned || index.name == *named
    }

    /// Whether the search is expected to take too long for an HTTP worker. It is planned to find
    /// that out, unless reading its filter would take too long itself, or it may need several plans.
    pub(super) fn is_long(&mut self, serving: &Serving) -> Result<bool, ApiError> {
        if self.plan.is_none() && !self.filter().is_long() && self.body.selection().is_plain() {
            let predicate = self.filter().bind(serving.searcher.definition())?;
            self.plan = Some(self.prepare(serving, self.body.limit, &predicate, true)?);
        }
        Ok(match &self.plan {
            Some(AnyPlan::Vector(plan)) => plan.is_long(),
            Some(AnyPlan::Text(plan)) => plan.is_long(),
            None => true,
        })
    }

    /// Whether the search must wait until every acknowledged write is applied.
    pub(super) fn is_fresh(&self, index: &IndexHandle) -> bool {
        self.purpose == Purpose::Query && (self.body.fresh || index.settings().fresh)
    }

    /// What the rows that this node holds add to the statistics of a keyword search.
    pub(super) async fn count(&self, mut serving: Serving) -> Result<Statistics, ApiError> {
        if self.is_fresh(&serving.handle) {
            catch_up(&mut serving, self.body.quiet).await?;
        }
        Ok(serving.searcher.statistics(&self.keywords(&serving.searcher)?)?)
    }

    /// Searches the rows that this node holds.
    pub(super) async fn run<T: Send + 'static>(
        mut self,
        app: &App,
        mut serving: Serving,
        finish: impl Finish<T>,
    ) -> Result<T, ApiError> {
        let mut matchers = Matchers::of(&app.directory, &serving.handle, self.filter())?;
        if self.is_fresh(&serving.handle) {
            let quiet = self.body.quiet;
            tokio::try_join!(catch_up(&mut serving, quiet), matchers.catch_up(quiet))?;
            self.plan = None;
        }
        let is_long = self.is_long(&serving)?;
        let search = move || {
            let Serving { searcher, .. } = &serving;
            if self.body.has_keywords()
                && self.body.selection().is_paged
                && self.statistics.is_none()
            {
                self.statistics = Some(searcher.statistics(&self.keywords(searcher)?)?);
            }
            let hits = self.find(&serving, &matchers)?;
            finish(Found::new(searcher.definition().clone(), hits, &self.body, self.statistics))
        };
        app.scheduler.run(is_long, search).await?
    }

    fn find(&mut self, serving: &Serving, matchers: &Matchers) -> Result<Vec<Hit>, ApiError> {
        let (plan, index) = (self.plan.take(), serving.searcher.definition());
        let selection = self.body.selection();
        let find_where = |predicate: Predicate, is_noted: bool| {
            selection.search(index, |limit, others| {
                let predicate = Predicate::And(vec![predicate.clone(), others]);
                Ok(self.prepare(serving, limit, &predicate, is_noted)?.run()?)
            })
        };
        let hits = match plan {
            Some(plan) => {
                let mut hits = plan.run()?;
                selection.apply(index, |distance| index.score(distance), &mut hits);
                hits
            }
            None => find_where(matchers.bind(self.filter(), index)?, selection.is_plain())?,
        };
        // Such keys are rare, so only a search that has met one pays for testing every row.
        let is_unwritable = |hit: &&Hit| !hit.key.has_json_form(&index.key_columns);
        let Some(hit) = self.needs_json_keys.then(|| hits.iter().find(is_unwritable)).flatten()
        else {
            return Ok(hits);
        };
        serving.handle.note_key_without_json(|| index.key_to_text(&hit.key));
        let writable = Predicate::Key(KeyTest::HasJsonForm(index.key_columns.clone()));
        find_where(Predicate::And(vec![matchers.bind(self.filter(), index)?, writable]), false)
    }

    /// A client's search by a vector that `is_noted` may be sampled for live recall.
    fn prepare(
        &self,
        Serving { handle, searcher }: &Serving,
        limit: usize,
        predicate: &Predicate,
        is_noted: bool,
    ) -> Result<AnyPlan, SearchError> {
        if self.body.has_keywords() {
            let (query, statistics) = (&self.keywords(searcher)?, self.statistics.as_ref());
            return searcher
                .prepare_text(&TextRequest { query, statistics, limit, predicate })
                .map(AnyPlan::Text);
        }
        let SearchRequest { ef: beam, exact, .. } = self.body;
        let request = Request { vector: self.body.vector(), limit, predicate, beam, exact };
        let plan = searcher.prepare_with_beam(&request, handle.search_beam())?;
        if is_noted && self.purpose == Purpose::Query {
            handle.note_search(searcher, &request);
        }
        Ok(AnyPlan::Vector(plan))
    }

    fn keywords(&self, searcher: &Searcher) -> Result<Query, SearchError> {
        let index = searcher.definition();
        Ok(self.body.keywords(index.text.ok_or_else(|| SearchError::other_kind(index))?)?)
    }
}

impl AnyPlan {
    fn run(&self) -> Result<Vec<Hit>, SearchError> {
        let mut hits = Vec::new();
        match self {
            Self::Vector(plan) => plan.run(&mut hits)?,
            Self::Text(plan) => plan.run(&mut hits),
        }
        Ok(hits)
    }
}

/// Waits until an index reflects every acknowledged write. Its table has had none for `quiet`.
pub(super) async fn catch_up(serving: &mut Serving, quiet: Duration) -> Result<(), ApiError> {
    if !serving.handle.has_caught_up_within(quiet) {
        serving.handle.catch_up().await?;
        // The index may have been built anew meanwhile.
        serving.searcher = serving.handle.searcher().unwrap_or_else(|| serving.searcher.clone());
    }
    Ok(())
}
