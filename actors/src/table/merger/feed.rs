//! The merger's side of one subscription: where its edits go, and how much it can take.

use std::sync::Arc;
use std::time::Duration;

use pilotfish_merge::{Capacity, Lag, Output, Rows, Subscriber};
use pilotfish_model::{IndexDefinition, Moment};
use pilotfish_store::{IndexError, Store};
use tokio::sync::watch;

use super::backlog::Backlog;
use super::meter::Meter;
use crate::context::Context;
use crate::index::memory_limit::bytes_per_row;
use crate::index::writer::Writer;
use crate::memory::Share;
use crate::status::{IndexReport, RejectedRow};

const REJECTIONS_SHOWN: usize = 10;

/// Of a table full of bad vectors, the log gets only so many a tick.
const REJECTIONS_LOGGED: usize = 100;

/// How a graph stands with its table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Standing {
    pub(crate) lag: Option<Lag>,
    /// How often the merger has lost track of the table. A scan that began before is of no use.
    pub(crate) resets: u64,
    /// If rows are left out, it is the disk that has no room for them.
    pub(crate) is_disk_full: bool,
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
    pub(super) backlog: Backlog,
    /// Why the system gave no room for a row, until the graph next tries to catch up.
    pub(super) refusal: Option<IndexError>,
    /// Rejections logged in this tick.
    logged: usize,
}

impl Feed {
    pub(crate) fn new(
        service: &Arc<Context>,
        index: Arc<IndexDefinition>,
        (store, memory): (Arc<Store>, Share),
        writer: Writer,
        is_first_build: bool,
    ) -> (Self, watch::Receiver<Standing>) {
        let first =
            Standing { lag: Some(Lag::Unscanned), resets: 0, is_disk_full: false, used_bytes: 0 };
        let (standing, changes) = watch::channel(first);
        let each = bytes_per_row(&index, service.config.backend);
        let meter =
            Meter::new(memory, each, index.local_partition.is_empty() && index.text.is_none());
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
            backlog: Backlog::new(service.clone()),
            refusal: None,
            logged: 0,
        };
        (feed, changes)
    }

    /// Whether the graph is about to ask for a scan.
    pub(super) fn is_due_for_scan(&self) -> bool {
        !self.is_scanning && self.standing.borrow().lag == Some(Lag::Unscanned)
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
            self.backlog.add(&output.edits);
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
        if lag.is_none() {
            self.is_first_build = false;
            self.meter.settle();
        }
        let is_congested = self.backlog.is_congested() && !sets_the_pace;
        let room = self.meter.room(rows.held(id) as u64, self.is_first_build);
        let room = if self.refusal.is_some() { 0 } else { room };
        rows.set_capacity(id, Capacity { rows: room, is_congested });
        if self.standing.borrow().lag != lag {
            let is_disk_full = matches!(self.refusal, Some(IndexError::OutOfDisk { .. }));
            let used_bytes = self.meter.used();
            self.standing.send_modify(|it| *it = Standing { lag, is_disk_full, used_bytes, ..*it });
        }
    }

    /// Measures the graph's memory, given its part of what the table's rows take.
    pub(super) fn measure(&mut self, shared_bytes: usize) {
        // In this order, a row that is added in between is counted twice rather than not at all.
        let capacity = self.store.capacity() as u64;
        self.meter.measure((shared_bytes + self.store.memory_bytes()) as u64, capacity);
    }

    /// Brings up to date what the graph's indexes show. `has_gaps` says that part of the table
    /// cannot be read.
    pub(super) fn report(&mut self, rows: &Rows, has_gaps: bool, now: Moment) {
        let waiting_since = self.backlog.since().into_iter().chain(rows.overdue_since(now)).min();
        self.logged = 0;
        for report in &self.reports {
            let mut status = report.status.lock();
            status.count = self.store.count() as u64;
            status.remembered = rows.remembered() as u64;
            status.memory_bytes = self.meter.measured_bytes() / self.reports.len() as u64;
            status.lag = Some(waiting_since.map_or(Duration::ZERO, |since| now.since(since)));
            status.behind = has_gaps;
        }
    }
}
