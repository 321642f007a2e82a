//! The rows themselves: their keys, found by value or by range, and their cells, by column.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::num::NonZeroU32;
use std::ops::{Bound, Range};
use std::sync::Arc;

use hashbrown::{DefaultHashBuilder, HashTable};
use pilotfish_model::{
    Column, ColumnId, ColumnKind, Moment, Numbering, PrimaryKey, Projection, SmallBytes,
    TableSchema, Timestamp, heap,
};

use crate::cell::Cell;
use crate::column::{ColumnCells, Header, Trust};
use crate::position::{self, Position};
use crate::row_set::Id;

const ORDERED_ENTRY_BYTES: usize = heap::of_b_tree::<(SmallBytes, Id)>(1);

enum Lookup {
    /// Without clustering columns no delete covers more than one row, and a hash is far smaller.
    Hashed(HashTable<Id>, DefaultHashBuilder),
    Ordered(BTreeMap<SmallBytes, Id>),
}

pub(crate) struct Table {
    pub(crate) schema: Arc<TableSchema>,
    pub(crate) columns: BTreeMap<ColumnId, ColumnCells>,
    next_column: ColumnId,
    /// The key of an unused id is empty.
    keys: Vec<PrimaryKey>,
    ids: Numbering,
    lookup: Lookup,
    /// What the keys that are too long to be inline take.
    heap_bytes: usize,
}

impl Table {
    pub(crate) fn new(schema: Arc<TableSchema>) -> Self {
        let lookup = if schema.is_clustered() {
            Lookup::Ordered(BTreeMap::new())
        } else {
            Lookup::Hashed(HashTable::new(), DefaultHashBuilder::default())
        };
        let (columns, keys, ids) = Default::default();
        Self { schema, columns, next_column: ColumnId(0), keys, ids, lookup, heap_bytes: 0 }
    }

    /// The column's id. One that is not followed yet is added, with nothing known of its cells.
    pub(crate) fn follow(&mut self, column: &Column, trust: Trust) -> ColumnId {
        if let Some((&id, _)) = self.columns.iter().find(|(_, cells)| cells.column == *column) {
            return id;
        }
        let id = self.next_column;
        self.next_column.0 += 1;
        self.columns.insert(id, ColumnCells::new(column.clone(), trust));
        id
    }

    /// Every followed column.
    pub(crate) fn projection(&self) -> Projection {
        let columns = self.columns.iter().map(|(&id, cells)| (id, cells.column.clone()));
        Projection { table: self.schema.clone(), columns: columns.collect() }
    }

    pub(crate) fn len(&self) -> usize {
        self.ids.len()
    }

    /// One more than the highest id in use.
    pub(crate) fn span(&self) -> u32 {
        self.ids.span()
    }

    /// How many rows there is memory for.
    pub(crate) fn capacity(&self) -> usize {
        self.keys.len()
    }

    pub(crate) fn contains(&self, id: Id) -> bool {
        self.keys.get(id.0 as usize).is_some_and(|key| !key.packed().is_empty())
    }

    pub(crate) fn ids(&self) -> impl Iterator<Item = Id> {
        (0..self.span()).map(Id).filter(|&id| self.contains(id))
    }

    pub(crate) fn key(&self, id: Id) -> &PrimaryKey {
        &self.keys[id.0 as usize]
    }

    pub(crate) fn find(&self, key: &PrimaryKey) -> Option<Id> {
        match &self.lookup {
            Lookup::Hashed(table, hasher) => {
                table.find(hasher.hash_one(key), |&id| self.key(id) == key).copied()
            }
            Lookup::Ordered(map) => map.get(&position::of_key(&self.schema, key)[..]).copied(),
        }
    }

