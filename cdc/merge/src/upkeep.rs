//! What happens without news from the table: expiry, forgetting, and repair.

use pilotfish_model::{Edit, Moment, Now, PrimaryKey, RowId, Timestamp};

use crate::cell::{Cell, Merged};
use crate::rows::{Effect, Rows};

impl Rows {
    /// Expires the cells whose time has come, and forgets old tombstones.
    pub fn tick(&mut self, now: Now) {
        self.expire(now);
        let keep = self.keep_tombstones;
        let is_old = |learnt: Moment| learnt + keep <= now.moment;
        while let Some(tombstone) = self.tombstones.pop_old(is_old) {
            self.forget_removal(tombstone.at, tombstone.learnt, now);
        }
        // A row that is passed over here is queued again by whatever changes it next.
        while let Some((_, id)) = self.graveyard.pop_front_if(|(since, _)| is_old(*since)) {
            let is_dead = self.store.contains(id) && self.store.is_blank(id);
            if is_dead && is_old(self.store.learnt(id)) && !self.doubts.contains(id) {
                self.forget_removal(self.store.written(id), self.store.learnt(id), now);
                self.store.remove(id);
            }
        }
    }

    fn expire(&mut self, now: Now) {
        while let Some(&(deadline, id)) = self.deadlines.first()
            && deadline.get() <= now.wall.seconds()
        {
            self.change(id, now, |vector, values| {
                let mut effect = Effect { vector: vector.expire(now), ..Effect::default() };
                values.iter_mut().for_each(|cell| effect.values |= cell.expire(now));
                effect
            });
        }
    }

    /// From now on, the table is asked about whatever this removal could have overruled.
    pub(crate) fn forget_removal(&mut self, at: Timestamp, learnt: Moment, now: Now) {
        // Cells written before the log existed can be stamped years ahead. No logged write can.
        self.horizon.floor = self.horizon.floor.max(at.min(now.wall + Timestamp::FUTURE_LIMIT));
        self.horizon.blind_until = self.horizon.blind_until.max(learnt);
    }

    /// Takes a row out of the index and has it read afresh, whatever was believed of it.
    pub fn repair(&mut self, key: &PrimaryKey, now: Now) {
        let id = self.find_or_add(key);
        self.change(id, now, |vector, _| {
            *vector = Cell { written: vector.written, ..Cell::default() };
            Effect { vector: Merged { changed: true, doubt: true }, ..Effect::default() }
        });
        self.doubt(&self.partition_of(key), now);
    }

    /// Removes entries that the index holds, unless a row accounts for them.
    pub fn disown(&mut self, mut entries: Vec<RowId>) {
        let in_use = self.numbers.in_use();
        entries.retain(|row| in_use.binary_search(row).is_err());
        self.output.edits.extend(entries.into_iter().map(|row| Edit::Remove { row }));
    }
}
