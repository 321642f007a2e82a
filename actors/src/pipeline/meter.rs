//! Turning an index's share of memory into a number of rows that it may add.

use crate::memory::Share;

/// How an index stands with the memory limit.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Room {
    /// The bytes that it takes.
    pub(super) used: u64,
    /// How many more rows fit.
    pub(super) rows: u64,
    /// A row has been turned away, and no scan has begun since.
    pub(super) is_short: bool,
}

pub(super) struct Meter {
    share: Share,
    bytes_per_row: u64,
    /// Places that removed rows have left. They are used again, and cost nothing more.
    vacant: u64,
    /// Rows were counted since the last measurement, and the writer may not have added them yet.
    is_growing: bool,
}

impl Meter {
    pub(super) fn new(share: Share, bytes_per_row: u64) -> Self {
        Self { share, bytes_per_row, vacant: 0, is_growing: false }
    }

    /// Keeps an estimate between measurements.
    pub(super) fn count(&mut self, inserts: u64, removes: u64) {
        let grown = inserts.saturating_sub(self.vacant + removes);
        self.is_growing |= grown > 0;
        self.vacant = self.vacant + removes + grown - inserts;
        self.share.set_used(self.share.used() + grown * self.bytes_per_row);
    }

    pub(super) fn measured(&mut self, bytes: u64) {
        let least = if std::mem::take(&mut self.is_growing) { self.share.used() } else { 0 };
        self.share.set_used(bytes.max(least));
    }

    pub(super) fn room(&self, is_short: bool) -> Room {
        let rows = self.vacant + self.share.room() / self.bytes_per_row;
        Room { used: self.share.used(), rows, is_short }
    }
}
