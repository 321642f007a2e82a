//! Repairing the links around a node that is removed or moves away.
//!
//! Inbound links are not stored. A walk around the node finds nearly all of them, and each is
//! replaced at once, as in IP-DiskANN: Xu, Manohar, Bernstein, Chandramouli, Wen and Simhadri,
//! "In-Place Updates of a Graph Index for Streaming Approximate Nearest Neighbor Search" (2025,
//! arXiv 2502.13826). [`maintenance`](super::maintenance) finds the rest. The choice of a
//! replacement by HNSW's heuristic, and the constants, are our own tuning.

use super::node::{Candidate, Node};
use super::scorer::Scorer;
use super::{Native, Scratch};
use crate::kernels;

/// The width of the walk that looks for inbound links.
const WIDTH: usize = 48;
/// How many nodes are tried as the replacement for a lost link.
const REPLACEMENT_CANDIDATES: usize = 12;
/// How many of the nearest candidates a node links to besides the replacement, if it has room.
const EXTRA_LINKS: usize = 1;

/// The nodes around one that is about to leave.
pub(super) struct Neighbourhood {
    /// For each layer of the leaving node, the nodes that link to it or that it links to.
    linked: Vec<Vec<Node>>,
    /// The nodes that could become the parents of the leaving node's children.
    nearby: Vec<Node>,
    full_precision: bool,
}

impl Native {
    pub(super) fn delete(&self, scratch: &mut Scratch, node: Node) {
        let former = self.neighbourhood(scratch, node);
        self.reparent_children(&mut scratch.scorer, node, &former.nearby, true);
        // The links stay, for walks that are under way and for repairs that come later.
        self.repair_neighbours(&mut scratch.scorer, node, &former, &[]);
        self.points.erase(node);
    }

    /// Repairs the neighbourhood that a node has moved out of. Nodes that are `still_near` in a
    /// layer keep their links.
    pub(super) fn repair_after_move(
        &self,
        scorer: &mut Scorer,
        node: Node,
        former: Neighbourhood,
        still_near: &[Vec<Candidate>],
    ) {
        scorer.full_precision = former.full_precision;
        self.reparent_children(scorer, node, &former.nearby, false);
        self.repair_neighbours(scorer, node, &former, still_near);
    }

    pub(super) fn neighbourhood(&self, scratch: &mut Scratch, node: Node) -> Neighbourhood {
        let vector =
            self.points.format.decode_for_comparing(self.points.vectors.sequence_and_row(node).1);
        let found = self.search_layers(scratch, node, &vector, node.level(), WIDTH);
        let visited = scratch.walk.visited.nodes();
        let linked_in = |layer: usize| {
            let mut linked: Vec<_> = self.layers.links(layer, node).collect();
            let seen = if layer == 0 { visited } else { &found[layer] };
            for (position, candidate) in seen.iter().enumerate() {
                if let Some(later) = seen.get(position + 16) {
                    kernels::prefetch(self.layers.row(layer, later.node));
                }
                if self.layers.has_link(layer, candidate.node, node)
                    && !linked.contains(&candidate.node)
                {
                    linked.push(candidate.node);
                }
            }
            linked.retain(|other| self.tree.contains(*other));
            linked
        };
        Neighbourhood {
            linked: (0..=node.level()).map(linked_in).collect(),
            nearby: found.iter().flatten().map(|candidate| candidate.node).collect(),
            full_precision: scratch.scorer.full_precision,
        }
    }

    fn repair_neighbours(
        &self,
        scorer: &mut Scorer,
        node: Node,
        former: &Neighbourhood,
        stay: &[Vec<Candidate>],
    ) {
        for (layer, linked) in former.linked.iter().enumerate() {
            let stays = |other| stay.get(layer).is_some_and(|s| s.iter().any(|n| n.node == other));
            // A hub can have hundreds of inbound links; its own come first.
            let pool = &linked[..linked.len().min(2 * self.layers.row(layer, node).len())];
            for other in linked.iter().filter(|other| !stays(**other)) {
                self.replace_link(scorer, layer, *other, node, pool);
            }
        }
    }

    /// Drops a node's link to `lost`, and links it both ways with the nearest of `pool` that none
    /// of its other links leads towards. If there is room, it links to the very nearest as well.
    pub(super) fn replace_link(
        &self,
        scorer: &mut Scorer,
        layer: usize,
        node: Node,
        lost: Node,
        pool: &[Node],
    ) {
        let others = self.layers.links(layer, node).filter(|link| *link != lost);
        let mut links = self.sorted_by_distance(scorer, node, others);
        let is_new = |other: &Node| !self.layers.has_link(layer, node, *other);
        let candidates = self.sorted_by_distance(scorer, node, pool.iter().copied().filter(is_new));
        let distances: Vec<_> = links.iter().map(|link| link.distance).collect();
        let replacement = candidates.iter().take(REPLACEMENT_CANDIDATES).find(|candidate| {
            let nearer =
                &mut links[..distances.partition_point(|distance| *distance <= candidate.distance)];
            scorer.set_query_to_node(&self.points, candidate.node);
            scorer.measure(&self.points, nearer);
            nearer.iter().all(|link| link.distance >= candidate.distance)
        });

        let locked = self.layers.lock(layer, node);
        locked.retain(|link| link != lost || self.tree.protects(&locked, link));
        // Without these, rows thin out over time, since pruning is stricter than a first choice.
        for candidate in candidates.iter().take(EXTRA_LINKS) {
            locked.add(candidate.node);
        }
        if let Some(replacement) = replacement {
            self.link(scorer, &locked, replacement.node);
            drop(locked);
            self.link(scorer, &self.layers.lock(layer, replacement.node), node);
        }
    }
}
