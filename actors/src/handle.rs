//! One index, as the rest of the process sees it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use arc_swap::{ArcSwap, ArcSwapOption};
use pilotfish_model::{
    DeclaredOptions, DefinitionError, IndexDefinition, IndexName, PrimaryKey, TableName, Timestamp,
    excerpt,
};
use pilotfish_store::{Request, Searcher};
use tokio::sync::{Mutex, Notify};
use tokio_util::task::AbortOnDropHandle;

use crate::config::IndexSettings;
use crate::error::RequestError;
use crate::index::build::Build;
use crate::index::explain::{self, Explanation};
use crate::index::recall::{RecallMeter, Sampler};
use crate::index::verify::{self, Verification};
use crate::problems::Problems;
use crate::status::{IndexReport, IndexState, IndexStatus, TableReport};

/// Well above an idle poll's period and a database's ordinary pauses.
const LAG_THAT_IS_BEHIND: Duration = Duration::from_secs(5);

/// One index. It outlives restarts of its actors, but not a change of its definition.
pub struct IndexHandle {
    name: IndexName,
    table: TableName,
    definition: Result<Arc<IndexDefinition>, DefinitionError>,
    declared: DeclaredOptions,
    settings: IndexSettings,
    /// The beam of searches that name none.
    search_beam: AtomicUsize,
    state: ArcSwap<State>,
    state_changed: Notify,
    pub(crate) report: Arc<IndexReport>,
    table_report: ArcSwapOption<TableReport>,
    pub(crate) sampler: Sampler,
    verifying: Mutex<()>,
}

/// Where an index is in its life. `stale` is what an earlier build left, which serves meanwhile.
#[derive(Default)]
enum State {
    /// No build has begun.
    #[default]
    Starting,
    /// A build is reading the table or catching up with the log.
    Building { build: Arc<Build>, stale: Option<Arc<Searcher>> },
    /// A build has read the whole table, and follows it.
    Serving(Arc<Build>),
    /// The last build has ended, and the next has not begun.
    Stopped { stale: Option<Arc<Searcher>> },
}

impl State {
    fn searcher(&self) -> Option<&Arc<Searcher>> {
        match self {
            Self::Starting => None,
            Self::Serving(build) => Some(&build.searcher),
            Self::Building { stale, .. } | Self::Stopped { stale } => stale.as_ref(),
        }
    }

    fn build(&self) -> Option<&Arc<Build>> {
        match self {
            Self::Building { build, .. } | Self::Serving(build) => Some(build),
            Self::Starting | Self::Stopped { .. } => None,
        }
    }

    fn serving(&self) -> Option<&Arc<Build>> {
        self.build().filter(|_| matches!(self, Self::Serving(_)))
    }

    /// Whether what is searched lacks only the end of the log.
    fn is_in_step(&self) -> bool {
        self.serving().is_some_and(|build| build.standing.borrow().lag.is_none())
    }
}

impl IndexHandle {
    /// An index that is not built yet.
    pub fn new(definition: Arc<IndexDefinition>, settings: IndexSettings) -> Self {
        Self::of(definition.name.clone(), definition.table.clone(), Ok(definition), settings)
    }

    /// The same index, with the options that its definition leaves out.
    pub fn declaring(self, declared: DeclaredOptions) -> Self {
        Self { declared, ..self }
    }

    /// An index that will never be built.
    pub fn refused(name: IndexName, table: TableName, why: DefinitionError) -> Self {
        Self::of(name, table, Err(why), IndexSettings::default())
    }

    /// A handle with this one's settings, whose problems show on this one.
    pub(crate) fn companion(&self, definition: Arc<IndexDefinition>) -> Self {
        let report =
            IndexReport { problems: self.report.problems.clone(), ..IndexReport::default() };
        Self { report: Arc::new(report), ..Self::new(definition, self.settings.clone()) }
    }

