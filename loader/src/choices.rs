//! What the user has decided. Whatever is left open is guessed.

use pilotfish_model::{CqlType, Similarity};

use crate::literal::DecimalMark;

/// Overrides of the guesses, and the shape of what is to be created.
///
/// The `Debug` form is hashed into the names of checkpoints, so it must not change.
#[derive(Clone, Debug, Default)]
pub struct Choices {
    /// The column of vectors, the prefix of numbered columns, or a column for each component.
    pub vector_columns: Vec<String>,
    /// The number of components. Rows with another are rejected.
    pub dimensions: Option<usize>,
    /// What tells the rows apart.
    pub id: IdChoice,
    /// The types of a new table's columns.
    pub types: Vec<(String, CqlType)>,
    /// Columns to leave out.
    pub skipped: Vec<String>,
    /// How numbers in text are written.
    pub decimal_mark: Option<DecimalMark>,
    /// The index's filtering columns.
    pub filter_columns: Vec<String>,
    /// The partition columns of a local index, and the partition key of a new table.
    pub partition_by: Vec<String>,
    /// The index's similarity function.
    pub similarity: Option<Similarity>,
    /// The index's name.
    pub index_name: Option<String>,
    /// A new keyspace's replicas in each datacenter.
    pub replication_factor: Option<usize>,
}

/// Where each row's id comes from.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum IdChoice {
    /// A column that is named like an id, or else the row's number from 0.
    #[default]
    Guess,
    /// These columns together.
    Columns(Vec<String>),
    /// The row's number, counted from this one.
    RowNumbers(u32),
}
