//! Chooses how to search one partition, and does it.
//!
//! The column indexes say how many rows pass. A *scan* compares the query with just those rows, so
//! it costs in proportion to them. A *walk* follows the graph past the rows that fail, so it costs
//! in proportion to how rare the matches are near the query. That is known only once it has begun:
//! a walk that turns out dearer than the scan is given up for it.

mod candidates;
mod filters;
mod ties;
mod walk;

use parking_lot::{RwLock, RwLockReadGuard};
use pilotfish_model::{Column, IndexOptions};
use pilotfish_vector::{IndexError, Neighbour, Query, Slot, VectorIndex};

pub(crate) use self::candidates::Candidates;
use self::candidates::share_of_all;
use self::filters::{Listed, Testing};
use self::walk::Walk;
use crate::condition::Conjunction;
use crate::table::Table;

/// What a long scan costs for each row, where comparing the query with a row's whole code costs 1.
const SCAN_COST: f64 = 0.5;

/// What it costs to test a row against a condition.
const TEST_COST: f64 = 0.5;

/// What it costs to compare the query with a stored vector, in place of its code.
const EXACT_COST: usize = 4;

/// Up to one vector of a removed row for every so many rows, a walk does not test for them.
const FEW_REMOVED: usize = 32;

/// What each partition of one search is asked.
#[derive(Clone, Copy)]
pub(crate) struct Search<'a> {
    /// The options of the index that is searched, which may share its graph with others.
    pub(crate) options: &'a IndexOptions,
    pub(crate) key_columns: &'a [Column],
    pub(crate) query: Query<'a>,
    pub(crate) conditions: &'a Conjunction,
}

/// How one partition will be searched. It decides how fast that is, never which rows may pass.
#[derive(Clone, Copy)]
pub(crate) struct Strategy {
    /// About what it costs, where comparing the query with one row's code costs 1.
    pub(crate) cost: usize,
    /// The walk to try before a scan, if one should be cheaper.
    walk: Option<Walk>,
    /// The condition whose column index lists the rows for a scan. Without one, all are tested.
    narrowest: Option<usize>,
    /// Nothing is tested: there are no conditions, and few vectors of removed rows.
    takes_any: bool,
}

impl Strategy {
    pub(crate) fn choose(table: &RwLock<Table>, vectors: &dyn VectorIndex, search: Search) -> Self {
        let Search { options, query, conditions, .. } = search;
        let scan = |rows: usize, narrowest| {
            let cost = rows.saturating_mul(if query.exact { EXACT_COST } else { 1 });
            Self { cost, walk: None, narrowest, takes_any: false }
        };
        let stored = vectors.count();
        let table = table.read();
        // A search that meets a few removed rows is repeated with a higher limit.
        if conditions.is_empty() && stored <= table.len() + table.len() / FEW_REMOVED {
            let beam = query.beam.unwrap_or(options.search_beam).max(query.limit);
            let visited =
                if query.exact { usize::MAX } else { beam.saturating_mul(options.connections) };
            return Self { takes_any: true, ..scan(stored.min(visited), None) };
        }
        let candidates = Candidates::narrowest(&table, conditions);
        let narrowest = candidates.as_ref().map(|candidates| candidates.condition);
        let rows = candidates.as_ref().map_or(table.len(), |it| it.count.min(table.len()));
        match plan_walk(&table, candidates.as_ref(), (rows, stored), search) {
            // A walk is seldom given up, but a vast scan behind it must still count for something.
            Some(walk) => Self {
                cost: walk.cost.max(rows / 16),
                walk: Some(walk),
                narrowest,
                takes_any: false,
            },
            None => scan(rows, narrowest),
        }
    }

