//! Comparing a query with many nodes that no walk has chosen.

use std::collections::BinaryHeap;

use super::codes::Codes;
use super::scorer::Scorer;
use super::{Native, Scratch};
use crate::node::Candidate;
use crate::{Query, exact};

/// The most nodes that are taken at a time. A small first block gives the others a score to beat.
const BLOCK: usize = 2048;
const FIRST_BLOCK: usize = 64;

/// A node is kept if its estimate is within so many deviations of the last result's.
const KEPT_SIGMAS: f64 = 2.5;
/// Of those, the ones are re-ranked that leave doubt if each estimate is off by so many.
const RERANKED_SIGMAS: f64 = 1.5;

/// Beyond any score.
const FAR: f64 = 1e150;

impl Native {
    /// Leaves the best `query.limit` of some nodes in `scratch.scored`. `take` appends about so many
    /// more of them to a list, or none at the end.
    pub(super) fn scan(
        &self,
        Scratch { scorer, batch, scored, .. }: &mut Scratch,
        query: &Query<'_>,
        mut take: impl FnMut(usize, &mut Vec<Candidate>),
    ) {
        scorer.full_precision = false;
        scored.clear();
        let mut refill = |count: usize, batch: &mut Vec<Candidate>| {
            batch.clear();
            take(count, batch);
            !batch.is_empty()
        };
        if let Some(codes) = self.points.codes.as_ref().filter(|_| !query.exact) {
            let mut kept = self.sift(scorer, codes, query.limit, batch, refill);
            return self.rerank(scorer, &mut kept, query.limit, RERANKED_SIGMAS, scored);
        }
        while refill(BLOCK, batch) {
            self.score(scorer, batch, scored);
            if scored.len() / 2 > query.limit {
                exact::keep_best(scored, query.limit);
            }
        }
    }

    /// The nodes whose codes leave them a chance to be among the best `limit`, measured.
    fn sift(
        &self,
        scorer: &Scorer,
        codes: &Codes,
        limit: usize,
        batch: &mut Vec<Candidate>,
        mut refill: impl FnMut(usize, &mut Vec<Candidate>) -> bool,
    ) -> Vec<Candidate> {
        let sigmas = if self.points.format.keeps_only_codes() { 0.0 } else { KEPT_SIGMAS };
        let (mut kept, mut best) = (Vec::new(), BinaryHeap::new());
        let (mut worst, mut block) = (FAR, FIRST_BLOCK);
        while refill(block, batch) {
            let before = kept.len();
            scorer.sift((&self.points, codes), batch, (worst, sigmas), &mut kept);
            for candidate in &kept[before..] {
                if best.len() < limit {
                    best.push(candidate.distance);
                } else if let Some(mut last) =
                    best.peek_mut().filter(|it| **it > candidate.distance)
                {
                    *last = candidate.distance;
                }
            }
            worst = best.peek().filter(|_| best.len() == limit).map_or(FAR, |last| last.score());
            block = (2 * block).min(BLOCK);
        }
        kept
    }
}
