//! Adding a vector, or moving a node to a new one.

use super::beam::COPIES;
use super::node::{Near, Node};
use super::walk::Freely;
use super::{Native, Scratch};
use crate::kernels::Word;

/// The least width of a walk that builds or repairs: well more than the copies that it may hold.
const NARROWEST: usize = 8;

/// A new node keeps a link unless another is this much nearer to its end. Pruning allows no slack,
/// or full rows would stay full and be pruned at every insert.
const SLACK: f64 = 1.1;

impl Native {
    /// Puts a row in a node, and links the node to those around it.
    pub(super) fn insert(&self, scratch: &mut Scratch, node: Node, row: &[Word]) {
        let former = self.tree.contains(node).then(|| self.surroundings(scratch, node));
        let vector = self.points.form.decode_for_comparing(row);
        let found = self.survey(scratch, node, &vector, node.level(), self.options.build_beam);
        let gauge = &mut scratch.gauge;

        self.points.write(node, row, &vector);
        let mut chosen = Vec::new();
        for (layer, nearest) in found.iter().enumerate().take(node.level() + 1) {
            let places = self.layers.row(layer, node).len();
            // Some room is left for the nodes that will link to this one.
            let most = if layer == 0 { places - places / 4 } else { places };
            chosen.push(self.diverse(gauge, nearest, most, SLACK));
            self.relink(&self.layers.edit(layer, node), &chosen[layer]);
        }
        self.attach(gauge, node, found.iter().flatten().map(|near| near.node));
        // Links to a copy lead nowhere new, and would push out links that do. Its parent's is enough.
        if !found[0].first().is_some_and(|near| self.points.coincide(near.node, node)) {
            for (layer, chosen) in chosen.iter().enumerate() {
                for other in chosen {
                    self.link(gauge, &self.layers.edit(layer, *other), node);
                }
            }
        }
        if let Some(former) = former {
            self.move_away(gauge, node, former, &found);
        }
    }

    /// The other nodes nearest to a vector in each layer: `width` of them in the layers up to
    /// `level`, and one in those above. Leaves the gauge precise if codes are blurred there.
    pub(super) fn survey(
        &self,
        scratch: &mut Scratch,
        node: Node,
        vector: &[f32],
        level: usize,
        width: usize,
    ) -> Vec<Vec<Near>> {
        let Scratch { gauge, walk, .. } = scratch;
        // The node itself may take a place.
        let width = width.max(NARROWEST) + 1;
        gauge.aim(&self.points, vector);
        loop {
            let top = walk.begin(self, gauge, width, COPIES);
            let mut found = vec![Vec::new(); top.max(level) + 1];
            for layer in (0..=top).rev() {
                let width = if layer <= level { width } else { 1 };
                walk.explore(self, gauge, layer, width, &mut Freely);
                found[layer].extend(walk.beam.iter().filter(|near| near.node != node).take(width));
            }
            let typical = walk.beam.around(self.options.connections.max(NARROWEST));
            if !typical.is_some_and(|near| gauge.is_blurred(&self.points, near)) {
                return found;
            }
            gauge.precise = true;
        }
    }
}
