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
    /// The node's URL as in `--peers`; null for the node that answers.
    pub url: Option<String>,
    /// The node's shard as `I/N`; null if the node has never said.
    pub shard: Option<String>,
    /// The state of the node's own shard; null if it does not answer.
    pub status: Option<NodeState>,
    /// What keeps the node from its work, or from answering.
    pub problem: Option<String>,
    /// The rows that all the node's indexes hold; null if it gave no figures.
    pub count: Option<u64>,
    /// The memory that all the node's indexes take; null if it gave no figures.
    pub memory_bytes: Option<u64>,
}

/// One index's state and health.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct IndexOverview {
    /// The keyspace's name as stored: case-sensitive and unquoted.
    pub keyspace: String,
    /// The index's name as stored: case-sensitive and unquoted.
    pub index: String,
    /// The indexed table, in the same keyspace.
    pub table: String,
    /// The names of the table's primary-key columns; empty for a refused index.
    pub key_columns: Vec<String>,
    /// The other columns that searches can filter on now: those that the index lists, and those
    /// with a SAI index that it has read. Empty until the index serves.
    #[serde(default)]
    pub filter_columns: Vec<String>,
    /// The index's options; null for a refused index.
    pub options: Option<IndexOptions>,
    /// The index's state.
    pub status: IndexState,
    /// What is going wrong with the index, or why it is refused.
    pub problem: Option<String>,
    /// The rows that the index holds.
    pub count: u64,
    /// The share of the table that is scanned, from 0 to 100.
    pub build_progress: f64,
    /// An estimate of the rest of the scan.
    pub seconds_left: Option<f64>,
    /// The time since the index's log was last read to the end or, if that is longer, the time that
    /// a change has waited to be applied.
    pub lag_seconds: Option<f64>,
    /// Whether the index serves, but is known to differ from its table.
    pub behind: bool,
    /// The memory that the index takes.
    pub memory_bytes: u64,
    /// The share of the true neighbours that a sample of recent searches found.
    pub recall: Option<f64>,
    /// Half the width of the recall's 95% confidence interval; null with too few samples to tell.
    pub recall_margin: Option<f64>,
    /// How many searches the recall is the mean of.
    #[serde(default)]
    pub recall_samples: usize,
    /// The beam of searches that name none, on the node that answers.
    pub search_beam: Option<usize>,
    /// The recall that the index chooses that beam for.
    pub target_recall: Option<f64>,
    /// The searches that the index has answered.
    pub searches: u64,
    /// The searches by latency: a count for each of `latency_bounds`, then one for the rest.
    pub latency_counts: Vec<u64>,
    /// Rows whose vectors cannot be indexed.
    pub rejected: u64,
    /// Some of the rows whose vectors cannot be indexed.
    pub rejected_sample: Vec<RejectedRow>,
    /// How often the index was started again after a failure.
    pub restarts: u64,
    /// Rows that background reconciliation found to differ from the table.
    pub reconciled: u64,
    /// Rows and tombstones remembered.
    pub remembered: u64,
}

/// A row whose vector cannot be indexed.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct RejectedRow {
    /// The row's primary key, as `explain` takes it.
    pub key: String,
    /// What is wrong with the vector.
    pub reason: String,
}
