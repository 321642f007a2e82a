//! Merging what a read of the table found.

use std::num::NonZeroU32;

use pilotfish_model::{ColumnId, LiveCell, Moment, Now, Observation};

use crate::cell::{Merged, Version};
use crate::row_mut::RowMut;
use crate::row_set::Id;
use crate::rows::Rows;

impl Rows {
    /// Merges a row as it was read. Returns whether it differed from what was known.
    pub fn observe(&mut self, mut found: Observation, now: Now) -> bool {
        let is_partition = self.table.is_partition_key(&found.key);
        if !found.cells.iter().any(|(column, _)| self.table.is_static(*column)) {
            // A partition that is still queued for a static column that has since been dropped.
            if let Some(id) = self.table.find(&found.key).filter(|_| is_partition) {
                self.answer_if_whole(id, &found, now);
            }
            return !is_partition && self.observe_cells(found, now);
        }
        // A read that found no row says nothing of the partition.
        let speaks_of_partition = is_partition || !found.is_blank();
        let statics = found
            .cells
            .iter_mut()
            .map(|(column, cell)| (*column, cell.take_if(|_| self.table.is_static(*column))));
        let (cells, key) = (statics.collect(), self.table.partition_of(&found.key));
        let statics = Observation { key, started: found.started, cells };
        let statics_differed = speaks_of_partition && self.observe_cells(statics, now);
        (!is_partition && self.observe_cells(found, now)) || statics_differed
    }

    fn observe_cells(&mut self, found: Observation, now: Now) -> bool {
        if found.is_blank() && self.table.find(&found.key).is_none() {
            return false;
        }
        if self.turns_away(&found.key, |column| found.cell(column).is_some(), now) {
            return false;
        }
        let (id, started) = (self.find_or_add(&found.key), found.started);
        for pass in self.passes.values_mut().filter(|pass| started >= pass.started) {
            if reads_all(&found, pass.columns.iter()) {
                pass.met.insert(id);
            }
        }
        let is_whole = self.is_whole(&found);
        let effect = self.change(id, now, |row| {
            for (column, cell) in found.cells {
                observe_cell(row, column, cell, started, now.moment);
            }
        });
        if is_whole && !effect.reread {
            self.answer(id, started, now);
        }
        effect.reread || !effect.changed.is_empty()
    }

    /// Whether a read is recent and full enough to answer a re-read.
    fn is_whole(&self, found: &Observation) -> bool {
        found.started > self.horizon.blind_until
            && reads_all(found, self.table.columns.keys())
            && found.cells.iter().flat_map(|(_, cell)| cell).all(|cell| cell.value.is_some())
    }

    fn answer_if_whole(&mut self, id: Id, found: &Observation, now: Now) {
        if self.is_whole(found) {
            self.answer(id, found.started, now);
        }
    }

    /// Lets a read stand as the row's re-read, if it waits for one.
    fn answer(&mut self, id: Id, started: Moment, now: Now) {
        if !self.rereads.contains(id) {
            return;
        }
        self.rereads.answer(id, started, now.moment);
        // Even where it only agreed, it outranks older reads that are still on their way.
        self.change(id, now, |row| {
            row.merge_all(|cell, _| {
                cell.learnt = cell.learnt.max(started);
                Merged::default()
            });
        });
    }
}

fn reads_all<'a>(found: &Observation, mut columns: impl Iterator<Item = &'a ColumnId>) -> bool {
    columns.all(|column| found.cells.binary_search_by_key(column, |(read, _)| *read).is_ok())
}

fn observe_cell(
    row: &mut RowMut,
    column: ColumnId,
    found: Option<LiveCell>,
    started: Moment,
    now: Moment,
) {
    let Some(LiveCell { value, written, expires }) = found else {
        return row.merge(column, |cell, horizon| cell.observe(None, started, horizon, now));
    };
    let expires = expires.and_then(NonZeroU32::new);
    match value {
        Some(value) => {
            row.merge_value(column, value, (written, expires), |cell, found, horizon| {
                cell.observe(Some(found), started, horizon, now)
            })
        }
        // Without the value itself, an equal timestamp is taken for an equal value.
        None => row.merge(column, |cell, horizon| {
            let Some(value) = cell.value.clone().filter(|_| cell.written == written) else {
                return Merged::REREAD;
            };
            let found = Version { value, written, expires };
            Merged { changed: false, ..cell.observe(Some(found), started, horizon, now) }
        }),
    }
}
