//! A vector index and the table that says whose vectors they are.
//!
//! The vector index takes searches and changes at once. The table is behind a lock, which a writer
//! holds for one row and never while it changes a vector. Three rules make each result a state
//! that its row really had:
//!
//! - A row enters the table before its vector goes in. It is removed by leaving the table, and its
//!   vector is taken out later, but before the slot gets another row.
//! - A slot remembers the partition's *version* at which it last lost its row or its vector, or
//!   changed its values. If its vector changes with them, the table holds the new one until the
//!   vector index does.
//! - A search ends by reading its keys under the lock. A result that has changed since the search
//!   began is tested and scored again, and the search is repeated if that leaves it short.

#[cfg(test)]
mod tests;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::{Mutex, RwLock, RwLockReadGuard, RwLockWriteGuard};
use pilotfish_model::{PrimaryKey, heap};
use pilotfish_vector::{Backend, IndexError, Neighbour, Query, Slot, VectorIndex};

use crate::layout::Layout;
use crate::planner::{Search, Strategy};
use crate::request::{Hit, keep_nearest};
use crate::row::Row;
use crate::stripes::Stripes;
use crate::table::Table;

/// A thread keeps room for this many results between searches.
const KEPT_RESULTS: usize = 4096;

/// With at most this many slots there is no graph to repair, so a vector is taken out at once.
const MOST_WITHOUT_GRAPH: u32 = 256;

/// With at most this many slots, vacancies take less memory than a compacted copy would.
const SMALL: u32 = 16;

/// Held to take a removed row's vector out.
static REPAIRS: Stripes = Stripes::new();

thread_local! {
    static FOUND: Cell<Vec<Neighbour>> = const { Cell::new(Vec::new()) };
}

pub(crate) struct Partition {
    backend: Backend,
    vectors: Box<dyn VectorIndex>,
    table: RwLock<Table>,
    /// Counts the changes that a search must notice. It moves only under the table's write lock,
    /// and wraps.
    version: AtomicU32,
    /// How many rows have both their key and their vector in.
    count: AtomicU32,
    /// The slots of removed rows whose vectors are still in the graph.
    unrepaired: Mutex<BTreeSet<Slot>>,
}

impl Partition {
    pub(crate) fn new(backend: Backend, table: Table, vectors: Box<dyn VectorIndex>) -> Self {
        let (count, (version, unrepaired)) = ((table.len() as u32).into(), Default::default());
        Self { backend, vectors, table: table.into(), version, count, unrepaired }
    }

    pub(crate) fn count(&self) -> usize {
        self.count.load(Ordering::Relaxed) as usize
    }

    /// Whether it is too small ever to need upkeep.
    pub(crate) fn is_small(&self) -> bool {
        self.table.read().span() <= SMALL
    }

    pub(crate) fn vectors(&self) -> &dyn VectorIndex {
        &*self.vectors
    }

