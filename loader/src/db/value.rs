//! Values as they are bound and read.

use scylla::errors::SerializationError;
use scylla::frame::response::result::ColumnType;
use scylla::serialize::value::SerializeValue;
use scylla::serialize::writers::{CellWriter, WrittenCellProof};

/// A value's wire bytes, or null.
pub(crate) type Cell = Option<Vec<u8>>;

/// A bound value that is already serialized.
pub(crate) enum Bound<'a> {
    Value(&'a [u8]),
    Null,
    /// Leaves the cell as it is, and so writes no tombstone.
    Unset,
}

impl SerializeValue for Bound<'_> {
    fn serialize<'b>(
        &self,
        _: &ColumnType<'_>,
        writer: CellWriter<'b>,
    ) -> Result<WrittenCellProof<'b>, SerializationError> {
        match self {
            Self::Value(wire) => writer.set_value(wire).map_err(SerializationError::new),
            Self::Null => Ok(writer.set_null()),
            Self::Unset => Ok(writer.set_unset()),
        }
    }
}
