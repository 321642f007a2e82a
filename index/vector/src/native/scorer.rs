//! Measuring distances from one query: by codes where their error is low enough, or else by
//! vectors.

use super::codes::Codes;
use super::points::Points;
use super::quantized::QuantizedQuery;
use crate::exact::ExactQuery;
use crate::kernels;
use crate::node::{Candidate, Distance, Node};

/// The most fours that are measured in one call.
const STEP: usize = 16;

/// What is prefetched when nothing comes next.
static NOTHING: [[Candidate; 4]; STEP] = [[Candidate::NONE; 4]; STEP];

#[derive(Default)]
pub(super) struct Scorer {
    pub(super) exact: ExactQuery,
    pub(super) quantized: QuantizedQuery,
    /// Whether to measure on the stored vectors even though there are codes.
    pub(super) full_precision: bool,
}

impl Scorer {
    #[inline]
    fn codes<'a>(&self, points: &'a Points) -> Option<&'a Codes> {
        points.codes.as_ref().filter(|_| !self.full_precision)
    }

    /// Makes a vector the query, and goes back to using codes.
    pub(super) fn set_query(&mut self, points: &Points, vector: &[f32]) {
        self.full_precision = false;
        self.exact.set_query(&points.format, vector);
        if let Some(codes) = &points.codes {
            points.format.kernels.vectorised(
                #[inline(always)]
                || self.quantized.set_query(codes, self.exact.vector()),
            );
        }
    }

    /// Makes a node the query. That is enough for [`measure`](Self::measure), but not for
    /// re-ranking.
    pub(super) fn set_query_to_node(&mut self, points: &Points, node: Node) {
        points.format.kernels.vectorised(
            #[inline(always)]
            || match self.codes(points) {
                Some(codes) => self.quantized.set_query_to_node(codes, node),
                None => self
                    .exact
                    .set_query_to_row(&points.format, points.vectors.sequence_and_row(node).1),
            },
        );
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, points: &Points, batch: &[Candidate]) {
        match self.codes(points) {
            Some(codes) => {
                let rows = codes.rows.view();
                batch.iter().for_each(|it| kernels::prefetch(rows.address(it.node.row())));
            }
            None => batch.iter().for_each(|candidate| points.vectors.prefetch(candidate.node)),
        }
    }

    /// Sets the distance of each node.
    pub(super) fn measure(&self, points: &Points, batch: &mut [Candidate]) {
        let (fours, rest) = batch.as_chunks_mut::<4>();
        for fours in fours.chunks_mut(STEP) {
            self.measure_ahead(points, fours, &NOTHING, Distance::EMPTY);
        }
        if !rest.is_empty() {
            let mut padded = [[Candidate::NONE; 4]];
            padded[0].iter_mut().zip(&*rest).for_each(|(padded, it)| *padded = *it);
            self.measure_ahead(points, &mut padded, &NOTHING, Distance::EMPTY);
            rest.iter_mut().zip(padded[0]).for_each(|(it, padded)| *it = padded);
        }
    }

    /// Sets the distances of up to 64 nodes, while it prefetches as many of those that come `next`,
    /// which must not be fewer. Returns a bit for each that is nearer than `bound`.
    #[inline(always)]
    pub(super) fn measure_ahead(
        &self,
        points: &Points,
        batch: &mut [[Candidate; 4]],
        next: &[[Candidate; 4]],
        bound: Distance,
    ) -> u64 {
        match self.codes(points) {
            Some(codes) => self.quantized.estimate(codes, batch, next, bound),
            None => self.compare(points, batch.as_flattened_mut(), next.as_flattened(), bound),
        }
    }

    /// Like [`measure_ahead`](Self::measure_ahead), on the stored vectors.
    fn compare(
        &self,
        points: &Points,
        batch: &mut [Candidate],
        next: &[Candidate],
        bound: Distance,
    ) -> u64 {
        for (candidate, next) in batch.iter_mut().zip(next) {
            if next.node != Node::NONE {
                points.vectors.prefetch(next.node);
            }
            let score = |row| Distance::of(self.exact.score(&points.format, row));
            candidate.distance =
                points.vectors.read_racy(candidate.node).map_or(Distance::EMPTY, score);
        }
        batch.iter().rfold(0, |nearer, it| nearer << 1 | u64::from(it.distance < bound))
    }

    /// A node's score at the best precision that is kept, unless its slot is empty.
    #[inline]
    pub(super) fn score(&self, points: &Points, node: Node) -> Option<f64> {
        points.vectors.read(node, |row| {
            if !points.format.keeps_only_codes() {
                return self.exact.score(&points.format, row);
            }
            let mut alone = [Candidate::unmeasured(node)];
            self.measure(points, &mut alone);
            alone[0].distance.score()
        })
    }

    /// Sets the distance of each node, for a few nodes that are not in the cache yet.
    pub(super) fn fetch_and_measure(&self, points: &Points, batch: &mut [Candidate]) {
        self.prefetch(points, batch);
        self.measure(points, batch);
    }

    /// The standard deviation of a measured distance from the node's [score](Self::score).
    #[inline]
    pub(super) fn deviation(&self, points: &Points, candidate: Candidate) -> f64 {
        match self.codes(points) {
            _ if points.format.keeps_only_codes() => 0.0,
            Some(codes) => self.quantized.error(codes, candidate).deviation,
            None => 1e-6 * candidate.distance.score().abs(),
        }
    }

    /// Whether codes cannot tell apart the nodes that are about as near as this one.
    pub(super) fn error_too_high(&self, points: &Points, candidate: Candidate) -> bool {
        self.codes(points).filter(|_| !points.format.keeps_only_codes()).is_some_and(|codes| {
            let error = self.quantized.error(codes, candidate);
            error.deviation > codes.layout.max_relative_error() * error.scale
        })
    }
}
