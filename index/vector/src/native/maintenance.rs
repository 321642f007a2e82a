//! Work that each change does on a few other nodes, in turn, so that no pass over the whole graph
//! is ever needed.
//!
//! It replaces dangling links: those to removed nodes, which their removal missed. And it
//! reconnects *orphans*: nodes that a search for their own vector does not find, as happens when
//! the data around an outlier changes. The constants are our own tuning.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use pilotfish_model::Similarity;

use super::hole::Hole;
use super::node::{Candidate, Node, hash32};
use super::{Native, Scratch};

/// How many nodes are checked for dangling links with each removal.
const SWEEP_NODES: usize = 8;
/// How many nodes are searched for with each change. Two make a pass as the index doubles.
const RECONNECT_NODES: usize = 2;
/// One new node in this many is searched for at once, so that a new cluster need not wait its turn.
const RECENT: u32 = 8;
/// The width of the search for an orphan. What this finds, the default width finds with room to
/// spare.
const WIDTH: usize = 10;
/// How many vectors tell where the data lies.
const SAMPLE: usize = 128;

/// Where each kind of work has got to.
#[derive(Default)]
pub(super) struct Maintenance {
    sweep_cursor: AtomicU32,
    reconnect_cursor: AtomicU32,
}

impl Native {
    /// Up to `count` nodes from a cursor that goes round all the slots. It takes long strides, since
    /// neighbouring slots often hold one cluster, and every cluster should get a visit soon.
    fn round_robin(&self, cursor: &AtomicU32, count: usize) -> impl Iterator<Item = Node> {
        // An odd stride comes to every number below a power of two.
        const STRIDE: u32 = 0x9e37_79b1;
        let bound = self.bound();
        let next = move |_| Node(cursor.fetch_add(STRIDE, Relaxed) % bound.next_power_of_two());
        let filled = move |node: &Node| node.0 < bound && self.tree.contains(*node);
        (0..64 * count).map(next).filter(filled).take(count)
    }

    /// Vectors from all over the index, as comparisons see them.
    pub(super) fn sample(&self) -> Vec<Vec<f32>> {
        let decode = |row: &_| self.points.format.decode_for_comparing(row);
        let cursor = AtomicU32::new(0);
        let nodes = self.round_robin(&cursor, SAMPLE);
        nodes.filter_map(|node| self.points.vectors.read(node, decode)).collect()
    }

    pub(super) fn sweep_dangling_links(&self, scratch: &mut Scratch) {
        for node in self.round_robin(&self.maintenance.sweep_cursor, SWEEP_NODES) {
            for layer in 0..=node.level() {
                for lost in self.layers.links(layer, node).filter(|n| !self.tree.contains(*n)) {
                    // A node that is being inserted has its vector before its parent.
                    if self.points.vectors.read_racy(lost).is_none() {
                        let rim: Vec<_> = self.layers.links(layer, lost).collect();
                        self.replace_link(
                            &mut scratch.scorer,
                            &mut Hole::new(layer, lost, &rim),
                            node,
                        );
                    }
                }
            }
        }
    }

    pub(super) fn reconnect_orphans(&self, scratch: &mut Scratch, changed: Node) {
        // Under dot product a vector is not its own nearest, and most are never anyone's.
        if self.options.similarity != Similarity::DotProduct || self.points.format.is_bits() {
            let recent = Some(changed).filter(|node| hash32(node.0).is_multiple_of(RECENT));
            for node in
                self.round_robin(&self.maintenance.reconnect_cursor, RECONNECT_NODES).chain(recent)
            {
                self.reconnect(scratch, node);
            }
        }
    }

    fn reconnect(&self, scratch: &mut Scratch, node: Node) {
        let decode = |row: &_| self.points.format.decode_for_comparing(row);
        let Some(vector) = self.points.vectors.read(node, decode) else { return };
        let nearest = &self.search_layers(scratch, node, &vector, 0, WIDTH)[0];
        // A link from farther away does not count: later walks may well not pass there.
        let has_link = |candidate: &Candidate| self.layers.has_link(0, candidate.node, node);
        let Some(first) = nearest.first() else { return };
        if nearest.iter().any(has_link) || self.points.are_duplicates(first.node, node) {
            return;
        }
        // None of `first`'s links is nearer to the orphan than it is, so pruning keeps the new one.
        self.link(&mut scratch.scorer, &self.layers.lock(0, first.node), node);
        self.link(&mut scratch.scorer, &self.layers.lock(0, node), first.node);
        for candidate in nearest.iter().take(3) {
            self.layers.lock(0, candidate.node).add(node);
        }
    }
}
