//! Going on from snapshots. A table can have several, written at different times.
//!
//! Every subscriber subscribes first. Then each snapshot's rows are [imported](Rows::import), each
//! saved index [claims](Rows::claim) its rows, and the restoring [ends](Rows::end_restoring).

use pilotfish_model::{ColumnId, Now, PrimaryKey, RowId, SmallBytes};

use crate::cell::{Cell, Merged, Shape};
use crate::column::Trust;
use crate::row_set::RowSet;
use crate::rows::Rows;
use crate::snapshot::SavedRows;
use crate::subscription::Subscriber;

impl Rows {
    /// Merges a snapshot's rows. `value_columns` names its columns in order, with `None` for those
    /// that are of no use. A row on which snapshots disagree is re-read. A subscriber's first
    /// import must be of the rows that were saved with its index.
    pub fn import(
        &mut self,
        subscriber: Subscriber,
        saved: SavedRows,
        value_columns: &[Option<String>],
        now: Now,
    ) {
        let Some(target) = self.subscriptions.get(&subscriber).map(|it| it.target) else { return };
        let projection = self.projection();
        let values = value_columns.iter().map(|name| projection.id_of(name.as_ref()?));
        let columns: Vec<Option<ColumnId>> = [Some(target)].into_iter().chain(values).collect();
        let mut imported_before = Vec::new();
        for (column, cells) in &mut self.table.columns {
            if columns.contains(&Some(*column)) {
                cells.trust = match cells.trust {
                    Trust::Joining { .. } => Trust::After(saved.floor),
                    Trust::After(floor) => {
                        imported_before.push(*column);
                        Trust::After(floor.max(saved.floor))
                    }
                };
            }
        }
        let (mut cells, mut with_target) = (saved.cells.into_iter(), RowSet::default());
        for saved in saved.rows {
            let is_listed_again =
                !imported_before.is_empty() && self.table.find(&saved.key).is_some();
            let id = self.find_or_add(&saved.key);
            let mut is_disputed = false;
            self.change(id, now, |row| {
                row.effect.reread = saved.awaits_reread;
                for (column, saved) in columns.iter().zip(cells.by_ref()) {
                    let Some(column) = *column else { continue };
                    if column == target && saved.value.is_some() {
                        with_target.insert(id);
                    }
                    // A null in one snapshot disputes a value in another, which may be truncated.
                    let is_unknown = row.table.columns[&column].header(id).is_unknown()
                        && !(is_listed_again && imported_before.contains(&column));
                    row.merge(column, |cell, _| {
                        if is_unknown {
                            *cell = Cell { shape: cell.shape.or_single(Shape::Mixed), ..saved };
                        } else if (&cell.value, cell.written) != (&saved.value, saved.written) {
                            is_disputed = true;
                            return Merged::REREAD;
                        }
                        Merged::default()
                    });
                }
            });
            for (&other, subscription) in &mut self.subscriptions {
                let is_live = self.table.columns[&subscription.target].header(id).is_live();
                if is_live && (is_disputed || (other == subscriber && saved.is_dirty)) {
                    subscription.mark_dirty(id);
                }
                if is_live && other == subscriber {
                    subscription.rejected.extend(saved.rejection.map(|why| (id, why)));
                }
            }
        }
        self.subscriptions
            .entry(subscriber)
            .and_modify(|it| _ = it.claimable.get_or_insert(with_target));
    }

    /// Has a long key of a saved index share its bytes with the one here, as an edit's key does.
    pub fn share_key(&self, key: &mut PrimaryKey) {
        let known = (key.packed().heap_bytes() > 0).then(|| self.table.find(key)).flatten();
        if let Some(known) = known.map(|id| self.table.key(id)).filter(|known| *known == key) {
            *key = known.clone();
        }
    }

    /// Notes that a subscriber's saved index has a vector for `key` under this number, and gives
    /// the row's values. `None` means that the index must drop it.
    pub fn claim(
        &mut self,
        subscriber: Subscriber,
        row: RowId,
        key: &PrimaryKey,
    ) -> Option<Vec<Option<SmallBytes>>> {
        let (subscription, id) = (self.subscriptions.get_mut(&subscriber)?, self.table.find(key)?);
        let is_live = self.table.columns[&subscription.target].header(id).is_live();
        let is_free =
            subscription.numbers.of(id).is_none() && !subscription.rejected.contains_key(&id);
        // A row that was deleted during the save may be back, with another vector, in a later one.
        let was_saved = subscription.claimable.as_ref().is_some_and(|rows| rows.contains(id));
        (is_live && is_free && was_saved).then(|| {
            subscription.numbers.restore(id, row);
            subscription.values_of(&self.table, id)
        })
    }

    /// Ends the restoring. Those whose indexes were `restored` need no scan of imported columns.
    pub fn end_restoring(&mut self, restored: &[Subscriber]) {
        for (subscriber, subscription) in &mut self.subscriptions {
            subscription.claimable = None;
            subscription.find_missing(&self.table);
            if restored.contains(subscriber) {
                let trust = |column: &ColumnId| self.table.columns[column].trust;
                subscription.unscanned.retain(|it, _| matches!(trust(it), Trust::Joining { .. }));
            }
        }
    }
}