    /// Writers wait while this is held, and searches wait behind a writer.
    pub(crate) fn table(&self) -> RwLockReadGuard<'_, Table> {
        self.table.read()
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        let table = self.table.read().memory_bytes();
        table + self.vectors.memory_bytes() + heap::of_b_tree::<Slot>(self.unrepaired.lock().len())
    }

    /// The slots that have a key.
    pub(crate) fn slots(&self) -> Vec<Slot> {
        let mut table = self.table.read();
        let span = table.span();
        let is_filled = |slot: &Slot| {
            RwLockReadGuard::bump(&mut table);
            table.is_filled(*slot)
        };
        (0..span).map(Slot).filter(is_filled).collect()
    }

    /// The slots of the rows that no walk of the graph can reach.
    pub(crate) fn unreachable(&self) -> Vec<Slot> {
        let slots = self.vectors.unreachable().into_iter();
        slots.filter(|&slot| self.table.read().is_filled(slot)).collect()
    }

    pub(crate) fn key(&self, slot: Slot) -> Option<PrimaryKey> {
        self.table.read().key(slot)
    }

    pub(crate) fn fit_to(&self, layout: &Layout) {
        let dropped = self.table.write().fit_to(layout);
        drop(dropped);
    }

    /// Puts a row in a slot that is empty, or that holds the same key.
    pub(crate) fn put(
        &self,
        slot: Slot,
        row: &Row,
        vector: Option<&Arc<[f32]>>,
    ) -> Result<(), IndexError> {
        let upsert = || vector.map_or(Ok(()), |vector| self.vectors.upsert(slot, vector));
        let table = self.table.read();
        let (is_new, has_same_values) = (!table.is_filled(slot), table.holds(slot, row));
        drop(table);
        // A new vector alone, which is the usual update, need not make any search wait.
        if has_same_values {
            return upsert();
        }
        if is_new {
            return self.add(slot, row, |_| upsert());
        }
        self.change(slot, |table| {
            table.put(slot, row);
            table.set_incoming(slot, vector.cloned());
        });
        // After a failure the incoming vector stays, since it is the one that goes with the values.
        upsert()?;
        if vector.is_some() {
            self.change(slot, |table| table.set_incoming(slot, None));
        }
        Ok(())
    }

    /// Puts a row in an empty slot, and has `fill` put its vector there.
    pub(crate) fn add(
        &self,
        slot: Slot,
        row: &Row,
        fill: impl FnOnce(&dyn VectorIndex) -> Result<(), IndexError>,
    ) -> Result<(), IndexError> {
        self.repair(slot)?;
        let mut table = self.table.write();
        table.put(slot, row);
        RwLockWriteGuard::unlock_fair(table);
        fill(self.vectors()).inspect_err(|_| self.change(slot, |table| table.remove(slot)))?;
        self.count.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }

    pub(crate) fn put_statics(&self, statics: &Row) {
        let mut table = self.table.write();
        table.put_statics(statics);
        RwLockWriteGuard::unlock_fair(table);
    }

    /// Empties a slot that is filled.
    pub(crate) fn remove(&self, slot: Slot) -> Result<(), IndexError> {
        self.change(slot, |table| table.remove(slot));
        self.count.fetch_sub(1, Ordering::Relaxed);
        self.discard_vector(slot)
    }

    /// Has the vector of a slot without a row taken out, now or by [`Self::repair_next`].
    pub(crate) fn discard_vector(&self, slot: Slot) -> Result<(), IndexError> {
        if self.table.read().span() <= MOST_WITHOUT_GRAPH {
            return self.take_vector_out(slot);
        }
        self.unrepaired.lock().insert(slot);
        Ok(())
    }

    /// Takes the vector of some removed row out of the graph. Returns false if none is left.
    pub(crate) fn repair_next(&self) -> Result<bool, IndexError> {
        let mut unrepaired = self.unrepaired.lock();
        // From the highest, since new rows take the lowest slots and repair those themselves.
        let Some(&slot) = unrepaired.last() else { return Ok(false) };
        // Whoever has the lock may be waiting for the set. The next step tries again.
        let Some(_alone) = REPAIRS.of(self, slot.0).try_lock() else { return Ok(true) };
        unrepaired.remove(&slot);
        drop(unrepaired);
        self.take_vector_out(slot).map(|()| true)
    }

    /// Makes sure that a slot without a row has no vector either.
    fn repair(&self, slot: Slot) -> Result<(), IndexError> {
        let _alone = REPAIRS.of(self, slot.0).lock();
        let is_due = self.unrepaired.lock().remove(&slot);
        if is_due { self.take_vector_out(slot) } else { Ok(()) }
    }

    fn take_vector_out(&self, slot: Slot) -> Result<(), IndexError> {
        // A search that has found the vector must not take it for that of the slot's next row.
        self.vectors.remove(slot).map(|()| self.change(slot, |_| ()))
    }

    fn change(&self, slot: Slot, change: impl FnOnce(&mut Table)) {
        let mut table = self.table.write();
        change(&mut table);
        table.mark_changed(slot, self.version.fetch_add(1, Ordering::Release).wrapping_add(1));
        RwLockWriteGuard::unlock_fair(table);
    }

    pub(crate) fn plan(&self, search: Search) -> Strategy {
        Strategy::choose(&self.table, self.vectors(), search)
    }

    /// Replaces `hits` with the nearest rows that pass, nearest first.
    pub(crate) fn search(
        &self,
        mut search: Search,
        strategy: Strategy,
        hits: &mut Vec<Hit>,
    ) -> Result<(), IndexError> {
        let (limit, mut found) = (search.query.limit, FOUND.take());
        loop {
            let began = self.version.load(Ordering::Acquire);
            strategy.run(&self.table, self.vectors(), search, &mut found)?;
            // Unless every match was found, nothing is known of the rows beyond the last.
            let horizon = found.get(search.query.limit - 1).map(|last| last.distance);
            let changed = self.confirm(&found, began, search, hits);
            for &slot in &changed {
                let hit = self.score_again(slot, search)?;
                hits.extend(hit.filter(|hit| horizon.is_none_or(|last| hit.distance <= last)));
            }
            if !changed.is_empty() || hits.len() > limit {
                keep_nearest(hits, limit, search.key_columns);
            }
            if hits.len() == limit || horizon.is_none() {
                break;
            }
            search.query.limit = search.query.limit.saturating_mul(2).saturating_add(8);
        }
        if found.capacity() <= KEPT_RESULTS {
            FOUND.set(found);
        }
        Ok(())
    }

    /// Replaces `hits` with the results that are still what the search took them for. Returns the
    /// slots of those that have changed since version `began`.
    fn confirm(
        &self,
        found: &[Neighbour],
        began: u32,
        search: Search,
        hits: &mut Vec<Hit>,
    ) -> Vec<Slot> {
        let table = self.table.read();
        let now = self.version.load(Ordering::Relaxed);
        let since = now.wrapping_sub(began);
        let mut changed = Vec::new();
        hits.clear();
        for &Neighbour { slot, distance } in found {
            let is_changed = since > 0 && now.wrapping_sub(table.changed_at(slot)) < since;
            if is_changed || table.incoming(slot).is_some() {
                changed.push(slot);
            } else if search.conditions.passes(&table.row(slot)) {
                hits.extend(table.key(slot).map(|key| Hit { key, distance }));
            }
        }
        changed
    }

    /// A slot's row as it is now, if it passes. No lock is held while its vector is read.
    fn score_again(&self, slot: Slot, search: Search) -> Result<Option<Hit>, IndexError> {
        let query = Query { limit: 1, exact: true, ..search.query };
        let mut found = Vec::new();
        loop {
            let table = self.table.read();
            let passing = table.key(slot).filter(|_| search.conditions.passes(&table.row(slot)));
            let (version, incoming) = (table.changed_at(slot), table.incoming(slot).cloned());
            drop(table);
            let Some(key) = passing else { return Ok(None) };
            if let Some(vector) = incoming {
                let distance = self.backend.distance(search.options, query.vector, &vector)?;
                return Ok(Some(Hit { key, distance }));
            }
            self.vectors.search_among(&query, &[slot], &mut found)?;
            if self.table.read().changed_at(slot) == version {
                return Ok(found.first().map(|found| Hit { key, distance: found.distance }));
            }
        }
    }
}
