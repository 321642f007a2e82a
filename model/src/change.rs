//! What is learnt about a table: changes from its log, and observations from reading it.

use crate::{Moment, PrimaryKey, SmallBytes, Timestamp};

/// One entry of the CDC log.
#[derive(Clone, Debug, PartialEq)]
pub struct Change {
    /// The row's key. Just the partition key for static cells, a partition or a range.
    pub key: PrimaryKey,
    /// The write's own timestamp, which says nothing of when it arrived.
    pub at: Timestamp,
    /// What happened.
    pub action: Action,
}

/// What a [`Change`] did.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    /// Cells were set or cleared.
    Write {
        /// The indexed column.
        vector: Update<Vec<f32>>,
        /// One for each of the index's value columns.
        values: Vec<Update<SmallBytes>>,
        /// The seconds that the cells set here live, counted from their arrival.
        ttl: Option<u32>,
    },
    /// The row changed, but the log does not say how.
    Touch,
    /// The row was deleted.
    DeleteRow,
    /// The partition was deleted, static cells included.
    DeletePartition,
    /// The partition's rows between two bounds, in clustering order, were deleted.
    DeleteRange {
        /// The first bound.
        start: Bound,
        /// The last.
        end: Bound,
    },
}

/// What a write did to one cell.
#[derive(Clone, Debug, PartialEq)]
pub enum Update<T> {
    /// Left it alone.
    Keep,
    /// Set it to null.
    Clear,
    /// Gave it a value.
    Set(T),
}

/// One end of a range of rows. The default is an open end.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bound {
    /// Values of the first clustering columns.
    pub prefix: PrimaryKey,
    /// Whether rows that begin with the prefix are in the range.
    pub inclusive: bool,
}

/// A row as a read of the table found it. A row that was not found has only null cells.
#[derive(Clone, Debug, PartialEq)]
pub struct Observation {
    /// The row's key, or just the partition key for its static cells.
    pub key: PrimaryKey,
    /// When the read was sent: it shows every write acknowledged before then.
    pub started: Moment,
    /// The indexed column. Its value is `None` if the read fetched only its timestamp.
    pub vector: Option<LiveCell<Option<Vec<f32>>>>,
    /// One for each of the index's value columns.
    pub values: Vec<Option<LiveCell<SmallBytes>>>,
}

impl Observation {
    /// A row that was not found.
    pub fn absent(key: PrimaryKey, started: Moment, value_columns: usize) -> Self {
        Self { key, started, vector: None, values: vec![None; value_columns] }
    }
}

/// A cell that was not null when it was read.
#[derive(Clone, Debug, PartialEq)]
pub struct LiveCell<T> {
    /// What it holds.
    pub value: T,
    /// Its `writetime`.
    pub written: Timestamp,
    /// The second, since 1970, from which it is null.
    pub expires: Option<u32>,
}
