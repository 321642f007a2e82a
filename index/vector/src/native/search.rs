//! Answering a query: by a walk where that is quicker, by a scan where not, and then re-ranking.
//!
//! As in RaBitQ, the error of the estimates decides how many nodes are re-ranked. The numbers of
//! standard deviations, and the costs of walks and scans, are our own tuning.

use pilotfish_model::Similarity;

use super::beam::MAX_DUPLICATES;
use super::scorer::Scorer;
use super::visited::Visited;
use super::walk::{BATCH, NoFilter, Reach, WalkFilter};
use super::{Native, Scratch};
use crate::api::take_accepted;
use crate::exact::Scored;
use crate::node::{Candidate, Node};
use crate::{Accept, Query, Slot};

/// About how many nodes a walk measures for each unit of its width, `ef`.
const VISITS_PER_EF: usize = 8;
/// How many nodes a scan measures in the time that a walk measures one.
const SCAN_ADVANTAGE: usize = 2;
/// No walk ends early within so many of its nearest nodes.
const MIN_EXPANDED: usize = 32;
/// A walk's [`Reach::slack`], for each factor of e by which its beam is wider than its limit.
const SLACK: f64 = 0.1;

/// Walks through the nodes that a predicate refuses, until a scan would have been quicker.
struct Filter<'a> {
    accept: &'a mut dyn Accept,
    budget: usize,
    vectors_on_disk: bool,
}

impl WalkFilter for Filter<'_> {
    fn accepts(&mut self, node: Node) -> bool {
        self.accept.accepts(node.slot())
    }

    #[inline]
    fn expect(&mut self, batch: &[Candidate], mut chosen: u64) {
        let (mut slots, count) = ([Slot(0); BATCH], chosen.count_ones() as usize);
        for slot in &mut slots[..count] {
            *slot = batch[chosen.trailing_zeros() as usize].node.slot();
            chosen &= chosen - 1;
        }
        self.accept.expect(&slots[..count]);
    }

    fn before_reading_vectors(&mut self) {
        // In memory, a read takes less time than the filter would to take its lock again.
        if self.vectors_on_disk {
            self.accept.release();
        }
    }

    fn is_done(&self, visited: &Visited) -> bool {
        visited.nodes().len() > self.budget || self.accept.is_given_up()
    }
}

impl Native {
    /// Leaves at least the best `query.limit` accepted nodes in `scratch.scored`.
    pub(super) fn find(
        &self,
        scratch: &mut Scratch,
        query: &Query<'_>,
        mut accept: Option<&mut dyn Accept>,
    ) {
        let width = query.beam.unwrap_or(self.options.search_beam).max(query.limit);
        // Keeping a very wide beam sorted costs more than the measuring.
        let cost = width.saturating_mul(VISITS_PER_EF + width / 512);
        if !query.exact && query.limit <= self.tree.count() && cost < self.scan_cost() {
            self.find_by_walk(scratch, query.limit, width, &mut accept);
            if scratch.scored.len() >= query.limit
                || accept.as_ref().is_some_and(|it| it.is_given_up())
            {
                return;
            }
        }
        self.scan(scratch, query, self.nodes(), |rest, count, nodes| {
            if !accept.as_ref().is_some_and(|it| it.is_given_up()) {
                take_accepted(rest, count, |node| node.slot(), &mut accept, nodes);
            }
        });
    }

    /// How many nodes a walk measures in the time of a scan, which also steps over empty slots.
    fn scan_cost(&self) -> usize {
        let filled = self.tree.count();
        filled / SCAN_ADVANTAGE + (self.bound() as usize).saturating_sub(filled) / 32
    }

    fn find_by_walk(
        &self,
        scratch: &mut Scratch,
        limit: usize,
        width: usize,
        accept: &mut Option<&mut dyn Accept>,
    ) {
        let Scratch { scorer, walk, batch, scored, .. } = scratch;
        // Codes misplace some results, so the beam keeps a few nodes more than it expands.
        let capacity = width.max(limit + limit / 3 + 3);
        // Who pays for a wider beam wants to lose less to an early end, and to the codes.
        let effort = (width as f64 / limit as f64).ln();
        let least = width.min(MIN_EXPANDED.max(3 * limit).max(width / 3));
        // A dot product has no scale for the slack to be a share of, and a filter's beam is narrow already.
        let reach = Some(Reach { limit, slack: SLACK * effort, least })
            .filter(|_| self.options.similarity != Similarity::DotProduct && accept.is_none());
        let mut max_duplicates = MAX_DUPLICATES;
        loop {
            for layer in (1..=walk.begin(self, scorer, capacity, max_duplicates)).rev() {
                walk.search_layer(self, scorer, layer, 1, &mut NoFilter);
            }
            walk.reach = reach;
            match accept {
                None => walk.search_layer(self, scorer, 0, width, &mut NoFilter),
                Some(accept) => {
                    let mut filter = Filter {
                        accept: &mut **accept,
                        budget: self.scan_cost(),
                        vectors_on_disk: self.points.vectors.rows.is_on_disk(),
                    };
                    walk.apply_filter(self, &mut filter);
                    walk.search_layer(self, scorer, 0, width, &mut filter);
                    filter.accept.release();
                    if filter.is_done(&walk.visited) {
                        return;
                    }
                }
            }
            if max_duplicates < limit && walk.beam.lacks_duplicates(limit) {
                max_duplicates = limit;
            } else if walk
                .beam
                .at_or_last(capacity)
                .is_some_and(|far| scorer.error_too_high(&self.points, far))
            {
                scorer.full_precision = true;
            } else {
                break;
            }
        }
        batch.clear();
        batch.extend(walk.beam.iter());
        let sigmas = 0.8 + 0.4 * effort;
        self.rerank(scorer, batch, limit, sigmas, scored);
    }

    /// Scores those of `batch` that may be among its best `limit`, if each estimate is off by no
    /// more than `sigmas` deviations.
    pub(super) fn rerank(
        &self,
        scorer: &Scorer,
        batch: &mut [Candidate],
        limit: usize,
        sigmas: f64,
        scored: &mut Vec<Scored>,
    ) {
        let mut listed = batch.len().min(limit);
        if batch.len() > limit {
            if !batch.is_sorted_by_key(|candidate| candidate.distance) {
                batch.select_nth_unstable(limit);
            }
            let margin =
                |candidate: &Candidate| sigmas * scorer.deviation(&self.points, *candidate);
            let highest = |candidate: &Candidate| candidate.distance.score() + margin(candidate);
            let worst = batch[..limit].iter().map(highest).fold(f64::MIN, f64::max);
            for position in limit..batch.len() {
                if batch[position].distance.score() - margin(&batch[position]) < worst {
                    batch.swap(listed, position);
                    listed += 1;
                }
            }
        }
        let before = scored.len();
        self.score(scorer, &batch[..listed], scored);
        if scored.len() - before < listed {
            // Some were removed meanwhile, and any of the others may replace them.
            self.score(scorer, &batch[listed..], scored);
        }
    }

    /// Compares the query with the stored vectors of `batch`.
    pub(super) fn score(&self, scorer: &Scorer, batch: &[Candidate], scored: &mut Vec<Scored>) {
        self.points.vectors.for_each_fetched(batch, |node| {
            scored.extend(scorer.score(&self.points, node).map(|score| (score, node.slot())));
        });
    }
}
