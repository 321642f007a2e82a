//! What a filtered walk costs, before it begins and while it runs.
//!
//! The unit is one row of a scan. The constants were measured with `benches/filters.py` on the
//! native backend. They decide how fast a search is, never which rows it may return.

use pilotfish_model::IndexOptions;
use pilotfish_vector::Query;

/// The cost of following one link.
const LINK_COST: f64 = 2.5;

/// The rows that a walk expands before it is near the query.
const APPROACH: f64 = 16.0;

/// The cost of each row that a walk tests, with its share of those too far away to be tested.
const TEST_COST: usize = 12;

/// How many matches a walk meets for each entry of its beam.
const MATCHES_PER_ENTRY: usize = 3;

/// Matches that a walk is credited with, so that a short run of bad luck does not end it.
const BENEFIT_OF_DOUBT: usize = 3;

#[derive(Clone, Copy)]
pub(crate) struct Walk {
    pub(super) beam: usize,
    /// What the walk should cost.
    pub(super) cost: usize,
    /// How many rows the walk can test for the price of the scan.
    allowance: usize,
    tested: usize,
    passed: usize,
}

impl Walk {
    /// A walk for a filter that `share` of the rows pass, unless the scan should cost less.
    pub(super) fn plan(
        options: &IndexOptions,
        query: &Query<'_>,
        share: f64,
        scan_cost: f64,
    ) -> Option<Self> {
        // The beam holds only matches, and the rows between them widen the walk by themselves.
        // Narrowed like this, it keeps the recall that the index has without a filter.
        let narrowed = (options.search_beam as f64 * share.sqrt()) as usize;
        let beam = query.beam.unwrap_or(narrowed).max(query.limit);
        let cost = LINK_COST * options.connections as f64 * (beam as f64 / share + APPROACH);
        let allowance = scan_cost as usize / TEST_COST;
        (!query.exact && cost < scan_cost).then_some(Self {
            beam,
            cost: cost as usize,
            allowance,
            tested: 0,
            passed: 0,
        })
    }

    pub(super) fn note(&mut self, passed: bool) {
        self.tested += 1;
        self.passed += usize::from(passed);
    }

    /// Whether it has cost as much as the scan, or the rest of it will at the rate of matches so far.
    pub(super) fn is_given_up(&self) -> bool {
        let wanted = (MATCHES_PER_ENTRY * self.beam).saturating_sub(self.passed).max(self.beam);
        self.tested > self.allowance
            || wanted * self.tested > self.allowance * (self.passed + BENEFIT_OF_DOUBT)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn plan(share: f64, exact: bool) -> Option<Walk> {
        let query = Query { vector: &[], limit: 10, beam: None, exact };
        Walk::plan(&IndexOptions::new(384), &query, share, share * 120_000.0)
    }

    /// How many rows a walk tests before it is given up, if one in `period` passes.
    fn patience(period: usize) -> usize {
        let mut walk = plan(0.1, false).unwrap();
        while !walk.is_given_up() {
            walk.note((walk.tested + 1).is_multiple_of(period));
        }
        walk.tested
    }

    #[test]
    fn rare_matches_and_exact_searches_are_scanned_and_common_matches_are_walked() {
        let walks = [0.0, 0.0001, 0.01, 0.1, 0.5, 1.0].map(|share| plan(share, false).is_some());
        assert_eq!(walks, [false, false, false, true, true, true]);
        assert!(plan(1.0, true).is_none());
    }

    #[test]
    fn a_walk_is_given_up_early_far_from_the_matches_and_never_costs_more_than_the_scan() {
        assert!(patience(1000) < 100);
        assert_eq!(patience(10), 12_000 / TEST_COST + 1);
    }
}
