//! The state of one table's rows, who subscribes to them, and the one path by which a row changes.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Duration;

use pilotfish_model::{
    Column, ColumnId, Moment, Now, PrimaryKey, Projection, TableSchema, Timestamp,
};

use crate::cell::{Horizon, SETTLE};
use crate::column::{ColumnCells, Header, Trust};
use crate::position;
use crate::reread_queue::RereadQueue;
use crate::row_mut::RowMut;
use crate::row_set::{Id, RowSet};
use crate::subscription::{Capacity, Effect, Interest, Lag, Output, Subscriber, Subscription};
use crate::table::Table;
use crate::tombstones::Tombstones;

/// What is known of each row of a followed table.
///
/// A method that names a [`Subscriber`] that has unsubscribed does nothing, and finds nothing.
pub struct Rows {
    pub(crate) table: Table,
    pub(crate) subscriptions: BTreeMap<Subscriber, Subscription>,
    pub(crate) rereads: RereadQueue,
    pub(crate) tombstones: Tombstones,
    /// Each row that has an expiring cell, under the first such second.
    pub(crate) deadlines: BTreeSet<(NonZeroU32, Id)>,
    /// Rows that were left with only tombstones, oldest first.
    pub(crate) graveyard: VecDeque<(Moment, Id)>,
    pub(crate) keep_tombstones: Duration,
    /// How long after its timestamp a logged write is taken to have arrived at the latest.
    pub(crate) late_horizon: Duration,
    /// Holds for all columns. Each may have a higher floor of its own.
    pub(crate) horizon: Horizon,
    /// The latest timestamp that the log has shown.
    pub(crate) latest: Timestamp,
    /// The passes under way: a subscriber's own, or with `None` the reconciliation.
    pub(crate) passes: BTreeMap<Option<Subscriber>, Pass>,
}

/// A scan of the whole table in progress. Rows that it never meets have no value in its columns.
pub(crate) struct Pass {
    pub(crate) started: Moment,
    pub(crate) columns: Vec<ColumnId>,
    pub(crate) met: RowSet,
}

impl Rows {
    /// Knows no rows, and follows no columns.
    ///
    /// `keep_tombstones` only saves reads: a write that comes later than that is still merged
    /// correctly, by asking the table.
    pub fn new(schema: Arc<TableSchema>, keep_tombstones: Duration) -> Self {
        Self {
            table: Table::new(schema),
            subscriptions: BTreeMap::new(),
            rereads: RereadQueue::default(),
            tombstones: Tombstones::default(),
            deadlines: BTreeSet::new(),
            graveyard: VecDeque::new(),
            keep_tombstones,
            late_horizon: Duration::MAX,
            horizon: Horizon { floor: Timestamp::MIN, blind_until: Moment::default() },
            latest: Timestamp::MIN,
            passes: BTreeMap::new(),
        }
    }

    /// Takes it that no logged write arrived longer than this after its timestamp. A write whose
    /// TTL has run out even so is then not re-read.
    pub fn with_late_horizon(self, late_horizon: Duration) -> Self {
        Self { late_horizon, ..self }
    }

    /// Adds a subscriber, or changes the value columns of one. Its target must stay the same.
    ///
    /// If that adds to the [`projection`](Self::projection), the caller must apply again, with the
    /// new columns, every change stamped from [`SETTLE`] before `now` on, and only then
    /// [`catch_up`](Self::catch_up).
    pub fn subscribe(&mut self, subscriber: Subscriber, interest: &Interest, now: Now) {
        let table = &mut self.table;
        let trust = Trust::Joining { since: now.wall - SETTLE };
        let target = table.follow(&interest.target, trust);
        let values = interest.values.iter().map(|it| Some(table.follow(it.as_ref()?, trust)));
        let values: Vec<_> = values.collect();
        let subscription = self.subscriptions.entry(subscriber).or_insert_with(|| {
            let mut new = Subscription::new(target, interest.options);
            new.moving = interest.moving.iter().map(|it| table.follow(it, trust)).collect();
            new.require_scan(now.moment);
            new.find_missing(table);
            new
        });
        if subscription.values == values {
            return;
        }
        // By position, since a column can be wanted again for another of its fields.
        let added =
            values.iter().enumerate().filter(|&(at, it)| subscription.values.get(at) != Some(it));
        let added: Vec<ColumnId> = added.filter_map(|(_, column)| *column).collect();
        if !added.is_empty() {
            let held = table.ids().filter(|&id| subscription.numbers.of(id).is_some());
            let current = held.filter(|&id| !subscription.dirty.contains(id));
            current.for_each(|id| subscription.to_backfill.insert(id));
        }
        let adds_statics = added.iter().any(|&column| table.is_static(column));
        subscription.unscanned.extend(added.into_iter().map(|column| (column, now.moment)));
        subscription.unscanned.retain(|&it, _| it == target || values.contains(&Some(it)));
        (subscription.values, subscription.export) = (values, None);
        if adds_statics {
            let partitions = table.ids().filter(|&id| table.is_partition_key(table.key(id)));
            partitions.for_each(|id| subscription.update_statics(table, id));
        }
        self.drop_unwanted_columns(now);
    }

