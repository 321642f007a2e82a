//! One index, as the rest of the process sees it.

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwapOption;
use parking_lot::{Mutex, MutexGuard};
use pilotfish_model::{
    DefinitionError, IndexDefinition, IndexName, PrimaryKey, TableName, Timestamp,
};
use pilotfish_read::ReadError;
use pilotfish_store::{Request, Searcher};
use tokio::sync::watch;

use crate::pipeline::{Pipeline, Sampler, Stopped};
use crate::problems::Problems;
use crate::{Explanation, IndexSettings, IndexState, IndexStatus, Verification};

/// Well above an idle poll's period and a database's ordinary pauses.
const LAG_THAT_IS_BEHIND: Duration = Duration::from_secs(5);

/// One index. It outlives restarts of its pipeline, but not a change of its definition.
pub struct IndexHandle {
    name: IndexName,
    table: TableName,
    definition: Result<Arc<IndexDefinition>, DefinitionError>,
    settings: IndexSettings,
    searcher: ArcSwapOption<Searcher>,
    status: Mutex<IndexStatus>,
    pub(crate) problems: Problems,
    pub(crate) sampler: Sampler,
    pub(crate) pipeline: watch::Sender<Option<Arc<Pipeline>>>,
}

/// Why an index cannot do what was asked of it.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum RequestError {
    #[error(
        "the index could not catch up with its table within {waited:?} ({cause}); try again, or search without waiting for fresh results"
    )]
    NotFresh { waited: Duration, cause: String },
    #[error("the index is starting or being built; `pilotfish status` shows its progress")]
    NotReady,
    #[error("the index is already being verified; try again when that has ended")]
    Busy,
    #[error("cannot read from the database: {0}")]
    Read(#[from] ReadError),
    #[error("the log has not been read for {0:?}; `pilotfish status` says why")]
    LogStalled(Duration),
    #[error("the index has left out rows for want of memory; raise --memory-limit")]
    ShortOfMemory,
}

impl From<Stopped> for RequestError {
    fn from(_: Stopped) -> Self {
        Self::NotReady
    }
}

impl IndexHandle {
    /// An index that is not built yet.
    pub fn new(definition: Arc<IndexDefinition>, settings: IndexSettings) -> Self {
        Self::of(definition.name.clone(), definition.table.clone(), Ok(definition), settings)
    }

    /// An index that will never be built.
    pub fn refused(name: IndexName, table: TableName, why: DefinitionError) -> Self {
        Self::of(name, table, Err(why), IndexSettings::default())
    }

    fn of(
        name: IndexName,
        table: TableName,
        definition: Result<Arc<IndexDefinition>, DefinitionError>,
        settings: IndexSettings,
    ) -> Self {
        let (searcher, status, problems, sampler, pipeline) = Default::default();
        Self { name, table, definition, settings, searcher, status, problems, sampler, pipeline }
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

    /// The settings in force for it.
    pub fn settings(&self) -> &IndexSettings {
        &self.settings
    }

    /// What answers its searches, once it is built.
    pub fn searcher(&self) -> Option<Arc<Searcher>> {
        self.searcher.load_full()
    }

    /// Sends searches to `searcher` from now on.
    pub fn publish(&self, searcher: Arc<Searcher>) {
        self.searcher.store(Some(searcher));
    }

    /// Offers a search to the measurement of live recall.
    pub fn note_search(&self, request: &Request) {
        self.sampler.offer(request);
    }

    /// Its state and health.
    pub fn status(&self) -> IndexStatus {
        let mut status = self.status.lock().clone();
        status.problem = self.problems.oldest().map(|(_, text)| text);
        status.lag = status.fine.read_until.map(|until| Timestamp::now().since(until));
        if let Err(why) = &self.definition {
            (status.state, status.problem) = (IndexState::Refused, Some(why.to_string()));
        } else if let Some(searcher) = self.searcher() {
            (status.state, status.count) = (IndexState::Serving, searcher.count() as u64);
            (status.build_progress, status.time_left) = (100.0, None);
            let in_step = self.running().is_ok_and(|pipeline| pipeline.is_in_step());
            status.behind = status.lag.is_some_and(|lag| lag > LAG_THAT_IS_BEHIND || !in_step);
        }
        status
    }

    /// Waits until searches reflect every write that was acknowledged before this call and stamped
    /// within the fresh window.
    pub async fn catch_up(&self) -> Result<(), RequestError> {
        let since = Timestamp::now() - self.settings.fresh_window;
        let attempts = async {
            let mut pipelines = self.pipeline.subscribe();
            loop {
                let pipeline = pipelines.borrow_and_update().clone();
                if let Some(pipeline) = pipeline {
                    match pipeline.refresh(since).await {
                        Err(RequestError::NotReady) => {}
                        outcome => return outcome,
                    }
                }
                // The next pipeline can still answer in time, as after a TRUNCATE.
                _ = pipelines.changed().await;
            }
        };
        let waited = self.settings.fresh_timeout;
        tokio::time::timeout(waited, attempts).await.unwrap_or_else(|_| {
            let problem = self.problems.oldest().map(|(_, text)| text);
            let cause = problem.unwrap_or_else(|| "it has more writes to read or apply".to_owned());
            Err(RequestError::NotFresh { waited, cause })
        })
    }

    /// Compares the index with its table, row by row. Dropping the future stops the work.
    pub async fn verify(&self, repair: bool) -> Result<Verification, RequestError> {
        self.running()?.verify(repair).await
    }

    /// Says why a row is or is not found.
    pub async fn explain(&self, key: PrimaryKey) -> Result<Explanation, RequestError> {
        self.running()?.explain(key).await
    }

    /// Notes that what had been built was freed.
    pub(crate) fn forget_the_build(&self) {
        let mut status = self.record();
        (status.count, status.remembered, status.memory_bytes) = (0, 0, 0);
        (status.build_progress, status.time_left) = (0.0, None);
    }

    /// The status as the actors keep it.
    pub(crate) fn record(&self) -> MutexGuard<'_, IndexStatus> {
        self.status.lock()
    }

    fn running(&self) -> Result<Arc<Pipeline>, RequestError> {
        self.pipeline.borrow().clone().ok_or(RequestError::NotReady)
    }
}