    /// The rows of a clustered table at these positions.
    pub(crate) fn within(&self, range: &Range<Position>) -> impl Iterator<Item = Id> + use<'_> {
        let entries = match &self.lookup {
            Lookup::Ordered(map) if !range.is_empty() => {
                let bounds = (Bound::Included(&range.start[..]), Bound::Excluded(&range.end[..]));
                map.range::<[u8], _>(bounds)
            }
            _ => Default::default(),
        };
        entries.map(|(_, &id)| id)
    }

    /// Adds a row of which nothing is known. The key must be new.
    pub(crate) fn add(&mut self, key: PrimaryKey) -> Id {
        let id = Id(self.ids.take());
        self.keys.resize(self.keys.len().max(id.0 as usize + 1), PrimaryKey::default());
        self.heap_bytes += key.packed().heap_bytes();
        match &mut self.lookup {
            Lookup::Hashed(table, hasher) => {
                let rehash = |id: &Id| hasher.hash_one(&self.keys[id.0 as usize]);
                table.insert_unique(hasher.hash_one(&key), id, rehash);
            }
            Lookup::Ordered(map) => {
                let position = SmallBytes::from(&position::of_key(&self.schema, &key)[..]);
                self.heap_bytes += position.heap_bytes();
                map.insert(position, id);
            }
        }
        self.keys[id.0 as usize] = key;
        id
    }

    pub(crate) fn remove(&mut self, id: Id) {
        let key = std::mem::take(&mut self.keys[id.0 as usize]);
        self.columns.values_mut().for_each(|cells| cells.set(id, Cell::default()));
        self.heap_bytes -= key.packed().heap_bytes();
        match &mut self.lookup {
            Lookup::Hashed(table, hasher) => {
                if let Ok(entry) = table.find_entry(hasher.hash_one(&key), |&other| other == id) {
                    entry.remove();
                }
            }
            Lookup::Ordered(map) => {
                let entry = map.remove_entry(&position::of_key(&self.schema, &key)[..]);
                self.heap_bytes -= entry.map_or(0, |(position, _)| position.heap_bytes());
            }
        }
        self.ids.free(id.0);
    }

    /// Gives a row the lowest unused id in place of its own.
    pub(crate) fn renumber(&mut self, from: Id) -> Id {
        let cells: Vec<_> = self.columns.values().map(|cells| cells.get(from)).collect();
        let key = self.key(from).clone();
        self.remove(from);
        let to = self.add(key);
        self.columns.values_mut().zip(cells).for_each(|(cells, cell)| cells.set(to, cell));
        to
    }

    /// Frees the memory of the unused ids that are higher than every used one.
    pub(crate) fn shrink(&mut self) {
        let span = self.span() as usize;
        self.keys.truncate(span);
        self.keys.shrink_to_fit();
        self.columns.values_mut().for_each(|cells| cells.shrink_to(span));
        if let Lookup::Hashed(table, hasher) = &mut self.lookup {
            table.shrink_to_fit(|id| hasher.hash_one(&self.keys[id.0 as usize]));
        }
    }

    /// The fixed part of each of a row's cells.
    pub(crate) fn headers(&self, id: Id) -> impl Iterator<Item = Header> {
        self.columns.values().map(move |cells| cells.header(id))
    }

    /// Whether every cell of the row is null.
    pub(crate) fn is_blank(&self, id: Id) -> bool {
        !self.headers(id).any(Header::is_live)
    }

    /// When something was last learnt about the row.
    pub(crate) fn learnt(&self, id: Id) -> Moment {
        self.headers(id).map(|cell| cell.learnt).max().unwrap_or_default()
    }

    /// The latest timestamp among the row's cells and tombstones.
    pub(crate) fn written(&self, id: Id) -> Timestamp {
        self.headers(id).map(|cell| cell.written).max().unwrap_or(Timestamp::MIN)
    }

    /// When the first of the row's cells will expire.
    pub(crate) fn deadline(&self, id: Id) -> Option<NonZeroU32> {
        self.headers(id).filter(|cell| cell.is_live()).filter_map(|cell| cell.expires).min()
    }

    /// Whether the key names a partition's static cells rather than a row.
    pub(crate) fn is_partition_key(&self, key: &PrimaryKey) -> bool {
        self.schema.is_clustered() && key.values().count() < self.schema.key_columns.len()
    }

    pub(crate) fn partition_of(&self, key: &PrimaryKey) -> PrimaryKey {
        key.prefix(self.schema.partition_key_length())
    }

    pub(crate) fn is_static(&self, column: ColumnId) -> bool {
        self.columns.get(&column).is_some_and(|cells| cells.column.kind == ColumnKind::Static)
    }

    pub(crate) fn has_static_columns(&self) -> bool {
        self.columns.values().any(|cells| cells.column.kind == ColumnKind::Static)
    }

    /// The entry that holds the static cells of a row's partition.
    pub(crate) fn static_row_of(&self, id: Id) -> Option<Id> {
        self.find(&self.has_static_columns().then(|| self.partition_of(self.key(id)))?)
    }

    /// What a row takes beside its cells, if its key is short.
    pub(crate) fn bytes_per_key(schema: &TableSchema) -> usize {
        let lookup = if schema.is_clustered() { ORDERED_ENTRY_BYTES } else { 2 * size_of::<Id>() };
        size_of::<PrimaryKey>() + lookup
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        let lookup = match &self.lookup {
            Lookup::Hashed(table, _) => table.allocation_size(),
            Lookup::Ordered(map) => map.len() * ORDERED_ENTRY_BYTES,
        };
        let cells: usize = self.columns.values().map(ColumnCells::memory_bytes).sum();
        heap::of_vec(&self.keys) + self.ids.memory_bytes() + lookup + self.heap_bytes + cells
    }
}
