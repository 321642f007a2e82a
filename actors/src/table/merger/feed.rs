//! The merger's side of one subscription: where its edits go, and how much it can take.

use std::sync::Arc;

use pilotfish_merge::{Capacity, Lag, Output, Rows, Subscriber};
use pilotfish_model::IndexDefinition;
use pilotfish_store::Store;
use tokio::sync::watch;

use super::meter::Meter;
use crate::context::Context;
use crate::index::memory_limit::bytes_per_row;
use crate::index::writer::Writer;
use crate::memory::Share;
use crate::status::{IndexReport, RejectedRow};

const REJECTIONS_SHOWN: usize = 10;

/// Of a table full of bad vectors, the log gets only so many a tick.
const REJECTIONS_LOGGED: usize = 100;

/// Readers wait once this many edits for each build thread are waiting.
const EDITS_PER_THREAD: usize = 512;

/// What an edit takes beside its vector, about.
const EDIT_BYTES: usize = 200;

/// Fewer rows than this are quickly removed one by one.
const MANY_ROWS: u64 = 2000;

/// How a graph stands with its table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Standing {
    pub(crate) lag: Option<Lag>,
    /// How often the merger has lost track of the table. A scan that began before is of no use.
    pub(crate) resets: u64,
    /// So few rows are left that indexing them anew is quicker than removing the others. The
    /// subscription has ended.
    pub(crate) is_emptied: bool,
    /// The memory that the graph took when its lag last changed.
    pub(crate) used_bytes: u64,
}

pub(crate) struct Feed {
    /// One of the indexes that share the graph.
    index: Arc<IndexDefinition>,
    store: Arc<Store>,
    pub(super) writer: Writer,
    pub(super) reports: Vec<Arc<IndexReport>>,
    pub(super) standing: watch::Sender<Standing>,
    meter: Meter,
    /// Nothing serves for these indexes yet, and the graph has never been in step.
    is_first_build: bool,
    /// A pass has begun for the graph, and the merger has not lost track since.
    pub(super) is_scanning: bool,
    /// Edits that the writer has been given and has not applied.
    pub(super) backlog: usize,
    /// The backlog at which readers wait for this graph.
    full_backlog: usize,
    /// The backlog at which the graph is left behind, unless it sets the pace.
    congested_backlog: usize,
    /// Rejections logged in this tick.
    logged: usize,
}

impl Feed {
    pub(crate) fn new(
        service: &Context,
        index: Arc<IndexDefinition>,
        (store, memory): (Arc<Store>, Share),
        writer: Writer,
        is_first_build: bool,
    ) -> (Self, watch::Receiver<Standing>) {
        let first =
            Standing { lag: Some(Lag::Unscanned), resets: 0, is_emptied: false, used_bytes: 0 };
        let (standing, changes) = watch::channel(first);
        let most = service.config.backlog_limit / (4 * index.options.dimensions + EDIT_BYTES);
        let full_backlog = (EDITS_PER_THREAD * service.workers.threads()).min(most / 4).max(1);
        let meter = Meter::new(memory, bytes_per_row(&index, service.config.backend));
        let reports = Vec::new();
        let feed = Self {
            index,
            store,
            writer,
            reports,
            standing,
            meter,
            is_first_build,
            is_scanning: false,
            backlog: 0,
            full_backlog,
            congested_backlog: most,
            logged: 0,
        };
        (feed, changes)
    }

    /// Whether readers may go on, as far as this graph is concerned.
    pub(super) fn has_room(&self) -> bool {
        self.backlog < self.full_backlog
    }

    /// Whether the graph is about to ask for a scan.
    pub(super) fn is_due_for_scan(&self) -> bool {
        !self.is_scanning && self.standing.borrow().lag == Some(Lag::Unscanned)
    }

    /// Whether so much of the graph is to be removed that it had better be built anew.
    pub(super) fn is_emptied_by(output: &Output, rows: &Rows, id: Subscriber) -> bool {
        let (slots, vacant) = rows.slots(id);
        output.removes >= MANY_ROWS && output.removes > 3 * (slots - vacant)
    }

    /// Counts what merging has produced, and gives the edits to the writer.
    pub(super) fn send(&mut self, output: Output, rows: &Rows, id: Subscriber) {
        for (key, why) in output.rejections.iter().take(REJECTIONS_LOGGED - self.logged) {
            let (key, column) = (self.index.key_to_text(key), &self.index.vector_column);
            tracing::warn!("the vector of row {key} cannot be indexed: {why}, in column {column}");
            self.logged += 1;
        }
        let (rejected, sample) = rows.rejected(id, REJECTIONS_SHOWN);
        for report in &self.reports {
            let mut status = report.status.lock();
            status.inserts += output.inserts;
            status.removes += output.removes;
            status.updates += output.edits.len() as u64 - output.removes - output.inserts;
            if status.rejected != rejected as u64 || !output.rejections.is_empty() {
                status.rejected = rejected as u64;
                let shown = sample.iter().map(|(key, why)| RejectedRow {
                    key: self.index.key_to_text(key),
                    reason: why.to_string(),
                });
                status.rejected_sample = shown.collect();
            }
        }
        if !output.edits.is_empty() {
            self.backlog += output.edits.len();
            self.writer.apply(output.edits);
        }
    }

    /// Tells the rows what the graph can take next, and the indexer how it stands. A graph that
    /// `sets_the_pace` is the one that readers wait for, so it is never left behind.
    pub(super) fn update(&mut self, rows: &mut Rows, id: Subscriber, sets_the_pace: bool) {
        if self.reports.is_empty() {
            return;
        }
        let lag = rows.lag(id);
        self.is_first_build &= lag.is_some();
        let is_congested = self.backlog > self.congested_backlog && !sets_the_pace;
        let room = self.meter.room(rows.slots(id), self.is_first_build);
        rows.set_capacity(id, Capacity { rows: room, is_congested });
        if self.standing.borrow().lag != lag {
            self.standing.send_modify(|it| (it.lag, it.used_bytes) = (lag, self.meter.used()));
        }
    }

    /// Measures the graph's memory, given its part of what the table's rows take.
    pub(super) fn measure(&mut self, rows: &Rows, id: Subscriber, shared_bytes: usize) {
        let bytes = (shared_bytes + self.store.memory_bytes()) as u64;
        self.meter.measured(bytes, rows.slots(id).0, self.backlog > 0);
        self.logged = 0;
        for report in &self.reports {
            let mut status = report.status.lock();
            status.count = self.store.count() as u64;
            status.remembered = rows.remembered() as u64;
            status.memory_bytes = bytes / self.reports.len() as u64;
        }
    }
}
