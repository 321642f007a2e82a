//! What the rows of a log entry did to the elements of multi-cell columns.

use pilotfish_model::{Column, ColumnId, CqlType, Value, list_of_values};

use crate::database::ReadError;
use crate::decode::Columns;

/// What one row of the log did to one multi-cell column.
#[derive(Clone, Debug)]
pub(super) struct ElementWrite {
    pub(super) column: ColumnId,
    /// Every earlier element was deleted.
    clears: bool,
    /// The elements that were written, as a read of the table would give just those.
    added: Option<Value>,
    /// Some elements were deleted by key.
    removes: bool,
}

impl ElementWrite {
    /// Reads the log's three columns for one of the table's. `None` if the row leaves it alone.
    pub(super) fn read(
        id: ColumnId,
        column: &Column,
        columns: &mut Columns,
    ) -> Result<Option<Self>, ReadError> {
        let added = match (columns.bytes()?, &column.cql_type) {
            // A list is logged as a map from its elements' hidden keys.
            (Some(map), CqlType::List(_)) => {
                let list = list_of_values(map);
                Some(list.ok_or_else(|| ReadError::malformed("a list is cut short"))?[..].into())
            }
            (wire, _) => wire.map(Into::into),
        };
        let (clears, removes) = (columns.flag()?, columns.bytes()?.is_some());
        let write = Self { column: id, clears, added: added.map(Value::Bytes), removes };
        Ok((clears || removes || write.added.is_some()).then_some(write))
    }

    /// The column's whole new value, or `None` if that depends on what it held.
    pub(super) fn into_overwrite(self) -> Option<Option<Value>> {
        (self.clears && !self.removes).then_some(self.added)
    }

    /// Whether it only deletes every earlier element.
    pub(super) fn only_clears(&self) -> bool {
        self.clears && self.added.is_none() && !self.removes
    }

    /// Makes it also do what a write that [only clears](Self::only_clears) its column did.
    pub(super) fn clear_first(&mut self) {
        self.clears = true;
    }
}
