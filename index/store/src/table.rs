//! The keys and filter columns of one partition, stored by column and indexed.

use std::sync::Arc;

use pilotfish_model::{PrimaryKey, SmallBytes, heap};
use pilotfish_vector::Slot;

use crate::cells::Cells;
use crate::column::{Column, longest};
use crate::groups::Groups;
use crate::layout::Layout;
use crate::row::{Row, Tested};
use crate::terms::Signature;

/// Up to here a filter tests every row, and the columns need no index.
const MOST_UNINDEXED_SLOTS: usize = 64;

pub(crate) struct Table {
    /// Null in an empty slot.
    keys: Cells,
    /// One for each of the layout's positions.
    columns: Vec<Column>,
    /// Present while some column is static.
    groups: Option<Box<Groups>>,
    /// The partition's version when each slot last lost its row or changed its values.
    changed_at: Vec<u32>,
    /// The slots whose new values are here, while these new vectors are still going in.
    incoming: Vec<(Slot, Arc<[f32]>)>,
    len: usize,
}

/// The row in one slot of a table.
pub(crate) struct RowAt<'a>(&'a Table, Slot);

impl Tested for RowAt<'_> {
    #[inline]
    fn cell(&self, position: usize) -> Option<&[u8]> {
        let column = &self.0.columns[position];
        column.get(self.0.slot_in(column, self.1)?)
    }

    #[inline]
    fn may_have(&self, position: usize, terms: Signature) -> bool {
        let column = &self.0.columns[position];
        self.0.slot_in(column, self.1).is_some_and(|slot| column.signature(slot).may_cover(terms))
    }

    fn key(&self) -> Option<PrimaryKey> {
        self.0.key(self.1)
    }
}

impl Table {
    /// `same` has the positions of the columns in which all rows will agree.
    pub(crate) fn new(layout: &Layout, same: &[usize]) -> Self {
        let keys = Cells::new(layout.key_columns().map(longest).sum());
        let (columns, changed_at, incoming) = Default::default();
        let mut table = Self { keys, columns, groups: None, changed_at, incoming, len: 0 };
        table.fit_to(layout);
        for &position in same {
            table.columns[position] = Column::uniform();
        }
        table
    }

    /// Adds the layout's new columns, all null. Returns those that it has dropped, to be freed.
    pub(crate) fn fit_to(&mut self, layout: &Layout) -> Vec<Column> {
        let is_indexed = self.changed_at.len() > MOST_UNINDEXED_SLOTS;
        let mut dropped = Vec::new();
        self.columns.reserve_exact(layout.fields().count() - self.columns.len());
        for (position, wanted) in layout.fields().enumerate() {
            let empty = || {
                let mut column = Column::new(wanted);
                if is_indexed {
                    column.build_index(0);
                }
                column
            };
            match self.columns.get_mut(position) {
                None => self.columns.push(empty()),
                Some(column) if column.is_dropped() == wanted.is_some() => {
                    dropped.push(std::mem::replace(column, empty()));
                }
                Some(_) => {}
            }
        }
        let new_groups = |length| {
            let mut groups = Box::new(Groups::new(length));
            if is_indexed {
                groups.build_index(0);
            }
            groups
        };
        let groups = self.groups.take();
        self.groups = layout.static_scope().map(|it| groups.unwrap_or_else(|| new_groups(it)));
        dropped
    }

    /// Where a column keeps the cell of a row.
    #[inline]
    fn slot_in(&self, column: &Column, row: Slot) -> Option<Slot> {
        if column.is_static() { self.groups()?.of(row) } else { Some(row) }
    }

    #[inline]
    pub(crate) fn groups(&self) -> Option<&Groups> {
        self.groups.as_deref()
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// One more than the highest slot that was ever filled.
    pub(crate) fn span(&self) -> u32 {
        self.changed_at.len() as u32
    }

    pub(crate) fn slots(&self) -> impl Iterator<Item = Slot> {
        (0..self.span()).map(Slot).filter(|&slot| self.is_filled(slot))
    }

    pub(crate) fn is_filled(&self, slot: Slot) -> bool {
        self.keys.get(slot).is_some()
    }

    pub(crate) fn key(&self, slot: Slot) -> Option<PrimaryKey> {
        PrimaryKey::from_shared(self.keys.share(slot)?)
    }

    #[inline]
    pub(crate) fn column(&self, position: usize) -> &Column {
        &self.columns[position]
    }

    #[inline]
    pub(crate) fn row(&self, slot: Slot) -> RowAt<'_> {
        RowAt(self, slot)
    }

    /// A copy of the row in a slot.
    pub(crate) fn copy_row(&self, slot: Slot) -> Option<Row> {
        let cells = self.columns.iter().map(|column| column.share(self.slot_in(column, slot)?));
        Some(Row { key: self.key(slot)?, cells: cells.collect() })
    }

