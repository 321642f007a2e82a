//! Chooses how to answer a filtered search, and does it.
//!
//! The column indexes say how many rows pass. A *scan* compares the query with just those rows, so
//! it costs in proportion to them. A *walk* follows the graph past the rows that fail, so it costs
//! in proportion to how rare the matches are near the query. That is known only once it has begun:
//! a walk that turns out dearer than the scan is given up for it.

use std::ops::Range;

use parking_lot::{RwLock, RwLockReadGuard};
use pilotfish_index::{IndexError, Neighbour, Query, Slot, VectorIndex};
use pilotfish_model::IndexOptions;

use crate::condition::{Condition, Conditions};
use crate::table::Table;

/// What a row met on a walk costs, where a row of a scan costs 1.
const WALK_COST: f64 = 1.5;

/// What it costs to test a row against a condition, on the same scale.
const TEST_COST: f64 = 0.5;

/// The steps that a walk takes before it is near the query.
const APPROACH: f64 = 16.0;

/// How many candidates are tested to estimate the share that passes several conditions.
const SAMPLE: usize = 64;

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
            if self.walk(&walk, query, found)? {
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

    /// A walk that should cost less than a scan, if there is one.
    fn plan_walk(&self, table: &Table, candidates: &Candidates, query: &Query<'_>) -> Option<Walk> {
        let own_beam = self.options.search_beam;
        let per_step = self.options.connections as f64;
        let least_cost = WALK_COST * per_step * (query.limit as f64 + APPROACH);
        if query.exact || candidates.count as f64 <= least_cost {
            return None;
        }
        let matches = candidates.count as f64 * candidates.share_passing(table, self.conditions);
        let share = matches / table.len() as f64;
        // The beam holds matches only, and the rows between them widen the walk by themselves.
        let narrowed = (own_beam as f64 * share.sqrt()) as usize;
        let beam = query.beam.unwrap_or(narrowed).max(query.limit);
        let tested = if self.conditions.of_rows.len() > 1 { candidates.count } else { 0 };
        let scan_cost = matches + TEST_COST * tested as f64;
        let walk_cost = WALK_COST * per_step * (beam as f64 / share + APPROACH);
        (walk_cost < scan_cost).then(|| Walk { beam, patience: (scan_cost / WALK_COST) as usize })
    }

    /// Returns whether the walk was finished, and not given up.
    fn walk(
        &self,
        walk: &Walk,
        query: &Query<'_>,
        found: &mut Vec<Neighbour>,
    ) -> Result<bool, IndexError> {
        // The lock is taken at the first row, not before: a back end may make a search wait for
        // others to end, and those may be waiting behind the writer, who would wait for this one.
        let (mut table, mut asked) = (None, 0);
        let mut accept = |slot| {
            asked += 1;
            let table = table.get_or_insert_with(|| self.table.read());
            RwLockReadGuard::bump(table);
            // Accepting everything fills the beam, which ends the walk.
            asked > walk.patience || self.conditions.row_passes(table, slot)
        };
        self.vectors.search(
            &Query { beam: Some(walk.beam), ..*query },
            Some(&mut accept),
            found,
        )?;
        Ok(asked <= walk.patience)
    }
}

struct Walk {
    beam: usize,
    /// How many rows it may test before it is given up.
    patience: usize,
}

/// The rows that pass one condition, as ranges of its column's index.
struct Candidates {
    /// The condition's position among those of rows.
    condition: usize,
    column: usize,
    ranks: Vec<Range<usize>>,
    count: usize,
}

impl Candidates {
    /// Those of the condition that the fewest rows pass, or `None` if no index helps.
    fn narrowest(table: &Table, conditions: &Conditions) -> Option<Self> {
        let each = conditions.of_rows.iter().enumerate();
        let each = each.filter_map(|(position, condition)| Self::of(table, position, condition));
        each.min_by_key(|candidates| candidates.count)
    }

    fn of(table: &Table, position: usize, condition: &Condition) -> Option<Self> {
        // With more ranges than rows, it is quicker to look up each row among the ranges.
        let column = condition.column().filter(|_| condition.ranges().len() <= table.len())?;
        table.column(column).index()?;
        let ranks = condition.ranges().map(|(start, end)| table.column(column).ranks(start, end));
        let ranks: Vec<_> = ranks.flatten().filter(|ranks| !ranks.is_empty()).collect();
        Some(Self { condition: position, column, count: ranks.iter().map(Range::len).sum(), ranks })
    }

    fn list(&self, table: &Table) -> Vec<Slot> {
        let mut slots = Vec::with_capacity(self.count);
        if let Some(index) = table.column(self.column).index() {
            self.ranks.iter().for_each(|ranks| index.append_range(ranks.clone(), &mut slots));
        }
        slots
    }

    /// Estimates the share that passes every condition. A sample sees columns that go together,
    /// which multiplying each condition's own share would not.
    fn share_passing(&self, table: &Table, conditions: &Conditions) -> f64 {
        let index = table.column(self.column).index().filter(|_| conditions.of_rows.len() > 1);
        let Some(index) = index else { return 1.0 };
        let ranks = self.ranks.iter().flat_map(Range::clone);
        let sample = ranks.step_by(self.count.div_ceil(SAMPLE)).map(|rank| index.get(rank));
        let (mut passed, mut tested) = (0.0, 0.0);
        for slot in sample {
            passed += f64::from(conditions.row_passes(table, slot));
            tested += 1.0;
        }
        // None in the sample does not mean none at all.
        f64::max(passed, 0.5) / tested
    }
}
