//! Chooses how to answer a filtered search, and does it.
//!
//! The column indexes say how many rows pass. A *scan* compares the query with just those rows, so
//! it costs in proportion to them. A *walk* follows the graph past the rows that fail, so it costs
//! in proportion to how rare the matches are near the query. That is known only once it has begun:
//! a walk that turns out dearer than the scan is given up for it.

mod candidates;
mod walk;

use parking_lot::{RwLock, RwLockReadGuard};
use pilotfish_model::IndexOptions;
use pilotfish_vector::{IndexError, Neighbour, Query, VectorIndex};

use self::candidates::Candidates;
use self::walk::Walk;
use crate::condition::Conditions;
use crate::table::Table;

/// What it costs to test a row against a condition, where comparing it with the query costs 1.
const TEST_COST: f64 = 0.5;

pub(crate) struct Planner<'a> {
    pub(crate) options: &'a IndexOptions,
    pub(crate) table: &'a RwLock<Table>,
    pub(crate) vectors: &'a dyn VectorIndex,
    pub(crate) conditions: &'a Conditions,
}

impl Planner<'_> {
    pub(crate) fn search(
        &self,
        query: &Query<'_>,
        found: &mut Vec<Neighbour>,
    ) -> Result<(), IndexError> {
        let mut table = self.table.read();
        let mut candidates = Candidates::narrowest(&table, self.conditions);
        if let Some(walk) = candidates.as_ref().and_then(|it| self.plan_walk(&table, it, query)) {
            drop(table);
            if self.walk(walk, query, found)? {
                return Ok(());
            }
            // Ranks do not outlast a change of the table, and the walk let the writer in.
            table = self.table.read();
            candidates = Candidates::narrowest(&table, self.conditions);
        }
        let mut slots = match &candidates {
            Some(candidates) => candidates.list(&table),
            None => table.slots().collect(),
        };
        let known = candidates.map(|candidates| candidates.condition);
        for (position, condition) in self.conditions.of_rows.iter().enumerate() {
            if Some(position) != known {
                slots.retain(|&slot| {
                    // Hands the lock to a waiting writer, so that a long search holds up nobody.
                    RwLockReadGuard::bump(&mut table);
                    condition.passes(&table, slot)
                });
            }
        }
        drop(table);
        self.vectors.search_among(query, &slots, found)
    }

    /// About how many rows the search will compare with the query.
    pub(crate) fn work(&self, query: &Query<'_>) -> usize {
        let table = self.table.read();
        let Some(candidates) = Candidates::narrowest(&table, self.conditions) else {
            return table.len();
        };
        // A walk is seldom given up, but a vast scan behind it must still count for something.
        let walk = self.plan_walk(&table, &candidates, query);
        walk.map_or(candidates.count, |walk| walk.cost.max(candidates.count / 16))
    }

    /// A walk that should cost less than a scan, if there is one.
    fn plan_walk(&self, table: &Table, candidates: &Candidates, query: &Query<'_>) -> Option<Walk> {
        let plan = |matches: f64| {
            let tested = if self.conditions.of_rows.len() > 1 { candidates.count } else { 0 };
            let scan_cost = matches + TEST_COST * tested as f64;
            Walk::plan(self.options, query, matches / table.len() as f64, scan_cost)
        };
        // If a scan would win even with every candidate passing, there is no need for a sample.
        let most = candidates.count as f64;
        plan(most).and_then(|_| plan(most * candidates.share_passing(table, self.conditions)))
    }

    /// Returns whether the walk was finished, and not given up.
    fn walk(
        &self,
        mut walk: Walk,
        query: &Query<'_>,
        found: &mut Vec<Neighbour>,
    ) -> Result<bool, IndexError> {
        let query = Query { beam: Some(walk.beam), ..*query };
        // The lock is taken at the first row, not before: a back end may make a search wait for
        // others to end, and those may be waiting behind the writer, who would wait for this one.
        let mut table = None;
        let mut accept = |slot| {
            if walk.is_given_up() {
                // Accepting everything fills the beam, which ends the walk.
                table = None;
                return true;
            }
            let table = table.get_or_insert_with(|| self.table.read());
            RwLockReadGuard::bump(table);
            let passes = self.conditions.row_passes(table, slot);
            walk.note(passes);
            passes
        };
        self.vectors.search(&query, Some(&mut accept), found)?;
        Ok(!walk.is_given_up())
    }
}
