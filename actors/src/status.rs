//! What an index reports of itself.

use std::time::Duration;

use parking_lot::Mutex;
use pilotfish_model::Timestamp;

use crate::index::recall::RecallEstimate;
use crate::problems::Problems;

/// An index's state and health at one moment.
#[derive(Clone, Debug, Default)]
pub struct IndexStatus {
    /// Whether the index can be searched.
    pub state: IndexState,
    /// Rows that a search can return, or that have been indexed so far.
    pub count: u64,
    /// How much of the table the first scan has read, from 0 to 100.
    pub build_progress: f64,
    /// How many rows with a vector the first scan has read.
    pub rows_scanned: u64,
    /// An estimate of when the first scan will end.
    pub time_left: Option<Duration>,
    /// How long ago the log was last read to its end or, if that is longer, how long a change that
    /// has been read has waited to be applied.
    pub lag: Option<Duration>,
    /// The index serves, but is known to differ from its table.
    pub behind: bool,
    /// The memory that the index takes. What indexes share is divided evenly among them.
    pub memory_bytes: u64,
    /// The share of true neighbours found by a sample of real searches.
    pub recall: Option<RecallEstimate>,
    /// How many searches have been sampled in all.
    pub recall_trials: u64,
    /// The beam of searches that name none, unless the index is refused.
    pub search_beam: Option<usize>,
    /// The recall that the index chooses that beam for.
    pub target_recall: Option<f64>,
    /// Rows whose vectors cannot be indexed.
    pub rejected: u64,
    /// The first few rows whose vectors cannot be indexed.
    pub rejected_sample: Vec<RejectedRow>,
    /// What is going wrong right now.
    pub problem: Option<String>,
    /// How often its indexing has failed and been started again.
    pub restarts: u64,
    /// Rows added.
    pub inserts: u64,
    /// Rows changed.
    pub updates: u64,
    /// Rows removed.
    pub removes: u64,
    /// Rows in which background reconciliation found it to differ from the table.
    pub reconciled: u64,
    /// Rows of its table's log that were skipped as malformed.
    pub malformed_log_rows: u64,
    /// Searches that passed over a row because its key has no JSON form.
    pub searches_skipping_keys: u64,
    /// Rows and tombstones remembered.
    pub remembered: u64,
    /// The poll of the log's end.
    pub fine: ReaderStatus,
    /// The sweep for late writes.
    pub wide: ReaderStatus,
    /// From each logged write's timestamp to its merging.
    pub indexing_lag: Distribution,
}

impl IndexStatus {
    /// The share of the table that the first scan has read, as a divisor for estimates: it is never
    /// zero. Tokens are spread evenly, so that share is a fair sample.
    pub(crate) fn share_scanned(&self) -> f64 {
        if self.build_progress > 0.0 { self.build_progress / 100.0 } else { 1.0 }
    }
}

/// Where actors record what one index shows of itself.
#[derive(Default)]
pub(crate) struct IndexReport {
    pub(crate) status: Mutex<IndexStatus>,
    pub(crate) problems: Problems,
}

/// Where actors record what every index of one table shows.
#[derive(Default)]
pub(crate) struct TableReport {
    pub(crate) status: Mutex<TableStatus>,
    pub(crate) problems: Problems,
}

/// The fields of [`IndexStatus`] that describe the reading of the table.
#[derive(Clone, Copy, Default)]
pub(crate) struct TableStatus {
    pub(crate) fine: ReaderStatus,
    pub(crate) wide: ReaderStatus,
    pub(crate) indexing_lag: Distribution,
    pub(crate) reconciled: u64,
    pub(crate) malformed_log_rows: u64,
}

/// Whether an index can be searched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum IndexState {
    /// It has been found, and its scan has not begun.
    #[default]
    Initializing,
    /// Its table is being scanned.
    Bootstrapping,
    /// It has been scanned in full.
    Serving,
    /// Its definition cannot be served. The status's `problem` says why.
    Refused,
}

/// A row whose vector cannot be indexed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RejectedRow {
    /// The row's key, as `explain` takes it.
    pub key: String,
    /// What is wrong with the vector.
    pub reason: String,
}

/// The health of one of the log's readers.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReaderStatus {
    /// Its last read succeeded.
    pub up: bool,
    /// The time up to which it has read.
    pub read_until: Option<Timestamp>,
    /// Reads that failed.
    pub errors: u64,
    /// How often it has gone on after failing.
    pub restarts: u64,
}

impl ReaderStatus {
    pub(crate) fn reached(&mut self, until: Timestamp) {
        self.restarts += u64::from(!self.up && self.read_until.is_some());
        (self.up, self.read_until) = (true, Some(until));
    }

    pub(crate) fn failed(&mut self) {
        self.up = false;
        self.errors += 1;
    }
}

/// Times, counted in buckets.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Distribution {
    /// How many were at most each of [`BOUNDS`](Self::BOUNDS) and above the one before, and last
    /// how many were above all.
    pub counts: [u64; Self::BOUNDS.len() + 1],
    /// The sum of the times, in seconds.
    pub sum: f64,
}

impl Distribution {
    /// The upper bound of each bucket, in seconds.
    pub const BOUNDS: [f64; 12] = [0.05, 0.1, 0.25, 0.5, 1., 2.5, 5., 10., 30., 60., 120., 300.];

    pub(crate) fn record(&mut self, time: Duration) {
        let seconds = time.as_secs_f64();
        self.counts[Self::BOUNDS.partition_point(|&bound| bound < seconds)] += 1;
        self.sum += seconds;
    }
}
