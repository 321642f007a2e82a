//! Comparing a query with many nodes that no walk has chosen.

use std::collections::{BinaryHeap, HashSet};

use super::codes::Codes;
use super::scorer::Scorer;
use super::sieve::{BLOCK, Sieve};
use super::{Native, Scratch};
use crate::node::{Candidate, Distance, Node};
use crate::{Query, exact};

/// A small first block gives the others a score to beat.
const FIRST_BLOCK: usize = 64;

/// The nodes are re-ranked that leave doubt if each estimate is off by so many deviations.
const RERANKED_SIGMAS: f64 = 1.5;

/// The estimates have misled a scan if the last result's true score is so many deviations beyond the last estimate.
const MISLED_SIGMAS: f64 = 1.25;

/// Beyond any score.
const FAR: f64 = 1e150;

impl Native {
    /// Leaves the best `query.limit` of some nodes in `scratch.scored`. `take` moves up to so many of
    /// them from a clone of `all` to a list, and none at the end. It may go through them several times.
    pub(super) fn scan<T: Clone>(
        &self,
        scratch: &mut Scratch,
        query: &Query<'_>,
        all: T,
        mut take: impl FnMut(&mut T, usize, &mut Vec<Node>),
    ) {
        let (mut rest, limit) = (all.clone(), query.limit);
        scratch.scorer.full_precision = false;
        scratch.scored.clear();
        let Some(codes) = self.points.codes.as_ref().filter(|_| !query.exact) else {
            return self.score_all(scratch, limit, |_, nodes| {
                take(&mut rest, BLOCK, nodes);
                !nodes.is_empty()
            });
        };
        let last = loop {
            let last = self
                .estimate_all(scratch, codes, limit, |count, nodes| take(&mut rest, count, nodes));
            rest = all.clone();
            match last {
                None => return,
                Some(last) if scratch.scored.len() >= limit => break last,
                // Nodes were removed that had ruled others out.
                Some(_) => scratch.scored.clear(),
            }
        };
        // Among many nodes that codes cannot tell apart, the best estimates are just the most wrong,
        // and rule out better nodes. So those are looked for again, against a true score.
        let score = scratch.scored.select_nth_unstable_by(limit - 1, exact::nearest_first).1.0;
        if score
            > last.distance.score() + MISLED_SIGMAS * scratch.scorer.deviation(&self.points, last)
        {
            let found: HashSet<_> = scratch.scored.iter().map(|(_, slot)| *slot).collect();
            let mut sieve = Sieve::new(codes, 0);
            self.score_all(scratch, limit, |scorer, nodes| {
                take(&mut rest, BLOCK, nodes);
                let has_more = !nodes.is_empty();
                sieve.sift(&scorer.quantized, nodes, score);
                nodes.retain(|node| !found.contains(&node.slot()));
                has_more
            });
        }
    }

    /// Scores the nodes that `take` puts in a list, until it returns false.
    fn score_all(
        &self,
        Scratch { scorer, nodes, batch, scored, .. }: &mut Scratch,
        limit: usize,
        mut take: impl FnMut(&Scorer, &mut Vec<Node>) -> bool,
    ) {
        nodes.clear();
        while take(scorer, nodes) {
            batch.clear();
            batch.extend(nodes.drain(..).map(Candidate::unmeasured));
            self.score(scorer, batch, scored);
            exact::trim(scored, limit);
        }
    }

    /// Scores the nodes whose estimates leave them a chance. Returns the node that the others had to
    /// beat, unless there were too few to rule out any.
    fn estimate_all(
        &self,
        Scratch { scorer, nodes, batch: kept, scored, .. }: &mut Scratch,
        codes: &Codes,
        limit: usize,
        mut take: impl FnMut(usize, &mut Vec<Node>),
    ) -> Option<Candidate> {
        let (mut sieve, mut best, mut block) =
            (Sieve::new(codes, limit), Best::new(limit), FIRST_BLOCK);
        kept.clear();
        loop {
            nodes.clear();
            take(block, nodes);
            let (is_last, before) = (nodes.is_empty(), kept.len());
            let score = best.last().map_or(FAR, |last| last.distance.score().min(FAR));
            sieve.sift(&scorer.quantized, nodes, score);
            kept.extend(nodes.iter().copied().map(Candidate::unmeasured));
            scorer.measure(&self.points, &mut kept[before..]);
            kept[before..].iter().for_each(|candidate| best.offer(*candidate));
            // Most that are kept are beaten later, so their vectors are read as late as can be.
            if is_last || kept.len() / 2 > limit.max(BLOCK) {
                self.rerank(scorer, kept, limit, RERANKED_SIGMAS, scored);
                kept.clear();
            }
            if is_last {
                return best.last();
            }
            exact::trim(scored, limit);
            block = (2 * block).min(BLOCK);
        }
    }
}

/// The nodes with the least so many estimates.
struct Best {
    count: usize,
    candidates: BinaryHeap<Candidate>,
}

impl Best {
    fn new(count: usize) -> Self {
        Self { count, candidates: BinaryHeap::new() }
    }

    fn offer(&mut self, candidate: Candidate) {
        if self.candidates.len() < self.count {
            self.candidates.extend(Some(candidate).filter(|it| it.distance != Distance::EMPTY));
        } else if let Some(mut last) = self.candidates.peek_mut().filter(|last| **last > candidate)
        {
            *last = candidate;
        }
    }

    /// The one to beat, once there are enough.
    fn last(&self) -> Option<Candidate> {
        self.candidates.peek().copied().filter(|_| self.candidates.len() == self.count)
    }
}
