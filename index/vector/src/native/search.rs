//! Answering a query: by a walk where that is quicker, by a scan where not, and then re-ranking.
//!
//! As in RaBitQ, the error of the estimates decides how many nodes are re-ranked. The numbers of
//! standard deviations, and the costs of walks and scans, are our own tuning.

use super::beam::MAX_DUPLICATES;
use super::node::{Candidate, Node};
use super::scorer::Scorer;
use super::visited::Visited;
use super::walk::{NoFilter, WalkFilter};
use super::{Native, Scratch};
use crate::api::take_accepted;
use crate::exact::{self, Scored};
use crate::{Accept, Query};

/// About how many nodes a walk measures for each unit of its width, `ef`.
const VISITS_PER_EF: usize = 8;
/// How many nodes a scan measures in the time that a walk measures one.
const SCAN_ADVANTAGE: usize = 2;
/// How many nodes a scan measures before it re-ranks.
const SCAN_BLOCK: usize = 2048;
/// A scan re-ranks every node that is within this many deviations of being a result.
const SCAN_SIGMAS: f64 = 2.5;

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

    fn before_reading_vectors(&mut self) {
        // In memory, a read takes less time than the filter would to take its lock again.
        if self.vectors_on_disk {
            self.accept.release();
        }
    }

    fn is_done(&self, visited: &Visited) -> bool {
        visited.nodes().len() > self.budget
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
            if scratch.scored.len() >= query.limit {
                return;
            }
        }
        self.scan(scratch, query, self.nodes(), accept);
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
        let capacity = width.max(limit + limit / 4 + 4);
        let mut max_duplicates = MAX_DUPLICATES;
        loop {
            for layer in (1..=walk.begin(self, scorer, capacity, max_duplicates)).rev() {
                walk.search_layer(self, scorer, layer, 1, &mut NoFilter);
            }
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
        // Who pays for a wider beam wants to lose less to the codes as well.
        let sigmas = 0.8 + 0.4 * (width as f64 / limit as f64).ln();
        self.rerank(scorer, batch, limit, sigmas, scored);
    }

    /// Leaves the best `query.limit` of the accepted `nodes` in `scratch.scored`.
    pub(super) fn scan(
        &self,
        scratch: &mut Scratch,
        query: &Query<'_>,
        nodes: impl Iterator<Item = Node>,
        mut accept: Option<&mut dyn Accept>,
    ) {
        let mut nodes = nodes.map(Candidate::unmeasured);
        let Scratch { scorer, batch, scored, .. } = scratch;
        scorer.full_precision = false;
        scored.clear();
        // A small first block gives the others a score to beat.
        let (mut worst, mut block) = (f64::INFINITY, SCAN_BLOCK / 16);
        loop {
            batch.clear();
            let count = block.max(query.limit);
            take_accepted(&mut nodes, count, |candidate| candidate.node.slot(), &mut accept, batch);
            if batch.is_empty() {
                return;
            }
            if let Some(codes) = self.points.codes.as_ref().filter(|_| !query.exact) {
                scorer.discard_by_estimate(&self.points, codes, batch, worst, 1.5 * SCAN_SIGMAS);
                self.rerank(scorer, batch, query.limit, SCAN_SIGMAS, scored);
            } else {
                self.score(scorer, batch, scored);
            }
            block = (4 * block).min(SCAN_BLOCK);
            exact::keep_best(scored, query.limit);
            if scored.len() == query.limit {
                worst = scored.iter().map(|(score, _)| *score).fold(f64::MIN, f64::max);
            }
        }
    }

    /// Scores those of `batch` that may be among its best `limit`, if each estimate is off by no
    /// more than `sigmas` deviations.
    fn rerank(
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
    fn score(&self, scorer: &Scorer, batch: &[Candidate], scored: &mut Vec<Scored>) {
        let (format, vectors) = (&self.points.format, &self.points.vectors);
        let ahead = vectors.rows.lookahead();
        batch.iter().take(ahead).for_each(|candidate| vectors.prefetch(candidate.node));
        for (position, candidate) in batch.iter().enumerate() {
            if let Some(later) = batch.get(position + ahead) {
                vectors.prefetch(later.node);
            }
            let score = vectors.read(candidate.node, |row| scorer.exact.score(format, row));
            scored.extend(score.map(|score| (score, candidate.node.slot())));
        }
    }
}