    pub(crate) fn changed_at(&self, slot: Slot) -> u32 {
        self.changed_at.get(slot.0 as usize).copied().unwrap_or_default()
    }

    /// Makes the span reach past a slot.
    pub(crate) fn extend_to(&mut self, slot: Slot) {
        self.changed_at.resize(self.changed_at.len().max(slot.0 as usize + 1), 0);
    }

    /// The slot must be within the span.
    pub(crate) fn mark_changed(&mut self, slot: Slot, version: u32) {
        self.changed_at[slot.0 as usize] = version;
    }

    /// The vector that goes with a slot's values, while the vector index may hold an earlier one.
    pub(crate) fn incoming(&self, slot: Slot) -> Option<&Arc<[f32]>> {
        self.incoming.iter().find(|(other, _)| *other == slot).map(|(_, vector)| vector)
    }

    pub(crate) fn set_incoming(&mut self, slot: Slot, vector: Option<Arc<[f32]>>) {
        self.incoming.retain(|(other, _)| *other != slot);
        self.incoming.extend(vector.map(|vector| (slot, vector)));
    }

    /// Whether putting the row would change nothing.
    pub(crate) fn holds(&self, slot: Slot, row: &Row) -> bool {
        let mut cells = self.columns.iter().zip(&row.cells).filter(|(it, _)| !it.is_static());
        self.keys.get(slot) == Some(row.key.packed())
            && self.groups().is_none_or(|groups| groups.of(slot).is_some())
            && cells.all(|(column, cell)| column.get(slot) == cell.as_deref())
    }

    pub(crate) fn put(&mut self, slot: Slot, row: &Row) {
        let was_small = self.changed_at.len() <= MOST_UNINDEXED_SLOTS;
        self.put_unindexed(slot, row);
        if was_small {
            self.build_indexes();
        }
    }

    /// Keeps up the indexes that exist, but leaves it to [`build_indexes`](Self::build_indexes) to
    /// make them, which is quicker for many rows at once.
    pub(crate) fn put_unindexed(&mut self, slot: Slot, row: &Row) {
        self.extend_to(slot);
        self.len += usize::from(!self.is_filled(slot));
        self.keys.set(slot, Some(row.key.packed()));
        // Rows are put side by side, so a later one could bring older static cells.
        let new_group = self.groups.as_mut().and_then(|groups| groups.join(slot, &row.key));
        self.set_cells(Some(slot), new_group, &row.cells);
    }

    /// Gives the static cells of a [row of them](Row::of_statics) to the rows of its partition.
    pub(crate) fn put_statics(&mut self, statics: &Row) {
        let group = self.groups().and_then(|groups| groups.find(&statics.key));
        self.set_cells(None, group, &statics.cells);
    }

    /// Sets the cells of a row and of a group, where those are given. Cells past the end are null.
    fn set_cells(&mut self, row: Option<Slot>, group: Option<Slot>, cells: &[Option<SmallBytes>]) {
        for (position, column) in self.columns.iter_mut().enumerate() {
            if let Some(slot) = if column.is_static() { group } else { row } {
                column.set(slot, cells.get(position).and_then(Option::as_ref));
            }
        }
    }

    /// Indexes the columns, if the table is large enough to need it.
    pub(crate) fn build_indexes(&mut self) {
        let span = self.span();
        if span as usize > MOST_UNINDEXED_SLOTS {
            self.columns.iter_mut().for_each(|column| column.build_index(span));
            self.groups.iter_mut().for_each(|groups| groups.build_index(span));
        }
    }

    /// The slot must be filled.
    pub(crate) fn remove(&mut self, slot: Slot) {
        self.len -= 1;
        let key = self.groups().and_then(|_| self.key(slot));
        let last_of = self.groups.as_mut().zip(key).and_then(|(it, key)| it.leave(slot, &key));
        self.keys.set(slot, None);
        self.set_cells(Some(slot), last_of, &[]);
    }

    /// What a row of a large table takes, if its values are short.
    pub(crate) fn bytes_per_row(&self) -> usize {
        let columns: usize = self.columns.iter().map(Column::bytes_per_row).sum();
        self.keys.bytes_per_slot()
            + size_of::<u32>()
            + columns
            + self.groups().map_or(0, Groups::bytes_per_row)
    }

    /// The bytes of long keys are left out. They are shared with whoever made the edits, who counts them.
    pub(crate) fn memory_bytes(&self) -> usize {
        let columns: usize = self.columns.iter().map(Column::memory_bytes).sum();
        let own = heap::of_vec(&self.columns) + heap::of_vec(&self.changed_at);
        let keys = self.keys.memory_bytes() - self.keys.heap_bytes();
        own + heap::of_vec(&self.incoming)
            + keys
            + columns
            + self.groups().map_or(0, Groups::memory_bytes)
    }
}
