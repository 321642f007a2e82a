//! A row's id, and sets of rows.

use fixedbitset::FixedBitSet;

/// Stands for a row of the table, or for its tombstones, until that is forgotten.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Id(pub(crate) u32);

/// A set of rows that takes a bit for each id, and knows its size.
#[derive(Default)]
pub(crate) struct RowSet {
    bits: FixedBitSet,
    len: usize,
}

impl RowSet {
    pub(crate) fn len(&self) -> usize {
        self.len
    }

    pub(crate) fn contains(&self, id: Id) -> bool {
        self.bits.contains(id.0 as usize)
    }

    pub(crate) fn insert(&mut self, id: Id) {
        self.bits.grow((id.0 as usize + 1).next_power_of_two());
        self.len += usize::from(!self.bits.put(id.0 as usize));
    }

    pub(crate) fn remove(&mut self, id: Id) {
        if self.contains(id) {
            self.bits.remove(id.0 as usize);
            self.len -= 1;
        }
    }

    pub(crate) fn set(&mut self, id: Id, is_in: bool) {
        if is_in { self.insert(id) } else { self.remove(id) }
    }

    /// Follows a row to its new id.
    pub(crate) fn follow(&mut self, from: Id, to: Id) {
        self.set(to, self.contains(from));
        self.remove(from);
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = Id> {
        self.bits.ones().map(|id| Id(id as u32))
    }
}
