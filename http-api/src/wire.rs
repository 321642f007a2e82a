//! The JSON of every route but `/ann`, for the server, its clients and the OpenAPI document.

use std::fmt;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// The state of the whole service. Coordinators send searches only while it is `SERVING`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum NodeState {
    /// Starting, or draining before it stops.
    Initializing,
    /// Waiting for the database.
    ConnectingToDb,
    /// Building the indexes that it found at start.
    Bootstrapping,
    /// Answering searches.
    Serving,
}

/// The state of one index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum IndexState {
    /// Found, and not yet being read.
    Initializing,
    /// Its table is being scanned.
    Bootstrapping,
    /// Answering searches.
    Serving,
    /// Pilotfish cannot serve an index so defined.
    Refused,
}

impl fmt::Display for NodeState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

impl fmt::Display for IndexState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// What is running.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Info {
    /// The index back end: `native` or `usearch`.
    pub engine: String,
    /// Always `pilotfish`.
    pub service: String,
    /// Pilotfish's version.
    pub version: String,
}

/// An index's name and shape.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct IndexInfo {
    /// As stored: case-sensitive and unquoted.
    pub keyspace: String,
    /// Likewise.
    pub index: String,
    /// What `CREATE INDEX` chose, with the defaults filled in.
    pub options: IndexOptions,
}

/// The options of `CREATE INDEX` that shape an index.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct IndexOptions {
    /// Always `vector`.
    pub r#type: String,
    /// Components in each vector.
    pub dimensions: usize,
    /// HNSW's M.
    pub maximum_node_connections: usize,
    /// HNSW's `ef_construction`.
    pub construction_beam_width: usize,
    /// HNSW's `ef`.
    pub search_beam_width: usize,
    /// `COSINE`, `EUCLIDEAN` or `DOT_PRODUCT`.
    pub similarity_function: String,
    /// `F32`, `F16`, `BF16`, `I8` or `B1`.
    pub quantization: String,
}

/// How far an index is.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct IndexStatus {
    /// Its state.
    pub status: IndexState,
    /// The rows that it holds.
    pub count: u64,
    /// The share of the table that is scanned, from 0 to 100.
    pub build_progress: f64,
}

/// The body of every 503.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Unavailable {
    /// What a coordinator should do about it.
    pub reason: Reason,
    /// What a person should know about it.
    pub message: String,
}

/// Why there is no answer just now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Reason {
    /// The service is starting or stopping. A coordinator marks it down, and tries another.
    NodeBootstrapping,
    /// The index is not built yet.
    IndexBuilding,
    /// The index cannot be brought up to date, or compared with its table, just now.
    IndexBehind,
    /// No replica of some shard answers, so the answer would be incomplete.
    ShardMissing,
}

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

/// What to do beside comparing.
#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct VerifyRequest {
    /// Mend what differs.
    pub repair: bool,
}

/// How an index compares with its table.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Verification {
    /// Whether nothing differed.
    pub clean: bool,
    /// Whether what differed was mended.
    pub repaired: bool,
    /// The table's rows that were compared.
    pub rows: u64,
    /// In the table, and not in the index.
    pub missing: Findings,
    /// Indexed with another value than the table's.
    pub stale: Findings,
    /// In the index, and not in the table.
    pub surplus: Findings,
    /// Indexed, but no walk of the graph can get to them.
    pub unreachable: Findings,
    /// Rows whose vectors cannot be indexed.
    pub rejected: u64,
    /// Rows that were written too often to be judged.
    pub in_flight: u64,
    /// With shards: each peer that compared nothing, and why.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skipped: Vec<String>,
}

/// The rows that differ in one way.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Findings {
    /// How many there are.
    pub count: u64,
    /// The primary keys of the first few, as `explain` takes them.
    pub keys: Vec<String>,
}

/// Why a row is or is not found.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Explanation {
    /// `indexed`, `not yet read`, `stale`, `rejected`, `expired`, `deleted` or `absent`.
    pub verdict: String,
    /// A sentence for people.
    pub detail: String,
    /// When the index took in what it holds of the row.
    pub indexed_at: Option<String>,
    /// The write timestamp of the vector, or of its removal: RFC 3339, or else microseconds.
    pub written_at: Option<String>,
    /// When the vector's TTL runs out, or ran out.
    pub expires_at: Option<String>,
}

/// A row near another.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct SimilarRow {
    /// Its primary key, as `explain` takes it.
    pub key: String,
    /// As in a search's answer.
    pub distance: f32,
    /// Likewise.
    pub similarity_score: f32,
}

/// Restrictions that must all hold.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it describes to OpenAPI what the model's `Filter` reads")]
pub(crate) struct Filter {
    #[schema(max_items = 512)]
    restrictions: Vec<Restriction>,
    /// Whether the query says ALLOW FILTERING.
    #[schema(required = false, default = false)]
    allow_filtering: bool,
}

/// A comparison of a column with a value, or of a tuple of columns with a tuple of values.
#[derive(ToSchema)]
#[expect(dead_code, reason = "it describes to OpenAPI what the model's `Restriction` reads")]
pub(crate) struct Restriction {
    /// `==`, `<`, `<=`, `>`, `>=` or `IN`; for tuples, the same between two `()`, as in `()<=()`.
    r#type: String,
    /// The column's name, or an array of names.
    lhs: serde_json::Value,
    /// A value as CQL's `toJson` prints it, or an array of them; for `IN`, an array of either.
    rhs: serde_json::Value,
}
