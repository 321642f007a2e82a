//! Repairing the links around a node that is removed or moves away.
//!
//! Inbound links are not stored. Nearly all of them come from a few hops away, and each of those is
//! replaced at once, as in IP-DiskANN: Xu, Manohar, Bernstein, Chandramouli, Wen and Simhadri,
//! "In-Place Updates of a Graph Index for Streaming Approximate Nearest Neighbor Search" (2025,
//! arXiv 2502.13826). [`maintenance`](super::maintenance) finds the rest. The choice of a
//! replacement by HNSW's heuristic, and the constants, are our own tuning.

use super::hole::Hole;
use super::node::{Candidate, Distance, Node};
use super::scorer::Scorer;
use super::{Native, Scratch};
use crate::kernels;

/// Inbound links are looked for in about so many nodes: those within two hops, at the default M.
const REACH: usize = 400;
/// How many nodes are tried as the replacement for a lost link.
const REPLACEMENT_CANDIDATES: usize = 12;
/// How many rows of links are prefetched ahead of the one that is searched.
const LOOKAHEAD: usize = 16;

/// The nodes around one that is about to leave.
pub(super) struct Neighbourhood {
    /// For each layer of the leaving node, the nodes that it links to, and then those that link to it.
    linked: Vec<Vec<Node>>,
    full_precision: bool,
}

impl Native {
    pub(super) fn delete(&self, scratch: &mut Scratch, node: Node) {
        let former = self.neighbourhood(scratch, node);
        self.reparent_children(&mut scratch.scorer, node, &former.linked.concat(), true);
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
        self.reparent_children(scorer, node, &former.linked.concat(), false);
        self.repair_neighbours(scorer, node, &former, still_near);
    }

    /// Leaves the scorer at full precision if the error of codes is too high there.
    pub(super) fn neighbourhood(&self, scratch: &mut Scratch, node: Node) -> Neighbourhood {
        let linked: Vec<_> =
            (0..=node.level()).map(|layer| self.linked_with(scratch, layer, node)).collect();
        let scorer = &mut scratch.scorer;
        scorer.full_precision = false;
        let nearest = self.sorted_by_distance(scorer, node, linked[0].iter().copied());
        let typical = nearest.get(nearest.len() / 2);
        scorer.full_precision = typical.is_some_and(|it| scorer.error_too_high(&self.points, *it));
        Neighbourhood { linked, full_precision: scorer.full_precision }
    }

    /// The nodes that a node links to, and those a few hops away that link to it.
    fn linked_with(&self, scratch: &mut Scratch, layer: usize, node: Node) -> Vec<Node> {
        let (visited, row) = (&mut scratch.walk.visited, |node| self.layers.row(layer, node));
        visited.reset(self.bound());
        visited.gather(row(node));
        let outbound = visited.count;
        if layer == 0 {
            visited.gather(self.tree.parents.row(node.row()));
        }
        visited.nodes().iter().for_each(|near| kernels::prefetch(row(near.node)));
        let (first_hop, mut position) = (visited.count, 0);
        while position < first_hop || (position + 1..REACH).contains(&visited.count) {
            visited.gather(row(visited.log[position].node));
            position += 1;
        }
        let seen = visited.nodes();
        let is_linked = |(position, candidate): &(usize, &Candidate)| {
            seen.get(position + LOOKAHEAD).inspect(|later| kernels::prefetch(row(later.node)));
            *position < outbound || self.layers.has_link(layer, candidate.node, node)
        };
        let linked = seen.iter().enumerate().filter(is_linked).map(|(_, it)| it.node);
        linked.filter(|other| *other != node && self.tree.contains(*other)).collect()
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
            let mut hole = Hole::new(layer, node, pool);
            for other in linked.iter().filter(|other| !stays(**other)) {
                self.replace_link(scorer, &mut hole, *other);
            }
        }
    }

    /// Drops a node's link into a hole, and links it to the nearest node of the rim that none of its
    /// links there leads towards. If there is room, that links back, and it links to the very nearest too.
    pub(super) fn replace_link(&self, scorer: &mut Scorer, hole: &mut Hole<'_>, node: Node) {
        let (layer, lost) = (hole.layer, hole.lost);
        let links: Vec<_> = self.layers.links(layer, node).collect();
        let (mut nearer, mut tried, mut replacement) = (Vec::new(), Vec::new(), None);
        for (distance, position) in hole.nearest_to(&self.points, scorer, node) {
            let candidate = hole.rim[position];
            if links.contains(&candidate) {
                nearer.push(position);
            } else if candidate != node && distance != Distance::EMPTY {
                tried.push(candidate);
                let distances = hole.distances(&self.points, scorer, position);
                let is_new_way = nearer.iter().all(|link| distances[*link].distance >= distance);
                replacement = is_new_way.then_some(candidate);
                if is_new_way || tried.len() == REPLACEMENT_CANDIDATES {
                    break;
                }
            }
        }

        let locked = self.layers.lock(layer, node);
        locked.retain(|link| link != lost || self.tree.protects(&locked, link));
        replacement.inspect(|replacement| self.link(scorer, &locked, *replacement));
        // Without this, rows thin out over time, since pruning is stricter than a first choice.
        tried.first().inspect(|nearest| _ = locked.add(**nearest));
        drop(locked);
        replacement.inspect(|replacement| _ = self.layers.lock(layer, *replacement).add(node));
    }
}
