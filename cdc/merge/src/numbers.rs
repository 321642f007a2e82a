//! The numbers by which one index knows its rows.
//!
//! An index takes memory for every number up to the highest, so only indexed rows get one:
//! tombstones, static cells and rows without a vector do not.

use pilotfish_model::RowId;

use crate::row_set::Id;

const NONE: RowId = RowId(u32::MAX);

#[derive(Default)]
pub(crate) struct Numbers {
    of_row: Vec<RowId>,
    vacant: Vec<RowId>,
    /// One more than the highest number ever given.
    span: u32,
}

impl Numbers {
    pub(crate) fn of(&self, id: Id) -> Option<RowId> {
        self.of_row.get(id.0 as usize).copied().filter(|&number| number != NONE)
    }

    pub(crate) fn give(&mut self, id: Id) -> RowId {
        let number = self.vacant.pop().unwrap_or(RowId(self.span));
        self.set(id, number);
        number
    }

    pub(crate) fn take_back(&mut self, id: Id) -> Option<RowId> {
        let number = self.of(id)?;
        self.of_row[id.0 as usize] = NONE;
        self.vacant.push(number);
        Some(number)
    }

    /// Gives a row the number that it had in a snapshot. [`find_vacancies`](Self::find_vacancies) must follow.
    pub(crate) fn set(&mut self, id: Id, number: RowId) {
        self.of_row.resize(self.of_row.len().max(id.0 as usize + 1), NONE);
        self.of_row[id.0 as usize] = number;
        self.span = self.span.max(number.0.saturating_add(1));
    }

    pub(crate) fn find_vacancies(&mut self) {
        let used = self.in_use();
        let numbers = (0..self.span).rev().map(RowId);
        self.vacant = numbers.filter(|number| used.binary_search(number).is_err()).collect();
    }

    /// The numbers that rows have, in ascending order.
    pub(crate) fn in_use(&self) -> Vec<RowId> {
        let mut used: Vec<_> = self.of_row.iter().copied().filter(|&it| it != NONE).collect();
        used.sort_unstable();
        used
    }

    pub(crate) fn span(&self) -> u32 {
        self.span
    }

    pub(crate) fn vacancies(&self) -> usize {
        self.vacant.len()
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        size_of_val(&*self.of_row) + size_of_val(&*self.vacant)
    }
}
