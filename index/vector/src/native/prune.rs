//! Choosing which links a node keeps.
//!
//! This is HNSW's neighbour selection heuristic (algorithm 4 of the paper that [`native`](super)
//! cites), relaxed by the factor alpha of Vamana's pruning: Subramanya, Devvrit, Kadekodi,
//! Krishnaswamy and Simhadri, "DiskANN: Fast Accurate Billion-point Nearest Neighbor Search on a
//! Single Node" (NeurIPS 2019).

use pilotfish_model::Similarity;

use super::Native;
use super::layers::LockedLinks;
use super::scorer::Scorer;
use crate::node::{Candidate, Distance, Node};

impl Native {
    /// The filled ones of `others`, nearest to `node` first.
    pub(super) fn sorted_by_distance(
        &self,
        scorer: &mut Scorer,
        node: Node,
        others: impl Iterator<Item = Node>,
    ) -> Vec<Candidate> {
        let mut nearest: Vec<_> =
            others.filter(|n| *n != node).map(Candidate::unmeasured).collect();
        scorer.set_query_to_node(&self.points, node);
        scorer.fetch_and_measure(&self.points, &mut nearest);
        nearest.retain(|candidate| candidate.distance != Distance::EMPTY);
        nearest.sort_unstable();
        nearest
    }

    /// Selects up to `count` of `nearest`, in their order. It leaves out a candidate if its score
    /// from a node already selected is lower by a factor of `alpha` than its own. With 1, that is
    /// HNSW's heuristic. Dot products have no scale for a factor, so they always get 1.
    pub(super) fn select_neighbours(
        &self,
        scorer: &mut Scorer,
        nearest: &[Candidate],
        count: usize,
        alpha: f64,
    ) -> Vec<Node> {
        let alpha = if self.options.similarity == Similarity::DotProduct { 1.0 } else { alpha };
        let mut chosen = Vec::with_capacity(count);
        let mut open: Vec<_> = nearest.iter().rev().copied().collect();
        let mut bounds: Vec<_> =
            open.iter().map(|candidate| Distance::of(candidate.distance.score() / alpha)).collect();
        while let Some(candidate) = open.pop().filter(|_| chosen.len() < count) {
            chosen.push(candidate.node);
            scorer.set_query_to_node(&self.points, candidate.node);
            scorer.measure(&self.points, &mut open);
            let mut kept = 0;
            for position in 0..open.len() {
                (open[kept], bounds[kept]) = (open[position], bounds[position]);
                kept += usize::from(open[position].distance >= bounds[position]);
            }
            open.truncate(kept);
        }
        chosen
    }

    /// Adds a link. If there is no room, prunes the links with this one among them.
    pub(super) fn link(&self, scorer: &mut Scorer, locked: &LockedLinks<'_>, to: Node) {
        if locked.add(to) {
            return;
        }
        let nearest = self.sorted_by_distance(scorer, locked.node, locked.links().chain([to]));
        let mut chosen = self.select_neighbours(scorer, &nearest, locked.max_degree(), 1.0);
        if self.tree.protects(locked, to) {
            chosen.insert(0, to);
        }
        self.relink(locked, &chosen);
    }

    /// Replaces the links with the protected ones and as many of `chosen` as then fit.
    pub(super) fn relink(&self, locked: &LockedLinks<'_>, chosen: &[Node]) {
        let mut kept = Vec::with_capacity(locked.max_degree());
        kept.extend(locked.links().filter(|link| self.tree.protects(locked, *link)));
        for link in chosen {
            if kept.len() < locked.max_degree() && !kept.contains(link) {
                kept.push(*link);
            }
        }
        // Those that are there already need not be looked for again.
        locked.retain(|link| {
            kept.iter().position(|it| *it == link).map(|at| kept.remove(at)).is_some()
        });
        for link in kept {
            locked.add(link);
        }
    }
}
