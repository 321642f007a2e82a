//! The walk through the graph that searches, inserts and repairs all share.
//!
//! It is bound by waiting for memory. So it keeps a queue of nodes whose codes are on their way,
//! and expands the next node before the queue runs dry, not when all before it are measured.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::hint::select_unpredictable;

use super::Native;
use super::beam::Beam;
use super::gauge::Gauge;
use super::node::{Gap, Near, Node};
use super::visited::Visited;
use crate::kernels::{self, Kernels, Word};

/// Another node is expanded when fewer than this many are waiting to be measured.
const QUEUE: usize = 24;

/// How a walk interleaves prefetching with measuring, in nodes.
struct Pace {
    /// Measured between one round of prefetching and the next.
    batch: usize,
    /// Prefetched beyond the batch.
    lead: usize,
    /// The last of those, which are left to the kernel that measures the batch.
    in_step: usize,
}

impl Pace {
    #[inline(always)]
    fn of(kernels: Kernels, lead: usize) -> Self {
        if kernels.prefetch_in_step() {
            Self { batch: 4, lead: lead.min(8), in_step: 4 }
        } else {
            Self { batch: 8, lead, in_step: 0 }
        }
    }
}

/// Says which nodes may enter the beam, and when to give up.
pub(super) trait Guide {
    /// A node that is refused is still walked through.
    fn accepts(&mut self, _node: Node) -> bool {
        true
    }

    /// Called before the walk reads stored vectors in place of codes, or to tell copies apart.
    fn before_reading_vectors(&mut self) {}

    fn is_done(&self, _visited: &Visited) -> bool {
        false
    }
}

/// Accepts every node, and walks to the end.
pub(super) struct Freely;

impl Guide for Freely {}

#[derive(Default)]
pub(super) struct Walk {
    pub(super) beam: Beam,
    pub(super) visited: Visited,
    /// How many of the visited nodes are measured.
    measured: usize,
    /// Nodes to walk through that are not in the beam.
    detours: BinaryHeap<Reverse<Near>>,
}

impl Walk {
    /// Starts afresh at the entry point, with a beam of `capacity` nodes and at most `copies`
    /// copies. Returns the top layer.
    pub(super) fn begin(
        &mut self,
        index: &Native,
        gauge: &Gauge,
        capacity: usize,
        copies: usize,
    ) -> usize {
        let entry = index.tree.root();
        self.beam.reset(capacity, copies);
        self.visited.reset(index.bound());
        self.detours.clear();
        self.visited.gather(&[Word::new(entry.0)]);
        self.measured = self.visited.count;
        if self.measured == 0 {
            return 0;
        }
        gauge.measure(&index.points, &mut self.visited.log[..1]);
        // An entry point that was removed just now has left its links behind.
        let gap = self.visited.log[0].gap.min(Gap::FARTHEST);
        self.beam.insert(index.points.form.kernels, Near { gap, node: entry }, |_| false);
        entry.level()
    }

    /// Applies a guide to what was visited without one.
    pub(super) fn sift(&mut self, index: &Native, guide: &mut impl Guide) {
        let threshold = self.beam.threshold();
        self.beam.retain(|near| {
            let accepted = guide.accepts(near.node);
            self.detours.extend((!accepted).then_some(Reverse(near)));
            accepted
        });
        if !self.detours.is_empty() {
            for place in 0..self.visited.count {
                let near = self.visited.log[place];
                if near.gap > threshold && near.gap < self.beam.threshold() {
                    self.offer(index.points.form.kernels, index, near, guide);
                }
            }
        }
    }

    /// Expands nodes along one layer's links until the nearest `width` are all expanded.
    ///
    /// Every node of a layer is in those below, so the beam carries over from layer to layer.
    pub(super) fn explore(
        &mut self,
        index: &Native,
        gauge: &Gauge,
        layer: usize,
        width: usize,
        guide: &mut impl Guide,
    ) {
        self.beam.rewind();
        index.points.form.kernels.specialised(
            #[inline(always)]
            |kernels| {
                let pace = Pace::of(kernels, gauge.lead(&index.points));
                let mut fetched = self.measured;
                loop {
                    self.fill_queue(index, layer, width);
                    let (start, count) = (self.measured, self.visited.count);
                    if start == count || guide.is_done(&self.visited) {
                        return;
                    }
                    self.measured = count.min(start + pace.batch);
                    let horizon = count.min(self.measured + pace.lead);
                    let in_step = pace.in_step.min(horizon - fetched.max(self.measured));
                    let (log, next) = self.visited.log[..horizon].split_at_mut(horizon - in_step);
                    if gauge.precise {
                        guide.before_reading_vectors();
                    }
                    gauge.prefetch(&index.points, &log[fetched..]);
                    fetched = horizon;
                    let batch = &mut log[start..self.measured];
                    gauge.measure_with(kernels, &index.points, batch, next);
                    self.offer_batch(kernels, index, layer, start, guide);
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
        guide: &mut impl Guide,
    ) {
        // A mask spares a mispredicted branch for each node.
        let (batch, threshold) = (&self.visited.log[start..self.measured], self.beam.threshold());
        let mut nearer = batch.iter().rfold(0, |mask, n| mask << 1 | u32::from(n.gap < threshold));
        while nearer != 0 {
            let near = self.visited.log[start + nearer.trailing_zeros() as usize];
            nearer &= nearer - 1;
            let soon = self.offer(kernels, index, near, guide);
            let wanted = select_unpredictable(soon, near.node, Node::NONE);
            kernels::prefetch(index.layers.row(layer, wanted));
        }
    }

    /// Returns whether the node may be expanded soon.
    #[inline(always)]
    fn offer(
        &mut self,
        kernels: Kernels,
        index: &Native,
        near: Near,
        guide: &mut impl Guide,
    ) -> bool {
        if guide.accepts(near.node) {
            self.beam.insert(kernels, near, |tie| {
                guide.before_reading_vectors();
                index.points.coincide(tie, near.node)
            })
        } else {
            self.detours.push(Reverse(near));
            true
        }
    }

    /// Takes the nearest node that is worth expanding.
    #[inline(always)]
    fn next(&mut self, width: usize) -> Option<Node> {
        let nearest = self.beam.peek(width);
        if let Some(&Reverse(detour)) = self.detours.peek() {
            let bound = nearest.map_or(self.beam.bound(width), |near| near.gap);
            if detour.gap < bound {
                self.detours.pop();
                return Some(detour.node);
            }
        }
        let node = nearest?.node;
        self.beam.advance();
        Some(node)
    }
}
