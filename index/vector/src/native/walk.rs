//! The walk through the graph that searches, inserts and repairs all share.
//!
//! It is bound by waiting for memory. So it keeps a queue of nodes whose codes are on their way,
//! and expands the next node before the queue runs dry, not when all before it are measured.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hint::select_unpredictable;

use super::Native;
use super::beam::Beam;
use super::chunks::View;
use super::scorer::Scorer;
use super::visited::Visited;
use crate::kernels::{self, Kernels, Word};
use crate::node::{Candidate, Distance, Node};

/// How many nodes are measured at a time, while the codes of as many more are fetched.
pub(super) const BATCH: usize = 16;

/// Another node is expanded when fewer than this many are waiting to be measured.
const QUEUE: usize = 2 * BATCH;

/// Ends a walk early once what is left of its beam is well beyond the results, as in Al-Jazzazi and
/// others, "Distance Adaptive Beam Search for Provably Accurate Graph-Based Nearest Neighbor Search"
/// (2025, arXiv 2505.15636). So an easy query costs less than a hard one.
#[derive(Clone, Copy)]
pub(super) struct Reach {
    /// How many results are wanted.
    pub(super) limit: usize,
    /// How much further than the last result a node may be, as a share of that one's score.
    pub(super) slack: f64,
    /// So many of the nearest nodes are expanded in any case.
    pub(super) least: usize,
}

/// Says which nodes may enter the beam, and when to give up.
pub(super) trait WalkFilter {
    /// Whether a node may enter the beam. One that is rejected is still walked through.
    fn accepts(&mut self, _node: Node) -> bool {
        true
    }

    /// Called with the nodes of a batch that [`accepts`](Self::accepts) is about to be asked for.
    fn expect(&mut self, _batch: &[Candidate], _chosen: u64) {}

    /// Called before the walk reads stored vectors: instead of codes, or to tell duplicates apart.
    fn before_reading_vectors(&mut self) {}

    fn is_done(&self, _visited: &Visited) -> bool {
        false
    }
}

/// Accepts every node, and walks to the end.
pub(super) struct NoFilter;

impl WalkFilter for NoFilter {}

#[derive(Default)]
pub(super) struct Walk {
    pub(super) beam: Beam,
    pub(super) visited: Visited,
    /// How many of the visited nodes are measured.
    measured: usize,
    pub(super) reach: Option<Reach>,
    /// Nodes that the filter rejected, which are walked through but stay out of the beam.
    rejected: BinaryHeap<Reverse<Candidate>>,
}

impl Walk {
    /// Starts afresh at the entry point, with a beam of `capacity` nodes and at most
    /// `max_duplicates` of one vector. Returns the top layer.
    pub(super) fn begin(
        &mut self,
        index: &Native,
        scorer: &Scorer,
        capacity: usize,
        max_duplicates: usize,
    ) -> usize {
        let entry = index.tree.root();
        self.beam.reset(capacity, max_duplicates);
        self.visited.reset(index.bound());
        self.rejected.clear();
        self.reach = None;
        self.visited.gather(&[Word::new(entry.0)]);
        self.measured = self.visited.count;
        if self.measured == 0 {
            return 0;
        }
        scorer.measure(&index.points, &mut self.visited.log[..1]);
        // An entry point that was removed just now has left its links behind.
        let distance = self.visited.log[0].distance.min(Distance::FARTHEST);
        self.beam
            .insert(index.points.format.kernels, Candidate { distance, node: entry }, |_| false);
        entry.level()
    }

    /// Applies a filter to the nodes that were visited without one, in the upper layers.
    pub(super) fn apply_filter(&mut self, index: &Native, filter: &mut impl WalkFilter) {
        let threshold = self.beam.threshold();
        self.beam.retain(|candidate| {
            let accepted = filter.accepts(candidate.node);
            self.rejected.extend((!accepted).then_some(Reverse(candidate)));
            accepted
        });
        if !self.rejected.is_empty() {
            for position in 0..self.visited.count {
                let candidate = self.visited.log[position];
                if candidate.distance > threshold && candidate.distance < self.beam.threshold() {
                    self.offer(index.points.format.kernels, index, candidate, filter);
                }
            }
        }
    }