    /// What [`run`](Self::run) will do, in words.
    pub(crate) fn describe(self, Search { options, query, conditions, .. }: Search) -> String {
        let (beam, rows) = (query.beam.unwrap_or(options.search_beam).max(query.limit), self.cost);
        match (self.walk, self.narrowest) {
            _ if query.exact => "compare the query with every matching row".to_owned(),
            _ if conditions.is_empty() => format!("search all rows with a beam of {beam}"),
            (Some(Walk { beam, .. }), _) => format!(
                "walk the graph past the rows that fail the filter, with a beam of {beam}; \
                 scan the matches instead if they are rare near the query"
            ),
            (None, Some(_)) => format!("scan the {rows} rows that a column's index lists"),
            (None, None) => format!("test all {rows} rows, and scan those that pass"),
        }
    }

    /// Like [`run`](Self::run), but where the limit cuts through a tie, it keeps any of those rows.
    fn find(
        self,
        table: &RwLock<Table>,
        vectors: &dyn VectorIndex,
        Search { options, query, conditions, .. }: Search,
        found: &mut Vec<Neighbour>,
    ) -> Result<(), IndexError> {
        if self.takes_any {
            let beam = query.beam.or(Some(options.search_beam));
            return vectors.search(&Query { beam, ..query }, None, found);
        }
        let mut next = self.walk.filter(|_| !query.exact);
        let bitmap = next.filter(|walk| walk.lists_first).and_then(|_| {
            let table = table.read();
            self.candidates(&table, conditions).filter(|it| it.all_pass).map(|it| it.bitmap(&table))
        });
        while let Some(mut current) = next {
            let (query, walk) = (Query { beam: Some(current.beam), ..query }, &mut current);
            match &bitmap {
                Some(matches) => vectors.search(&query, Some(&mut Listed { matches, walk }), found),
                None => {
                    vectors.search(&query, Some(&mut Testing::new(table, conditions, walk)), found)
                }
            }?;
            if !current.is_given_up() {
                return Ok(());
            }
            next = current.wider();
        }
        vectors.search_among(&query, &self.matches(table, conditions), found)
    }

    /// Ranks do not outlast a change of the table, so they are looked up anew.
    fn candidates(self, table: &Table, conditions: &Conjunction) -> Option<Candidates> {
        self.narrowest.and_then(|at| Candidates::of(table, at, &conditions.0[at]))
    }

    fn matches(self, table: &RwLock<Table>, conditions: &Conjunction) -> Vec<Slot> {
        let mut table = table.read();
        let candidates = self.candidates(&table, conditions);
        let mut slots = match &candidates {
            Some(candidates) => candidates.list(&table),
            None => table.slots().collect(),
        };
        let known = candidates.filter(|it| it.all_pass).map(|candidates| candidates.condition);
        for (position, condition) in conditions.0.iter().enumerate() {
            if Some(position) != known {
                slots.retain(|&slot| {
                    // Hands the lock to a waiting writer, so that a long search holds up nobody.
                    RwLockReadGuard::bump(&mut table);
                    condition.passes(&table.row(slot))
                });
            }
        }
        slots
    }
}

/// A walk that should cost less than a scan of `rows` rows, if there is one. Without `candidates`
/// those are all the table's. The graph has `stored` vectors, those of removed rows included.
fn plan_walk(
    table: &Table,
    candidates: Option<&Candidates>,
    (rows, stored): (usize, usize),
    search: Search,
) -> Option<Walk> {
    let Search { options, query, conditions, .. } = search;
    let all_pass = candidates.is_some_and(|it| it.are_the_matches(conditions));
    let plan = |matches: f64| {
        let tested = if all_pass { 0 } else { rows };
        let scan_cost = SCAN_COST * matches + TEST_COST * tested as f64;
        Walk::plan(options, &query, matches / stored.max(table.len()) as f64, scan_cost)
    };
    // If a scan would win even with every candidate passing, there is no need for a sample.
    plan(rows as f64)?;
    let share = match candidates {
        Some(candidates) => candidates.share_passing(table, conditions),
        None => share_of_all(table, conditions),
    };
    plan(rows as f64 * share).map(|walk| if all_pass { walk.knowing(rows) } else { walk })
}
