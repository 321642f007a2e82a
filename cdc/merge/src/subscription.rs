//! What one index holds of the table, what it lacks, and the edits that it is due.

use std::collections::BTreeMap;

use pilotfish_model::{
    Column, ColumnId, Edit, IndexDefinition, IndexOptions, Moment, PrimaryKey, Put, Quantization,
    Rejection, SmallBytes, Value,
};

use crate::numbers::Numbers;
use crate::position;
use crate::row_set::{Id, RowSet};
use crate::table::Table;

/// Names one subscription to a table's rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Subscriber(pub u64);

/// The columns that a subscriber wants.
#[derive(Clone, Debug)]
pub struct Interest {
    /// The indexed column. The subscriber holds the rows in which it has a value.
    pub target: Column,
    /// The index's options, which decide what values of the target it can hold.
    pub options: IndexOptions,
    /// The column at each position of an edit's values. A position with `None` is always null.
    pub values: Vec<Option<Column>>,
    /// The value columns after whose change the subscriber needs the target again.
    pub moving: Vec<Column>,
}

impl Interest {
    /// That of the indexes which share a graph with `index`, and have these value columns.
    pub fn new(index: &IndexDefinition, values: Vec<Option<Column>>) -> Self {
        // A row that moves to another partition takes its vector along, but `b1` has only a rough one.
        let is_rough = index.options.quantization == Quantization::B1;
        let moves = |column: &&Column| is_rough && index.local_partition.contains(&column.name);
        let moving = values.iter().flatten().filter(moves).cloned().collect();
        Self { target: index.target(), options: index.options, values, moving }
    }
}

/// What a subscriber can take for now.
#[derive(Clone, Copy, Debug)]
pub struct Capacity {
    /// How many more rows fit in memory. After that, rows are still updated and removed.
    pub rows: u64,
    /// So many edits wait to be applied that it takes only removals.
    pub is_congested: bool,
}

/// Why a subscriber differs from the table by more than the edits that it has been given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Lag {
    /// It waits for a scan of the table.
    Unscanned,
    /// Edits were withheld while it was congested.
    Dirty,
    /// Rows were left out for want of memory, or of room on disk.
    OutOfMemory,
}

/// What merging has produced for a subscriber since that was last taken.
#[derive(Debug, Default)]
pub struct Output {
    /// What to do to the index, in order.
    pub edits: Vec<Edit>,
    /// How many of the edits add a row.
    pub inserts: u64,
    /// How many of the edits remove a row.
    pub removes: u64,
    /// Rows whose vectors were just found unfit.
    pub rejections: Vec<(PrimaryKey, Rejection)>,
}

/// What merging did to a row.
#[derive(Default)]
pub(crate) struct Effect {
    /// The columns whose values are others than before.
    pub(crate) changed: Vec<ColumnId>,
    /// Embeddings and texts that came by, whose digests the row's cells hold, changed or not.
    pub(crate) digested: Vec<(ColumnId, Value)>,
    /// The table must have the last word.
    pub(crate) reread: bool,
}

/// A snapshot in the making, for which the rows are being written out a few at a time.
pub(crate) struct Export {
    /// The value columns to be written.
    pub(crate) values: Vec<ColumnId>,
    /// The rows that were edited since it began, which the index may have saved in any state.
    pub(crate) edited: RowSet,
    pub(crate) next: Id,
}

