//! The service's settings.

use std::collections::HashMap;
use std::num::NonZero;
use std::path::PathBuf;
use std::time::Duration;

use pilotfish_model::IndexName;
use pilotfish_read::{DbConfig, Shard};
use pilotfish_store::Backend;

/// The settings of the service as a whole.
#[derive(Clone, Debug)]
pub struct Config {
    /// How to reach the database.
    pub db: DbConfig,
    /// The part of every table that this node indexes.
    pub shard: Shard,
    /// The back end of every index.
    pub backend: Backend,
    /// Where snapshots are kept. Without it, nothing is kept on disk.
    pub data_dir: Option<PathBuf>,
    /// The stored vectors are kept in files in the data folder, and not in memory.
    pub vectors_on_disk: bool,
    /// With vectors on disk, graphs have one-bit codes and fewer links.
    pub lean: bool,
    /// The time between an index's snapshots.
    pub snapshot_interval: Duration,
    /// The bytes that all indexes may take. Without it, the cgroup or the machine decides.
    pub memory_limit: Option<u64>,
    /// Threads that apply edits to indexes.
    pub build_threads: usize,
    /// The bytes of edits that may wait for an index that is slower than another on its table.
    /// Beyond that it is left behind, and reads those rows from the table later.
    pub backlog_limit: usize,
    /// How often the cluster's history is checked for changes.
    pub discovery_interval: Duration,
    /// The settings of an index that has none of its own.
    pub defaults: IndexSettings,
    /// The settings of particular indexes.
    pub indexes: HashMap<IndexName, IndexSettings>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            db: DbConfig::default(),
            shard: Shard::WHOLE,
            backend: Backend::default(),
            data_dir: None,
            vectors_on_disk: false,
            lean: false,
            snapshot_interval: Duration::from_mins(10),
            memory_limit: None,
            build_threads: cores(),
            backlog_limit: 64 << 20,
            discovery_interval: Duration::from_millis(500),
            defaults: IndexSettings::default(),
            indexes: HashMap::new(),
        }
    }
}

impl Config {
    pub(crate) fn settings_of(&self, index: &IndexName) -> IndexSettings {
        self.indexes.get(index).unwrap_or(&self.defaults).clone()
    }
}

/// The settings of one index.
#[derive(Clone, Debug, PartialEq)]
pub struct IndexSettings {
    /// Every search waits for the writes acknowledged before it.
    pub fresh: bool,
    /// How old a write's timestamp may be for a fresh search to wait for it.
    pub fresh_window: Duration,
    /// How long a fresh search waits before it fails.
    pub fresh_timeout: Duration,
    /// How long after its timestamp a write may arrive and still be found in the log.
    pub late_horizon: Duration,
    /// The log's TTL. A reader that falls this far behind scans the table again.
    pub log_retention: Duration,
    /// Partitions of the log that its polls and sweeps may read in a second.
    pub poll_budget: u32,
    /// Token ranges scanned at once.
    pub scan_parallelism: usize,
    /// Rows a second that a full scan may read.
    pub scan_rate: Option<u32>,
    /// The pause between background comparisons with the table.
    pub reconcile_interval: Duration,
    /// Rows a second that a background comparison may read.
    pub reconcile_rate: u32,
    /// The share of one core spent on measuring live recall.
    pub recall_budget: f64,
    /// Rows a second that may be read from the table to measure a quantized index's recall.
    pub recall_read_rate: u32,
    /// The recall that the index chooses its beam for, unless its own options name one.
    pub target_recall: Option<f64>,
}

impl Default for IndexSettings {
    fn default() -> Self {
        Self {
            fresh: false,
            fresh_window: Duration::from_secs(3),
            fresh_timeout: Duration::from_secs(2),
            late_horizon: Duration::from_mins(1),
            // The least that ScyllaDB allows beside a vector index.
            log_retention: Duration::from_hours(24),
            poll_budget: 10_000,
            // A reader keeps two build threads busy. More only fill the queues in a burst, which
            // the database's other clients feel.
            scan_parallelism: (cores() / 2).clamp(1, 4),
            scan_rate: None,
            reconcile_interval: Duration::from_mins(10),
            reconcile_rate: 5000,
            recall_budget: 0.01,
            recall_read_rate: 200,
            target_recall: None,
        }
    }
}

impl IndexSettings {
    /// The settings for reads that serve two indexes: as thorough as either asks, and as gentle.
    pub(crate) fn shared_with(self, other: Self) -> Self {
        Self {
            fresh_window: self.fresh_window.max(other.fresh_window),
            late_horizon: self.late_horizon.max(other.late_horizon),
            log_retention: self.log_retention.min(other.log_retention),
            poll_budget: self.poll_budget.min(other.poll_budget),
            scan_parallelism: self.scan_parallelism.min(other.scan_parallelism),
            scan_rate: self.scan_rate.into_iter().chain(other.scan_rate).min(),
            reconcile_interval: self.reconcile_interval.min(other.reconcile_interval),
            reconcile_rate: self.reconcile_rate.min(other.reconcile_rate),
            ..self
        }
    }

    /// How far back the log is read again.
    pub(crate) fn horizon(&self) -> Duration {
        self.late_horizon.max(self.fresh_window)
    }

    /// How far a reader may fall behind before the log can have lost entries that it needs.
    pub(crate) fn safe_lag(&self) -> Duration {
        self.log_retention - self.horizon().min(self.log_retention / 2)
    }
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}
