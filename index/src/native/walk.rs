//! The walk through the graph that searches, inserts and repairs all share.
//!
//! It is bound by waiting for memory. So it keeps a queue of nodes whose codes are on their way,
//! and expands the next node before the queue runs dry, not when all before it are measured.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::atomic::Ordering::Relaxed;

use super::Native;
use super::beam::Beam;
use super::gauge::Gauge;
use super::node::{Gap, Near, Node};
use crate::kernels::{self, Word};

/// Says which nodes may enter the beam, and when to give up.
pub(super) trait Guide {
    /// A node that is refused is still walked through.
    fn accepts(&mut self, _node: Node) -> bool {
        true
    }

    fn is_done(&self, _visited: &Visited) -> bool {
        false
    }
}

/// Accepts every node, and walks to the end.
pub(super) struct Freely;

impl Guide for Freely {}

/// The nodes that a walk has come across.
#[derive(Default)]
pub(super) struct Visited {
    bits: Vec<u32>,
    /// The first `count` are the nodes in order. They say which bits to clear, however large the
    /// index, and their tail is the queue.
    log: Vec<Near>,
    count: usize,
    /// Nodes from here on are newer than the walk, which ignores them.
    bound: u32,
}

impl Visited {
    fn reset(&mut self, bound: u32) {
        if self.count > self.bits.len() / 16 {
            self.bits.fill(0);
        } else {
            self.log[..self.count].iter().for_each(|near| self.bits[near.node.row() / 32] = 0);
        }
        self.bits.resize(bound as usize / 32 + 1, 0);
        self.bits[0] = 1 << Node::NONE.0;
        (self.count, self.bound) = (0, bound);
    }

    pub(super) fn nodes(&self) -> &[Near] {
        &self.log[..self.count]
    }

    pub(super) fn contains(&self, node: Node) -> bool {
        self.bits.get(node.row() / 32).is_some_and(|word| word >> (node.0 % 32) & 1 == 1)
    }

    /// Logs the links that are new, without a branch that depends on them.
    #[inline]
    fn gather(&mut self, links: &[Word]) {
        if self.log.len() < self.count + links.len() {
            self.log.resize(2 * (self.count + links.len()), Near::unmeasured(Node::NONE));
        }
        let (log, bits) = (&mut self.log[..], &mut self.bits[..]);
        let (mut count, bound) = (self.count, self.bound);
        for link in links {
            let link = link.load(Relaxed);
            let link = std::hint::select_unpredictable(link < bound, link, Node::NONE.0);
            let (word, bit) = (&mut bits[link as usize / 32], 1 << (link % 32));
            log[count].node = Node(link);
            count += usize::from(*word & bit == 0);
            *word |= bit;
        }
        self.count = count;
    }
}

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
        self.beam.insert(Near { gap, node: entry }, |_| false);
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
                if near.gap > threshold {
                    self.offer(index, near, guide);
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
        let points = &index.points;
        let ahead = (1024 / gauge.words(points)).clamp(4, 32);
        let (low, step) = (12, 8);
        let mut fetched = self.measured;
        self.beam.rewind();
        loop {
            while self.visited.count - self.measured < low {
                let Some(node) = self.next(width) else { break };
                self.visited.gather(index.layers.row(layer, node));
            }
            let (start, count) = (self.measured, self.visited.count);
            if start == count || guide.is_done(&self.visited) {
                return;
            }
            self.measured = count.min(start + step);
            let horizon = count.min(self.measured + ahead);
            gauge.prefetch(points, &self.visited.log[fetched..horizon]);
            fetched = horizon;

            gauge.measure(points, &mut self.visited.log[start..self.measured]);
            for place in start..self.measured {
                let near = self.visited.log[place];
                if self.offer(index, near, guide).is_some_and(|place| place < width) {
                    kernels::prefetch(index.layers.row(layer, near.node));
                }
            }
        }
    }

    /// Returns the node's place in the beam, or 0 for a detour.
    #[inline]
    fn offer(&mut self, index: &Native, near: Near, guide: &mut impl Guide) -> Option<usize> {
        if near.gap >= self.beam.threshold() {
            return None;
        }
        if !guide.accepts(near.node) {
            self.detours.push(Reverse(near));
            return Some(0);
        }
        self.beam.insert(near, |tie| index.points.coincide(tie, near.node))
    }

    /// Takes the nearest node that is worth expanding.
    #[inline]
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
