//! Merging changes from the log.

use std::num::NonZeroU32;
use std::ops::Range;
use std::time::Duration;

use pilotfish_model::{Action, Change, ColumnId, Moment, Now, PrimaryKey, Timestamp, Value};

use crate::cell::{Merged, SETTLE};
use crate::column::Trust;
use crate::position::{self, Position};
use crate::row_set::Id;
use crate::rows::Rows;
use crate::tombstones::Tombstone;

impl Rows {
    /// Merges one change from the log. Order and repetition do not matter.
    pub fn apply(&mut self, change: Change, now: Now) {
        let Change { key, at, action } = change;
        self.latest = self.latest.max(at.min(now.wall + 2 * Timestamp::FUTURE_LIMIT));
        match action {
            Action::Write { cells, ttl } => self.write(&key, at, cells, ttl, now),
            Action::Patch(columns) => self.patch(&key, at, columns, now),
            Action::Touch => self.reread(&key, now),
            Action::DeletePartition if self.table.schema.is_clustered() => {
                self.delete_range(position::of_partition(&key), key, at, now);
            }
            Action::DeleteRow | Action::DeletePartition => {
                let id = self.find_or_add(&key);
                self.delete(id, at, now);
            }
            Action::DeleteRange { start, end } => {
                let range = position::of_range(&self.table.schema, &key, &start, &end);
                self.delete_range(range, key, at, now);
            }
        }
    }

    /// Queues a row, or a partition's static cells, to be read from the table.
    pub(crate) fn reread(&mut self, key: &PrimaryKey, now: Now) {
        let has_no_cells = self.table.is_partition_key(key) && !self.table.has_static_columns();
        if !has_no_cells && !self.turns_away(key, |_| true, now) {
            let id = self.find_or_add(key);
            self.change(id, now, |row| row.effect.reread = true);
        }
    }

    /// Whether a write to a column matters: the column is followed, and no scan to come will do.
    fn heeds(&self, column: ColumnId, at: Timestamp) -> bool {
        self.table.columns.get(&column).is_some_and(|cells| match cells.trust {
            Trust::Joining { since } => at >= since,
            Trust::After(_) => true,
        })
    }

    fn patch(&mut self, key: &PrimaryKey, at: Timestamp, mut columns: Vec<ColumnId>, now: Now) {
        columns.retain(|column| self.heeds(*column, at));
        if columns.is_empty() || self.passes_over(key, at, |it| columns.contains(&it), now) {
            return;
        }
        let id = self.find_or_add(key);
        self.change(id, now, |row| {
            columns.into_iter().for_each(|column| row.merge(column, |cell, _| cell.patch(at)));
        });
    }

    /// Whether a write is [turned away](Self::turns_away). The scan that makes up for it shows no
    /// nulls and nothing that has expired, so an older write that comes late proves nothing then.
    fn passes_over(
        &mut self,
        key: &PrimaryKey,
        at: Timestamp,
        concerns: impl Fn(ColumnId) -> bool,
        now: Now,
    ) -> bool {
        let is_turned_away = self.turns_away(key, concerns, now);
        if is_turned_away {
            self.forget_removal(at, Moment::default(), now);
        }
        is_turned_away
    }

    fn write(
        &mut self,
        key: &PrimaryKey,
        at: Timestamp,
        mut cells: Vec<(ColumnId, Option<Value>)>,
        ttl: Option<u32>,
        now: Now,
    ) {
        cells.retain(|(column, _)| self.heeds(*column, at));
        let sets_a_cell = cells.iter().any(|(_, value)| value.is_some());
        let concerns = |column| cells.iter().any(|(written, _)| *written == column);
        if cells.is_empty() || (sets_a_cell && self.passes_over(key, at, concerns, now)) {
            return;
        }
        let (expires, is_exact) = self.expiry(at, ttl, now);
        let id = self.find_or_add(key);
        self.change(id, now, |row| {
            for (column, value) in cells {
                match value {
                    Some(value) => {
                        row.merge_value(column, value, (at, expires), |cell, new, horizon| {
                            let written = cell.write(new, is_exact, horizon.floor, now.moment);
                            // So that a row that has come and gone is never indexed.
                            Merged::both(written, cell.expire(now))
                        })
                    }
                    None => {
                        row.merge(column, |cell, horizon| cell.clear(at, horizon.floor, now.moment))
                    }
                }
            }
        });
    }

    /// When a write's cells expire, and whether that is known or only the earliest that they can.
    ///
    /// A TTL counts from the write's arrival, which the log does not record. A write that is read
    /// within a moment of its timestamp arrived then. For any other the table must say, but not
    /// before the earliest time comes, and by then a scan has usually said it.
    fn expiry(&self, at: Timestamp, ttl: Option<u32>, now: Now) -> (Option<NonZeroU32>, bool) {
        let Some(ttl) = ttl else { return (None, true) };
        let from = |arrival: Timestamp| NonZeroU32::new(arrival.seconds().saturating_add(ttl));
        let (age, life) = (now.wall.since(at), Duration::from_secs(ttl.into()) + SETTLE);
        if age.max(at.since(now.wall)) <= SETTLE || age > self.late_horizon.saturating_add(life) {
            (from(at.min(now.wall)), true)
        } else {
            (from(at.min(now.wall) - Timestamp::FUTURE_LIMIT), false)
        }
    }

    fn delete(&mut self, id: Id, at: Timestamp, now: Now) {
        self.change(id, now, |row| {
            row.merge_all(|cell, horizon| cell.delete(at, horizon.floor, now.moment));
        });
    }

    fn delete_range(&mut self, range: Range<Position>, key: PrimaryKey, at: Timestamp, now: Now) {
        // Backwards, so that the static cells go last, when no row is left to be told.
        for id in Vec::from_iter(self.table.within(&range)).into_iter().rev() {
            // A dead row is left to grow old, or a delete that is repeated would keep it for ever.
            if !self.table.is_blank(id) {
                self.delete(id, at, now);
            }
        }
        if let Some(old) = self.tombstones.add(key, Tombstone { range, at, learnt: now.moment }) {
            self.forget_removal(old.at, old.learnt, now);
        }
    }
}
