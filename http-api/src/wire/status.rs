//! The states of the service and of its indexes, which anyone may read.

use std::fmt;

use pilotfish_actors::NodeStatus;
use pilotfish_model::IndexDefinition;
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
    /// The index is found, and not yet being read.
    Initializing,
    /// The index's table is being scanned.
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

/// What the service is, and which release.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Info {
    /// The index back end: `native` or `usearch`.
    pub engine: String,
    /// Always `pilotfish`.
    pub service: String,
    /// Pilotfish's version.
    pub version: String,
    /// The names of what the service offers beyond ScyllaDB's contract. A release that sends no
    /// list is taken to offer nothing more.
    #[serde(default)]
    pub extensions: Vec<String>,
}

/// An index's name and shape.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct IndexInfo {
    /// The keyspace's name as stored: case-sensitive and unquoted.
    pub keyspace: String,
    /// The index's name as stored: case-sensitive and unquoted.
    pub index: String,
    /// What `CREATE INDEX` chose, with the defaults filled in.
    pub options: IndexOptions,
}

/// The options of `CREATE INDEX` that shape an index.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(untagged)]
#[expect(missing_docs, reason = "each kind's own type has them")]
pub enum IndexOptions {
    Vector(VectorOptions),
    Text(TextOptions),
}

/// The options of a full-text index.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct TextOptions {
    /// Always `fulltext`.
    pub r#type: String,
    /// `standard`, `simple`, `whitespace`, or a language such as `english`.
    pub analyzer: String,
    /// Whether queries may have phrases.
    pub positions: bool,
}

/// The options of a vector index.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct VectorOptions {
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

/// How far an index is built.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct IndexStatus {
    /// The index's state.
    pub status: IndexState,
    /// The rows that the index holds.
    pub count: u64,
    /// The share of the table that is scanned, from 0 to 100.
    pub build_progress: f64,
}

/// The body of every 503.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Unavailable {
    /// What a coordinator should do about the missing answer.
    pub reason: Reason,
    /// The cause, in a sentence for people.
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

impl From<&IndexDefinition> for IndexOptions {
    fn from(&IndexDefinition { options, text, .. }: &IndexDefinition) -> Self {
        if let Some(pilotfish_model::TextOptions { analyzer, positions }) = text {
            let (r#type, analyzer) = ("fulltext".to_owned(), analyzer.to_string());
            return Self::Text(TextOptions { r#type, analyzer, positions });
        }
        Self::Vector(VectorOptions {
            r#type: "vector".to_owned(),
            dimensions: options.dimensions,
            maximum_node_connections: options.connections,
            construction_beam_width: options.build_beam,
            search_beam_width: options.search_beam,
            similarity_function: options.similarity.to_string().to_uppercase(),
            quantization: options.quantization.to_string().to_uppercase(),
        })
    }
}

impl From<&pilotfish_actors::IndexStatus> for IndexStatus {
    fn from(status: &pilotfish_actors::IndexStatus) -> Self {
        let (count, build_progress) = (status.count, status.build_progress);
        Self { status: status.state.into(), count, build_progress }
    }
}

impl From<pilotfish_actors::IndexState> for IndexState {
    fn from(state: pilotfish_actors::IndexState) -> Self {
        use pilotfish_actors::IndexState as State;
        match state {
            State::Initializing => Self::Initializing,
            State::Bootstrapping => Self::Bootstrapping,
            State::Serving => Self::Serving,
            State::Refused => Self::Refused,
        }
    }
}

impl From<NodeStatus> for NodeState {
    fn from(status: NodeStatus) -> Self {
        match status {
            NodeStatus::Initializing => Self::Initializing,
            NodeStatus::ConnectingToDb => Self::ConnectingToDb,
            NodeStatus::Bootstrapping => Self::Bootstrapping,
            NodeStatus::Serving => Self::Serving,
        }
    }
}
