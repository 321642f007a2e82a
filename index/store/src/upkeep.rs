//! The work that edits leave for later: repairing graphs, and compacting partitions.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use pilotfish_model::SmallBytes;
use pilotfish_vector::IndexError;

use crate::compacting::{Compacting, Policy, Step};
use crate::local;
use crate::partition::Partition;
use crate::row::Row;
use crate::store::{Partitions, Store};
use crate::yielding::yield_to_searches;

/// A partition is compacted once half of it is vacant, so that costs at most an insert for each
/// removal.
const VACANT_EIGHTHS: usize = 4;

/// Short of memory, it is worth seven inserts to free a row's.
const VACANT_EIGHTHS_IF_SHORT: usize = 1;

/// Replaced partitions are freed together once they take this much, or upkeep is done. Freed one by
/// one, their blocks would go to the next copy, and the pages around those could never be returned.
const RETIRED_BYTES: usize = 8 << 20;

/// The partitions that may need upkeep, by name. A global store's only one has the empty name.
#[derive(Default)]
pub(crate) struct Agenda(Mutex<Due>);

#[derive(Default)]
struct Due {
    order: VecDeque<SmallBytes>,
    /// How often each has been added, which tells whether that happened during a step.
    additions: HashMap<SmallBytes, u64>,
    is_short_of_memory: bool,
    /// Partitions that their copies have replaced, and the memory that they take.
    retired: (Vec<Arc<Partition>>, usize),
}

impl Due {
    fn add(&mut self, name: &SmallBytes) {
        *self.additions.entry(name.clone()).or_insert_with(|| {
            self.order.push_back(name.clone());
            0
        }) += 1;
    }
}

impl Agenda {
    pub(crate) fn note_removal(&self, name: &SmallBytes, partition: &Compacting) {
        if !partition.current().is_small() {
            self.0.lock().add(name);
        }
    }

    /// Puts a row in a partition, and notes any upkeep that this makes due.
    pub(crate) fn put(
        &self,
        (name, partition): (&SmallBytes, &Compacting),
        number: u32,
        row: &Row,
        vector: Option<&Arc<[f32]>>,
    ) -> Result<(), IndexError> {
        if partition.put(number, row, vector)? {
            self.0.lock().add(name);
        }
        Ok(())
    }

    fn retire(&self, partition: Arc<Partition>) {
        let (bytes, mut due) = (partition.memory_bytes(), self.0.lock());
        due.retired.0.push(partition);
        due.retired.1 += bytes;
        let freed = (due.retired.1 >= RETIRED_BYTES).then(|| std::mem::take(&mut due.retired));
        drop((due, freed));
    }

    /// The partition whose turn it is, its count of additions, and how vacant it must be.
    fn first(&self) -> Option<(SmallBytes, u64, usize)> {
        let due = self.0.lock();
        let eighths = if due.is_short_of_memory { VACANT_EIGHTHS_IF_SHORT } else { VACANT_EIGHTHS };
        due.order.front().map(|name| (name.clone(), due.additions[name], eighths))
    }

    /// A compaction keeps its turn, so that there are few copies at a time. Repairs take turns.
    fn note_step(&self, name: &SmallBytes, additions: u64, step: Step) {
        let mut due = self.0.lock();
        if step != Step::Nothing {
            due.add(name);
        }
        if step == Step::Compacted || due.order.front() != Some(name) {
            return;
        }
        if due.additions[name] != additions {
            return due.order.rotate_left(1);
        }
        due.order.pop_front();
        due.additions.remove(name);
        if due.order.is_empty() {
            *due = Due::default();
        }
    }
}

impl Store {
    /// Whether [`tend`](Self::tend) may have something to do.
    pub fn needs_upkeep(&self) -> bool {
        !self.agenda.0.lock().order.is_empty()
    }

    /// Does about a row's worth of the work that edits have left. Any number of threads may do
    /// so at once, beside edits and searches. A compaction begins only if its copy fits in `room`.
    pub fn tend(&self, room: usize) -> Result<(), IndexError> {
        let Some((name, additions, vacant_eighths)) = self.agenda.first() else { return Ok(()) };
        let (layout, policy) = (self.layout.read(), Policy { vacant_eighths, room });
        let step = match &self.partitions {
            Partitions::Global(partition) => partition
                .tend(policy, || Self::global_partition(self.backend, &self.options, &layout)),
            Partitions::Text(_) => Ok(Step::Nothing),
            Partitions::Local(local) => local.tend(&name, |partition| {
                let before = partition.current();
                let empty = || local::empty_partition(&name, self.backend, self.options, &layout);
                let step = partition.tend(policy, empty);
                if !Arc::ptr_eq(&before, &partition.current()) {
                    self.agenda.retire(before);
                }
                step
            }),
        };
        drop(layout);
        self.agenda.note_step(&name, additions, step?);
        yield_to_searches();
        Ok(())
    }

    /// Has upkeep look at every partition, and compact even those that are mostly full.
    pub fn free_memory(&self) {
        self.schedule_upkeep(true);
    }

    /// Has upkeep look at every partition that can need it.
    pub(crate) fn schedule_upkeep(&self, is_short_of_memory: bool) {
        let names = match &self.partitions {
            Partitions::Global(_) => vec![SmallBytes::default()],
            Partitions::Text(_) => Vec::new(),
            Partitions::Local(local) => {
                let large =
                    local.members().into_iter().filter(|it| !it.partition.current().is_small());
                large.map(|member| member.name.clone()).collect()
            }
        };
        let mut due = self.agenda.0.lock();
        names.iter().for_each(|name| due.add(name));
        due.is_short_of_memory = is_short_of_memory && !due.order.is_empty();
    }
}
