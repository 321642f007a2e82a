//! The actors that keep one index equal to its table. They start together and end together.
//!
//! ```text
//! tail (the log) ────────────┐
//! passes (the whole table) ──┼─> monitor (merges) ─> writer (applies) ─> Searcher
//! rereads (doubted rows) ────┘
//! ```
//!
//! Every arrow is a bounded channel, so a slow index slows its readers. `watchdog` asks for a
//! pass when rows vanish without a trace in the log.

mod explain;
mod meter;
mod monitor;
mod passes;
mod pool;
mod recall;
mod rereads;
mod scan;
mod shortage;
mod snapshots;
mod tail;
mod verify;
mod watchdog;
mod writer;

use std::sync::Arc;
use std::time::Instant;

use pilotfish_merge::Rows;
use pilotfish_model::{IndexDefinition, Moment, Timestamp};
use pilotfish_read::{Db, LogReader, TableReader};
use pilotfish_store::Searcher;
use tokio::sync::{Mutex, watch};
use tokio::task::{JoinError, JoinSet};
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

pub use self::explain::{Explanation, Verdict};
use self::meter::Meter;
use self::monitor::Monitor;
use self::passes::Passes;
pub(crate) use self::pool::Pool;
pub(crate) use self::recall::Sampler;
use self::tail::Tail;
pub use self::verify::{Findings, Verification};
use crate::discovery::Cues;
use crate::memory::{Budget, Share};
use crate::snapshot::{Folder, Snapshot};
use crate::{Config, IndexHandle, IndexState, RequestError};

/// What all pipelines share.
pub(crate) struct Context {
    pub(crate) config: Config,
    pub(crate) db: Db,
    pub(crate) pool: Pool,
    pub(crate) folder: Option<Folder>,
    pub(crate) budget: Arc<Budget>,
    pub(crate) cues: Cues,
    pub(crate) stopping: CancellationToken,
}

/// How a pipeline starts.
pub(crate) struct Start {
    /// Only an index's first pipeline tries its snapshot, which may be what made the last one end.
    pub(crate) from_snapshot: bool,
    pub(crate) memory: Share,
}

/// Why a pipeline ended.
pub(crate) enum Exit {
    /// The service is stopping.
    Stopping,
    /// So few rows are left that indexing them anew is quicker than removing the others.
    Emptied,
    /// The first build needs this much memory, and there is less.
    DoesNotFit { bytes: u64, why: String },
    /// A fault that retrying a read cannot cure.
    Failed(String),
}

impl From<JoinError> for Exit {
    fn from(error: JoinError) -> Self {
        Self::Failed(error.to_string())
    }
}

/// The actor that was addressed has ended, and its pipeline is ending with it.
pub(crate) struct Stopped;

/// An actor runs until its pipeline must end. If another has ended first, that one says why.
type Ending = Result<Exit, Stopped>;

/// The handles of one index's actors.
pub(crate) struct Pipeline {
    context: Arc<Context>,
    handle: Arc<IndexHandle>,
    index: Arc<IndexDefinition>,
    table: TableReader,
    searcher: Arc<Searcher>,
    monitor: Monitor,
    tail: Tail,
    passes: Passes,
    is_published: watch::Sender<bool>,
    /// When the last catching up for fresh searches began. Those that wait meanwhile share the next.
    last_refresh: Mutex<Moment>,
    verifying: Mutex<()>,
    ended: CancellationToken,
    runtime: tokio::runtime::Handle,
}

/// Builds an index, publishes it, and keeps it current.
pub(crate) async fn run(
    context: Arc<Context>,
    handle: Arc<IndexHandle>,
    index: Arc<IndexDefinition>,
    start: Start,
) -> Exit {
    let mut actors = Actors::default();
    let stopping = context.stopping.clone();
    let assembling = Pipeline::assemble(context, handle, index, start, &mut actors);
    let pipeline = match stopping.run_until_cancelled(assembling).await {
        Some(Ok(pipeline)) => Listed::new(pipeline),
        Some(Err(exit)) => return exit,
        None => return Exit::Stopping,
    };
    if let Some(exit) = stopping.run_until_cancelled(actors.first_exit()).await {
        return exit;
    }
    _ = pipeline.0.save().await;
    Exit::Stopping
}

impl Pipeline {
    async fn assemble(
        context: Arc<Context>,
        handle: Arc<IndexHandle>,
        index: Arc<IndexDefinition>,
        start: Start,
        actors: &mut Actors,
    ) -> Result<Arc<Self>, Exit> {
        let began = Instant::now();
        let (db, problems) = (&context.db, &handle.problems);
        let table = || TableReader::new(db.clone(), index.clone());
        let table = problems.persist("read the table", table).await;
        let log = || LogReader::new(db.clone(), index.clone(), context.config.shard.range());
        let log = problems.persist("read the log", log).await;

        handle.record().state = IndexState::Bootstrapping;
        let engine = context.config.engine;
        let snapshot = start.from_snapshot.then(|| snapshots::load(&context, &handle, &index));
        let (rows, searcher, log_from, memory) = match snapshot.flatten() {
            Some((Snapshot { rows, searcher, log_from }, memory)) => {
                (rows, searcher, Some(log_from), memory)
            }
            None => {
                let empty = Searcher::new(index.clone(), engine);
                let empty = empty.map_err(|error| Exit::Failed(error.to_string()))?;
                (Rows::new(index.clone(), handle.settings().horizon()), empty, None, start.memory)
            }
        };
        let searcher = Arc::new(searcher);
        let (writer, writing) =
            writer::start(context.pool.clone(), searcher.clone(), handle.clone());
        let meter = Meter::new(memory, shortage::bytes_per_row(&index, engine));
        let (monitor, merging) =
            Monitor::start(rows, searcher.clone(), writer, meter, handle.clone());
        let pipeline = Arc::new(Self {
            tail: Tail::new(log),
            passes: Passes::new(log_from.is_some()),
            is_published: watch::Sender::new(false),
            last_refresh: Mutex::default(),
            verifying: Mutex::default(),
            ended: CancellationToken::new(),
            runtime: tokio::runtime::Handle::current(),
            context,
            handle,
            index,
            table,
            searcher,
            monitor,
        });
        actors.spawn(writing);
        actors.spawn(merging);
        actors.spawn(pipeline.clone().build_and_follow(log_from, began));
        Ok(pipeline)
    }

