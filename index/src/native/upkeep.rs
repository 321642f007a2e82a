//! Work that each change does on a few other nodes, in turn, so that no pass over the whole graph
//! is ever needed.
//!
//! It mends links to removed nodes that their removal missed. And it checks that a search for a
//! node's own vector finds it, which stops being so when the data around an outlier changes.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use pilotfish_model::Similarity;

use super::insert::COPIES;
use super::node::Node;
use super::visited::Visited;
use super::walk::{Freely, Guide};
use super::{Native, Scratch};

/// Nodes whose links are checked for each removal.
const SWEPT: usize = 8;
/// Nodes that are searched for with each change. With two, a pass ends before the index doubles.
const SOUGHT: usize = 2;
/// The width of those searches. What this finds, the default width finds with room to spare.
const WIDTH: usize = 16;

/// Where each kind of work has got to.
#[derive(Default)]
pub(super) struct Upkeep {
    swept: AtomicU32,
    sought: AtomicU32,
}

/// Ends a walk as soon as it comes across one node.
struct Until(Node);

impl Guide for Until {
    fn is_done(&self, visited: &Visited) -> bool {
        visited.contains(self.0)
    }
}

impl Native {
    /// Up to `count` nodes from a cursor that goes round all the slots.
    fn in_turn(&self, cursor: &AtomicU32, count: usize) -> impl Iterator<Item = Node> {
        let step = |at: u32| if at + 1 < self.bound() { at + 1 } else { 0 };
        let slots = (0..32 * count).map(move |_| Node(cursor.update(Relaxed, Relaxed, step)));
        slots.filter(|node| self.tree.contains(*node)).take(count)
    }

    pub(super) fn sweep(&self, scratch: &mut Scratch) {
        for node in self.in_turn(&self.upkeep.swept, SWEPT) {
            for layer in 0..=node.level() {
                for lost in self.layers.links(layer, node).filter(|n| !self.tree.contains(*n)) {
                    // A node that is being inserted has its vector before its parent.
                    if self.points.vectors.glance(lost).is_none() {
                        let pool: Vec<_> = self.layers.links(layer, lost).collect();
                        self.mend(&mut scratch.gauge, layer, node, lost, &pool);
                    }
                }
            }
        }
    }

    pub(super) fn seek_strays(&self, scratch: &mut Scratch) {
        // Under dot product a vector is not its own nearest, and most are never anyone's.
        if self.options.similarity != Similarity::DotProduct || self.points.form.is_bits() {
            for node in self.in_turn(&self.upkeep.sought, SOUGHT) {
                self.seek(scratch, node);
            }
        }
    }

    fn seek(&self, scratch: &mut Scratch, node: Node) {
        let Scratch { gauge, walk, .. } = scratch;
        let decode = |row: &_| self.points.form.decode_for_comparing(row);
        let Some(vector) = self.points.vectors.read(node, decode) else { return };
        gauge.aim(&self.points, &vector);
        loop {
            for layer in (1..=walk.begin(self, gauge, WIDTH, COPIES)).rev() {
                walk.explore(self, gauge, layer, 1, &mut Freely);
            }
            walk.explore(self, gauge, 0, WIDTH, &mut Until(node));
            if walk.visited.contains(node) {
                return;
            }
            if !walk.beam.around(WIDTH).is_some_and(|far| gauge.is_blurred(&self.points, far)) {
                break;
            }
            gauge.precise = true;
        }
        if let Some(nearest) = walk.beam.around(0).filter(|n| !self.points.coincide(n.node, node)) {
            // The walk ended at a node with no link nearer to this one, so pruning will keep it.
            self.link(gauge, &self.layers.edit(0, nearest.node), node);
            self.link(gauge, &self.layers.edit(0, node), nearest.node);
            walk.beam.iter().take(3).any(|near| self.layers.edit(0, near.node).add(node));
        }
    }
}
