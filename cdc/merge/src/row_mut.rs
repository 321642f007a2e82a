//! One row while it is merged: each rule is applied to its cells, and the outcome gathered.

use std::num::NonZeroU32;

use pilotfish_model::{ColumnId, Timestamp, Value};

use crate::cell::{Cell, Content, Horizon, Merged, Version};
use crate::row_set::Id;
use crate::subscription::Effect;
use crate::table::Table;

/// A row that is being merged, and what has happened to it so far.
pub(crate) struct RowMut<'a> {
    pub(crate) table: &'a mut Table,
    pub(crate) id: Id,
    pub(crate) horizon: Horizon,
    pub(crate) effect: Effect,
}

impl RowMut<'_> {
    /// Applies a merge rule to one cell. A column that is no longer followed is passed over.
    pub(crate) fn merge(
        &mut self,
        column: ColumnId,
        rule: impl FnOnce(&mut Cell, Horizon) -> Merged,
    ) {
        let Some(cells) = self.table.columns.get_mut(&column) else { return };
        let horizon = Horizon { floor: self.horizon.floor.max(cells.floor()), ..self.horizon };
        let merged = cells.update(self.id, |cell| rule(cell, horizon));
        self.effect.changed.extend(merged.changed.then_some(column));
        self.effect.reread |= merged.reread;
    }

    /// Applies a merge rule to every cell.
    pub(crate) fn merge_all(&mut self, rule: impl Fn(&mut Cell, Horizon) -> Merged) {
        for column in self.table.columns.keys().copied().collect::<Vec<_>>() {
            self.merge(column, &rule);
        }
    }

    /// Applies a merge rule that weighs a value for a cell. If the cell then holds that value, and
    /// it is an embedding, subscribers may take it.
    pub(crate) fn merge_value(
        &mut self,
        column: ColumnId,
        value: Value,
        (written, expires): (Timestamp, Option<NonZeroU32>),
        rule: impl FnOnce(&mut Cell, Version, Horizon) -> Merged,
    ) {
        let version = Version { value: Content::from(&value), written, expires };
        let mut holds = false;
        self.merge(column, |cell, horizon| {
            let merged = rule(cell, version.clone(), horizon);
            holds = cell.has_value_of(&version);
            merged
        });
        if holds && !matches!(value, Value::Bytes(_)) {
            self.effect.digested.push((column, value));
        }
    }
}
