//! From the bytes of a page to keys and values.

use std::slice;
use std::sync::Arc;

use bytes::Bytes;
use pilotfish_model::{
    Column, Embedding, PrimaryKey, Projection, Text, Value, collection_elements,
};

use crate::database::ReadError;
use crate::page::Page;

/// About what the database puts in a page anyway.
const PAGE_BYTES: usize = 1 << 20;

/// What a text that is searched is taken to have: a passage.
const TEXT_BYTES: usize = 2 << 10;

/// How many rows with these columns make a page.
pub(crate) fn page_size(projection: &Projection) -> u32 {
    let bytes = |(_, column): &(_, Column)| match column.dimensions() {
        Some(dimensions) => 4 * dimensions,
        None => TEXT_BYTES * usize::from(column.is_searched_text),
    };
    (PAGE_BYTES / (projection.columns.iter().map(bytes).sum::<usize>() + 200)).max(1) as u32
}

pub(crate) fn rows(page: &Page) -> impl Iterator<Item = Columns<'_>> {
    page.cells.chunks(page.width.max(1)).map(|row| Columns(row.iter()))
}

/// The columns of one row, taken in the statement's order.
#[derive(Clone)]
pub(crate) struct Columns<'page>(slice::Iter<'page, Option<Bytes>>);

impl<'page> Columns<'page> {
    pub(crate) fn bytes(&mut self) -> Result<Option<&'page [u8]>, ReadError> {
        Ok(self.0.next().ok_or_else(|| ReadError::malformed("a column is missing"))?.as_deref())
    }

    pub(crate) fn fixed<const N: usize>(&mut self) -> Result<Option<[u8; N]>, ReadError> {
        self.bytes()?.map(|bytes| bytes.try_into().map_err(ReadError::malformed)).transpose()
    }

    /// Those elements of a list that are not null.
    pub(crate) fn each_fixed<const N: usize>(&mut self) -> Result<Vec<[u8; N]>, ReadError> {
        let elements = self.bytes()?.map_or(Some(Vec::new()), collection_elements);
        let elements = elements.ok_or_else(|| ReadError::malformed("a list is cut short"))?;
        elements
            .into_iter()
            .flatten()
            .map(|it| it.try_into().map_err(ReadError::malformed))
            .collect()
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

pub(crate) fn value(column: &Column, wire: &[u8]) -> Value {
    if column.is_searched_text {
        return Value::Text(Text::new(wire));
    }
    if column.dimensions().is_none() {
        return Value::Bytes(wire.into());
    }
    let components = wire.as_chunks().0.iter().copied().map(f32::from_be_bytes);
    Value::Embedding(Embedding::new(components.collect::<Arc<[f32]>>()))
}