    /// Notes that the log may have left out some of a subscriber's columns until now. They are
    /// scanned again, and go on serving meanwhile.
    pub fn doubt(&mut self, subscriber: Subscriber, columns: &[Column], now: Now) {
        let Some(subscription) = self.subscriptions.get_mut(&subscriber) else { return };
        for &id in subscription.values.iter().flatten() {
            let cells = self.table.columns.get_mut(&id).filter(|it| columns.contains(&it.column));
            if let Some(ColumnCells { trust: Trust::After(floor), .. }) = cells {
                *floor = now.wall.max(*floor);
                subscription.unscanned.insert(id, now.moment);
                subscription.export = None;
            }
        }
    }

    /// Removes a subscriber, and forgets the columns that only it wanted.
    pub fn unsubscribe(&mut self, subscriber: Subscriber, now: Now) {
        self.subscriptions.remove(&subscriber);
        self.passes.remove(&Some(subscriber));
        self.drop_unwanted_columns(now);
    }

    fn drop_unwanted_columns(&mut self, now: Now) {
        let wanted: BTreeSet<_> = self.subscriptions.values().flat_map(|it| it.columns()).collect();
        if wanted.len() == self.table.columns.len() {
            return;
        }
        self.table.columns.retain(|column, _| wanted.contains(column));
        for pass in self.passes.values_mut() {
            pass.columns.retain(|column| wanted.contains(column));
        }
        if wanted.is_empty() {
            self.rereads = RereadQueue::default();
        }
        self.deadlines.clear();
        for id in self.table.ids().collect::<Vec<_>>() {
            self.deadlines.extend(self.table.deadline(id).map(|at| (at, id)));
            let is_unknown =
                |cell: Header| cell.is_unknown() && cell.learnt <= self.horizon.blind_until;
            if self.table.headers(id).all(is_unknown) && !self.rereads.contains(id) {
                self.table.remove(id);
            } else if self.table.is_blank(id) {
                self.graveyard.push_back((now.moment, id));
            }
        }
        self.shrink();
    }

    /// The columns that some subscriber wants, which the log and re-reads must be read with.
    pub fn projection(&self) -> Projection {
        self.table.projection()
    }

    /// The table and its key.
    pub fn schema(&self) -> &TableSchema {
        &self.table.schema
    }

    /// Tells what a subscriber can take from now on.
    pub fn set_capacity(&mut self, subscriber: Subscriber, capacity: Capacity) {
        self.subscriptions.entry(subscriber).and_modify(|it| it.capacity = capacity);
    }

    /// Takes what merging has produced for a subscriber.
    pub fn take_output(&mut self, subscriber: Subscriber) -> Output {
        let subscription = self.subscriptions.get_mut(&subscriber);
        subscription.map(|it| std::mem::take(&mut it.output)).unwrap_or_default()
    }

    /// Why a subscriber differs from the table even once it has applied its edits, if it does.
    pub fn lag(&self, subscriber: Subscriber) -> Option<Lag> {
        self.subscriptions.get(&subscriber)?.lag()
    }

    /// Notes that rows may have vanished unseen, as by TRUNCATE. Nothing written or read before
    /// now is believed from here on, and every subscriber needs a scan to find what is left.
    pub fn lose_track(&mut self, now: Now) {
        self.lose_track_of(|_| true, now);
    }

    /// Like [`Self::lose_track`], but only some subscribers need a scan. The others must rule out
    /// for themselves that rows have vanished.
    pub fn lose_track_of(&mut self, is_affected: impl Fn(Subscriber) -> bool, now: Now) {
        self.horizon.floor = self.horizon.floor.max(now.wall + Timestamp::FUTURE_LIMIT);
        self.horizon.blind_until = now.moment;
        for (_, subscription) in self.subscriptions.iter_mut().filter(|(id, _)| is_affected(**id)) {
            subscription.require_scan(now.moment);
            subscription.lost_track = Some(now.moment);
        }
    }