pub(crate) struct Subscription {
    pub(crate) target: ColumnId,
    pub(crate) values: Vec<Option<ColumnId>>,
    /// See [`Interest::moving`].
    pub(crate) moving: Vec<ColumnId>,
    /// Rows that moved without their target, which is being read.
    pub(crate) moved: RowSet,
    options: IndexOptions,
    pub(crate) numbers: Numbers,
    pub(crate) rejected: BTreeMap<Id, Rejection>,
    /// Rows that the index lacks, or holds in an earlier state.
    pub(crate) dirty: RowSet,
    /// Rows that the index holds, but without the value columns that were added since.
    pub(crate) to_backfill: RowSet,
    /// Columns that need a scan, each with the moment after which that must begin.
    pub(crate) unscanned: BTreeMap<ColumnId, Moment>,
    /// When rows were found to have vanished unseen, until a scan that began later has ended.
    pub(crate) lost_track: Option<Moment>,
    /// A row was left out for want of memory, and no catching up has begun since.
    pub(crate) is_out_of_memory: bool,
    /// It has been told to remove a row at some time.
    has_removed: bool,
    pub(crate) capacity: Capacity,
    pub(crate) export: Option<Export>,
    /// While it is restored: the rows that had a target according to its index's own snapshot.
    pub(crate) claimable: Option<RowSet>,
    pub(crate) output: Output,
}

impl Subscription {
    pub(crate) fn new(target: ColumnId, options: IndexOptions) -> Self {
        Self {
            target,
            values: Vec::new(),
            moving: Vec::new(),
            moved: RowSet::default(),
            options,
            numbers: Numbers::default(),
            rejected: BTreeMap::new(),
            dirty: RowSet::default(),
            to_backfill: RowSet::default(),
            unscanned: BTreeMap::new(),
            lost_track: None,
            is_out_of_memory: false,
            has_removed: false,
            capacity: Capacity { rows: u64::MAX, is_congested: false },
            export: None,
            claimable: None,
            output: Output::default(),
        }
    }

    /// The target, and then the value columns.
    pub(crate) fn columns(&self) -> impl Iterator<Item = ColumnId> {
        std::iter::once(self.target).chain(self.values.iter().flatten().copied())
    }

    /// A scan of added value columns is no lag: the indexes that are being searched lack nothing.
    pub(crate) fn lag(&self) -> Option<Lag> {
        match (self.unscanned.contains_key(&self.target), self.dirty.len()) {
            (false, 0) => None,
            _ if self.is_out_of_memory => Some(Lag::OutOfMemory),
            (true, _) => Some(Lag::Unscanned),
            (false, _) => Some(Lag::Dirty),
        }
    }

    /// Has all its columns scanned by a pass that begins after `now`.
    pub(crate) fn require_scan(&mut self, now: Moment) {
        self.unscanned = self.columns().map(|column| (column, now)).collect();
        self.export = None;
    }

    /// Marks as dirty every row that the index should hold and does not.
    pub(crate) fn find_missing(&mut self, table: &Table) {
        let target = &table.columns[&self.target];
        for id in table.ids().filter(|&id| target.header(id).is_live()) {
            if self.numbers.of(id).is_none() && !self.rejected.contains_key(&id) {
                self.dirty.insert(id);
            }
        }
    }

    /// Brings the index in line with a row that has just been merged.
    pub(crate) fn update(&mut self, table: &Table, id: Id, effect: &Effect) {
        let target = effect.digested.iter().find(|(column, _)| *column == self.target);
        if self.is_moved_by(effect) {
            self.moved.insert(id);
        }
        let has_caught_up = target.is_some() && self.moved.contains(id);
        let is_changed =
            has_caught_up || self.columns().any(|column| effect.changed.contains(&column));
        let is_dirty = self.dirty.contains(id);
        if !is_changed && !is_dirty && !self.to_backfill.contains(id) {
            return;
        }
        if !table.columns[&self.target].header(id).is_live() {
            self.rejected.remove(&id);
            return self.remove(table, id);
        }
        let needs_target = is_dirty || has_caught_up || effect.changed.contains(&self.target);
        let target = target.filter(|_| needs_target).map(|(_, value)| value);
        if let Some(target) = target {
            self.judge(table, id, target);
        }
        if needs_target && target.is_none() {
            self.mark_dirty(id);
        } else if self.rejected.contains_key(&id) {
            self.remove(table, id);
        } else if self.capacity.rows == 0 && self.numbers.of(id).is_none() {
            self.is_out_of_memory = true;
            self.mark_dirty(id);
        } else if !self.capacity.is_congested {
            self.put(table, id, target);
        } else if is_changed {
            self.mark_dirty(id);
        }
    }

