//! What the passing of time does: cells expire, and old tombstones are forgotten.

use std::time::Duration;

use pilotfish_model::{Moment, Now, Timestamp};

use crate::rows::Rows;

/// Fewer dead rows than this take too little memory to be forgotten early.
const MANY_DEAD: usize = 1024;

/// How long a mass removal must have been over before its rows are forgotten.
const QUIET: Duration = Duration::from_secs(2);

impl Rows {
    /// Expires the cells whose time has come, and forgets old tombstones.
    pub fn tick(&mut self, now: Now) {
        while let Some(&(deadline, id)) = self.deadlines.first()
            && deadline.get() <= now.wall.seconds()
        {
            self.change(id, now, |row| row.merge_all(|cell, _| cell.expire(now)));
        }
        let keep = self.keep_tombstones;
        let is_old = |learnt: Moment| learnt + keep <= now.moment;
        while let Some(tombstone) = self.tombstones.pop_old(is_old) {
            self.forget_removal(tombstone.at, tombstone.learnt, now);
        }
        let keep = if self.has_ended_mass_removal(now.moment) { QUIET.min(keep) } else { keep };
        let is_old = |learnt: Moment| learnt + keep <= now.moment;
        // A row that is passed over here is queued again by whatever changes it next.
        while let Some((_, id)) = self.graveyard.pop_front_if(|(since, _)| is_old(*since)) {
            let is_dead = self.table.contains(id) && self.table.is_blank(id);
            if is_dead && is_old(self.table.learnt(id)) && !self.rereads.contains(id) {
                self.forget_removal(self.table.written(id), self.table.learnt(id), now);
                self.table.remove(id);
            }
        }
        if self.graveyard.len() <= self.graveyard.capacity() / 8 {
            self.graveyard.shrink_to_fit();
        }
        self.tombstones.shrink();
        self.rereads.shrink();
    }

    /// Whether most rows are dead, and none has died just now. Forgetting them then costs a read for
    /// each write that is older and still to come, and in a backlog of the log that would be many.
    fn has_ended_mass_removal(&self, now: Moment) -> bool {
        self.graveyard.len() > MANY_DEAD.max(self.table.len() / 2)
            && self.graveyard.back().is_some_and(|(since, _)| *since + QUIET <= now)
    }

    /// From now on, the table is asked about whatever this removal could have overruled.
    pub(crate) fn forget_removal(&mut self, at: Timestamp, learnt: Moment, now: Now) {
        // Cells written before the log existed can be stamped years ahead. No logged write can.
        self.horizon.floor = self.horizon.floor.max(at.min(now.wall + Timestamp::FUTURE_LIMIT));
        self.horizon.blind_until = self.horizon.blind_until.max(learnt);
    }
}
