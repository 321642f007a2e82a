//! Merging what reads of the table found: single rows, and passes over all of it.

use std::num::NonZeroU32;

use pilotfish_model::{ColumnKind, LiveCell, Moment, Now, Observation};

use crate::cell::{Merged, Version};
use crate::rejection::digest;
use crate::rows::{Effect, Rows};
use crate::store::Id;

/// A read of the whole table in progress. Rows that it never meets are gone.
pub(crate) struct Pass {
    started: Moment,
    met: Vec<bool>,
}

impl Pass {
    fn mark(&mut self, id: Id) {
        let at = id.0 as usize;
        if self.met.len() <= at {
            self.met.resize(at + 1, false);
        }
        self.met[at] = true;
    }

    fn has_met(&self, id: Id) -> bool {
        self.met.get(id.0 as usize) == Some(&true)
    }
}

impl Rows {
    /// Merges a row as it was read. Returns whether it differed from what was known.
    pub fn observe(&mut self, mut found: Observation, now: Now) -> bool {
        if !self.has_static_columns() {
            return !self.is_static(&found.key) && self.observe_cells(found, now);
        }
        let partition = self.partition_of(&found.key);
        let mut statics = Observation::absent(partition, found.started, found.values.len());
        // A read that found no row says nothing of the partition.
        let row_exists = found.vector.is_some() || found.values.iter().any(Option::is_some);
        for (at, column) in self.definition.value_columns.iter().enumerate() {
            if column.kind == ColumnKind::Static {
                statics.values[at] = found.values[at].take();
            }
        }
        if self.is_static(&found.key) {
            return self.observe_cells(statics, now);
        }
        let statics_differed = row_exists && self.observe_cells(statics, now);
        self.observe_cells(found, now) || statics_differed
    }

    fn observe_cells(&mut self, found: Observation, now: Now) -> bool {
        let Observation { key, started, vector, values } = found;
        let is_blank = vector.is_none() && values.iter().all(Option::is_none);
        let id = match self.store.find(&key) {
            None if is_blank => return false,
            Some(id) if !is_blank && self.turns_away(&key) => {
                self.answer(id, started, now);
                return false;
            }
            None if self.turns_away(&key) => return false,
            _ => self.find_or_add(&key),
        };
        let horizon = self.horizon;
        let has_values = vector.as_ref().is_none_or(|cell| cell.value.is_some());
        let mut differed = false;
        let disputed = self.change(id, now, |vector_cell, value_cells| {
            let mut effect = Effect::default();
            // Without the vector itself, an equal timestamp is taken for an equal value.
            let known = vector_cell.value.filter(|_| {
                vector.as_ref().is_some_and(|cell| cell.written == vector_cell.written)
            });
            effect.vector = match vector {
                None => vector_cell.observe(None, started, horizon, now.moment),
                Some(cell) => match cell.value.as_deref().map(digest).or(known) {
                    Some(value) => {
                        let found = version(LiveCell {
                            value,
                            written: cell.written,
                            expires: cell.expires,
                        });
                        effect.offered = cell.value;
                        vector_cell.observe(Some(found), started, horizon, now.moment)
                    }
                    None => Merged::DOUBT,
                },
            };
            for (cell, value) in value_cells.iter_mut().zip(values) {
                effect.values |= cell.observe(value.map(version), started, horizon, now.moment);
            }
            differed = effect.vector != Merged::default() || effect.values != Merged::default();
            effect
        });
        if has_values && !disputed && started > horizon.blind_until {
            self.answer(id, started, now);
        }
        if let Some(pass) = self.pass.as_mut().filter(|pass| started >= pass.started) {
            pass.mark(id);
        }
        differed
    }

    /// Lets a read stand as the answer to the row's doubt, if it has one.
    fn answer(&mut self, id: Id, started: Moment, now: Now) {
        if !self.doubts.contains(id) {
            return;
        }
        self.doubts.answer(id, started, now.moment);
        // Even where it only agreed, it outranks older reads that are still on their way.
        self.change(id, now, |vector, values| {
            vector.learnt = vector.learnt.max(started);
            values.iter_mut().for_each(|cell| cell.learnt = cell.learnt.max(started));
            Effect::default()
        });
    }

    /// Starts a pass over the whole table, in place of any that is under way.
    pub fn begin_pass(&mut self, now: Moment) {
        self.pass = Some(Pass { started: now, met: Vec::new() });
    }

    /// Ends a pass that has read every token range. Returns how many rows it showed to be gone.
    pub fn end_pass(&mut self, now: Now) -> u64 {
        let Some(pass) = self.pass.take() else { return 0 };
        let unmet = self.store.ids().filter(|&id| !pass.has_met(id) && !self.store.is_blank(id));
        let horizon = self.horizon;
        let mut gone = 0;
        for id in unmet.collect::<Vec<_>>() {
            self.change(id, now, |vector, values| {
                let vector = vector.miss(pass.started, horizon, now.moment);
                let mut effect = Effect { vector, ..Effect::default() };
                for cell in values {
                    effect.values |= cell.miss(pass.started, horizon, now.moment);
                }
                gone += u64::from(vector != Merged::default());
                effect
            });
        }
        gone
    }
}

fn version<T>(cell: LiveCell<T>) -> Version<T> {
    Version {
        value: cell.value,
        written: cell.written,
        expires: cell.expires.and_then(NonZeroU32::new),
    }
}
