//! The place that a node has left, with the distances among the nodes of its *rim*: those that it
//! was linked with. Each of them needs a new link, and they all choose from the same few nodes, so
//! every distance is measured once for all.

use std::ops::Range;

use super::points::Points;
use super::scorer::Scorer;
use crate::node::{Candidate, Distance, Node};

/// How many nodes are tried as the replacement for a lost link.
const REPLACEMENT_CANDIDATES: usize = 24;

pub(super) struct Hole<'a> {
    pub(super) layer: usize,
    pub(super) lost: Node,
    rim: &'a [Node],
    /// A row for each node of the rim, and one for any other: its distances from all of the rim.
    matrix: Vec<Candidate>,
    is_measured: Vec<bool>,
    /// Working memory of [`choose`](Self::choose).
    open: Vec<u64>,
    nearer: Vec<usize>,
}

impl<'a> Hole<'a> {
    pub(super) fn new(layer: usize, lost: Node, rim: &'a [Node]) -> Self {
        let row: Vec<_> = rim.iter().copied().map(Candidate::unmeasured).collect();
        let (matrix, is_measured) = (row.repeat(rim.len() + 1), vec![false; rim.len()]);
        Self { layer, lost, rim, matrix, is_measured, open: Vec::new(), nearer: Vec::new() }
    }

    /// Of the rim's nodes that a node is not linked to: the nearest, and the nearest that none of
    /// its links to the rim leads towards.
    pub(super) fn choose(
        &mut self,
        points: &Points,
        scorer: &mut Scorer,
        node: Node,
        is_linked: impl Fn(Node) -> bool,
    ) -> (Option<Node>, Option<Node>) {
        let own = self.rim.iter().position(|it| *it == node).unwrap_or(self.rim.len());
        let own = self.measure(points, scorer, (own, node));
        // As one number, a distance and a position compare without a branch.
        let pair = |(it, position): (&Candidate, u64)| u64::from(it.distance.0) << 32 | position;
        self.open.clear();
        self.open.extend(self.matrix[own].iter().zip(0..).map(pair));
        self.nearer.clear();
        let (mut nearest, mut tried) = (None, 0);
        // Usually one of the first few will do, so they are not worth sorting.
        while let Some(pair) = points.format.kernels.vectorised(
            #[inline(always)]
            || self.open.iter().copied().min(),
        ) {
            let (distance, position) = (Distance((pair >> 32) as u32), pair as u32 as usize);
            if distance == Distance::EMPTY || tried == REPLACEMENT_CANDIDATES {
                break;
            }
            let candidate = self.rim[position];
            self.open[position] = u64::MAX;
            if is_linked(candidate) {
                self.nearer.push(position);
            } else if candidate != node {
                (nearest, tried) = (nearest.or(Some(candidate)), tried + 1);
                let row = self.measure(points, scorer, (position, candidate));
                if self.nearer.iter().all(|link| self.matrix[row.start + link].distance >= distance)
                {
                    return (nearest, Some(candidate));
                }
            }
        }
        (nearest, None)
    }

    /// Fills a node's row of the matrix, unless that is done. Returns where the row is.
    fn measure(
        &mut self,
        points: &Points,
        scorer: &mut Scorer,
        (position, node): (usize, Node),
    ) -> Range<usize> {
        let row = position * self.rim.len()..(position + 1) * self.rim.len();
        if !self.is_measured.get_mut(position).is_some_and(|it| std::mem::replace(it, true)) {
            scorer.set_query_to_node(points, node);
            scorer.measure(points, &mut self.matrix[row.clone()]);
        }
        row
    }
}
