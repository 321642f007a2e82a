//! What a filtered walk costs, before it begins and while it runs.
//!
//! The unit is comparing the query with one row's code. The constants were measured with
//! `benches/filters.py` on the native backend. They decide how fast a search is, never which rows it
//! may return.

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

/// Matches lie away from the query if they are so many times rarer there than among all rows,
/// and fewer than one in `RARE`.
const AWAY: f64 = 2.0;
const RARE: usize = 20;

/// How many times wider the beam then is.
const WIDER: usize = 3;

/// Listing so many matches costs about what it saves in each unit of a walk's cost.
const LISTED_PER_COST: usize = 2;

#[derive(Clone, Copy)]
pub(crate) struct Walk {
    pub(super) beam: usize,
    /// What the walk should cost.
    pub(super) cost: usize,
    /// Whether the matches are listed before it begins, so that it need test no row.
    pub(super) lists_first: bool,
    /// How many rows the walk can test for the price of the scan.
    allowance: usize,
    /// With more tests than this for each match, the matches lie away from the query.
    rarest: usize,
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
        let least = query.limit.saturating_add(query.limit / 2).min(options.search_beam);
        let beam = query.beam.unwrap_or(narrowed.max(least)).max(query.limit);
        let cost = LINK_COST * options.connections as f64 * (beam as f64 / share + APPROACH);
        (!query.exact && cost < scan_cost).then_some(Self {
            beam,
            cost: cost as usize,
            lists_first: false,
            allowance: scan_cost as usize / TEST_COST,
            rarest: ((AWAY / share) as usize).max(RARE),
            tested: 0,
            passed: 0,
        })
    }

    /// The same walk, for a filter whose `matches` rows a column's index lists.
    pub(super) fn knowing(self, matches: usize) -> Self {
        Self { lists_first: matches < LISTED_PER_COST.saturating_mul(self.cost), ..self }
    }

    /// The walk to try after this one was given up, unless the scan should cost less. Links lead
    /// less surely to matches that lie away from the query, so it is wider.
    pub(super) fn wider(self) -> Option<Self> {
        let (beam, allowance) = (WIDER * self.beam, self.allowance.saturating_sub(self.tested));
        let tests = (MATCHES_PER_ENTRY * beam).saturating_mul(self.tested) / self.passed.max(1);
        let wider = Self { beam, allowance, rarest: usize::MAX, tested: 0, passed: 0, ..self };
        (self.is_away() && tests < allowance).then_some(wider)
    }

    /// Whether a row counts as passing. Once the walk is given up they all do, which fills the beam
    /// and so ends it on any back end.
    #[inline]
    pub(super) fn judge(&mut self, test: impl FnOnce() -> bool) -> bool {
        if self.is_given_up() {
            return true;
        }
        let passes = test();
        self.tested += 1;
        self.passed += usize::from(passes);
        passes
    }

    #[inline]
    fn is_away(&self) -> bool {
        self.tested > self.rarest.saturating_mul(self.passed + BENEFIT_OF_DOUBT)
    }

    /// Whether the matches lie away from the query, or the walk has cost as much as the scan, or the
    /// rest of it will at the rate of matches so far.
    #[inline]
    pub(super) fn is_given_up(&self) -> bool {
        let wanted = (MATCHES_PER_ENTRY * self.beam).saturating_sub(self.passed).max(self.beam);
        self.is_away()
            || self.tested > self.allowance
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
            let passes = (walk.tested + 1).is_multiple_of(period);
            walk.judge(|| passes);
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
    fn away_from_the_matches_a_wider_walk_is_tried_only_if_the_scan_is_long() {
        let query = Query { vector: &[], limit: 10, beam: None, exact: false };
        let wider = [12_000.0, 1e6].map(|scan_cost| {
            let mut walk = Walk::plan(&IndexOptions::new(384), &query, 0.1, scan_cost).unwrap();
            while !walk.is_given_up() {
                let passes = (walk.tested + 1).is_multiple_of(100);
                walk.judge(|| passes);
            }
            walk.wider().map(|wider| wider.beam / walk.beam)
        });
        assert_eq!(wider, [None, Some(WIDER)]);
    }

    #[test]
    fn a_walk_is_given_up_early_far_from_the_matches_and_never_costs_more_than_the_scan() {
        assert!(patience(1000) < 100);
        assert_eq!(patience(10), 12_000 / TEST_COST + 1);
    }
}
