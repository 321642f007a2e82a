//! The state of one table's rows, and the one path by which a row changes.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use pilotfish_model::{
    ColumnKind, Edit, IndexDefinition, Moment, Now, PrimaryKey, RowId, SmallBytes, Timestamp,
};

use crate::cell::{Cell, Horizon, Merged};
use crate::doubts::Doubts;
use crate::numbers::Numbers;
use crate::position;
use crate::read::Pass;
use crate::rejection::{Digest, Rejection};
use crate::store::{Id, Store};
use crate::tombstones::Tombstones;

/// What is known of each row of an indexed table.
pub struct Rows {
    pub(crate) definition: Arc<IndexDefinition>,
    pub(crate) store: Store,
    pub(crate) numbers: Numbers,
    pub(crate) doubts: Doubts,
    pub(crate) tombstones: Tombstones,
    pub(crate) rejected: BTreeMap<Id, Rejection>,
    /// Each row that has an expiring cell, under the first such second.
    pub(crate) deadlines: BTreeSet<(NonZeroU32, Id)>,
    /// Rows that were left with only tombstones, oldest first.
    pub(crate) graveyard: VecDeque<(Moment, Id)>,
    pub(crate) keep_tombstones: Duration,
    pub(crate) horizon: Horizon,
    pub(crate) pass: Option<Pass>,
    /// How many more rows may be added to the index.
    room: u64,
    pub(crate) output: Output,
}

/// What merging has produced since it was last taken.
#[derive(Debug, Default)]
pub struct Output {
    /// What to do to the index, in order.
    pub edits: Vec<Edit>,
    /// How many of the edits add a row.
    pub inserts: u64,
    /// Rows whose vectors were just found unfit.
    pub rejections: Vec<(PrimaryKey, Rejection)>,
    /// Whether a row was turned away for want of memory. A full pass will find it again.
    pub turned_away: bool,
}

/// What merging did to a row.
#[derive(Default)]
pub(crate) struct Effect {
    pub(crate) vector: Merged,
    pub(crate) values: Merged,
    /// The vector that the cell holds if it changed.
    pub(crate) offered: Option<Vec<f32>>,
}

impl Rows {
    /// Knows no rows, and believes no logged write until [`trust_log_after`](Self::trust_log_after).
    ///
    /// `keep_tombstones` only saves reads: a write that comes later than that is still merged
    /// correctly, by asking the table.
    pub fn new(definition: Arc<IndexDefinition>, keep_tombstones: Duration) -> Self {
        Self {
            store: Store::new(definition.clone()),
            definition,
            numbers: Numbers::default(),
            doubts: Doubts::default(),
            tombstones: Tombstones::default(),
            rejected: BTreeMap::new(),
            deadlines: BTreeSet::new(),
            graveyard: VecDeque::new(),
            keep_tombstones,
            horizon: Horizon { floor: Timestamp::MAX, blind_until: Moment::default() },
            pass: None,
            room: u64::MAX,
            output: Output::default(),
        }
    }

    /// Promises that every delete stamped after `floor` has been or will be given to
    /// [`apply`](Self::apply), and that no write stamped after it has been truncated away.
    pub fn trust_log_after(&mut self, floor: Timestamp) {
        self.horizon.floor = floor;
    }

    /// Notes that rows may have vanished unseen, as by TRUNCATE. Nothing written or read before
    /// now is believed from here on; a full pass must follow to find what is left.
    pub fn lose_track(&mut self, now: Now) {
        self.horizon.floor = self.horizon.floor.max(now.wall + Timestamp::FUTURE_LIMIT);
        self.horizon.blind_until = now.moment;
    }

    /// Lets this many more rows be added. After that, known rows are still updated and deleted.
    pub fn set_room(&mut self, rows: u64) {
        self.room = rows;
    }

    /// Takes what merging has produced.
    pub fn take_output(&mut self) -> Output {
        std::mem::take(&mut self.output)
    }

    /// Up to `limit` rows that should be read now. They stay due until they are observed.
    pub fn due_for_reading(&self, now: Moment, limit: usize) -> Vec<PrimaryKey> {
        self.doubts.due(now).take(limit).map(|id| self.store.row(id).key.clone()).collect()
    }

    /// How many rows wait for a read, now or later.
    pub fn doubted(&self) -> usize {
        self.doubts.len()
    }

    /// Makes every doubted row due. Once [`owes_reads`](Self::owes_reads) is false, the output
    /// reflects every acknowledged write among the changes applied before this call.
    pub fn call_in_doubts(&mut self, now: Moment) {
        self.doubts.call_in(now);
    }

    /// Whether a row that was called in has yet to be read.
    pub fn owes_reads(&self) -> bool {
        self.doubts.owed() > 0
    }

