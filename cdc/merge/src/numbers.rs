//! The numbers by which one index knows its rows.
//!
//! An index takes memory for every number up to the highest, so only indexed rows get one:
//! tombstones, static cells and rows without a vector do not.

use pilotfish_model::{Numbering, RowId, heap};

use crate::row_set::Id;

const NONE: RowId = RowId(u32::MAX);

#[derive(Default)]
pub(crate) struct Numbers {
    of_row: Vec<RowId>,
    numbering: Numbering,
}

impl Numbers {
    pub(crate) fn of(&self, id: Id) -> Option<RowId> {
        self.of_row.get(id.0 as usize).copied().filter(|&number| number != NONE)
    }

    pub(crate) fn give(&mut self, id: Id) -> RowId {
        let number = RowId(self.numbering.take());
        self.assign(id, number);
        number
    }

    pub(crate) fn take_back(&mut self, id: Id) -> Option<RowId> {
        let number = self.of(id)?;
        self.assign(id, NONE);
        self.numbering.free(number.0);
        Some(number)
    }

    /// Gives a row the number that it had in a snapshot.
    pub(crate) fn restore(&mut self, id: Id, number: RowId) {
        self.numbering.claim(number.0);
        self.assign(id, number);
    }

    /// Follows a row to its new id.
    pub(crate) fn follow(&mut self, from: Id, to: Id) {
        if let Some(number) = self.of(from) {
            self.assign(from, NONE);
            self.assign(to, number);
        }
    }

    fn assign(&mut self, id: Id, number: RowId) {
        self.of_row.resize(self.of_row.len().max(id.0 as usize + 1), NONE);
        self.of_row[id.0 as usize] = number;
    }

    /// Frees the memory of the ids from `span` on, which must have no numbers.
    pub(crate) fn shrink_to(&mut self, span: usize) {
        self.of_row.truncate(span);
        self.of_row.shrink_to_fit();
    }

    /// The numbers that rows have, in ascending order.
    pub(crate) fn in_use(&self) -> Vec<RowId> {
        let mut used: Vec<_> = self.of_row.iter().copied().filter(|&it| it != NONE).collect();
        used.sort_unstable();
        used
    }

    pub(crate) fn len(&self) -> usize {
        self.numbering.len()
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        heap::of_vec(&self.of_row) + self.numbering.memory_bytes()
    }
}
