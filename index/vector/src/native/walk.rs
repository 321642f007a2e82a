//! The walk through the graph that searches, inserts and repairs all share.
//!
//! It is bound by waiting for memory. So it keeps a queue of nodes whose codes are on their way,
//! and expands the next node before the queue runs dry, not when all before it are measured.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hint::select_unpredictable;

use super::Native;
use super::beam::Beam;
use super::node::{Candidate, Distance, Node};
use super::scorer::Scorer;
use super::visited::Visited;
use crate::kernels::{self, Kernels, Word};

/// Another node is expanded when fewer than this many are waiting to be measured.
const QUEUE: usize = 24;

/// How a walk interleaves prefetching with measuring, in nodes.
struct PrefetchSchedule {
    /// How many nodes are measured between one round of prefetching and the next.
    batch: usize,
    /// How many nodes are prefetched beyond the batch.
    lookahead: usize,
    /// How many nodes at the end of the lookahead are left for the measuring kernel to prefetch.
    interleaved: usize,
}

impl PrefetchSchedule {
    #[inline(always)]
    fn of(kernels: Kernels, lookahead: usize) -> Self {
        if kernels.interleaves_prefetches() {
            Self { batch: 4, lookahead: lookahead.min(8), interleaved: 4 }
        } else {
            Self { batch: 8, lookahead, interleaved: 0 }
        }
    }
}

/// Says which nodes may enter the beam, and when to give up.
pub(super) trait WalkFilter {
    /// Whether a node may enter the beam. One that is rejected is still walked through.
    fn accepts(&mut self, _node: Node) -> bool {
        true
    }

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
                let schedule = PrefetchSchedule::of(kernels, scorer.lookahead(&index.points));
                let mut fetched = self.measured;
                loop {
                    self.fill_queue(index, layer, width);
                    let (start, count) = (self.measured, self.visited.count);
                    if start == count || filter.is_done(&self.visited) {
                        return;
                    }
                    self.measured = count.min(start + schedule.batch);
                    let horizon = count.min(self.measured + schedule.lookahead);
                    let interleaved =
                        schedule.interleaved.min(horizon - fetched.max(self.measured));
                    let (log, next) =
                        self.visited.log[..horizon].split_at_mut(horizon - interleaved);
                    if scorer.full_precision {
                        filter.before_reading_vectors();
                    }
                    scorer.prefetch(&index.points, &log[fetched..]);
                    fetched = horizon;
                    let batch = &mut log[start..self.measured];
                    scorer.measure_with(kernels, &index.points, batch, next);
                    self.offer_batch(kernels, index, layer, start, filter);
                }
            },
        );
    }

    #[inline(always)]
    fn fill_queue(&mut self, index: &Native, layer: usize, width: usize) {
        while self.visited.count - self.measured < QUEUE {
            let Some(node) = self.next(width) else { break };
            for next in self.beam.upcoming() {
                kernels::prefetch(index.layers.row(layer, next));
            }
            self.visited.gather(index.layers.row(layer, node));
        }
    }

    /// Offers the measured nodes from `start` on that beat the beam's threshold.
    #[inline(always)]
    fn offer_batch(
        &mut self,
        kernels: Kernels,
        index: &Native,
        layer: usize,
        start: usize,
        filter: &mut impl WalkFilter,
    ) {
        // A mask spares a mispredicted branch for each node.
        let (batch, threshold) = (&self.visited.log[start..self.measured], self.beam.threshold());
        let mut nearer =
            batch.iter().rfold(0, |mask, n| mask << 1 | u32::from(n.distance < threshold));
        while nearer != 0 {
            let candidate = self.visited.log[start + nearer.trailing_zeros() as usize];
            nearer &= nearer - 1;
            let soon = self.offer(kernels, index, candidate, filter);
            let wanted = select_unpredictable(soon, candidate.node, Node::NONE);
            kernels::prefetch(index.layers.row(layer, wanted));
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
    fn next(&mut self, width: usize) -> Option<Node> {
        let nearest = self.beam.peek(width);
        if let Some(&Reverse(rejected)) = self.rejected.peek() {
            let bound =
                nearest.map_or(self.beam.distance_at(width), |candidate| candidate.distance);
            if rejected.distance < bound {
                self.rejected.pop();
                return Some(rejected.node);
            }
        }
        let node = nearest?.node;
        self.beam.advance();
        Some(node)
    }
}
