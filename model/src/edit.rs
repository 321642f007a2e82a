//! What an index is told to do, once changes have been merged by timestamp.

use std::sync::Arc;

use crate::{PrimaryKey, RowId, SmallBytes};

const NO_ROW: RowId = RowId(u32::MAX);

/// One step that brings an index in line with its table.
#[derive(Clone, Debug, PartialEq)]
pub struct Edit {
    /// The row's number in the index.
    pub row: RowId,
    /// The row's primary key.
    pub key: PrimaryKey,
    /// What the row is to hold, or `None` to take it out.
    pub put: Option<Put>,
}

impl Edit {
    /// Gives all the rows of a partition these values in their static columns, and changes nothing
    /// else. The values at other positions are ignored.
    pub fn of_statics(partition: PrimaryKey, values: Vec<Option<SmallBytes>>) -> Self {
        Self { row: NO_ROW, key: partition, put: Some(Put { values, vector: None }) }
    }

    /// Whether it was made by [`of_statics`](Self::of_statics).
    pub fn is_of_statics(&self) -> bool {
        self.row == NO_ROW
    }
}

/// What an [`Edit`] gives a row.
#[derive(Clone, Debug, PartialEq)]
pub struct Put {
    /// The wire bytes of the column of each of the store's fields, or `None` for a null. Those of
    /// static columns count only if the store has no other row of the partition.
    pub values: Vec<Option<SmallBytes>>,
    /// The row's new vector or text, or `None` to keep the one that it has.
    pub vector: Option<Indexed>,
}

/// A row's value in the indexed column.
#[derive(Clone, Debug, PartialEq)]
pub enum Indexed {
    /// For a vector index.
    Vector(Arc<[f32]>),
    /// For a full-text index.
    Text(Arc<str>),
}

impl Indexed {
    /// How much memory it holds.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Vector(vector) => size_of_val(&**vector),
            Self::Text(text) => text.len(),
        }
    }
}

impl<T: Into<Arc<[f32]>>> From<T> for Indexed {
    fn from(vector: T) -> Self {
        Self::Vector(vector.into())
    }
}
