//! Turning a graph's share of memory into a number of rows that it may add.

use crate::memory::Share;

pub(super) struct Meter {
    share: Share,
    bytes_per_row: u64,
    /// The graph's slots when they were last counted.
    slots: u64,
    /// Slots were counted since the last measurement, and the writer may not have filled them yet.
    is_growing: bool,
}

impl Meter {
    pub(super) fn new(share: Share, bytes_per_row: u64) -> Self {
        Self { share, bytes_per_row, slots: 0, is_growing: false }
    }

    /// Takes a measurement in place of the estimates, unless edits that will add to it still wait.
    pub(super) fn measured(&mut self, bytes: u64, slots: u64, has_backlog: bool) {
        let least = if self.is_growing { self.share.used() } else { 0 };
        self.share.set_used(bytes.max(least));
        self.is_growing &= has_backlog;
        self.slots = slots;
    }

    /// How many more rows fit, by estimate. Slots that removed rows have left cost nothing more.
    pub(super) fn room(&mut self, (slots, vacant): (u64, u64), is_first_build: bool) -> u64 {
        let grown = slots.saturating_sub(std::mem::replace(&mut self.slots, slots));
        self.is_growing |= grown > 0;
        self.share.set_used(self.share.used() + grown * self.bytes_per_row);
        let bytes =
            if is_first_build { self.share.room_for_first_build() } else { self.share.room() };
        vacant + bytes / self.bytes_per_row
    }

    pub(super) fn used(&self) -> u64 {
        self.share.used()
    }
}
