//! Carries out a plan.
//!
//! A thread reads and converts, while one task keeps a window of inserts under way. Rows are
//! settled in the order of the input, so the checkpoint is a single number, and a write that is
//! being retried holds the others back.

mod checkpoint;
mod error;
mod event;
mod rejects;
mod rows;
mod seen;
mod stats;
mod throttle;
mod wait;

use std::collections::VecDeque;
use std::path::PathBuf;

use futures::StreamExt;
use futures::stream::FuturesOrdered;
use scylla::client::session::Session;
use scylla::statement::prepared::PreparedStatement;
use tokio::sync::mpsc;

use self::checkpoint::{Checkpoint, Progress};
pub use self::error::LoadError;
pub use self::event::Event;
pub use self::rejects::Rejection;
use self::rejects::RejectsFile;
pub use self::rows::Row;
use self::rows::{Item, Items, key_terms};
pub use self::stats::LoadStats;
use self::throttle::Throttle;
use crate::db::{Bound, Cell, DbError, Destination, Select};
use crate::plan::Plan;
use crate::row_error::RowError;

/// The reader hands over this many rows at a time, or fewer if they are large.
const CHUNK_ROWS: usize = 128;
const CHUNK_BYTES: usize = 1 << 20;
const CHUNKS_AHEAD: usize = 4;
const MAX_BYTES_IN_FLIGHT: usize = 32 << 20;

/// So many refusals in a row are the table's fault, not the rows', and stop the load.
const MAX_CONSECUTIVE_REFUSALS: usize = 1000;

/// How many of the first row numbers are checked against rows already in the table.
const CHECKED_NUMBERS: u64 = 1000;

/// Enough of the last rows to have some in each of the log's streams.
const PROBED_ROWS: usize = 64;

/// How a load is run.
#[derive(Clone, Debug)]
pub struct LoadOptions {
    /// The most inserts under way at once.
    pub concurrency: usize,
    /// The file for rejected rows.
    pub rejects: PathBuf,
    /// Where checkpoints are kept.
    pub state_folder: Option<PathBuf>,
    /// Whether to write every row, whatever a checkpoint says.
    pub restart: bool,
}

/// Converts every row, and writes nothing anywhere.
pub fn dry_run(plan: &Plan, on_event: &mut dyn FnMut(Event<'_>)) -> Result<LoadStats, LoadError> {
    let (mut stats, mut items) = (LoadStats::default(), Items::new(plan)?);
    while let Some(item) = items.read()? {
        stats.add(plan, &item, on_event);
    }
    Ok(stats)
}

/// A load under way. Dropping it saves how far it came.
pub struct Load<'a> {
    /// What became of the rows so far.
    pub stats: LoadStats,
    session: &'a Session,
    plan: &'a Plan,
    concurrency: usize,
    checkpoint: Checkpoint,
    rejects: RejectsFile,
    last_rows: VecDeque<Row>,
    consecutive_refusals: usize,
}

/// An item, and the database's answer if it was sent.
type Outcome = (Item, Option<Result<(), DbError>>);

