//! Adding a vector, or moving a node to a new one.

use super::beam::MAX_DUPLICATES;
use super::layers::Layers;
use super::points::Point;
use super::scorer::Scorer;
use super::walk::NoFilter;
use super::{Native, Scratch};
use crate::node::{Candidate, Node};

/// The least width of a walk that builds or repairs: well more than the duplicates that it may
/// hold.
const MIN_WIDTH: usize = 8;

/// Vamana's alpha for a new node's links, applied to scores, which are squared distances. The value
/// is our own tuning. Pruning a full row uses 1, or it would stay full and be pruned at every
/// insert.
const ALPHA: f64 = 1.1;

impl Native {
    /// Puts a point in a node, and links the node to those around it.
    pub(super) fn insert(&self, scratch: &mut Scratch, node: Node, point: &Point) {
        let former = self.tree.contains(node).then(|| self.neighbourhood(scratch, node));
        let found =
            self.search_layers(scratch, node, &point.vector, node.level(), self.options.build_beam);
        self.points.write(node, point);
        self.link_in(&mut scratch.scorer, node, &found);
        if let Some(former) = former {
            self.repair_after_move(&mut scratch.scorer, node, former, &found);
        }
    }

    /// Links a filled node both ways with some of those `found` near it in each layer, and attaches
    /// it to the spanning tree.
    pub(super) fn link_in(&self, scorer: &mut Scorer, node: Node, found: &[Vec<Candidate>]) {
        let mut chosen = Vec::new();
        for (layer, nearest) in found.iter().enumerate().take(node.level() + 1) {
            // Near codes have like errors, and so seem nearer. The heuristic needs that on both its sides.
            let mut nearest = nearest.clone();
            scorer.set_query_to_node(&self.points, node);
            scorer.measure(&self.points, &mut nearest);
            chosen.push(self.select_neighbours(scorer, &nearest, self.first_links(layer), ALPHA));
            self.relink(&self.layers.lock(layer, node), &chosen[layer]);
        }
        self.attach(scorer, node, found.iter().flatten().map(|candidate| candidate.node));
        // Links to a duplicate lead nowhere new, and would push out links that do. Its parent's is
        // enough.
        if !found[0]
            .first()
            .is_some_and(|candidate| self.points.are_duplicates(candidate.node, node))
        {
            for (layer, chosen) in chosen.iter().enumerate() {
                for other in chosen {
                    self.link(scorer, &self.layers.lock(layer, *other), node);
                }
            }
        }
    }

    /// How many links a node chooses for itself. Some room is left for the nodes that will link to it.
    pub(super) fn first_links(&self, layer: usize) -> usize {
        let max_degree = Layers::max_degree(self.options.connections, layer);
        if layer == 0 { max_degree - max_degree / 4 } else { max_degree }
    }

    /// The nodes other than `node` that are nearest to a vector in each layer: `width` of them in
    /// the layers up to `level`, and one in those above. Leaves the scorer at full precision if the
    /// error of codes is too high there.
    pub(super) fn search_layers(
        &self,
        scratch: &mut Scratch,
        node: Node,
        vector: &[f32],
        level: usize,
        width: usize,
    ) -> Vec<Vec<Candidate>> {
        let Scratch { scorer, walk, .. } = scratch;
        // The node itself may be in the beam.
        let width = width.max(MIN_WIDTH) + 1;
        scorer.set_query(&self.points, vector);
        loop {
            let top = walk.begin(self, scorer, width, MAX_DUPLICATES);
            let mut found = vec![Vec::new(); top.max(level) + 1];
            for layer in (0..=top).rev() {
                let width = if layer <= level { width } else { 1 };
                walk.search_layer(self, scorer, layer, width, &mut NoFilter);
                found[layer].extend(
                    walk.beam.iter().filter(|candidate| candidate.node != node).take(width),
                );
            }
            let typical = walk.beam.at_or_last(self.options.connections.max(MIN_WIDTH));
            if !typical.is_some_and(|candidate| scorer.error_too_high(&self.points, candidate)) {
                return found;
            }
            scorer.full_precision = true;
        }
    }
}
