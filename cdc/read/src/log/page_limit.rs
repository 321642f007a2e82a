//! How many rows of the log are asked for at a time.

use std::time::Duration;

use parking_lot::Mutex;
use pilotfish_model::Moment;

/// Pages stay small for this long after a failure, so that full ones are seldom tried in vain.
const CAUTION: Duration = Duration::from_mins(10);

/// Halves the pages each time that the database refuses one. It may have a limit on the size of an
/// answer, which it would hold against the same page for ever.
#[derive(Default)]
pub(super) struct PageLimit(Mutex<Option<(u32, Moment)>>);

impl PageLimit {
    /// The size to ask for in place of the usual one.
    pub(super) fn of(&self, usual: u32, now: Moment) -> u32 {
        let mut limit = self.0.lock();
        limit.take_if(|(_, since)| now.since(*since) > CAUTION);
        limit.map_or(usual, |(rows, _)| rows.min(usual))
    }

    /// Notes that the database refused a page of this many rows for its size.
    pub(super) fn refused(&self, rows: u32, now: Moment) {
        *self.0.lock() = Some((rows.div_ceil(2), now));
    }
}
