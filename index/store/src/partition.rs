//! A vector index and the table that says whose vectors they are.
//!
//! The vector index takes searches and changes at once. The table is behind a lock, which the
//! writer holds for a few rows at a time and never while it changes vectors. Three rules make a
//! search right all the same:
//!
//! - A row enters the table before its vector goes in, and leaves after its vector is out.
//! - Removals are numbered, and a slot remembers the last that emptied it.
//! - A search ends by reading its keys under the lock. It drops a result whose slot was emptied
//!   since the search began, or that no longer passes the filter, and looks again if it is short.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering};

use parking_lot::{RwLock, RwLockReadGuard, RwLockWriteGuard};
use pilotfish_model::{IndexOptions, PrimaryKey};
use pilotfish_vector::{IndexError, Neighbour, Slot, VectorIndex};
use rayon::prelude::*;

use crate::batch::{Faults, Put};
use crate::condition::Conditions;
use crate::planner::Planner;
use crate::row::Row;
use crate::table::Table;
use crate::turns;
use crate::{Hit, Request};

/// Searches wait while the table changes, for a few microseconds a row.
const ROWS_PER_LOCK: usize = 16;

/// What it costs to compare the query with a stored vector, in place of its code.
const EXACT_COST: usize = 4;

/// A thread keeps room for this many results between searches.
const KEPT_RESULTS: usize = 4096;

thread_local! {
    static FOUND: Cell<Vec<Neighbour>> = const { Cell::new(Vec::new()) };
}

/// Removals of filled slots, and then puts. A slot is in each list at most once.
#[derive(Default)]
pub(crate) struct Changes {
    pub(crate) removals: Vec<Slot>,
    pub(crate) puts: Vec<(Slot, Put)>,
}

pub(crate) struct Partition {
    vectors: Box<dyn VectorIndex>,
    table: RwLock<Table>,
    /// The number of the latest removal. It changes only under the table's write lock, and wraps.
    removals: AtomicU32,
}

impl Partition {
    pub(crate) fn new(table: Table, vectors: Box<dyn VectorIndex>) -> Self {
        Self { vectors, table: RwLock::new(table), removals: AtomicU32::new(0) }
    }

    pub(crate) fn vectors(&self) -> &dyn VectorIndex {
        &*self.vectors
    }

    /// The writer waits while this is held, and searches wait behind the writer.
    pub(crate) fn table(&self) -> RwLockReadGuard<'_, Table> {
        self.table.read()
    }

    pub(crate) fn count(&self) -> usize {
        self.vectors.count()
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        let table = self.table.read().memory_bytes();
        table + self.vectors.memory_bytes()
    }

    pub(crate) fn slots(&self) -> Vec<Slot> {
        let mut table = self.table.read();
        let span = table.span();
        let is_filled = |slot: &Slot| {
            RwLockReadGuard::bump(&mut table);
            table.is_filled(*slot)
        };
        (0..span).map(Slot).filter(is_filled).collect()
    }

    pub(crate) fn key(&self, slot: Slot) -> Option<PrimaryKey> {
        self.table.read().key(slot)
    }

    pub(crate) fn holds(&self, slot: Slot, row: &Row, vector: &[f32]) -> bool {
        let in_table = self.table.read().holds(slot, row);
        in_table && self.vectors.holds(slot, vector)
    }

    pub(crate) fn apply(&self, Changes { removals, puts }: Changes, faults: &Faults) {
        removals.par_iter().for_each(|&slot| {
            faults.note(self.vectors.remove(slot));
            turns::give_way();
        });
        self.change_table(&removals, |table, &slot| {
            table.remove(slot, self.removals.fetch_add(1, Ordering::Release).wrapping_add(1));
        });
        // A new vector alone, which is the usual update, need not make any search wait.
        let rows: Vec<_> = {
            let table = self.table.read();
            puts.iter().filter(|(slot, put)| !table.holds(*slot, &put.row)).collect()
        };
        self.change_table(&rows, |table, (slot, put)| table.put(*slot, &put.row));
        puts.par_iter().with_max_len(8).for_each(|(slot, put)| {
            if let Some(vector) = &put.vector {
                faults.note(self.vectors.upsert(*slot, vector));
                turns::give_way();
            }
        });
    }

    fn change_table<T>(&self, items: &[T], change: impl Fn(&mut Table, &T)) {
        for few in items.chunks(ROWS_PER_LOCK) {
            let mut table = self.table.write();
            few.iter().for_each(|item| change(&mut table, item));
            RwLockWriteGuard::unlock_fair(table);
        }
    }

    fn planner<'a>(&'a self, options: &'a IndexOptions, conditions: &'a Conditions) -> Planner<'a> {
        Planner { options, table: &self.table, vectors: self.vectors(), conditions }
    }

    /// About what a search costs, where comparing the query with one row's code costs 1.
    pub(crate) fn work(
        &self,
        options: &IndexOptions,
        request: &Request<'_>,
        conditions: &Conditions,
    ) -> usize {
        let beam = request.beam.unwrap_or(options.search_beam).max(request.limit);
        let rows = if conditions.test_rows() {
            self.planner(options, conditions).work(&request.query())
        } else if request.exact {
            self.count()
        } else {
            self.count().min(beam.saturating_mul(options.connections))
        };
        if request.exact { rows.saturating_mul(EXACT_COST) } else { rows }
    }

    /// Appends the nearest rows that pass, nearest first.
    pub(crate) fn search(
        &self,
        options: &IndexOptions,
        request: &Request<'_>,
        conditions: &Conditions,
        hits: &mut Vec<Hit>,
    ) -> Result<(), IndexError> {
        if !conditions.of_partitions.is_empty() && !conditions.partition_passes(&self.table.read())
        {
            return Ok(());
        }
        let (mut query, mut found, start) = (request.query(), FOUND.take(), hits.len());
        loop {
            let began = self.removals.load(Ordering::Acquire);
            if conditions.test_rows() {
                self.planner(options, conditions).search(&query, &mut found)?;
            } else {
                self.vectors.search(&query, None, &mut found)?;
            }
            self.confirm(&found, began, conditions, request.limit, hits);
            if hits.len() - start == request.limit || found.len() < query.limit {
                break;
            }
            hits.truncate(start);
            query.limit = query.limit.saturating_mul(2).saturating_add(8);
        }
        if found.capacity() <= KEPT_RESULTS {
            FOUND.set(found);
        }
        Ok(())
    }

    /// Appends the first `limit` results that are still what the search took them for.
    fn confirm(
        &self,
        found: &[Neighbour],
        began: u32,
        conditions: &Conditions,
        limit: usize,
        hits: &mut Vec<Hit>,
    ) {
        let table = self.table.read();
        let now = self.removals.load(Ordering::Relaxed);
        let since = now.wrapping_sub(began);
        let changed_hands = |slot| since > 0 && now.wrapping_sub(table.emptied_by(slot)) < since;
        let confirmed = found
            .iter()
            .filter(|result| !changed_hands(result.slot))
            .filter(|result| conditions.row_passes(&table, result.slot))
            .filter_map(|&Neighbour { slot, distance }| {
                Some(Hit { key: table.key(slot)?, distance })
            });
        hits.extend(confirmed.take(limit));
    }
}