    fn of(
        name: IndexName,
        table: TableName,
        definition: Result<Arc<IndexDefinition>, DefinitionError>,
        settings: IndexSettings,
    ) -> Self {
        let (state, state_changed, report, table_report, sampler, verifying) = Default::default();
        Self {
            name,
            table,
            search_beam: definition.as_ref().map_or(0, |it| it.options.search_beam).into(),
            declared: DeclaredOptions::default(),
            definition,
            settings,
            state,
            state_changed,
            report,
            table_report,
            sampler,
            verifying,
        }
    }

    /// The index's name.
    pub fn name(&self) -> &IndexName {
        &self.name
    }

    /// The indexed table.
    pub fn table(&self) -> &TableName {
        &self.table
    }

    /// What the index is, or why it is refused.
    pub fn definition(&self) -> Result<&Arc<IndexDefinition>, &DefinitionError> {
        self.definition.as_ref()
    }

    /// The settings in force for the index.
    pub fn settings(&self) -> &IndexSettings {
        &self.settings
    }

    /// The index's options as they were typed.
    pub fn declared(&self) -> &DeclaredOptions {
        &self.declared
    }

    /// The recall that the index chooses its beam for.
    pub fn target_recall(&self) -> Option<f64> {
        self.declared.target_recall().or(self.settings.target_recall)
    }

    /// The beam of searches that name none: `search_beam_width`, or the one chosen for the target.
    pub fn search_beam(&self) -> usize {
        self.search_beam.load(Relaxed)
    }

    /// Measures live recall on the searches that are [noted](Self::note_search), and keeps the beam
    /// fitted to the target, until it is dropped.
    pub async fn measure_recall(self: Arc<Self>) {
        RecallMeter::new(self).run().await;
    }

    /// What answers the index's searches, once it is built. Its definition also has the fields that
    /// the index has adopted from SAI indexes.
    pub fn searcher(&self) -> Option<Arc<Searcher>> {
        self.state.load().searcher().cloned()
    }

    /// Sends searches to rows that no actor keeps current, as for a benchmark.
    pub fn publish(&self, searcher: Arc<Searcher>) {
        self.set_state(State::Stopped { stale: Some(searcher) });
    }

    /// Offers a search to the measurement of live recall.
    pub fn note_search(&self, searcher: &Arc<Searcher>, request: &Request) {
        self.sampler.offer(searcher, request);
    }

    /// Counts a search that passed over a row whose key has no JSON form. The first is logged.
    pub fn note_key_without_json(&self, key: impl FnOnce() -> String) {
        let mut status = self.report.status.lock();
        status.searches_skipping_keys += 1;
        if status.searches_skipping_keys == 1 {
            drop(status);
            tracing::warn!(
                "searches of {} that are answered in JSON pass over the row {}, whose key has no \
                 JSON form; write the row under another key",
                self.name,
                excerpt(&key())
            );
        }
    }

    /// The index's state and health.
    pub fn status(&self) -> IndexStatus {
        let (state, mut status) = (self.state.load(), self.report.status.lock().clone());
        if let Some(table) = self.table_report.load().as_ref().map(|it| *it.status.lock()) {
            (status.fine, status.wide) = (table.fine, table.wide);
            (status.indexing_lag, status.reconciled) = (table.indexing_lag, table.reconciled);
            status.malformed_log_rows = table.malformed_log_rows;
        }
        let now =
            state.build().map_or_else(Timestamp::now, |it| it.table.context.service.clock.wall());
        // The merger has noted how long changes have waited since they were read.
        let waited = status.lag.filter(|_| state.build().is_some()).unwrap_or_default();
        status.lag = status.fine.read_until.map(|until| now.since(until).max(waited));
        status.problem = self.oldest_problem().map(|(_, text)| text).or(status.problem);
        status.search_beam =
            self.definition.as_ref().is_ok_and(|it| it.text.is_none()).then(|| self.search_beam());
        status.target_recall = self.target_recall();
        let has_gaps = std::mem::take(&mut status.behind);
        if let Err(why) = &self.definition {
            (status.state, status.problem) = (IndexState::Refused, Some(why.to_string()));
        } else if let Some(searcher) = state.searcher() {
            (status.state, status.count) = (IndexState::Serving, searcher.store().count() as u64);
            (status.build_progress, status.time_left) = (100.0, None);
            status.behind = status
                .lag
                .is_some_and(|lag| lag > LAG_THAT_IS_BEHIND || has_gaps || !state.is_in_step());
        } else if !matches!(**state, State::Starting) {
            status.state = IndexState::Bootstrapping;
        }
        status
    }

