//! The rows themselves, found by place, by key, or by range.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::num::NonZeroU32;
use std::ops::{Bound, Range};
use std::sync::Arc;

use hashbrown::{DefaultHashBuilder, HashTable};
use pilotfish_model::{IndexDefinition, Moment, PrimaryKey, SmallBytes, Timestamp};

use crate::cell::Cell;
use crate::position::{self, Position};
use crate::rejection::Digest;

/// What a B-tree spends on one entry, with its nodes about two-thirds full.
const ORDERED_ENTRY_BYTES: usize = 44;

/// A row's place in the store.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Id(pub(crate) u32);

/// A row's key and vector cell. An unused one has an empty key.
#[derive(Default)]
pub(crate) struct Row {
    pub(crate) key: PrimaryKey,
    pub(crate) vector: Cell<Digest>,
}

enum Lookup {
    /// Without clustering columns no delete covers more than one row, and a hash is far smaller.
    Hashed(HashTable<Id>, DefaultHashBuilder),
    Ordered(BTreeMap<SmallBytes, Id>),
}

pub(crate) struct Store {
    definition: Arc<IndexDefinition>,
    rows: Vec<Row>,
    /// The value cells of all rows, one row after another.
    values: Vec<Cell<SmallBytes>>,
    unused: Vec<Id>,
    lookup: Lookup,
    /// Of the keys and values too long to be inline.
    long_bytes: usize,
}

impl Store {
    pub(crate) fn new(definition: Arc<IndexDefinition>) -> Self {
        let lookup = if definition.partition_key_length() == definition.key_columns.len() {
            Lookup::Hashed(HashTable::new(), DefaultHashBuilder::default())
        } else {
            Lookup::Ordered(BTreeMap::new())
        };
        let (rows, values, unused) = Default::default();
        Self { definition, rows, values, unused, lookup, long_bytes: 0 }
    }

    pub(crate) fn is_clustered(&self) -> bool {
        matches!(self.lookup, Lookup::Ordered(_))
    }

    pub(crate) fn len(&self) -> usize {
        self.rows.len() - self.unused.len()
    }

    /// One more than the highest place in use.
    pub(crate) fn span(&self) -> u32 {
        self.rows.len() as u32
    }