    /// `log_from` is given if the rows come from a snapshot.
    async fn build_and_follow(
        self: Arc<Self>,
        log_from: Option<Timestamp>,
        began: Instant,
    ) -> Ending {
        let loaded = log_from.map(|_| Moment::now());
        let cursor = match log_from {
            Some(log_from) => {
                tracing::info!("loaded {} rows from a snapshot", self.searcher.count());
                self.tail.resume(log_from)
            }
            None => {
                tracing::info!("scanning {}", self.index.table);
                self.start_tail().await?
            }
        };
        let mut actors = Actors::default();
        actors.spawn(self.clone().poll_log(cursor));
        actors.spawn(self.clone().sweep_fresh_window());
        actors.spawn(self.clone().sweep_horizon());
        actors.spawn(self.clone().reread_doubted_rows());
        actors.spawn(self.clone().run_passes());
        actors.spawn(self.clone().watch_for_truncation());
        tokio::select! {
            exit = actors.first_exit() => return Ok(exit),
            built = self.build(loaded) => built?,
        }
        self.handle.publish(self.searcher.clone());
        self.is_published.send_replace(true);
        tracing::info!("serving {} rows, after {:.1?}", self.searcher.count(), began.elapsed());

        actors.spawn(self.clone().catch_up_when_there_is_room());
        actors.spawn(self.clone().save_periodically(loaded.is_some()));
        if self.handle.settings().recall_budget > 0.0 {
            actors.spawn(self.clone().measure_recall());
        }
        Ok(actors.first_exit().await)
    }

    /// Waits until the index may be searched. `loaded` is when it came from a snapshot, if it did.
    async fn build(&self, loaded: Option<Moment>) -> Result<(), Stopped> {
        let catch_up = || self.catch_up(Timestamp::now() - self.handle.settings().fresh_window);
        if let Some(loaded) = loaded {
            self.handle.problems.persist("catch up with the log", catch_up).await;
            self.rescan_unless_untruncated_since(loaded).await?;
            self.passes.reconcile_soon();
        }
        self.passes.finished().await;
        self.handle.problems.persist("catch up with the log", catch_up).await;
        Ok(())
    }

    /// Whether the index that is being searched is this pipeline's, and lacks only the log's end.
    pub(crate) fn is_in_step(&self) -> bool {
        *self.is_published.borrow() && !self.monitor.room().is_short && self.passes.are_finished()
    }

    /// Catches up for a fresh search.
    pub(crate) async fn refresh(&self, since: Timestamp) -> Result<(), RequestError> {
        let asked = Moment::now();
        self.while_running(async {
            _ = self.is_published.subscribe().wait_for(|&is_published| is_published).await;
            self.passes.finished().await;
            // The lock is fair, so whoever holds it asked first, and looks furthest back.
            let mut last_refresh = self.last_refresh.lock().await;
            if *last_refresh <= asked {
                let started = Moment::now();
                self.catch_up(since).await?;
                *last_refresh = started;
            }
            if self.monitor.room().is_short { Err(RequestError::ShortOfMemory) } else { Ok(()) }
        })
        .await
    }

    /// Waits until the index reflects every write acknowledged by now and stamped from `since` on.
    async fn catch_up(&self, since: Timestamp) -> Result<(), RequestError> {
        self.read_log_since(since).await?;
        Ok(self.monitor.flush().await?)
    }

    /// For work done on a caller's task, which the end of the pipeline does not abort.
    async fn while_running<T>(
        &self,
        work: impl Future<Output = Result<T, RequestError>>,
    ) -> Result<T, RequestError> {
        self.ended.run_until_cancelled(work).await.unwrap_or(Err(RequestError::NotReady))
    }
}

/// Tasks that are aborted together.
#[derive(Default)]
struct Actors(JoinSet<Ending>);

impl Actors {
    fn spawn(&mut self, actor: impl Future<Output = Ending> + Send + 'static) {
        self.0.spawn(actor.in_current_span());
    }

    async fn first_exit(&mut self) -> Exit {
        loop {
            match self.0.join_next().await {
                Some(Ok(Ok(exit))) => return exit,
                Some(Err(panic)) => return panic.into(),
                Some(Ok(Err(Stopped))) => {}
                None => std::future::pending().await,
            }
        }
    }
}

/// Lists a pipeline in its index's handle. Each holds the other, so this must end however the
/// pipeline does.
struct Listed(Arc<Pipeline>);

impl Listed {
    fn new(pipeline: Arc<Pipeline>) -> Self {
        pipeline.handle.pipeline.send_replace(Some(pipeline.clone()));
        Self(pipeline)
    }
}

impl Drop for Listed {
    fn drop(&mut self) {
        self.0.handle.pipeline.send_replace(None);
        self.0.ended.cancel();
    }
}
