//! Which rows of a table share their static cells: those with one partition key.
//!
//! A static column has a cell for each *group* in place of each row, so changing it costs the same
//! however many rows there are.

use std::collections::BTreeMap;

use pilotfish_model::{Numbering, PrimaryKey, SmallBytes, heap};
use pilotfish_vector::Slot;

use crate::column::Column;

pub(crate) struct Groups {
    partition_key_length: usize,
    /// Each row's group, big-endian. Its index lists a group's rows.
    of_row: Column,
    /// Each group's slot in the static columns, and how many rows it has.
    by_key: BTreeMap<PrimaryKey, (Slot, u32)>,
    numbering: Numbering,
    /// What the keys that are too long to be inline take.
    heap_bytes: usize,
}

impl Groups {
    pub(crate) fn new(partition_key_length: usize) -> Self {
        let (by_key, numbering, heap_bytes) = Default::default();
        let of_row = Column::of_width(size_of::<u32>());
        Self { partition_key_length, of_row, by_key, numbering, heap_bytes }
    }

    /// A row's group. A row that came before the first static column has none until it is put again.
    #[inline]
    pub(crate) fn of(&self, row: Slot) -> Option<Slot> {
        Some(Slot(u32::from_be_bytes(self.of_row.get(row)?.try_into().ok()?)))
    }

    pub(crate) fn partition_of(&self, key: &PrimaryKey) -> PrimaryKey {
        key.prefix(self.partition_key_length)
    }

    pub(crate) fn find(&self, partition: &PrimaryKey) -> Option<Slot> {
        self.by_key.get(partition).map(|(group, _)| *group)
    }

    /// Puts a row in its group. Returns that, if the row is the first.
    pub(crate) fn join(&mut self, row: Slot, key: &PrimaryKey) -> Option<Slot> {
        if self.of(row).is_some() {
            return None;
        }
        let partition = self.partition_of(key);
        let (group, rows) = self.by_key.entry(partition).or_insert_with_key(|partition| {
            self.heap_bytes += partition.packed().heap_bytes();
            (Slot(self.numbering.take()), 0)
        });
        self.of_row.set(row, Some(&SmallBytes::from(&group.0.to_be_bytes()[..])));
        *rows += 1;
        (*rows == 1).then_some(*group)
    }

    /// Takes a row out of its group. Returns that, if the row was the last.
    pub(crate) fn leave(&mut self, row: Slot, key: &PrimaryKey) -> Option<Slot> {
        let (group, partition) = (self.of(row)?, self.partition_of(key));
        self.of_row.set(row, None);
        let (_, rows) = self.by_key.get_mut(&partition)?;
        *rows -= 1;
        (*rows == 0).then(|| {
            self.by_key.remove(&partition);
            self.heap_bytes -= partition.packed().heap_bytes();
            self.numbering.free(group.0);
            group
        })
    }

    /// How many rows a group has, and one of them. It needs the index.
    pub(crate) fn sample(&self, group: Slot) -> Option<(usize, Slot)> {
        let ranks = self.ranks(group).filter(|ranks| !ranks.is_empty())?;
        Some((ranks.len(), self.of_row.index()?.slot(ranks.start)))
    }

    /// Appends a group's rows. It needs the index.
    pub(crate) fn append_rows(&self, group: Slot, out: &mut Vec<Slot>) {
        if let Some((index, ranks)) = self.of_row.index().zip(self.ranks(group)) {
            index.append_slots(ranks, out);
        }
    }

    fn ranks(&self, group: Slot) -> Option<std::ops::Range<usize>> {
        self.of_row.ranks(&group.0.to_be_bytes(), Some(&(group.0 + 1).to_be_bytes()))
    }

    /// Indexes the rows below `span`.
    pub(crate) fn build_index(&mut self, span: u32) {
        self.of_row.build_index(span);
    }

    pub(crate) fn bytes_per_row(&self) -> usize {
        self.of_row.bytes_per_row()
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        // A B-tree's first node has room for this many.
        const NODE: usize = 6;
        heap::allocated(size_of::<Self>())
            + heap::of_b_tree::<(PrimaryKey, (Slot, u32))>(self.by_key.len().max(NODE))
            + self.of_row.memory_bytes()
            + self.numbering.memory_bytes()
            + self.heap_bytes
    }
}