    /// Finds or adds a row. If it has no values, it is brought under the tombstones that cover it.
    pub(crate) fn find_or_add(&mut self, key: &PrimaryKey) -> Id {
        let id = self.store.find(key).unwrap_or_else(|| self.store.add(key.clone()));
        if self.tombstones.len() > 0 && self.store.is_blank(id) {
            let position = position::of_key(&self.definition, key);
            let tombstones = self.tombstones.of(&self.partition_of(key));
            let (vector, values) = self.store.cells_mut(id);
            for tombstone in tombstones.filter(|tombstone| tombstone.range.contains(&position)) {
                vector.cover(tombstone.at, tombstone.learnt);
                values.iter_mut().for_each(|cell| cell.cover(tombstone.at, tombstone.learnt));
            }
        }
        id
    }

    /// Whether a value for this key must be passed over for want of memory. What bears on rows
    /// that are already indexed never is.
    pub(crate) fn turns_away(&mut self, key: &PrimaryKey) -> bool {
        let refuse = self.room == 0
            && !self.is_static(key)
            && self.store.find(key).and_then(|id| self.numbers.of(id)).is_none();
        self.output.turned_away |= refuse;
        refuse
    }

    /// Lets `merge` change a row's cells, then brings everything else in line with them.
    /// Returns whether the row was found in need of a read.
    pub(crate) fn change(
        &mut self,
        id: Id,
        now: Now,
        merge: impl FnOnce(&mut Cell<Digest>, &mut [Cell<SmallBytes>]) -> Effect,
    ) -> bool {
        let old_deadline = self.store.deadline(id);
        let effect = self.store.update(id, merge);
        let has_vector = self.store.row(id).vector.value.is_some();

        let new_deadline = self.store.deadline(id);
        if new_deadline != old_deadline {
            old_deadline.map(|at| self.deadlines.remove(&(at, id)));
            self.deadlines.extend(new_deadline.map(|at| (at, id)));
        }
        if self.store.is_blank(id) {
            self.graveyard.push_back((now.moment, id));
        }
        let doubt = effect.vector.doubt || effect.values.doubt;
        if doubt {
            self.doubts.raise(id, now.moment);
        }

        let new_vector = effect.offered.filter(|_| effect.vector.changed && has_vector);
        if effect.vector.changed {
            self.judge(id, new_vector.as_deref());
        }
        if !has_vector || self.rejected.contains_key(&id) {
            self.output.edits.extend(self.numbers.take_back(id).map(|row| Edit::Remove { row }));
        } else if new_vector.is_some() || effect.values.changed {
            let number = self.numbers.of(id).unwrap_or_else(|| self.admit(id));
            self.output.edits.push(self.put(id, number, new_vector));
        }
        if effect.values.changed && self.is_static(&self.store.row(id).key) {
            self.spread_static_cells(id);
        }
        doubt
    }

    fn admit(&mut self, id: Id) -> RowId {
        self.output.inserts += 1;
        self.room = self.room.saturating_sub(1);
        self.numbers.give(id)
    }

    fn judge(&mut self, id: Id, vector: Option<&[f32]>) {
        match vector.and_then(|vector| Rejection::of(vector, &self.definition.options)) {
            Some(rejection) => {
                if self.rejected.insert(id, rejection) != Some(rejection) {
                    self.output.rejections.push((self.store.row(id).key.clone(), rejection));
                }
            }
            None => _ = self.rejected.remove(&id),
        }
    }

    /// Static cells are values of every row in their partition.
    fn spread_static_cells(&mut self, id: Id) {
        for row in self.store.within(&position::of_partition(&self.store.row(id).key)) {
            if let Some(number) = self.numbers.of(row) {
                self.output.edits.push(self.put(row, number, None));
            }
        }
    }

    fn put(&self, id: Id, row: RowId, vector: Option<Vec<f32>>) -> Edit {
        let statics = self.static_row_of(id);
        let columns = self.definition.value_columns.iter().enumerate();
        let values = columns.map(|(at, column)| {
            let owner = if column.kind == ColumnKind::Static { statics? } else { id };
            self.store.values(owner)[at].value.clone()
        });
        Edit::Put { row, key: self.store.row(id).key.clone(), values: values.collect(), vector }
    }

    /// Whether the key names a partition's static cells rather than a row.
    pub(crate) fn is_static(&self, key: &PrimaryKey) -> bool {
        self.store.is_clustered() && key.values().count() < self.definition.key_columns.len()
    }

    pub(crate) fn has_static_columns(&self) -> bool {
        self.definition.value_columns.iter().any(|column| column.kind == ColumnKind::Static)
    }

    pub(crate) fn static_row_of(&self, id: Id) -> Option<Id> {
        let key = self.has_static_columns().then(|| self.partition_of(&self.store.row(id).key))?;
        self.store.find(&key)
    }

    pub(crate) fn partition_of(&self, key: &PrimaryKey) -> PrimaryKey {
        key.prefix(self.definition.partition_key_length())
    }
}
