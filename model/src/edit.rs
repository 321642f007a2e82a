//! What an index is told to do, once changes have been merged by timestamp.

use crate::{PrimaryKey, RowId, SmallBytes};

/// One step that brings an index in line with its table.
#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    /// Adds a row, or replaces what is held of it.
    Put {
        /// The row's number.
        row: RowId,
        /// The row's primary key.
        key: PrimaryKey,
        /// The wire bytes of each of the definition's value columns, or `None` for a null.
        values: Vec<Option<SmallBytes>>,
        /// `None` keeps the row's present vector.
        vector: Option<Vec<f32>>,
    },
    /// Takes a row out, if it is there.
    Remove {
        /// The row's number.
        row: RowId,
    },
}

impl Edit {
    /// The row that the edit concerns.
    pub fn row(&self) -> RowId {
        match self {
            Self::Put { row, .. } | Self::Remove { row } => *row,
        }
    }
}