impl<'a> Load<'a> {
    /// Creates the keyspace and the table, and looks for an interrupted run of the same load.
    pub async fn begin(
        session: &'a Session,
        plan: &'a Plan,
        options: LoadOptions,
        on_event: &mut dyn FnMut(Event<'_>),
    ) -> Result<Self, LoadError> {
        if let Ok(rejects) = options.rejects.canonicalize()
            && plan.input.files().any(|file| file.canonicalize().is_ok_and(|file| file == rejects))
        {
            return Err(LoadError::RejectsIsInput(options.rejects));
        }
        for statement in plan.statements_before() {
            define(session, statement, on_event).await?;
        }
        let table =
            Destination::read(session, &plan.table).await?.table.ok_or(LoadError::TableGone)?;
        let mut checkpoint =
            Checkpoint::open(options.state_folder.as_deref(), table.id, plan.fingerprint);
        let last_key = &checkpoint.progress.last_key;
        if options.restart
            || last_key.is_empty()
            || stored_vector(session, plan, last_key).await?.is_none()
        {
            checkpoint.progress = Progress::default();
        } else {
            on_event(Event::Resuming(checkpoint.progress.settled));
        }
        Ok(Self {
            stats: LoadStats::default(),
            session,
            plan,
            concurrency: options.concurrency,
            checkpoint,
            rejects: RejectsFile::new(options.rejects),
            last_rows: VecDeque::new(),
            consecutive_refusals: 0,
        })
    }

    /// Writes the rows, then creates the index.
    pub async fn write(&mut self, on_event: &mut dyn FnMut(Event<'_>)) -> Result<(), LoadError> {
        let (session, plan) = (self.session, self.plan);
        let mut insert = session.prepare(plan.insert()).await.map_err(DbError::from)?;
        insert.set_is_idempotent(true);
        let (throttle, earlier) =
            (Throttle::new(self.concurrency), self.checkpoint.progress.clone());
        let writer = Writer { session, plan, insert, throttle };

        let (mut chunks, mut waiting) = (read_ahead(plan.clone()), VecDeque::<Item>::new());
        let (mut in_flight, mut bytes_in_flight) = (FuturesOrdered::new(), 0);
        loop {
            while in_flight.len() < writer.throttle.window()
                && bytes_in_flight < MAX_BYTES_IN_FLIGHT
                && let Some(item) = waiting.pop_front()
            {
                bytes_in_flight += item.record.fields.heap_bytes();
                let is_written = earlier.has_written(item.number);
                in_flight.push_back(writer.write(item, is_written));
            }
            tokio::select! {
                Some(chunk) = chunks.recv(), if waiting.is_empty() => waiting.extend(chunk?),
                Some(outcome) = in_flight.next() => {
                    let outcome = outcome?;
                    bytes_in_flight -= outcome.0.record.fields.heap_bytes();
                    self.settle(outcome, on_event)?;
                }
                else => break,
            }
        }
        if self.stats.loaded + self.stats.rejected != plan.rows {
            return Err(LoadError::InputChanged);
        }
        if let Some(statement) = plan.statement_after() {
            define(session, statement, on_event).await?;
        }
        self.checkpoint.remove();
        Ok(())
    }

    /// Waits until searches through CQL find the rows.
    pub async fn until_searchable(
        &self,
        on_event: &mut dyn FnMut(Event<'_>),
    ) -> Result<(), LoadError> {
        wait::until_searchable(self.session, self.plan, self.last_rows.iter(), on_event).await
    }

    fn settle(
        &mut self,
        (mut item, answer): Outcome,
        on_event: &mut dyn FnMut(Event<'_>),
    ) -> Result<(), LoadError> {
        let was_sent = answer.is_some();
        match answer {
            None => self.stats.resumed += u64::from(item.row.is_ok()),
            Some(Ok(())) => self.consecutive_refusals = 0,
            Some(Err(error @ DbError::Invalid(_))) => {
                self.consecutive_refusals += 1;
                if self.consecutive_refusals == MAX_CONSECUTIVE_REFUSALS {
                    return Err(LoadError::AllRefused(error));
                }
                item.row = Err(RowError::Refused(error.to_string()));
            }
            Some(Err(error @ DbError::Transient(_))) => return Err(LoadError::Unavailable(error)),
            Some(Err(error)) => return Err(error.into()),
        }
        self.stats.add(self.plan, &item, on_event);
        let key = item.row.as_ref().ok().map(|row| row.key(self.plan));
        if was_sent && let Err(error) = self.checkpoint.advance(item.number, key) {
            on_event(Event::Warning(&format!(
                "cannot save progress ({error}), so this load cannot be resumed"
            )));
        }
        match item.row {
            // Under cosine, no search finds a vector of zeros.
            Ok(row) if row.length == 0.0 => {}
            Ok(row) => {
                self.last_rows.truncate(PROBED_ROWS - 1);
                self.last_rows.push_front(row);
            }
            Err(error) => {
                let added = self.rejects.add(&item.record, &error);
                added.map_err(|cause| LoadError::Rejects {
                    path: self.rejects.path.clone(),
                    cause,
                })?;
            }
        }
        Ok(())
    }
}

struct Writer<'a> {
    session: &'a Session,
    insert: PreparedStatement,
    throttle: Throttle,
    plan: &'a Plan,
}

impl Writer<'_> {
    async fn write(&self, item: Item, is_written: bool) -> Result<Outcome, LoadError> {
        let (Ok(row), false) = (&item.row, is_written) else { return Ok((item, None)) };
        self.check_number(item.number, row).await?;
        let bind = |cell| match cell {
            Some(wire) => Bound::Value(wire),
            // In a new table an empty cell has no older value to erase.
            None if self.plan.creates_table => Bound::Unset,
            None => Bound::Null,
        };
        let values: Vec<_> = row.cells.iter().map(Cell::as_deref).map(bind).collect();
        let send = async || Ok(_ = self.session.execute_unpaged(&self.insert, &values).await?);
        let answer = self.throttle.retry(send).await;
        Ok((item, Some(answer)))
    }

    /// Row numbers that nobody asked for must not replace the rows of another file.
    async fn check_number(&self, number: u64, row: &Row) -> Result<(), LoadError> {
        let plan = self.plan;
        // Where the number is the whole key, any two files collide from their start.
        let may_collide = number < CHECKED_NUMBERS || plan.key().len() > 1;
        if plan.numbers_by_default && !plan.creates_table && may_collide {
            let key = row.key(plan);
            let stored =
                self.throttle.retry(async || stored_vector(self.session, plan, &key).await);
            if stored.await?.is_some_and(|stored| stored != row.vector_wire()) {
                return Err(LoadError::NumbersTaken);
            }
        }
        Ok(())
    }
}

/// The thread ends at the end of the input, at an error, or when nobody listens any more.
fn read_ahead(plan: Plan) -> mpsc::Receiver<Result<Vec<Item>, LoadError>> {
    let (sender, receiver) = mpsc::channel(CHUNKS_AHEAD);
    std::thread::spawn(move || {
        let read = || {
            let (mut items, mut chunk, mut bytes) = (Items::new(&plan)?, Vec::new(), 0);
            while let Some(item) = items.read()? {
                bytes += item.record.fields.heap_bytes();
                chunk.push(item);
                if chunk.len() == CHUNK_ROWS || bytes >= CHUNK_BYTES {
                    bytes = 0;
                    if sender.blocking_send(Ok(std::mem::take(&mut chunk))).is_err() {
                        break;
                    }
                }
            }
            Ok(chunk)
        };
        _ = sender.blocking_send(read());
    });
    receiver
}

/// Runs one statement of DDL. Each has `IF NOT EXISTS`, so it may be tried again.
async fn define(
    session: &Session,
    statement: String,
    on_event: &mut dyn FnMut(Event<'_>),
) -> Result<(), LoadError> {
    on_event(Event::Statement(&statement));
    let send = async || Ok(_ = session.query_unpaged(statement.as_str(), ()).await?);
    let outcome = Throttle::new(1).retry(send).await;
    outcome.map_err(|cause| LoadError::Statement { statement, cause })
}

async fn stored_vector(session: &Session, plan: &Plan, key: &[Vec<u8>]) -> Result<Cell, DbError> {
    let (columns, terms) = (vec![plan.vector_column.name.as_str()], &key_terms(plan, key));
    let row = Select { table: &plan.table, columns, terms }.row(session).await?;
    Ok(row.and_then(|mut cells| cells.pop()?))
}
