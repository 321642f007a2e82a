//! What an index is told to do, once changes have been merged by timestamp.

use std::sync::Arc;

use crate::{PrimaryKey, RowId, SmallBytes};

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

/// What an [`Edit`] gives a row.
#[derive(Clone, Debug, PartialEq)]
pub struct Put {
    /// The wire bytes of the column of each of the store's fields, or `None` for a null.
    pub values: Vec<Option<SmallBytes>>,
    /// The row's new vector, or `None` to keep the one that it has.
    pub vector: Option<Arc<[f32]>>,
}
