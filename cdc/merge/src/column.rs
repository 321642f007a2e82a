//! The cells of one followed column, by row.

use std::num::NonZeroU32;

use pilotfish_model::{Column, Moment, SmallBytes, Timestamp, heap};

use crate::cell::{Cell, Content, Shape};
use crate::row_set::{Id, RowSet};

/// Which logged writes to a column can be believed.
#[derive(Clone, Copy)]
pub(crate) enum Trust {
    /// None, since the column's first scan has not begun. That scan will show the effect of the
    /// writes stamped before `since`, so they need not even be re-read.
    Joining { since: Timestamp },
    /// Those stamped after this. No delete that late was missed, and no such write was truncated.
    After(Timestamp),
}

/// The part of a cell that has a fixed size.
#[derive(Clone, Copy)]
pub(crate) struct Header {
    pub(crate) written: Timestamp,
    pub(crate) learnt: Moment,
    pub(crate) expires: Option<NonZeroU32>,
    /// `None` for a null. Otherwise an embedding's digest, or any number if the value is bytes.
    digest: Option<NonZeroU32>,
}

impl Header {
    const UNKNOWN: Self =
        Self { written: Timestamp::MIN, learnt: Moment(0), expires: None, digest: None };

    pub(crate) fn is_live(self) -> bool {
        self.digest.is_some()
    }

    /// Whether neither a value nor a tombstone has been learnt.
    pub(crate) fn is_unknown(self) -> bool {
        self.written == Timestamp::MIN && !self.is_live()
    }
}

pub(crate) struct ColumnCells {
    pub(crate) column: Column,
    pub(crate) trust: Trust,
    /// Rows past the end are unknown.
    headers: Vec<Header>,
    /// Empty for a column that is digested.
    values: Vec<SmallBytes>,
    /// The rows whose cells are [`Shape::Mixed`].
    mixed: RowSet,
    /// The rows whose cells [may outlast](Cell::may_outlast) their expiry.
    may_outlast: RowSet,
    /// What the values that are too long to be inline take.
    heap_bytes: usize,
}

impl ColumnCells {
    pub(crate) fn new(column: Column, trust: Trust) -> Self {
        let (headers, values, mixed, may_outlast) = Default::default();
        Self { column, trust, headers, values, mixed, may_outlast, heap_bytes: 0 }
    }

    /// The timestamp up to which a logged change to this column proves nothing.
    pub(crate) fn floor(&self) -> Timestamp {
        match self.trust {
            Trust::Joining { .. } => Timestamp::MAX,
            Trust::After(floor) => floor,
        }
    }

    pub(crate) fn header(&self, id: Id) -> Header {
        self.headers.get(id.0 as usize).copied().unwrap_or(Header::UNKNOWN)
    }

    /// A row's value, unless it is null or digested.
    pub(crate) fn bytes(&self, id: Id) -> Option<&SmallBytes> {
        self.values.get(id.0 as usize).filter(|_| self.header(id).is_live())
    }

    pub(crate) fn get(&self, id: Id) -> Cell {
        let Header { written, learnt, expires, digest } = self.header(id);
        let value = self.bytes(id).cloned().map(Content::Bytes).or(digest.map(Content::Digest));
        let shape = match self.column.is_multi_cell {
            false => Shape::Single,
            true if self.mixed.contains(id) => Shape::Mixed,
            true => Shape::Uniform,
        };
        Cell { value, expires, may_outlast: self.may_outlast(id), written, learnt, shape }
    }

    pub(crate) fn may_outlast(&self, id: Id) -> bool {
        self.may_outlast.contains(id)
    }

    pub(crate) fn set(&mut self, id: Id, cell: Cell) {
        let Cell { value, expires, may_outlast, written, learnt, shape } = cell;
        self.mixed.set(id, shape == Shape::Mixed);
        self.may_outlast.set(id, may_outlast);
        let at = id.0 as usize;
        if self.headers.len() <= at {
            self.headers.resize(at + 1, Header::UNKNOWN);
        }
        let (digest, bytes) = match value {
            Some(Content::Bytes(bytes)) => {
                self.values.resize(self.headers.len(), SmallBytes::default());
                (Some(NonZeroU32::MIN), bytes)
            }
            Some(Content::Digest(digest)) => (Some(digest), SmallBytes::default()),
            None => (None, SmallBytes::default()),
        };
        self.headers[at] = Header { written, learnt, expires, digest };
        if let Some(kept) = self.values.get_mut(at) {
            self.heap_bytes = self.heap_bytes + bytes.heap_bytes() - kept.heap_bytes();
            *kept = bytes;
        }
    }

    pub(crate) fn update<T>(&mut self, id: Id, change: impl FnOnce(&mut Cell) -> T) -> T {
        let mut cell = self.get(id);
        let outcome = change(&mut cell);
        self.set(id, cell);
        outcome
    }

    /// Frees the cells from `span` on, which must all be unknown.
    pub(crate) fn shrink_to(&mut self, span: usize) {
        self.headers.truncate(span);
        self.headers.shrink_to_fit();
        self.values.truncate(span);
        self.values.shrink_to_fit();
    }

    /// What a cell of the column takes, if its value is short.
    pub(crate) fn bytes_per_row(column: &Column) -> usize {
        size_of::<Header>() + if column.is_digested() { 0 } else { size_of::<SmallBytes>() }
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        heap::of_vec(&self.headers) + heap::of_vec(&self.values) + self.heap_bytes
    }
}

#[cfg(test)]
mod tests {
    use pilotfish_model::PrimaryKey;

    use super::*;

    #[test]
    fn a_row_with_a_short_key_takes_48_bytes() {
        assert_eq!(size_of::<PrimaryKey>() + size_of::<Header>(), 48);
    }
}
