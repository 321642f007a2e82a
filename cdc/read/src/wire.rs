//! Values as the bytes that travel. Keys must go back byte for byte, and the driver's own value
//! type would spend an enum on each component of a vector.

use pilotfish_model::PrimaryKey;
use scylla::deserialize::row::ColumnIterator;
use scylla::frame::response::result::ColumnType;
use scylla::serialize::SerializationError;
use scylla::serialize::value::SerializeValue;
use scylla::serialize::writers::{CellWriter, WrittenCellProof};

use crate::ReadError;

/// About what the database puts in a page anyway.
const PAGE_BYTES: usize = 1 << 20;

/// How many rows of this many components make a page.
pub(crate) fn page_size(dimensions: usize) -> i32 {
    (PAGE_BYTES / (4 * dimensions + 200)) as i32
}

/// A bound value that is already in its wire form.
pub(crate) struct Raw<'a>(pub(crate) &'a [u8]);

impl SerializeValue for Raw<'_> {
    fn serialize<'b>(
        &self,
        _: &ColumnType,
        writer: CellWriter<'b>,
    ) -> Result<WrittenCellProof<'b>, SerializationError> {
        writer.set_value(self.0).map_err(SerializationError::new)
    }
}

/// The columns of one row, taken in the statement's order.
pub(crate) struct Columns<'page>(pub(crate) ColumnIterator<'page, 'page>);

impl<'page> Columns<'page> {
    pub(crate) fn bytes(&mut self) -> Result<Option<&'page [u8]>, ReadError> {
        let column = self.0.next().ok_or_else(|| ReadError::malformed("a column is missing"))?;
        Ok(column.map_err(ReadError::malformed)?.slice.map(|slice| slice.as_slice()))
    }

    pub(crate) fn fixed<const N: usize>(&mut self) -> Result<Option<[u8; N]>, ReadError> {
        self.bytes()?.map(|bytes| bytes.try_into().map_err(ReadError::malformed)).transpose()
    }

    pub(crate) fn required<const N: usize>(&mut self) -> Result<[u8; N], ReadError> {
        self.fixed()?.ok_or_else(|| ReadError::malformed("a column that cannot be null is null"))
    }

    pub(crate) fn flag(&mut self) -> Result<bool, ReadError> {
        Ok(self.fixed()?.is_some_and(|[byte]| byte != 0))
    }

    /// The next `count` columns, as far as the first null.
    pub(crate) fn key(&mut self, count: usize) -> Result<PrimaryKey, ReadError> {
        let values = (0..count).map(|_| self.bytes()).collect::<Result<Vec<_>, _>>()?;
        if values.first().is_none_or(Option::is_none) {
            return Err(ReadError::malformed("a row has no partition key"));
        }
        Ok(PrimaryKey::new(values.into_iter().map_while(|value| value)))
    }
}

pub(crate) fn vector(bytes: &[u8]) -> Vec<f32> {
    bytes.as_chunks().0.iter().copied().map(f32::from_be_bytes).collect()
}