    pub(crate) fn contains(&self, id: Id) -> bool {
        self.rows.get(id.0 as usize).is_some_and(|row| !row.key.packed().is_empty())
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = Id> {
        (0..self.span()).map(Id).filter(|&id| self.contains(id))
    }

    pub(crate) fn find(&self, key: &PrimaryKey) -> Option<Id> {
        match &self.lookup {
            Lookup::Hashed(table, hasher) => {
                table.find(hasher.hash_one(key), |&id| self.row(id).key == *key).copied()
            }
            Lookup::Ordered(map) => map.get(&position::of_key(&self.definition, key)[..]).copied(),
        }
    }

    /// The rows of a clustered table at these positions.
    pub(crate) fn within(&self, range: &Range<Position>) -> Vec<Id> {
        match &self.lookup {
            Lookup::Ordered(map) if !range.is_empty() => {
                let bounds = (Bound::Included(&range.start[..]), Bound::Excluded(&range.end[..]));
                map.range::<[u8], _>(bounds).map(|(_, &id)| id).collect()
            }
            _ => Vec::new(),
        }
    }

    /// Adds a row of which nothing is known. The key must be new.
    pub(crate) fn add(&mut self, key: PrimaryKey) -> Id {
        let id = self.unused.pop().unwrap_or_else(|| self.grow());
        self.long_bytes += key.packed().heap_bytes();
        match &mut self.lookup {
            Lookup::Hashed(table, hasher) => {
                let rehash = |id: &Id| hasher.hash_one(&self.rows[id.0 as usize].key);
                table.insert_unique(hasher.hash_one(&key), id, rehash);
            }
            Lookup::Ordered(map) => {
                let position = SmallBytes::from(&position::of_key(&self.definition, &key)[..]);
                self.long_bytes += position.heap_bytes();
                map.insert(position, id);
            }
        }
        self.rows[id.0 as usize].key = key;
        id
    }

    fn grow(&mut self) -> Id {
        self.rows.push(Row::default());
        self.values.resize_with(self.rows.len() * self.width(), Cell::default);
        Id(self.span() - 1)
    }

    pub(crate) fn remove(&mut self, id: Id) {
        let key = std::mem::take(&mut self.rows[id.0 as usize]).key;
        self.cells_mut(id).1.fill_with(Cell::default);
        self.long_bytes -= key.packed().heap_bytes();
        match &mut self.lookup {
            Lookup::Hashed(table, hasher) => {
                if let Ok(entry) = table.find_entry(hasher.hash_one(&key), |&other| other == id) {
                    entry.remove();
                }
            }
            Lookup::Ordered(map) => {
                let entry = map.remove_entry(&position::of_key(&self.definition, &key)[..]);
                self.long_bytes -= entry.map_or(0, |(position, _)| position.heap_bytes());
            }
        }
        self.unused.push(id);
    }

    pub(crate) fn row(&self, id: Id) -> &Row {
        &self.rows[id.0 as usize]
    }

    pub(crate) fn values(&self, id: Id) -> &[Cell<SmallBytes>] {
        &self.values[id.0 as usize * self.width()..][..self.width()]
    }

    pub(crate) fn cells_mut(&mut self, id: Id) -> (&mut Cell<Digest>, &mut [Cell<SmallBytes>]) {
        let (at, width) = (id.0 as usize, self.width());
        (&mut self.rows[at].vector, &mut self.values[at * width..][..width])
    }

    /// Lets `change` set a row's values, and keeps count of their bytes.
    pub(crate) fn update<T>(
        &mut self,
        id: Id,
        change: impl FnOnce(&mut Cell<Digest>, &mut [Cell<SmallBytes>]) -> T,
    ) -> T {
        let long_bytes = |cells: &[Cell<SmallBytes>]| -> usize {
            cells.iter().flat_map(|cell| &cell.value).map(SmallBytes::heap_bytes).sum()
        };
        let (vector, values) = self.cells_mut(id);
        let before = long_bytes(values);
        let outcome = change(vector, values);
        let after = long_bytes(values);
        self.long_bytes = self.long_bytes + after - before;
        outcome
    }

    /// Whether every cell of the row is null.
    pub(crate) fn is_blank(&self, id: Id) -> bool {
        self.row(id).vector.value.is_none()
            && self.values(id).iter().all(|cell| cell.value.is_none())
    }

    /// When something was last learnt about the row.
    pub(crate) fn learnt(&self, id: Id) -> Moment {
        self.values(id).iter().fold(self.row(id).vector.learnt, |last, cell| last.max(cell.learnt))
    }

    /// The latest timestamp among the row's cells and tombstones.
    pub(crate) fn written(&self, id: Id) -> Timestamp {
        let vector = self.row(id).vector.written;
        self.values(id).iter().fold(vector, |last, cell| last.max(cell.written))
    }

    /// When the first of the row's cells will expire.
    pub(crate) fn deadline(&self, id: Id) -> Option<NonZeroU32> {
        let values = self.values(id).iter().filter_map(Cell::deadline);
        values.chain(self.row(id).vector.deadline()).min()
    }

    pub(crate) fn bytes_per_row(definition: &IndexDefinition) -> usize {
        let is_clustered = definition.partition_key_length() < definition.key_columns.len();
        let lookup = if is_clustered { ORDERED_ENTRY_BYTES } else { 2 * size_of::<Id>() };
        size_of::<Row>() + definition.value_columns.len() * size_of::<Cell<SmallBytes>>() + lookup
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        let lookup = match &self.lookup {
            Lookup::Hashed(table, _) => table.allocation_size(),
            Lookup::Ordered(map) => map.len() * ORDERED_ENTRY_BYTES,
        };
        size_of_val(&*self.rows) + size_of_val(&*self.values) + lookup + self.long_bytes
    }

    fn width(&self) -> usize {
        self.definition.value_columns.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_with_a_short_key_takes_48_bytes() {
        assert_eq!(size_of::<Row>(), 48);
    }
}
