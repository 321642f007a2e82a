//! The place that a node has left, with the distances among the nodes of its *rim*: those that it
//! was linked with. Each of them needs a new link, and they all choose from the same few nodes, so
//! every distance is measured once for all.

use super::node::{Candidate, Distance, Node};
use super::scorer::{Points, Scorer};

pub(super) struct Hole<'a> {
    pub(super) layer: usize,
    pub(super) lost: Node,
    pub(super) rim: &'a [Node],
    /// For each node of the rim, its distances from all of them, once they are needed.
    rows: Vec<Vec<Candidate>>,
}

impl<'a> Hole<'a> {
    pub(super) fn new(layer: usize, lost: Node, rim: &'a [Node]) -> Self {
        Self { layer, lost, rim, rows: vec![Vec::new(); rim.len()] }
    }

    /// The positions of the rim with their distances from any node, nearest first.
    pub(super) fn nearest_to(
        &mut self,
        points: &Points,
        scorer: &mut Scorer,
        node: Node,
    ) -> impl Iterator<Item = (Distance, usize)> + use<> {
        // As one number, a pair compares without a branch.
        let pair = |(it, position): (&Candidate, u64)| u64::from(it.distance.0) << 32 | position;
        let numbered = |row: &[Candidate]| row.iter().zip(0..).map(pair).collect();
        let mut nearest: Vec<_> = match self.rim.iter().position(|it| *it == node) {
            Some(position) => numbered(self.distances(points, scorer, position)),
            None => numbered(&self.measure(points, scorer, node)),
        };
        nearest.sort_unstable();
        nearest.into_iter().map(|pair| (Distance((pair >> 32) as u32), pair as u32 as usize))
    }

    /// The distances from the node at a position of the rim.
    pub(super) fn distances(
        &mut self,
        points: &Points,
        scorer: &mut Scorer,
        position: usize,
    ) -> &[Candidate] {
        if self.rows[position].is_empty() {
            self.rows[position] = self.measure(points, scorer, self.rim[position]);
        }
        &self.rows[position]
    }

    fn measure(&self, points: &Points, scorer: &mut Scorer, node: Node) -> Vec<Candidate> {
        let mut row: Vec<_> = self.rim.iter().copied().map(Candidate::unmeasured).collect();
        scorer.set_query_to_node(points, node);
        scorer.measure(points, &mut row);
        row
    }
}
