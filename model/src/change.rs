//! What is learnt about a table: changes from its log, and observations from reading it.

use crate::{
    ColumnId, Embedding, IndexOptions, Indexed, Moment, PrimaryKey, Rejection, SmallBytes, Text,
    Timestamp,
};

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
        /// Each followed column that the write names, and its new value or `None` for a null. A
        /// multi-cell column loses the elements stamped earlier, but not those stamped the same.
        cells: Vec<(ColumnId, Option<Value>)>,
        /// The seconds that the cells set here live, counted from their arrival.
        ttl: Option<u32>,
    },
    /// Elements of these multi-cell columns were added or removed, and the others left as they were.
    Patch(Vec<ColumnId>),
    /// The row changed, but the log does not say how.
    Touch,
    /// The row was deleted.
    DeleteRow,
    /// The partition was deleted, static cells included.
    DeletePartition,
    /// The partition's rows between two bounds, in clustering order, were deleted.
    DeleteRange {
        /// The bound that comes first in clustering order.
        start: Bound,
        /// The bound that comes last in clustering order.
        end: Bound,
    },
}

/// What a cell holds.
#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    /// The wire bytes of any column that is not [digested](crate::Column::is_digested).
    Bytes(SmallBytes),
    /// A vector of floats.
    Embedding(Embedding),
    /// The text of a column that is read for a full-text index.
    Text(Text),
}

impl Value {
    /// What an index on its column takes of it.
    pub fn indexed(&self) -> Option<Indexed> {
        match self {
            Self::Bytes(_) => None,
            Self::Embedding(embedding) => Some(Indexed::Vector(embedding.components().clone())),
            Self::Text(text) => Some(Indexed::Text(text.text().clone())),
        }
    }

    /// Why an index with these options cannot hold it, if it cannot.
    pub fn rejection(&self, options: &IndexOptions) -> Option<Rejection> {
        if let Self::Embedding(embedding) = self { embedding.rejection(options) } else { None }
    }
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
    /// Each column that was read, in ascending order, and its cell or `None` for a null.
    pub cells: Vec<(ColumnId, Option<LiveCell>)>,
}

impl Observation {
    /// A column's cell, unless it was null or was not read.
    pub fn cell(&self, column: ColumnId) -> Option<&LiveCell> {
        self.cells.iter().find(|(read, _)| *read == column)?.1.as_ref()
    }

    /// Whether every column that was read is null.
    pub fn is_blank(&self) -> bool {
        self.cells.iter().all(|(_, cell)| cell.is_none())
    }
}

/// A cell that was not null when it was read.
#[derive(Clone, Debug, PartialEq)]
pub struct LiveCell {
    /// What the cell holds, or `None` if the read fetched only its times.
    pub value: Option<Value>,
    /// The cell's `writetime`; in a multi-cell column, the latest.
    pub written: Timestamp,
    /// The second, since 1970, from which the cell is null; in a multi-cell column, the first.
    pub expires: Option<u32>,
}
