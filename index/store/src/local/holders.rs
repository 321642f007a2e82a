//! Which partitions of a local index hold the static cells of each partition of the table.
//!
//! There can be several, if the index is local to a column outside the table's partition key.

use std::collections::BTreeSet;

use parking_lot::Mutex;
use pilotfish_model::{PrimaryKey, SmallBytes, heap};

use super::Member;

/// A partition key, and the name of a partition of the index.
type Entry = (PrimaryKey, SmallBytes);

#[derive(Default)]
pub(super) struct Holders(Mutex<State>);

#[derive(Default)]
struct State {
    entries: BTreeSet<Entry>,
    /// What the keys that are too long to be inline take.
    heap_bytes: usize,
}

impl Holders {
    /// Notes that a row with this key has entered or left a partition.
    pub(super) fn update(&self, member: &Member, key: &PrimaryKey) {
        let partition = || member.partition.current();
        let Some(key) = partition().table().groups().map(|it| it.partition_of(key)) else { return };
        // Looked up under the lock, so that the last to come here sees every change.
        let mut state = self.0.lock();
        let is_held = partition().table().groups().is_some_and(|it| it.find(&key).is_some());
        let (bytes, entry) = (key.packed().heap_bytes(), (key, member.name.clone()));
        if is_held && state.entries.insert(entry.clone()) {
            state.heap_bytes += bytes;
        } else if !is_held && state.entries.remove(&entry) {
            state.heap_bytes -= bytes;
        }
    }

    /// The names of the partitions that hold rows with this partition key.
    pub(super) fn of(&self, partition: &PrimaryKey) -> Vec<SmallBytes> {
        let state = self.0.lock();
        let entries = state.entries.range((partition.clone(), SmallBytes::default())..);
        entries.take_while(|(key, _)| key == partition).map(|(_, name)| name.clone()).collect()
    }

    pub(super) fn clear(&self) {
        *self.0.lock() = State::default();
    }

    pub(super) fn memory_bytes(&self) -> usize {
        let state = self.0.lock();
        heap::of_b_tree::<Entry>(state.entries.len()) + state.heap_bytes
    }
}
