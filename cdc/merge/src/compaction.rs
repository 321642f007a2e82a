//! Giving back the memory of rows that are gone, by moving the others to the lowest ids.

use pilotfish_model::Moment;

use crate::row_set::Id;
use crate::rows::Rows;

/// A step moves at most this many rows, so that merging waits a few milliseconds.
const STEP_ROWS: usize = 8192;

impl Rows {
    /// Takes a step of compaction, if over half of the memory for rows is unused. Returns whether
    /// there is more to do.
    pub fn compact(&mut self, now: Moment) -> bool {
        // An export goes through the ids in order, and would miss a row that moved behind it.
        let is_exporting = self.subscriptions.values().any(|it| it.export.is_some());
        if is_exporting || 2 * self.table.len() >= self.table.capacity() {
            return false;
        }
        for _ in 0..STEP_ROWS {
            if self.table.len() == self.table.span() as usize {
                self.shrink();
                return false;
            }
            self.renumber(Id(self.table.span() - 1), now);
        }
        true
    }

    fn renumber(&mut self, from: Id, now: Moment) {
        let to = self.table.renumber(from);
        if let Some(deadline) = self.table.deadline(to) {
            self.deadlines.remove(&(deadline, from));
            self.deadlines.insert((deadline, to));
        }
        if self.table.is_blank(to) {
            self.graveyard.push_back((now, to));
        }
        self.rereads.follow(from, to);
        self.passes.values_mut().for_each(|pass| pass.met.follow(from, to));
        self.subscriptions.values_mut().for_each(|subscription| subscription.follow(from, to));
    }

    /// Frees the memory of the ids above those in use.
    pub(crate) fn shrink(&mut self) {
        self.table.shrink();
        let span = self.table.span() as usize;
        self.subscriptions.values_mut().for_each(|it| it.numbers.shrink_to(span));
    }
}
