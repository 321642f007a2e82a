//! Merging changes from the log.

use std::num::NonZeroU32;
use std::ops::Range;

use pilotfish_model::{Action, Change, Now, PrimaryKey, SmallBytes, Timestamp, Update};

use crate::cell::{Cell, Merged, SETTLE, Value, Version};
use crate::position::{self, Position};
use crate::rejection::digest;
use crate::rows::{Effect, Rows};
use crate::store::Id;
use crate::tombstones::Tombstone;

impl Rows {
    /// Merges one change from the log. Order and repetition do not matter.
    pub fn apply(&mut self, change: Change, now: Now) {
        let Change { key, at, action } = change;
        match action {
            Action::Write { vector, values, ttl } => self.write(&key, at, vector, values, ttl, now),
            Action::Touch => self.doubt(&key, now),
            Action::DeletePartition if self.store.is_clustered() => {
                self.delete_range(position::of_partition(&key), key, at, now);
            }
            Action::DeleteRow | Action::DeletePartition => {
                let id = self.find_or_add(&key);
                self.delete(id, at, now);
            }
            Action::DeleteRange { start, end } => {
                let range = position::of_range(&self.definition, &key, &start, &end);
                self.delete_range(range, key, at, now);
            }
        }
    }

    pub(crate) fn doubt(&mut self, key: &PrimaryKey, now: Now) {
        if (self.is_static(key) && !self.has_static_columns()) || self.turns_away(key) {
            return;
        }
        let id = self.find_or_add(key);
        self.change(id, now, |_, _| Effect { vector: Merged::DOUBT, ..Effect::default() });
    }

    fn write(
        &mut self,
        key: &PrimaryKey,
        at: Timestamp,
        vector: Update<Vec<f32>>,
        values: Vec<Update<SmallBytes>>,
        ttl: Option<u32>,
        now: Now,
    ) {
        let sets_a_cell = matches!(vector, Update::Set(_))
            || values.iter().any(|value| matches!(value, Update::Set(_)));
        if sets_a_cell && self.turns_away(key) {
            return;
        }
        // A TTL counts from the write's arrival, which the log does not record. A write read
        // within a moment of its timestamp arrived then. For any other, the table must say.
        let prompt = now.wall.since(at).max(at.since(now.wall)) <= SETTLE;
        let arrived = if prompt { at.min(now.wall) } else { now.wall };
        let expires = ttl.and_then(|ttl| NonZeroU32::new(arrived.seconds().saturating_add(ttl)));
        let write = Write { at, expires, floor: self.horizon.floor, now };
        let (vector, offered) = match vector {
            Update::Keep => (Update::Keep, None),
            Update::Clear => (Update::Clear, None),
            Update::Set(vector) => (Update::Set(digest(&vector)), Some(vector)),
        };

        let id = self.find_or_add(key);
        self.change(id, now, |vector_cell, value_cells| {
            let mut effect = Effect { offered, ..Effect::default() };
            effect.vector = write.to(vector_cell, vector);
            effect.vector.doubt |= sets_a_cell && ttl.is_some() && !prompt;
            for (cell, value) in value_cells.iter_mut().zip(values) {
                effect.values |= write.to(cell, value);
            }
            effect
        });
    }

    fn delete(&mut self, id: Id, at: Timestamp, now: Now) {
        let floor = self.horizon.floor;
        self.change(id, now, |vector, values| {
            let mut effect =
                Effect { vector: vector.delete(at, floor, now.moment), ..Effect::default() };
            for cell in values {
                effect.values |= cell.delete(at, floor, now.moment);
            }
            effect
        });
    }

    fn delete_range(&mut self, range: Range<Position>, key: PrimaryKey, at: Timestamp, now: Now) {
        // Backwards, so that the static cells go last and are not first spread over dying rows.
        for id in self.store.within(&range).into_iter().rev() {
            // A dead row is left to grow old, or a delete that is repeated would keep it for ever.
            if !self.store.is_blank(id) {
                self.delete(id, at, now);
            }
        }
        if let Some(old) = self.tombstones.add(key, Tombstone { range, at, learnt: now.moment }) {
            self.forget_removal(old.at, old.learnt, now);
        }
    }
}

/// What the cells of one logged write share.
struct Write {
    at: Timestamp,
    expires: Option<NonZeroU32>,
    floor: Timestamp,
    now: Now,
}

impl Write {
    fn to<T: Value>(&self, cell: &mut Cell<T>, update: Update<T>) -> Merged {
        match update {
            Update::Keep => Merged::default(),
            Update::Clear => cell.delete(self.at, self.floor, self.now.moment),
            Update::Set(value) => {
                let version = Version { value, written: self.at, expires: self.expires };
                cell.write(version, self.floor, self.now.moment)
            }
        }
    }
}
