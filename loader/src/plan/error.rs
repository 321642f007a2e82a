//! Why nothing can be loaded. The database has not been touched yet.

use itertools::Itertools;
use pilotfish_model::CqlType;

use crate::limits::{MAX_COLUMNS, MAX_DIMENSIONS};
use crate::names::{self, excerpt, listed};
use crate::read::ReadError;
use crate::row_error::{RowError, VectorError};

/// Why the input does not make a table, or does not fit the one that exists.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says it")]
pub enum PlanError {
    #[error(transparent)]
    Input(#[from] ReadError),
    #[error("the input has no rows")]
    NoRows,
    #[error("no row can be read; the first is {origin}: {error}")]
    NoReadableRow { origin: String, error: RowError },
    #[error(
        "none of the columns {0} holds vectors in the first rows; name it with --vector-column, \
         or give the npy file of vectors as well"
    )]
    NoVectors(String),
    #[error(
        "the rows seem to be nested in the JSON; pass --rows {0} to load the items there, or \
         --vector-column if it is one row. If pandas wrote it, only \
         `to_json(orient='records', lines=True)` keeps every column with its name"
    )]
    NestedRows(String),
    #[error("column {} holds lists of lists; give each vector a row, as pandas' `explode` does", excerpt(.0))]
    ListsOfLists(String),
    #[error("no vector in {place} can be read: {error}")]
    UnreadableVectors { place: String, error: VectorError },
    #[error("the vectors have {0} components; at most {MAX_DIMENSIONS} can be indexed")]
    TooManyDimensions(usize),
    #[error(
        "{0} brings the columns beside the vector to more than {MAX_COLUMNS}; if they are its \
         components, name them with --vector-column"
    )]
    TooManyColumns(String),
    #[error("{flag} names {}, which is not among the columns {known}", excerpt(.name))]
    UnknownColumn { flag: &'static str, name: String, known: String },
    #[error(
        "column {} is a {cql_type}, which {flag} cannot name here; name one value \
         inside it by its path, as in metadata.genre, or make it text with --type", excerpt(.name)
    )]
    Unfilterable { flag: &'static str, name: String, cql_type: CqlType },
    #[error("the id and --partition-by are the same columns, so each partition would hold one row")]
    PartitionIsKey,
    #[error(
        "the table has no vector<float, N> column; add one with ALTER TABLE, or name a new table"
    )]
    NoVectorColumn,
    #[error("the table has the vector columns {0}; give the input's column one of those names")]
    SeveralVectorColumns(String),
    #[error(
        "the vectors have {found} components, but the table's column {} takes {expected}; \
         load them into a new table", excerpt(.column)
    )]
    OtherDimensions { column: String, found: usize, expected: usize },
    #[error(
        "the input has nothing for the table's key column {}; name its source with --id-column",
        excerpt(.0)
    )]
    NoKeySource(String),
    #[error("--id-column names more columns than the table's key has: {0}")]
    TooManyIds(String),
    #[error("the keyspace has another index called {}; choose another --index-name", excerpt(.0))]
    IndexNameTaken(String),
}

/// The items that a flag names, each once.
pub(super) fn resolve<'a, T>(
    flag: &'static str,
    wanted: &[String],
    items: &'a [T],
    name_of: fn(&T) -> &str,
) -> Result<Vec<&'a T>, PlanError> {
    let known = || listed(items.iter().map(name_of));
    let unknown = |name: &str| PlanError::UnknownColumn { flag, name: name.into(), known: known() };
    let found = wanted.iter().map(|it| names::find(items, name_of, it).ok_or_else(|| unknown(it)));
    found.process_results(|found| found.unique_by(|item| name_of(item)).collect())
}