    /// Up to `limit` rows that should be re-read now. They stay due until they are observed.
    pub fn due_for_reading(&self, now: Moment, limit: usize) -> Vec<PrimaryKey> {
        self.rereads.due(now).take(limit).map(|id| self.table.key(id).clone()).collect()
    }

    /// How many rows wait for a re-read, now or later.
    pub fn queued_rereads(&self) -> usize {
        self.rereads.len()
    }

    /// When the re-read that has waited longest fell due, if one is due.
    pub fn overdue_since(&self, now: Moment) -> Option<Moment> {
        self.rereads.first_due().filter(|due| *due <= now)
    }

    /// Puts off the re-read of a row that the database refuses to read. Nobody waits for it then.
    pub fn postpone_reread(&mut self, key: &PrimaryKey, now: Moment) {
        self.table.find(key).into_iter().for_each(|id| self.rereads.postpone(id, now));
    }

    /// One of the rows whose re-reads are put off.
    pub fn unreadable(&self) -> Option<&PrimaryKey> {
        self.rereads.unreadable().map(|id| self.table.key(id))
    }

    /// Makes every queued re-read due. Once [`awaits_rereads`](Self::awaits_rereads) is false, the
    /// output reflects every acknowledged write among the changes applied before this call.
    pub fn expedite_rereads(&mut self, now: Moment) {
        self.rereads.expedite(now);
    }

    /// Whether a row whose re-read was expedited has yet to be read.
    pub fn awaits_rereads(&self) -> bool {
        self.rereads.awaited() > 0
    }

    /// Finds or adds a row. If it has no values, it is brought under the tombstones that cover it.
    pub(crate) fn find_or_add(&mut self, key: &PrimaryKey) -> Id {
        let id = self.table.find(key).unwrap_or_else(|| self.table.add(key.clone()));
        if self.tombstones.len() > 0 && self.table.is_blank(id) {
            let position = position::of_key(&self.table.schema, key);
            let tombstones = self.tombstones.of(&self.table.partition_of(key));
            for tombstone in tombstones.filter(|tombstone| tombstone.range.contains(&position)) {
                for cells in self.table.columns.values_mut() {
                    cells.update(id, |cell| cell.cover(tombstone.at, tombstone.learnt));
                }
            }
        }
        id
    }

    /// Whether news of an unknown row must be passed over, because no subscriber has room for
    /// another. Those whose columns it `concerns` then need a scan. Static cells always have room.
    pub(crate) fn turns_away(
        &mut self,
        key: &PrimaryKey,
        concerns: impl Fn(ColumnId) -> bool,
        now: Now,
    ) -> bool {
        let is_full = self.subscriptions.values().all(|it| it.capacity.rows == 0);
        if !is_full || self.table.is_partition_key(key) || self.table.find(key).is_some() {
            return false;
        }
        for subscription in self.subscriptions.values_mut() {
            if subscription.columns().any(&concerns) {
                subscription.require_scan(now.moment);
                subscription.is_out_of_memory = true;
            }
        }
        true
    }

    /// Lets `merge` change a row's cells, then brings everything else in line with them.
    pub(crate) fn change(&mut self, id: Id, now: Now, merge: impl FnOnce(&mut RowMut)) -> Effect {
        let old_deadline = self.table.deadline(id);
        let mut row =
            RowMut { table: &mut self.table, id, horizon: self.horizon, effect: Effect::default() };
        merge(&mut row);
        let (effect, table) = (row.effect, &self.table);

        let new_deadline = table.deadline(id);
        if new_deadline != old_deadline {
            old_deadline.map(|at| self.deadlines.remove(&(at, id)));
            self.deadlines.extend(new_deadline.map(|at| (at, id)));
        }
        if table.is_blank(id) {
            self.graveyard.push_back((now.moment, id));
        }

        let is_of_statics = !effect.changed.is_empty() && table.is_partition_key(table.key(id));
        for subscription in self.subscriptions.values_mut() {
            if !is_of_statics {
                subscription.update(table, id, &effect);
            } else if subscription.columns().any(|column| effect.changed.contains(&column)) {
                subscription.update_statics(table, id);
            }
        }
        if effect.reread || self.subscriptions.values().any(|it| it.wants_reread(id, &effect)) {
            self.rereads.push(id, now.moment);
        }
        effect
    }
}
