//! The keys and filter columns of one partition, stored by column and indexed.

use std::ops::Range;

use pilotfish_model::{IndexDefinition, PrimaryKey, SmallBytes};
use pilotfish_vector::Slot;

use crate::cells::Cells;
use crate::ranked::Ranked;
use crate::row::Row;

/// Up to here a filter tests every row, and the columns need no index.
const MOST_UNINDEXED_SLOTS: usize = 64;

pub(crate) struct Table {
    /// Null in an empty slot.
    keys: Cells,
    /// One for each of the definition's columns.
    columns: Box<[Column]>,
    /// The number of the removal that last emptied each slot.
    emptied_by: Vec<u32>,
    len: usize,
}

/// The sort keys of one column.
pub(crate) struct Column {
    cells: Cells,
    /// The slots that are not null, by value and then by number.
    index: Option<Box<Ranked>>,
}

impl Table {
    /// `same` names the columns in which all rows will agree.
    pub(crate) fn new(definition: &IndexDefinition, same: &[String]) -> Self {
        // A sort key and a packed value both put one byte before a value of fixed width.
        let longest = |column: &pilotfish_model::Column| Some(column.cql_type.width()? + 1);
        let columns = definition.columns().map(|column| {
            let is_same = same.contains(&column.name);
            let cells = if is_same { Cells::Same(None) } else { Cells::new(longest(column)) };
            Column { cells, index: None }
        });
        Self {
            keys: Cells::new(definition.key_columns.iter().map(longest).sum()),
            columns: columns.collect(),
            emptied_by: Vec::new(),
            len: 0,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.len
    }

    /// One more than the highest slot that was ever filled.
    pub(crate) fn span(&self) -> u32 {
        self.emptied_by.len() as u32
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

    pub(crate) fn emptied_by(&self, slot: Slot) -> u32 {
        self.emptied_by.get(slot.0 as usize).copied().unwrap_or_default()
    }

    pub(crate) fn holds(&self, slot: Slot, row: &Row) -> bool {
        let mut cells = self.columns.iter().zip(&row.cells);
        self.keys.get(slot) == Some(row.key.packed())
            && cells.all(|(column, cell)| column.get(slot) == cell.as_deref())
    }

    pub(crate) fn put(&mut self, slot: Slot, row: &Row) {
        let was_small = self.emptied_by.len() <= MOST_UNINDEXED_SLOTS;
        self.put_unindexed(slot, row);
        if was_small {
            self.build_indexes();
        }
    }

    /// Keeps up the indexes that exist, but leaves it to [`build_indexes`](Self::build_indexes) to
    /// make them, which is quicker for many rows at once.
    pub(crate) fn put_unindexed(&mut self, slot: Slot, row: &Row) {
        self.emptied_by.resize(self.emptied_by.len().max(slot.0 as usize + 1), 0);
        self.len += usize::from(!self.is_filled(slot));
        self.keys.set(slot, Some(row.key.packed()));
        for (column, cell) in self.columns.iter_mut().zip(&row.cells) {
            column.set(slot, cell.as_ref());
        }
    }

    /// Indexes the columns, if the table is large enough to need it.
    pub(crate) fn build_indexes(&mut self) {
        let span = self.span();
        if span as usize > MOST_UNINDEXED_SLOTS {
            self.columns.iter_mut().for_each(|column| column.build_index(span));
        }
    }

    /// The slot must be filled.
    pub(crate) fn remove(&mut self, slot: Slot, removal: u32) {
        self.len -= 1;
        self.emptied_by[slot.0 as usize] = removal;
        self.keys.set(slot, None);
        self.columns.iter_mut().for_each(|column| column.set(slot, None));
    }

    /// What a row of a large table takes, if its values are short.
    pub(crate) fn bytes_per_row(&self) -> usize {
        let column = |column: &Column| match column.cells.bytes_per_slot() {
            0 => 0,
            bytes => bytes + size_of::<Slot>(),
        };
        let columns: usize = self.columns.iter().map(column).sum();
        self.keys.bytes_per_slot() + size_of::<u32>() + columns
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        let columns = self.columns.iter().map(|Column { cells, index }| {
            cells.memory_bytes() + index.as_ref().map_or(0, |index| index.memory_bytes())
        });
        let own = size_of_val(&*self.columns) + size_of_val(&*self.emptied_by);
        own + self.keys.memory_bytes() + columns.sum::<usize>()
    }
}

impl Column {
    #[inline]
    pub(crate) fn get(&self, slot: Slot) -> Option<&[u8]> {
        self.cells.get(slot)
    }

    pub(crate) fn index(&self) -> Option<&Ranked> {
        self.index.as_deref()
    }

    /// The ranks in the index of the values from `start`, up to but without `end`.
    pub(crate) fn ranks(&self, start: &[u8], end: Option<&[u8]>) -> Option<Range<usize>> {
        let index = self.index()?;
        let rank = |edge| index.partition_point(|slot| self.get(slot) < Some(edge));
        Some(if start.is_empty() { 0 } else { rank(start) }..end.map_or(index.len(), rank))
    }

    fn set(&mut self, slot: Slot, value: Option<&SmallBytes>) {
        let (cells, new) = (&self.cells, value.map(|value| &**value));
        if let Some(index) = &mut self.index
            && cells.get(slot) != new
        {
            let rank = |index: &Ranked, value| {
                index.partition_point(|other| (cells.get(other), other) < (Some(value), slot))
            };
            if let Some(old) = cells.get(slot) {
                index.remove(rank(index, old));
            }
            if let Some(new) = new {
                index.insert(rank(index, new), slot);
            }
        }
        self.cells.set(slot, value);
    }

    fn build_index(&mut self, span: u32) {
        if !matches!(self.cells, Cells::Same(_)) {
            let mut slots: Vec<_> =
                (0..span).map(Slot).filter(|&s| self.get(s).is_some()).collect();
            slots.sort_unstable_by_key(|&slot| (self.get(slot), slot));
            self.index = Some(Box::new(Ranked::new(&slots)));
        }
    }
}
