//! How a subscriber that lacks something gets it, and passes over the whole table.

use std::collections::BTreeSet;

use pilotfish_model::{ColumnId, Edit, Now, PrimaryKey, Projection, RowId, token};

use crate::column::Trust;
use crate::row_set::RowSet;
use crate::rows::{Pass, Rows};
use crate::subscription::{Lag, Subscriber};

/// A read by key costs about as much as this many rows of a scan.
const ROWS_PER_REREAD: usize = 16;

/// With more dirty rows than this, their re-reads would delay those that other indexes wait for.
const MOST_REREADS: usize = 10_000;

/// The next step by which a subscriber catches up with the table.
#[derive(Debug, PartialEq, Eq)]
pub enum Need {
    /// None: it lacks only the edits that it has been given.
    Nothing,
    /// Room for more rows.
    Memory,
    /// The re-reads that have just been queued.
    Rereads,
    /// The pass that has just begun: a scan of these columns, and then [`Rows::end_pass`].
    Scan(Projection),
}

impl Rows {
    /// Begins the next step by which a subscriber catches up. Call it again after each.
    pub fn catch_up(&mut self, subscriber: Subscriber, now: Now) -> Need {
        let Some(subscription) = self.subscriptions.get_mut(&subscriber) else {
            return Need::Nothing;
        };
        // The scan after a TRUNCATE makes room.
        let is_full = subscription.capacity.rows == 0 && subscription.lost_track.is_none();
        if is_full && subscription.lag() == Some(Lag::OutOfMemory) {
            return Need::Memory;
        }
        subscription.is_out_of_memory = false;
        let dirty = subscription.dirty.len();
        let is_few =
            dirty <= (self.table.len() / ROWS_PER_REREAD).clamp(ROWS_PER_REREAD, MOST_REREADS);
        let columns: Vec<_> = match subscription.lag() {
            None if subscription.unscanned.is_empty() => return Need::Nothing,
            None => subscription.unscanned.keys().copied().collect(),
            Some(Lag::Dirty) if is_few => {
                subscription.dirty.iter().for_each(|id| self.rereads.push(id, now.moment));
                return Need::Rereads;
            }
            Some(_) => subscription.columns().collect(),
        };
        Need::Scan(self.begin_pass(Some(subscriber), columns, now))
    }

    /// Begins a pass that only checks what is known, in place of any under way. It covers the
    /// columns of the subscribers that wait for no scan, if there are such.
    pub fn begin_reconciliation(&mut self, now: Now) -> Option<Projection> {
        let scanned = self.subscriptions.values().flat_map(|subscription| {
            subscription.columns().filter(|column| !subscription.unscanned.contains_key(column))
        });
        let mut columns: Vec<_> = scanned.collect();
        columns.sort_unstable();
        columns.dedup();
        (!columns.is_empty()).then(|| self.begin_pass(None, columns, now))
    }

    fn begin_pass(
        &mut self,
        owner: Option<Subscriber>,
        columns: Vec<ColumnId>,
        now: Now,
    ) -> Projection {
        for (column, cells) in &mut self.table.columns {
            if columns.contains(column) && matches!(cells.trust, Trust::Joining { .. }) {
                // What the log has shown so far may have been truncated, even if stamped ahead.
                cells.trust = Trust::After(self.latest.max(now.wall));
            }
        }
        let projection = self.projection().only(|column| columns.contains(&column));
        self.passes.insert(owner, Pass { started: now.moment, columns, met: RowSet::default() });
        projection
    }

    /// Ends a pass that has read every token range: a subscriber's, or with `None` the
    /// reconciliation. Returns how many rows had values that it showed to be gone.
    pub fn end_pass(&mut self, owner: Option<Subscriber>, now: Now) -> u64 {
        self.end_pass_without(&BTreeSet::new(), owner, now)
    }

    /// Like [`end_pass`](Self::end_pass), for a pass that could not read the partitions with the
    /// `unread` tokens. What is known of their rows stands.
    pub fn end_pass_without(
        &mut self,
        unread: &BTreeSet<i64>,
        owner: Option<Subscriber>,
        now: Now,
    ) -> u64 {
        let Some(Pass { started, columns, met }) = self.passes.remove(&owner) else { return 0 };
        let has_value = |id| columns.iter().any(|it| self.table.columns[it].header(id).is_live());
        let unmet: Vec<_> =
            self.table.ids().filter(|&id| !met.contains(id) && has_value(id)).collect();
        let mut gone = 0;
        for id in unmet {
            let length = self.table.schema.partition_key_length();
            if !unread.is_empty()
                && unread.contains(&token(self.table.key(id).values().take(length)))
            {
                // No scan will bring its vector by, so an index that lacks it would scan for ever.
                if self.subscriptions.values().any(|it| it.dirty.contains(id)) {
                    self.rereads.push(id, now.moment);
                }
                continue;
            }
            let effect = self.change(id, now, |row| {
                for &column in &columns {
                    row.merge(column, |cell, horizon| cell.miss(started, horizon, now.moment));
                }
            });
            gone += u64::from(effect.reread || !effect.changed.is_empty());
        }
        if let Some(subscription) = owner.and_then(|owner| self.subscriptions.get_mut(&owner)) {
            let unscanned = &mut subscription.unscanned;
            unscanned.retain(|column, since| *since >= started || !columns.contains(column));
            subscription.lost_track.take_if(|since| *since < started);
            for id in std::mem::take(&mut subscription.to_backfill).iter() {
                subscription.put(&self.table, id, None);
            }
        }
        gone
    }

    /// Takes a row out of a subscriber's index and has it read afresh, whatever was believed of it.
    pub fn repair(&mut self, subscriber: Subscriber, key: &PrimaryKey, now: Now) {
        let found = self.table.find(key).zip(self.subscriptions.get_mut(&subscriber));
        if let Some((id, subscription)) = found {
            subscription.remove(&self.table, id);
            subscription.mark_dirty(id);
        }
        self.reread(key, now);
        self.reread(&self.table.partition_of(key), now);
    }

    /// Notes that a subscriber's index found no room for a row, which is then left out like one
    /// that is past the memory limit.
    pub fn leave_out(&mut self, subscriber: Subscriber, key: &PrimaryKey) {
        let found = self.table.find(key).zip(self.subscriptions.get_mut(&subscriber));
        if let Some((id, subscription)) = found.filter(|(id, it)| it.numbers.of(*id).is_some()) {
            subscription.remove(&self.table, id);
            subscription.mark_dirty(id);
            subscription.is_out_of_memory = true;
        }
    }

    /// Removes entries that a subscriber's index holds, unless a row accounts for them.
    pub fn disown(&mut self, subscriber: Subscriber, entries: Vec<(RowId, PrimaryKey)>) {
        let Some(subscription) = self.subscriptions.get_mut(&subscriber) else { return };
        let in_use = subscription.numbers.in_use();
        let orphans = entries.into_iter().filter(|(row, _)| in_use.binary_search(row).is_err());
        for (row, key) in orphans {
            subscription.output.removes += 1;
            subscription.output.edits.push(Edit { row, key, put: None });
        }
    }
}
