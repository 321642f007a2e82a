//! Repairing the links around a node that is removed or moves away.
//!
//! Inbound links are not stored. Nearly all of them come from a few hops away, and each of those is
//! replaced at once, as in IP-DiskANN: Xu, Manohar, Bernstein, Chandramouli, Wen and Simhadri,
//! "In-Place Updates of a Graph Index for Streaming Approximate Nearest Neighbor Search" (2025,
//! arXiv 2502.13826). [`maintenance`](super::maintenance) finds the rest. The choice of a
//! replacement by HNSW's heuristic, and the constants, are our own tuning.

use super::hole::Hole;
use super::scorer::Scorer;
use super::{Native, Scratch};
use crate::kernels;
use crate::node::{Candidate, Node};

/// Inbound links are looked for in about so many nodes: those within two hops, at the default M.
const REACH: usize = 400;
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
        let too_high = |scorer: &Scorer, it| scorer.error_too_high(&self.points, it);
        // Two codes seem nearer than they are, so a doubt is settled by the node's vector.
        if let Some(&typical) = nearest.get(nearest.len() / 2).filter(|it| too_high(scorer, **it))
            && let Some(vector) = self.points.vector_for_comparing(node)
        {
            let mut typical = [typical];
            scorer.set_query(&self.points, &vector);
            scorer.measure(&self.points, &mut typical);
            scorer.full_precision = too_high(scorer, typical[0]);
        }
        Neighbourhood { linked, full_precision: scorer.full_precision }
    }

    /// The nodes that a node links to, and those a few hops away that link to it.
    fn linked_with(&self, scratch: &mut Scratch, layer: usize, node: Node) -> Vec<Node> {
        let (visited, links) = (&mut scratch.walk.visited, self.layers.view(layer));
        let row = |node: Node| links.row(node.row_in(layer));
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
        let (seen, mut linked) = (visited.nodes(), Vec::with_capacity(2 * outbound));
        self.points.format.kernels.specialised(
            #[inline(always)]
            |kernels| {
                for (position, &Candidate { node: other, .. }) in seen.iter().enumerate() {
                    seen.get(position + LOOKAHEAD).inspect(|it| kernels::prefetch(row(it.node)));
                    if position < outbound || kernels.contains(row(other), node.0) {
                        self.tree.parents.prefetch(other.row());
                        linked.push(other);
                    }
                }
            },
        );
        linked.retain(|other| *other != node && self.tree.contains(*other));
        linked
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

    /// Drops a node's link into a hole, and links it to the node of the rim that [takes its
    /// place](Hole::choose). If there is room, that links back, and it links to the very nearest too.
    pub(super) fn replace_link(&self, scorer: &mut Scorer, hole: &mut Hole<'_>, node: Node) {
        let (layer, lost, links) = (hole.layer, hole.lost, self.layers.row(hole.layer, node));
        let is_linked = |other: Node| self.points.format.kernels.contains(links, other.0);
        let (nearest, replacement) = hole.choose(&self.points, scorer, node, is_linked);
        let locked = self.layers.lock(layer, node);
        locked.retain(|link| link != lost || self.tree.protects(&locked, link));
        replacement.inspect(|replacement| self.link(scorer, &locked, *replacement));
        // Without this, rows thin out over time, since pruning is stricter than a first choice.
        nearest.inspect(|nearest| _ = locked.add(*nearest));
        drop(locked);
        replacement.inspect(|replacement| _ = self.layers.lock(layer, *replacement).add(node));
    }
}
