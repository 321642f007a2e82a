//! The settings that each index has: flags for all indexes, sections of the file for one.

use std::time::Duration;

use clap::{ArgAction, value_parser};
use pilotfish_actors::IndexSettings;

use super::values::{self, shown};

fn default() -> IndexSettings {
    IndexSettings::default()
}

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Each index (also under [index.\"KEYSPACE.INDEX\"] in the file)")]
pub(crate) struct IndexArgs {
    /// Answer every search only after the writes acknowledged before it are applied
    #[arg(long, env = "PILOTFISH_FRESH", value_name = "BOOL", default_value_t = default().fresh)]
    #[arg(action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_missing_value = "true")]
    fresh: bool,

    /// How old a write's timestamp may be for a fresh search to wait for it
    #[arg(long, env = "PILOTFISH_FRESH_WINDOW", value_name = "TIME")]
    #[arg(value_parser = values::interval, default_value = shown(default().fresh_window))]
    fresh_window: Duration,

    /// How long a fresh search waits for the log before it fails
    #[arg(long, env = "PILOTFISH_FRESH_TIMEOUT", value_name = "TIME")]
    #[arg(value_parser = values::interval, default_value = shown(default().fresh_timeout))]
    fresh_timeout: Duration,

    /// How late a write may be and still come from the log; reconciliation finds later ones
    #[arg(long, env = "PILOTFISH_LATE_HORIZON", value_name = "TIME")]
    #[arg(value_parser = values::interval, default_value = shown(default().late_horizon))]
    late_horizon: Duration,

    /// The log's TTL; an index that falls further behind is scanned again
    #[arg(long, env = "PILOTFISH_LOG_RETENTION", value_name = "TIME")]
    #[arg(value_parser = values::interval, default_value = shown(default().log_retention))]
    log_retention: Duration,

    /// Partitions of a table's log that may be read in a second, to look for new writes
    #[arg(long, env = "PILOTFISH_POLL_BUDGET", value_name = "READS")]
    #[arg(value_parser = value_parser!(u32).range(1..), default_value_t = default().poll_budget)]
    poll_budget: u32,

    /// Token ranges scanned at once
    #[arg(long, env = "PILOTFISH_SCAN_PARALLELISM", value_name = "N")]
    #[arg(value_parser = values::count(1, 1024), default_value_t = default().scan_parallelism)]
    scan_parallelism: usize,

    /// Rows a second that a full scan may read [default: unthrottled]
    #[arg(long, env = "PILOTFISH_SCAN_RATE", value_name = "ROWS")]
    #[arg(value_parser = value_parser!(u32).range(1..))]
    scan_rate: Option<u32>,

    /// The pause between background comparisons of the index with the table
    #[arg(long, env = "PILOTFISH_RECONCILE_INTERVAL", value_name = "TIME")]
    #[arg(value_parser = values::interval, default_value = shown(default().reconcile_interval))]
    reconcile_interval: Duration,

    /// Rows a second that such a comparison may read
    #[arg(long, env = "PILOTFISH_RECONCILE_RATE", value_name = "ROWS")]
    #[arg(value_parser = value_parser!(u32).range(1..), default_value_t = default().reconcile_rate)]
    reconcile_rate: u32,

    /// The share of one core spent on measuring live recall; 0 turns that off
    #[arg(long, env = "PILOTFISH_RECALL_BUDGET", value_name = "SHARE")]
    #[arg(value_parser = values::share, default_value_t = default().recall_budget)]
    recall_budget: f64,

    /// Rows a second that may be read from the table to measure a quantized index's recall
    #[arg(long, env = "PILOTFISH_RECALL_READ_RATE", value_name = "ROWS")]
    #[arg(value_parser = value_parser!(u32).range(1..), default_value_t = default().recall_read_rate)]
    recall_read_rate: u32,

    /// The recall to choose the beam for, unless the index's own options name one [default: none]
    #[arg(long, env = "PILOTFISH_TARGET_RECALL", value_name = "RECALL")]
    #[arg(value_parser = values::target_recall)]
    target_recall: Option<f64>,
}

impl IndexArgs {
    pub(crate) fn settings(&self) -> IndexSettings {
        IndexSettings {
            fresh: self.fresh,
            fresh_window: self.fresh_window,
            fresh_timeout: self.fresh_timeout,
            late_horizon: self.late_horizon,
            log_retention: self.log_retention,
            poll_budget: self.poll_budget,
            scan_parallelism: self.scan_parallelism,
            scan_rate: self.scan_rate,
            reconcile_interval: self.reconcile_interval,
            reconcile_rate: self.reconcile_rate,
            recall_budget: self.recall_budget,
            recall_read_rate: self.recall_read_rate,
            target_recall: self.target_recall,
        }
    }
}