    fn is_moved_by(&self, effect: &Effect) -> bool {
        self.moving.iter().any(|column| effect.changed.contains(column))
    }

    /// Whether the [update](Self::update) has moved the row without its target. A dirty row gets
    /// that anyway.
    pub(crate) fn wants_reread(&self, id: Id, effect: &Effect) -> bool {
        self.is_moved_by(effect) && self.moved.contains(id) && !self.dirty.contains(id)
    }

    /// Passes on the static cells of a partition, which its rows share in the index. That is never
    /// withheld, since no row could be marked as dirty for it.
    pub(crate) fn update_statics(&mut self, table: &Table, id: Id) {
        let (key, is_held) = (table.key(id), |row| self.numbers.of(row).is_some());
        // A row whose removal has yet to be applied would hand the old cells down to the next.
        if self.has_removed || table.within(&position::of_partition(key)).any(is_held) {
            self.output.edits.push(Edit::of_statics(key.clone(), self.values_of(table, id)));
        }
    }

    /// Follows a row to its new id.
    pub(crate) fn follow(&mut self, from: Id, to: Id) {
        self.numbers.follow(from, to);
        self.dirty.follow(from, to);
        self.moved.follow(from, to);
        self.to_backfill.follow(from, to);
        if let Some(rejection) = self.rejected.remove(&from) {
            self.rejected.insert(to, rejection);
        }
    }

    fn judge(&mut self, table: &Table, id: Id, target: &Value) {
        match target.rejection(&self.options) {
            Some(rejection) => {
                if self.rejected.insert(id, rejection) != Some(rejection) {
                    self.output.rejections.push((table.key(id).clone(), rejection));
                }
            }
            None => _ = self.rejected.remove(&id),
        }
    }

    pub(crate) fn mark_dirty(&mut self, id: Id) {
        self.to_backfill.remove(id);
        self.dirty.insert(id);
    }

    /// Gives the index the row's values, and with a `target` its vector or text too.
    pub(crate) fn put(&mut self, table: &Table, id: Id, target: Option<&Value>) {
        let row = self.numbers.of(id).unwrap_or_else(|| {
            self.output.inserts += 1;
            self.capacity.rows = self.capacity.rows.saturating_sub(1);
            self.numbers.give(id)
        });
        let vector = target.and_then(Value::indexed);
        if vector.is_some() {
            self.moved.remove(id);
        }
        let put = Some(Put { values: self.values_of(table, id), vector });
        self.output.edits.push(Edit { row, key: table.key(id).clone(), put });
        self.mark_clean(id);
    }

    /// Takes the row out of the index, if it is there.
    pub(crate) fn remove(&mut self, table: &Table, id: Id) {
        if let Some(row) = self.numbers.take_back(id) {
            self.has_removed = true;
            self.output.removes += 1;
            self.output.edits.push(Edit { row, key: table.key(id).clone(), put: None });
        }
        self.moved.remove(id);
        self.mark_clean(id);
    }

    fn mark_clean(&mut self, id: Id) {
        self.dirty.remove(id);
        self.to_backfill.remove(id);
        if let Some(export) = &mut self.export {
            export.edited.insert(id);
        }
    }

    /// A row's value columns. Static cells are values of every row in their partition.
    pub(crate) fn values_of(&self, table: &Table, id: Id) -> Vec<Option<SmallBytes>> {
        let statics = table.static_row_of(id);
        let value = |column: &Option<ColumnId>| {
            let column = (*column)?;
            let owner = if table.is_static(column) { statics? } else { id };
            table.columns[&column].bytes(owner).cloned()
        };
        self.values.iter().map(value).collect()
    }
}
