//! Turning an index's share of memory into a number of rows that it may add.

use pilotfish_merge::Rows;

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
    /// The index's places when they were last counted.
    places: u64,
    /// Places were counted since the last measurement, and the writer may not have filled them yet.
    is_growing: bool,
}

impl Meter {
    pub(super) fn new(share: Share, bytes_per_row: u64) -> Self {
        Self { share, bytes_per_row, places: 0, is_growing: false }
    }

    pub(super) fn measured(&mut self, rows: &Rows, bytes: u64) {
        let least = if std::mem::take(&mut self.is_growing) { self.share.used() } else { 0 };
        self.share.set_used(bytes.max(least));
        self.places = rows.places().0;
    }

    /// Between measurements it estimates. Places that removed rows have left cost nothing more.
    pub(super) fn room(&mut self, rows: &Rows, is_short: bool) -> Room {
        let (places, vacant) = rows.places();
        let grown = places - std::mem::replace(&mut self.places, places);
        self.is_growing |= grown > 0;
        self.share.set_used(self.share.used() + grown * self.bytes_per_row);
        let rows = vacant + self.share.room() / self.bytes_per_row;
        Room { used: self.share.used(), rows, is_short }
    }
}
