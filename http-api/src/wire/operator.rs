//! The bodies of `verify`, `explain` and `similar`.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

/// What `verify` does beside comparing an index with its table.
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
    /// Rows in the table, and not in the index.
    pub missing: Findings,
    /// Rows indexed with another value than the table's.
    pub stale: Findings,
    /// Rows in the index, and not in the table.
    pub surplus: Findings,
    /// Indexed rows that no walk of the graph can get to.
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
    /// How many rows differ in this way.
    pub count: u64,
    /// The primary keys of the first few rows, as `explain` takes them.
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
    /// The row's primary key, as `explain` takes it.
    pub key: String,
    /// The distance between the two rows' vectors, as in a search's `distances`.
    pub distance: f32,
    /// The score of the two vectors, as in a search's `similarity_scores`.
    pub similarity_score: f32,
}
