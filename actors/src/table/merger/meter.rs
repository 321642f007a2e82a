//! Turning a graph's share of memory into a number of rows that it may add.

use crate::memory::Share;

pub(super) struct Meter {
    share: Share,
    bytes_per_row: u64,
    /// A row can take the slot of any removed one. In a local index it must be of its partition.
    reuses_slots: bool,
    /// The memory that the graph took when it was last measured, and how many rows that holds.
    measured: (u64, u64),
}

impl Meter {
    pub(super) fn new(share: Share, bytes_per_row: u64, reuses_slots: bool) -> Self {
        Self { share, bytes_per_row, reuses_slots, measured: (0, 0) }
    }

    pub(super) fn measure(&mut self, bytes: u64, capacity: u64) {
        self.measured = (bytes, capacity);
    }

    pub(super) fn measured_bytes(&self) -> u64 {
        self.measured.0
    }

    /// How many more rows fit, beside the `held` ones that the graph has or is about to get.
    pub(super) fn room(&mut self, held: u64, is_first_build: bool) -> u64 {
        let (bytes, capacity) = self.measured;
        self.share.set_used(bytes + held.saturating_sub(capacity) * self.bytes_per_row);
        let vacant = if self.reuses_slots { capacity.saturating_sub(held) } else { 0 };
        let free =
            if is_first_build { self.share.room_for_first_build() } else { self.share.room() };
        vacant + free / self.bytes_per_row
    }

    /// The graph has all its rows, so what was set aside for it and is not used is free again.
    pub(super) fn settle(&mut self) {
        self.share.end_reservation();
    }

    pub(super) fn used(&self) -> u64 {
        self.share.used()
    }
}
