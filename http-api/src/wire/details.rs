//! The bodies of `details` and `inspect`, which the status page's view of one index is made from.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use utoipa::ToSchema;

use super::operator::SimilarRow;

/// An index's definition, and its last minutes on the node that answers.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Details {
    /// The statement that creates the index.
    pub cql: String,
    /// The columns that the index reads.
    pub columns: Vec<IndexColumn>,
    /// What a search can filter on now.
    pub filters: Vec<FilterField>,
    /// The options as they were typed, with the defaults of those that shape the graph.
    pub options: BTreeMap<String, String>,
    /// The time between two readings of the history.
    pub step_seconds: f64,
    /// How many readings the history holds at most.
    pub history_length: usize,
    /// The readings, the latest last.
    pub history: Vec<Reading>,
}

/// A column that an index reads.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct IndexColumn {
    /// The column's name as stored: case-sensitive and unquoted.
    pub name: String,
    /// Its CQL type.
    pub r#type: String,
    /// What it is to the table and the index, in words.
    pub role: String,
}

/// A column, or a part of one, that a restriction can name.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct FilterField {
    /// The field in words.
    pub label: String,
    /// The `lhs` of a restriction on it.
    pub lhs: serde_json::Value,
    /// The CQL type of the values that it is compared with.
    pub r#type: String,
    /// Whether such a value is a JSON array or object. Any other may be given as a string.
    pub is_compound: bool,
}

/// An index's health at one moment.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct Reading {
    /// The rate of searches since the reading before.
    pub searches_per_second: f64,
    /// The 99th percentile of their latencies.
    pub p99_seconds: Option<f64>,
    /// The time since the index's log was last read to the end.
    pub lag_seconds: Option<f64>,
    /// Live recall, if it rests on enough samples.
    pub recall: Option<f64>,
}

/// An operator's search. It has a key, a vector or a query.
#[derive(Debug, Default, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct InspectRequest {
    /// The primary key of the row to search near, as `explain` takes it.
    pub(crate) key: Option<String>,
    /// The vector to search near.
    pub(crate) vector: Option<Vec<f32>>,
    /// The keywords, for a full-text index.
    pub(crate) query: Option<String>,
    /// What every row must satisfy.
    #[schema(value_type = Vec<super::filter::Restriction>)]
    pub(crate) restrictions: Vec<Box<RawValue>>,
}

/// What an operator's search found, and how.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Inspection {
    /// The ten nearest rows, nearest first.
    pub rows: Vec<SimilarRow>,
    /// How the node that answers searched its rows, in words; null if it has none yet.
    pub plan: Option<String>,
    /// How long the search took, without the read of the row that the key names.
    pub seconds: f64,
}
