//! Why a search or an edit is refused.

use pilotfish_model::{BindError, IndexDefinition, IndexName, RowId, ValueError};
use pilotfish_text::QueryError;
use pilotfish_vector::IndexError;

use crate::selection::MOST_ROWS;

/// Why an index cannot take a filter. Each `remedy` says how to get one that can.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum FilterError {
    #[error("index {index} cannot filter on column {column:?}; {remedy}")]
    NotIndexed { index: IndexName, column: String, remedy: String },
    #[error("index {index} is local: restrict column {column:?} with = or IN, or {remedy}")]
    PartitionUnrestricted { index: IndexName, column: String, remedy: String },
    #[error("index {index} has to filter its rows for this WHERE clause; {remedy}")]
    NeedsAllowFiltering { index: IndexName, remedy: String },
    #[error("`:` needs a full-text index on column {0:?}; create one with USING 'fulltext_index'")]
    NoTextIndex(String),
    #[error(transparent)]
    Bind(#[from] BindError),
    #[error("no index on the column is serving yet; try again when one is built")]
    NoIndex,
}

/// Why a search has no answer.
#[derive(Debug, thiserror::Error)]
pub enum SearchError {
    /// A component of the query is NaN or infinite.
    #[error("component {0} of the vector is not a finite number")]
    NotFinite(usize),
    /// The query text cannot be read.
    #[error(transparent)]
    Query(#[from] QueryError),
    /// A vector was given to a full-text index, or keywords to a vector index.
    #[error("{index} is a {kind} index, and this search needs the other kind")]
    OtherKind {
        /// The index that was named.
        index: IndexName,
        /// What it is.
        kind: &'static str,
    },
    /// A page or a limit for each partition cannot be filled from the rows that may be looked at.
    #[error(
        "the rows that are wanted are not among the best {MOST_ROWS}; narrow the search with a filter"
    )]
    TooDeep,
    /// The vector does not suit the index, or the back end failed.
    #[error(transparent)]
    Index(#[from] IndexError),
}

impl SearchError {
    /// For a search that this index is not of the kind for.
    pub fn other_kind(index: &IndexDefinition) -> Self {
        Self::OtherKind {
            index: index.name.clone(),
            kind: index.text.map_or("vector", |_| "full-text"),
        }
    }

    /// Whether the fault is the request's, so that sending it again cannot help.
    pub fn is_bad_request(&self) -> bool {
        match self {
            Self::NotFinite(_) | Self::Query(_) | Self::OtherKind { .. } | Self::TooDeep => true,
            Self::Index(error) => matches!(error, IndexError::WrongDimension { .. }),
        }
    }
}

/// Why an edit was not applied.
#[derive(Debug, thiserror::Error)]
pub enum ApplyError {
    /// The key or the values are not those of the index's columns.
    #[error("a row does not have one value for each of the index's columns")]
    Shape,
    /// A value's bytes are not of its column's type.
    #[error("column {column:?}: {cause}")]
    Value {
        /// The column's name.
        column: String,
        /// What is wrong with the value.
        cause: ValueError,
    },
    /// The edit keeps the vector or the text of a row that has none.
    #[error("row {} is new to the index, but came without its vector or text", .0.0)]
    NoVector(RowId),
    /// A component of the vector is NaN or infinite.
    #[error("the vector of row {} has a component that is not a finite number", .0.0)]
    NotFinite(RowId),
    /// The vector does not suit the index, or the back end failed.
    #[error(transparent)]
    Index(#[from] IndexError),
}

impl ApplyError {
    /// Whether the fault is the edit's alone, so that the index can go on without that row.
    pub fn is_of_one_row(&self) -> bool {
        matches!(self, Self::Value { .. } | Self::NoVector(_))
    }
}
