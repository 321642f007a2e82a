//! Which entries of the log have been delivered, and with which columns.

use std::collections::BTreeSet;
use std::sync::Arc;

use parking_lot::Mutex;
use pilotfish_model::{Projection, Timestamp, heap};

use crate::entry::Entry;

pub(super) struct Delivered(Mutex<State>);

struct State {
    projection: Arc<Projection>,
    entries: BTreeSet<Entry>,
}

impl Delivered {
    pub(super) fn new(projection: Arc<Projection>) -> Self {
        Self(Mutex::new(State { projection, entries: BTreeSet::new() }))
    }

    pub(super) fn projection(&self) -> Arc<Projection> {
        self.0.lock().projection.clone()
    }

    /// If the projection has new columns, the entries stamped from `since` on are due again.
    pub(super) fn follow(&self, projection: Projection, since: Timestamp) {
        let mut state = self.0.lock();
        if !has_all(&state.projection, &projection) {
            state.entries.split_off(&Entry::first_at(since));
        }
        state.projection = Arc::new(projection);
    }

    pub(super) fn memory_bytes(&self) -> usize {
        heap::of_b_tree::<Entry>(self.0.lock().entries.len())
    }

    pub(super) fn contains(&self, entry: &Entry) -> bool {
        self.0.lock().entries.contains(entry)
    }

    /// Entries that were read before a column was added do not count.
    pub(super) fn extend(&self, entries: Vec<Entry>, read_with: &Projection) {
        let mut state = self.0.lock();
        if has_all(read_with, &state.projection) {
            state.entries.extend(entries);
        }
    }

    pub(super) fn forget_before(&self, at: Timestamp) {
        let mut state = self.0.lock();
        let kept = state.entries.split_off(&Entry::first_at(at));
        let forgotten = std::mem::replace(&mut state.entries, kept);
        drop((state, forgotten));
    }
}

fn has_all(projection: &Projection, of: &Projection) -> bool {
    of.ids().all(|column| projection.contains(column))
}