    /// Waits until searches reflect every write that was acknowledged before this call and stamped
    /// within the fresh window.
    pub async fn catch_up(&self) -> Result<(), RequestError> {
        let asked = tokio::time::Instant::now();
        let attempts = async {
            loop {
                let changed = self.state_changed.notified();
                if let Some(build) = self.state.load_full().serving() {
                    match build.refresh(self.settings.fresh_window + asked.elapsed()).await {
                        Err(RequestError::NotReady) => {}
                        outcome => return outcome,
                    }
                }
                // The next build can still answer in time, as after a TRUNCATE.
                changed.await;
            }
        };
        let waited = self.settings.fresh_timeout;
        tokio::time::timeout(waited, attempts).await.unwrap_or_else(|_| {
            let problem = self.oldest_problem().map(|(_, text)| text);
            let cause = problem.unwrap_or_else(|| "it has more writes to read or apply".to_owned());
            Err(RequestError::NotFresh { waited, cause })
        })
    }

    /// Whether a [`catch_up`](Self::catch_up) that began within this time has succeeded, and still
    /// holds. If the table has had no write in that time, another would find nothing.
    pub fn has_caught_up_within(&self, time: Duration) -> bool {
        self.state.load().serving().is_some_and(|build| build.is_refreshed_within(time))
    }

    /// Compares the index with its table, row by row. Dropping the future stops the work.
    pub async fn verify(&self, repair: bool) -> Result<Verification, RequestError> {
        let _only_one = self.verifying.try_lock().map_err(|_| RequestError::Busy)?;
        let build = self.state.load().serving().cloned().ok_or(RequestError::NotReady)?;
        let runtime = build.runtime.clone();
        let work =
            verify::verify(build, self.settings.clone(), self.report.problems.clone(), repair);
        AbortOnDropHandle::new(runtime.spawn(work)).await.unwrap_or(Err(RequestError::NotReady))
    }

    /// Says why a row is or is not found.
    pub async fn explain(&self, key: PrimaryKey) -> Result<Explanation, RequestError> {
        let state = self.state.load_full();
        explain::explain(state.build().ok_or(RequestError::NotReady)?, key, state.is_in_step())
            .await
    }

    /// The problem of the index, its graph or its table that has lasted longest, and for how long.
    pub(crate) fn oldest_problem(&self) -> Option<(Duration, String)> {
        let (state, table) = (self.state.load(), self.table_report.load());
        let others = [state.build().map(|it| &it.problems), table.as_ref().map(|it| &it.problems)];
        Problems::of_all(others.into_iter().flatten().chain([&self.report.problems])).oldest()
    }

    /// The build under way, or the one that serves.
    pub(crate) fn build(&self) -> Option<Arc<Build>> {
        self.state.load().build().cloned()
    }

    pub(crate) fn set_search_beam(&self, beam: usize) {
        self.search_beam.store(beam, Relaxed);
    }

    pub(crate) fn set_table_report(&self, report: Arc<TableReport>) {
        self.table_report.store(Some(report));
    }

    pub(crate) fn begin(&self, build: Arc<Build>) {
        self.set_state(State::Building { build, stale: self.searcher() });
    }

    /// Sends searches to a build that has read the whole table.
    pub(crate) fn serve(&self, build: Arc<Build>) {
        self.set_state(State::Serving(build));
    }

    /// Ends the build. What it had built is freed, unless it was serving.
    pub(crate) fn stop(&self) {
        let stale = self.searcher();
        if stale.is_none() {
            let mut status = self.report.status.lock();
            (status.count, status.remembered, status.memory_bytes) = (0, 0, 0);
            (status.build_progress, status.time_left) = (0.0, None);
        }
        self.set_state(State::Stopped { stale });
    }

    fn set_state(&self, state: State) {
        self.state.store(Arc::new(state));
        self.state_changed.notify_waiters();
    }
}
