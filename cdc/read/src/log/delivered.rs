//! Which entries of the log have been delivered, and with which columns.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;
use pilotfish_model::{Projection, Timestamp, heap};

use crate::entry::{Entry, StreamId};

pub(super) struct Delivered(Mutex<State>);

struct State {
    projection: Arc<Projection>,
    /// Each stream's entries, with how many rows each has.
    streams: BTreeMap<StreamId, BTreeMap<Entry, u32>>,
}

impl Delivered {
    pub(super) fn new(projection: Arc<Projection>) -> Self {
        Self(Mutex::new(State { projection, streams: BTreeMap::new() }))
    }

    pub(super) fn projection(&self) -> Arc<Projection> {
        self.0.lock().projection.clone()
    }

    /// If the projection has new columns, the entries stamped from `since` on are due again.
    pub(super) fn follow(&self, projection: Projection, since: Timestamp) {
        let mut state = self.0.lock();
        if !has_all(&state.projection, &projection) {
            state.streams.values_mut().for_each(|it| _ = it.split_off(&Entry::first_at(since)));
        }
        state.projection = Arc::new(projection);
    }

    pub(super) fn memory_bytes(&self) -> usize {
        let streams = &self.0.lock().streams;
        streams.values().map(|entries| heap::of_b_tree::<(Entry, u32)>(entries.len())).sum()
    }

    pub(super) fn contains(&self, entry: &Entry) -> bool {
        self.0.lock().streams.get(&entry.stream).is_some_and(|it| it.contains_key(entry))
    }

    /// How many rows of a stream have been delivered from a window. It counts at most `enough` entries.
    pub(super) fn rows(&self, stream: &StreamId, window: &Range<Timestamp>, enough: u32) -> u32 {
        let state = self.0.lock();
        let Some(entries) = state.streams.get(stream).filter(|_| !window.is_empty()) else {
            return 0;
        };
        let within = entries.range(Entry::first_at(window.start)..Entry::first_at(window.end));
        within.take(enough as usize).fold(0, |sum, (_, &rows)| rows.saturating_add(sum))
    }

    /// Takes entries with their numbers of rows. Those read before a column was added do not count.
    pub(super) fn extend(&self, entries: Vec<(Entry, u32)>, read_with: &Projection) {
        let mut state = self.0.lock();
        if has_all(read_with, &state.projection) {
            for (entry, rows) in entries {
                state.streams.entry(entry.stream).or_default().insert(entry, rows);
            }
        }
    }

    /// Takes one entry, and returns whether this call is what made it count as delivered.
    pub(super) fn claim(&self, entry: Entry, read_with: &Projection) -> bool {
        let mut state = self.0.lock();
        has_all(read_with, &state.projection)
            && state.streams.entry(entry.stream).or_default().insert(entry, 1).is_none()
    }

    pub(super) fn forget_before(&self, at: Timestamp) {
        // Freed once the lock is released.
        let mut forgotten = Vec::new();
        self.0.lock().streams.retain(|_, entries| {
            let kept = entries.split_off(&Entry::first_at(at));
            forgotten.push(std::mem::replace(entries, kept));
            !entries.is_empty()
        });
    }
}

fn has_all(projection: &Projection, of: &Projection) -> bool {
    of.ids().all(|column| projection.contains(column))
}
