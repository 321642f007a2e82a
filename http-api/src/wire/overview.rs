//! The body of `/api/v1/overview`.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::status::{IndexOptions, IndexState, NodeState};

/// Everything that `pilotfish status` and the status page show.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Overview {
    /// Pilotfish's version.
    pub version: String,
    /// The index back end.
    pub engine: String,
    /// The state of the whole service.
    pub status: NodeState,
    /// What keeps the service from its work, such as a database that is down.
    pub problem: Option<String>,
    /// The upper bounds, in seconds, of the buckets in each index's `latency_counts`.
    pub latency_bounds: Vec<f64>,
    /// Every index, refused ones too, in the order of their names.
    pub indexes: Vec<IndexOverview>,
    /// Only with shards: every node of the set. `indexes` then has the totals of all shards.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub nodes: Vec<NodeOverview>,
}

/// One node of a set of shards.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct NodeOverview {
    /// As in `--peers`; null for the node that answers.
    pub url: Option<String>,
    /// `I/N`; null if it has never said.
    pub shard: Option<String>,
    /// The state of its own shard; null if it does not answer.
    pub status: Option<NodeState>,
    /// What keeps it from its work, or from answering.
    pub problem: Option<String>,
    /// The rows that all its indexes hold; null if it gave no figures.
    pub count: Option<u64>,
    /// The memory that they take.
    pub memory_bytes: Option<u64>,
}

/// One index's state and health.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct IndexOverview {
    /// As stored: case-sensitive and unquoted.
    pub keyspace: String,
    /// Likewise.
    pub index: String,
    /// The indexed table, in the same keyspace.
    pub table: String,
    /// The names of the table's primary-key columns; empty for a refused index.
    pub key_columns: Vec<String>,
    /// Its shape; null for a refused index.
    pub options: Option<IndexOptions>,
    /// Its state.
    pub status: IndexState,
    /// What is going wrong with it, or why it is refused.
    pub problem: Option<String>,
    /// The rows that it holds.
    pub count: u64,
    /// The share of the table that is scanned, from 0 to 100.
    pub build_progress: f64,
    /// An estimate of the rest of the scan.
    pub seconds_left: Option<f64>,
    /// The time since its log was last read to the end.
    pub lag_seconds: Option<f64>,
    /// Whether it serves, but is known to differ from its table.
    pub behind: bool,
    /// The memory that it takes.
    pub memory_bytes: u64,
    /// The share of the true neighbours that a sample of recent searches found.
    pub recall: Option<f64>,
    /// The searches that it has answered.
    pub searches: u64,
    /// Those searches by latency: a count for each of `latency_bounds`, then one for the rest.
    pub latency_counts: Vec<u64>,
    /// Rows whose vectors cannot be indexed.
    pub rejected: u64,
    /// Some of those.
    pub rejected_sample: Vec<RejectedRow>,
    /// How often it was started again after a failure.
    pub restarts: u64,
    /// Rows that background reconciliation found to differ from the table.
    pub reconciled: u64,
    /// Rows and tombstones remembered.
    pub remembered: u64,
}

/// A row whose vector cannot be indexed.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RejectedRow {
    /// Its primary key, as `explain` takes it.
    pub key: String,
    /// What is wrong with the vector.
    pub reason: String,
}
