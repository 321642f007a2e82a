//! Which streams hold the writes of which times.
//!
//! A write goes to the stream set in force at its own timestamp, so a closed set still gets late
//! writes, and is read for as long as a window reaches back to it.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use pilotfish_model::{TableName, Timestamp};

use crate::database::{Database, ReadError};
use crate::entry::StreamId;
use crate::tokens::TokenRange;

/// Each set's streams, under the first timestamp that it covers.
type Sets = BTreeMap<Timestamp, Arc<[StreamId]>>;

pub(super) struct Streams {
    table: TableName,
    range: TokenRange,
    sets: Mutex<Sets>,
}

impl Streams {
    pub(super) fn new(table: TableName, range: TokenRange) -> Self {
        Self { table, range, sets: Mutex::default() }
    }

    /// Learns of new sets, and returns the time from which the earliest of them is in force.
    pub(super) async fn refresh(&self, db: &dyn Database) -> Result<Option<Timestamp>, ReadError> {
        let listed = db.stream_sets(&self.table).await?;
        let oldest = *listed.iter().min().ok_or(ReadError::NoStreams)?;
        let mut new = Sets::new();
        for opened in listed {
            if !self.sets.lock().contains_key(&opened) {
                let ids = db.streams(&self.table, opened).await?;
                if ids.is_empty() {
                    return Err(ReadError::NoStreams);
                }
                new.insert(opened, serving(self.range, ids));
            }
        }
        let earliest = new.keys().next().copied();
        let mut sets = self.sets.lock();
        sets.retain(|&opened, _| opened >= oldest);
        sets.append(&mut new);
        Ok(earliest)
    }

    /// The streams that can hold a write stamped in the window.
    pub(super) fn during(&self, window: &Range<Timestamp>, now: Timestamp) -> Vec<StreamId> {
        // Nothing is in a set before it opens, but for what the database lets be stamped ahead.
        let end = window.end.min(now + 2 * Timestamp::FUTURE_LIMIT);
        if window.is_empty() { Vec::new() } else { during(&self.sets.lock(), window.start..end) }
    }
}

/// The streams that take writes from the range. An id begins with the last token that it serves.
fn serving(range: TokenRange, mut ids: Vec<StreamId>) -> Arc<[StreamId]> {
    let last_token = |id: &StreamId| (u128::from_be_bytes(*id) >> 64) as i64;
    ids.sort_by_key(last_token);
    let mut first = i64::MIN;
    ids.retain(|id| {
        let served = TokenRange { first, last: last_token(id) };
        first = served.last.saturating_add(1);
        served.overlaps(range)
    });
    ids.into()
}

fn during(sets: &Sets, window: Range<Timestamp>) -> Vec<StreamId> {
    let mut streams = Vec::new();
    for (&opened, ids) in sets.range(..window.end).rev() {
        streams.extend_from_slice(ids);
        if opened <= window.start {
            break;
        }
    }
    // ScyllaDB documents new ids for every set. One that came twice would have a cursor that never moves.
    let mut seen = std::collections::HashSet::new();
    streams.retain(|id| seen.insert(*id));
    streams
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(last_token: i64) -> StreamId {
        (u128::from(last_token as u64) << 64 | 1).to_be_bytes()
    }

    #[test]
    fn a_window_reads_each_set_that_was_in_force_during_it() {
        let sets = [100, 200, 300].map(|opened| (Timestamp(opened), [id(opened)].into())).into();
        let read = |from, to| during(&sets, Timestamp(from)..Timestamp(to));
        assert_eq!(read(0, 100), [[0; 16]; 0]);
        assert_eq!(read(0, 101), [id(100)]);
        assert_eq!(read(199, 300), [id(200), id(100)]);
        assert_eq!(read(200, 301), [id(300), id(200)]);
    }

    #[test]
    fn a_token_range_gets_the_streams_that_serve_it() {
        let ids = [10, i64::MAX, -10, 0].map(id).to_vec();
        let range = TokenRange { first: -9, last: 1 };
        assert_eq!(*serving(range, ids.clone()), [id(0), id(10)]);
        assert_eq!(serving(TokenRange::ALL, ids).len(), 4);
    }
}
