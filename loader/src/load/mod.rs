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
use scylla::errors::ExecutionError;
use scylla::statement::prepared::PreparedStatement;
use scylla::value::MaybeUnset;
use tokio::sync::mpsc;

use self::checkpoint::{Checkpoint, Progress};
pub use self::error::LoadError;
pub use self::event::Event;
use self::rejects::RejectsFile;
pub use self::rows::Row;
use self::rows::{Item, items};
pub use self::stats::LoadStats;
use self::throttle::Throttle;
pub use self::wait::until_searchable;
use crate::db::{Cell, DbError, Raw, Select, Table, Term};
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
    let mut stats = LoadStats::default();
    for item in items(plan)? {
        stats.add(plan, &item?, on_event);
    }
    Ok(stats)
}

/// Creates the keyspace and the table, writes the rows, and creates the index. If it fails or is
/// dropped, it saves how far it came.
pub async fn load(
    session: &Session,
    plan: &Plan,
    options: &LoadOptions,
    on_event: &mut dyn FnMut(Event<'_>),
) -> Result<LoadStats, LoadError> {
    if let Ok(rejects) = options.rejects.canonicalize()
        && plan.input.files().any(|file| file.canonicalize().is_ok_and(|file| file == rejects))
    {
        return Err(LoadError::RejectsIsInput(options.rejects.clone()));
    }
    for statement in plan.statements_before() {
        define(session, statement, on_event).await?;
    }
    let table = Table::read(session, &plan.table).await?.ok_or(LoadError::TableGone)?;
    let mut checkpoint =
        Checkpoint::open(options.state_folder.as_deref(), table.id, plan.fingerprint);
    let key = &checkpoint.progress.last_key;
    if options.restart || key.is_empty() || stored_vector(session, plan, key).await?.is_none() {
        checkpoint.progress = Progress::default();
    } else {
        on_event(Event::Resuming(checkpoint.progress.settled));
    }

    let (stats, rejects) = (LoadStats::default(), RejectsFile::new(options.rejects.clone()));
    let mut ledger = Ledger { plan, stats, checkpoint, rejects, consecutive_refusals: 0 };
    let prepared = session.prepare(plan.insert()).await.map_err(ExecutionError::from);
    let mut insert = prepared.map_err(DbError::from)?;
    insert.set_is_idempotent(true);
    let writer = Writer { session, plan, insert, throttle: Throttle::new(options.concurrency) };
    ledger.send_all(&writer, on_event).await?;
    if ledger.stats.loaded + ledger.stats.rejected != plan.rows {
        return Err(LoadError::InputChanged);
    }
    if let Some(statement) = plan.statement_after() {
        define(session, statement, on_event).await?;
        wait::ensure_created(session, plan).await?;
    }
    ledger.checkpoint.remove();
    Ok(ledger.stats)
}

/// Keeps the account of a load: the counts, the checkpoint and the rejected rows.
struct Ledger<'a> {
    plan: &'a Plan,
    stats: LoadStats,
    checkpoint: Checkpoint,
    rejects: RejectsFile,
    consecutive_refusals: usize,
}

/// An item, and the database's answer if it was sent.
type Outcome = (Item, Option<Result<(), DbError>>);

impl Ledger<'_> {
    async fn send_all(
        &mut self,
        writer: &Writer<'_>,
        on_event: &mut dyn FnMut(Event<'_>),
    ) -> Result<(), LoadError> {
        let earlier = self.checkpoint.progress.clone();
        let (mut chunks, mut waiting) = (read_ahead(self.plan.clone()), VecDeque::<Item>::new());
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
                else => return Ok(()),
            }
        }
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
        item.row.err().map_or(Ok(()), |error| self.rejects.add(&item.record, &error))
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
            // In a new table an empty cell has no older value to erase, and so needs no tombstone.
            None if self.plan.creates_table => MaybeUnset::Unset,
            cell => MaybeUnset::Set(Option::map(cell, Raw)),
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
            let (mut chunk, mut bytes) = (Vec::new(), 0);
            for item in items(&plan)? {
                let item = item?;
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
    let terms = plan.columns().zip(key).map(|(column, value)| Term::equal(&column.name, value));
    let (columns, terms) = (vec![plan.vector_column.name.as_str()], &Vec::from_iter(terms));
    let rows = Select { table: &plan.table, columns, terms, near: None }.run(session).await?;
    Ok(rows.concat().pop().flatten())
}
