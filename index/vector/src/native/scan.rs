//! Comparing a query with many nodes that no walk has chosen.

use std::collections::BinaryHeap;

use super::{Native, Scratch};
use crate::node::{Candidate, Distance};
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
    ///
    /// Returns false if it must be repeated, because nodes were removed that had ruled others out.
    #[must_use]
    pub(super) fn scan(
        &self,
        Scratch { scorer, batch, kept, scored, .. }: &mut Scratch,
        &Query { limit, exact, .. }: &Query<'_>,
        mut take: impl FnMut(usize, &mut Vec<Candidate>),
    ) -> bool {
        scorer.full_precision = false;
        scored.clear();
        kept.clear();
        let codes = self.points.codes.as_ref().filter(|_| !exact);
        let sigmas = if self.points.format.keeps_only_codes() { 0.0 } else { KEPT_SIGMAS };
        let (mut best, mut block) = (Best::new(limit), FIRST_BLOCK);
        loop {
            batch.clear();
            take(block, batch);
            let (is_last, before) = (batch.is_empty(), kept.len());
            match codes {
                None => self.score(scorer, batch, scored),
                Some(codes) => {
                    scorer.sift((&self.points, codes), batch, (best.worst(), sigmas), kept)
                }
            }
            kept[before..].iter().for_each(|candidate| best.offer(candidate.distance));
            // Most that are kept are beaten later, so their vectors are read as late as can be.
            if is_last || kept.len() / 2 > limit.max(BLOCK) {
                self.rerank(scorer, kept, limit, RERANKED_SIGMAS, scored);
                kept.clear();
            }
            if is_last {
                return scored.len() >= limit || best.worst() == FAR;
            }
            if scored.len() / 2 > limit {
                exact::keep_best(scored, limit);
            }
            block = (2 * block).min(BLOCK);
        }
    }
}

/// The least so many estimates.
struct Best {
    count: usize,
    distances: BinaryHeap<Distance>,
}

impl Best {
    fn new(count: usize) -> Self {
        Self { count, distances: BinaryHeap::new() }
    }

    fn offer(&mut self, distance: Distance) {
        if self.distances.len() < self.count {
            self.distances.extend(Some(distance).filter(|it| *it != Distance::EMPTY));
        } else if let Some(mut last) = self.distances.peek_mut().filter(|last| **last > distance) {
            *last = distance;
        }
    }

    /// The score to beat.
    fn worst(&self) -> f64 {
        let last = self.distances.peek().filter(|_| self.distances.len() == self.count);
        last.map_or(FAR, |last| last.score().min(FAR))
    }
}
