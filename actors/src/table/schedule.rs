//! Which streams a poll reads, when the budget does not allow it to read them all.
//!
//! The mean delay of a write is least if each stream is polled as often as the square root of its
//! rate of writes. A stream's rate is taken to be its own recent one plus the mean of all, since a
//! few writes say little. So no stream waits more than about 1.4 times as long as if all took turns.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use pilotfish_model::{Moment, Now, Timestamp};
use pilotfish_read::{Found, StreamId};

use crate::polling::BUSY_PERIOD;

/// A write counts for half as much after this long.
const HALF_LIFE: Duration = Duration::from_secs(4);

struct Stream {
    /// The time up to which it has been read.
    cursor: Timestamp,
    /// Where the window of its last poll began.
    polled_from: Timestamp,
    /// Its writes, each weighed by how recent it is.
    writes: f32,
}

/// Streams that one window serves.
pub(super) struct Batch {
    pub(super) streams: Vec<StreamId>,
    /// The time up to which all of them have been read.
    pub(super) cursor: Timestamp,
}

pub(super) struct Schedule {
    ids: Vec<StreamId>,
    /// In the order of `ids`.
    streams: Vec<Stream>,
    positions: HashMap<StreamId, usize>,
    /// The time up to which every stream has been read.
    cursor: Timestamp,
    /// The reads that have been earned and not yet made. Below zero, a debt.
    allowance: f64,
    updated: Moment,
}

impl Schedule {
    /// For a log that is to be read from `cursor` on.
    pub(super) fn new(cursor: Timestamp) -> Self {
        let (ids, streams, positions, allowance, updated) = Default::default();
        Self { ids, streams, positions, cursor, allowance, updated }
    }

    /// The time up to which every stream has been read.
    pub(super) fn cursor(&self) -> Timestamp {
        self.cursor
    }

    /// The earliest time at which a stream's last poll began.
    pub(super) fn polled_from(&self) -> Timestamp {
        self.streams.iter().map(|stream| stream.polled_from).min().unwrap_or(self.cursor)
    }

    /// Has every stream read from this time on.
    pub(super) fn move_to(&mut self, cursor: Timestamp) {
        self.cursor = cursor;
        self.streams.iter_mut().for_each(|stream| stream.cursor = cursor);
    }

    /// Takes the streams that are now to be polled, and the reads earned at `rate` a second. At most
    /// one read of each stream is saved up, so that no pause is followed by a burst.
    pub(super) fn update(&mut self, ids: Vec<StreamId>, rate: f64, now: Now) {
        if ids != self.ids {
            let (cursor, polled_from) = (self.cursor, self.polled_from());
            let mut old: HashMap<_, _> = self.ids.iter().zip(self.streams.drain(..)).collect();
            let stream = |id| old.remove(id).unwrap_or(Stream { cursor, polled_from, writes: 0.0 });
            self.streams = ids.iter().map(stream).collect();
            self.positions = ids.iter().copied().zip(0..).collect();
            self.ids = ids;
        }
        let passed = now.moment.since(std::mem::replace(&mut self.updated, now.moment));
        self.allowance = (self.allowance + rate * passed.as_secs_f64()).min(self.ids.len() as f64);
        let kept = 0.5_f32.powf(passed.div_duration_f32(HALF_LIFE));
        for stream in &mut self.streams {
            stream.writes *= kept;
            // After the wall clock is set back, it would otherwise not seem to wait at all.
            stream.cursor = stream.cursor.min(now.wall);
        }
    }

    /// Every stream, whatever the budget. It takes the place of the reads that were saved up.
    pub(super) fn all(&mut self) -> Batch {
        self.allowance = self.allowance.min(0.0);
        Batch { streams: self.ids.clone(), cursor: self.cursor }
    }

    /// The most urgent streams that the budget allows. Those of one batch have waited about equally
    /// long, or a busy stream's rows would be fetched again for the sake of a quiet one.
    pub(super) fn due(&self, now: Now) -> Vec<Batch> {
        if self.ids.is_empty() {
            // No set is open yet, which reading nothing shows to be so until now.
            return vec![Batch { streams: Vec::new(), cursor: self.cursor }];
        }
        let waited = |stream: &Stream| now.wall.since(stream.cursor);
        let mean = self.streams.iter().map(|it| it.writes).sum::<f32>() / self.ids.len() as f32;
        let urgency = |it: &Stream| waited(it).as_secs_f32() * (it.writes + mean + 1.0).sqrt();
        let mut due: Vec<(f32, usize)> = self.streams.iter().map(urgency).zip(0..).collect();
        let affordable = self.allowance as usize;
        if affordable < due.len() {
            due.select_nth_unstable_by(affordable, |one, other| other.0.total_cmp(&one.0));
            due.truncate(affordable);
        }
        let mut batches = BTreeMap::new();
        for (_, position) in due {
            let stream = &self.streams[position];
            let periods = waited(stream).div_duration_f32(BUSY_PERIOD) as u64;
            let empty = Batch { streams: Vec::new(), cursor: Timestamp::MAX };
            let batch = batches.entry(periods.max(1).ilog(4)).or_insert(empty);
            batch.streams.push(self.ids[position]);
            batch.cursor = batch.cursor.min(stream.cursor);
        }
        batches.into_values().collect()
    }

    /// Takes these reads out of the budget.
    pub(super) fn spend(&mut self, reads: usize) {
        self.allowance -= reads as f64;
    }

    /// Notes that these streams were read from `from` to `until`, and what was found in them.
    pub(super) fn polled(
        &mut self,
        ids: &[StreamId],
        from: Timestamp,
        until: Timestamp,
        found: &Found,
    ) {
        for id in ids {
            let stream = &mut self.streams[self.positions[id]];
            (stream.polled_from, stream.cursor) = (from, until);
        }
        for (id, entries) in &found.written {
            if let Some(&position) = self.positions.get(id) {
                self.streams[position].writes += *entries as f32;
            }
        }
        self.cursor = self.streams.iter().map(|stream| stream.cursor).min().unwrap_or(until);
    }
}