    /// Expands nodes along one layer's links until the nearest `width` are all expanded.
    ///
    /// Every node of a layer is in those below, so the beam carries over from layer to layer.
    pub(super) fn search_layer(
        &mut self,
        index: &Native,
        scorer: &Scorer,
        layer: usize,
        width: usize,
        filter: &mut impl WalkFilter,
    ) {
        self.beam.rewind();
        index.points.format.kernels.specialised(
            #[inline(always)]
            |kernels| {
                let (links, mut fetched) = (index.layers.view(layer), self.measured);
                loop {
                    self.fill_queue(kernels, (links, layer), width);
                    let (start, count) = (self.measured, self.visited.count);
                    if start == count || filter.is_done(&self.visited) {
                        return;
                    }
                    if scorer.full_precision {
                        filter.before_reading_vectors();
                    }
                    self.measured = count.min(start + BATCH);
                    // These came too late for the last batch to fetch them.
                    scorer.prefetch(&index.points, &self.visited.log[fetched..self.measured]);
                    fetched = count.min(self.measured + BATCH);
                    let (batch, next) = self.visited.log[start..]
                        .split_at_mut((self.measured - start).next_multiple_of(4));
                    let (batch, next) = (batch.as_chunks_mut().0, next.as_chunks().0);
                    let mut nearer =
                        scorer.measure_ahead(&index.points, batch, next, self.beam.threshold());
                    filter.expect(batch.as_flattened(), nearer);
                    while nearer != 0 {
                        let candidate = self.visited.log[start + nearer.trailing_zeros() as usize];
                        nearer &= nearer - 1;
                        let soon = self.offer(kernels, index, candidate, filter);
                        let wanted = select_unpredictable(soon, candidate.node, Node::NONE);
                        kernels::prefetch(links.address(wanted.row_in(layer)));
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn fill_queue(&mut self, kernels: Kernels, (links, layer): (View<'_>, usize), width: usize) {
        while self.visited.count - self.measured < QUEUE {
            let Some(node) = self.next(kernels, width) else { break };
            if let Some(next) = self.beam.peek(kernels, width) {
                kernels::prefetch(links.address(next.node.row_in(layer)));
            }
            self.visited.gather(links.row(node.row_in(layer)));
        }
    }

    /// Puts a node in the beam, or among the rejected. Returns whether it may be expanded soon.
    #[inline(always)]
    fn offer(
        &mut self,
        kernels: Kernels,
        index: &Native,
        candidate: Candidate,
        filter: &mut impl WalkFilter,
    ) -> bool {
        if filter.accepts(candidate.node) {
            self.beam.insert(kernels, candidate, |tie| {
                filter.before_reading_vectors();
                index.points.are_duplicates(tie, candidate.node)
            })
        } else {
            self.rejected.push(Reverse(candidate));
            true
        }
    }

    /// Takes the nearest node that is worth expanding.
    #[inline(always)]
    fn next(&mut self, kernels: Kernels, width: usize) -> Option<Node> {
        let nearest = self.beam.peek(kernels, width);
        if let Some(&Reverse(rejected)) = self.rejected.peek() {
            let bound =
                nearest.map_or(self.beam.distance_at(width), |candidate| candidate.distance);
            if rejected.distance < bound {
                self.rejected.pop();
                return Some(rejected.node);
            }
        }
        let node = nearest.filter(|it| self.is_in_reach(*it))?.node;
        self.beam.advance();
        Some(node)
    }

    #[inline(always)]
    fn is_in_reach(&self, Candidate { distance, .. }: Candidate) -> bool {
        self.reach.is_none_or(|Reach { limit, slack, least }| {
            distance <= self.beam.distance_at(least)
                || distance.score() <= (1.0 + slack) * self.beam.distance_at(limit).score()
        })
    }
}
