//! Measuring distances from one query: by codes where their error is low enough, or else by
//! vectors.

use super::codes::Codes;
use super::node::{Candidate, Distance, Node};
use super::quantized::QuantizedQuery;
use super::vectors::Vectors;
use crate::exact::ExactQuery;
use crate::format::VectorFormat;
use crate::kernels::{self, Kernels, Word};

/// The nodes' vectors, and their codes if the format has any.
pub(super) struct Points {
    pub(super) format: VectorFormat,
    pub(super) vectors: Vectors,
    pub(super) codes: Option<Codes>,
}

impl Points {
    /// Stores a row and the code of `vector`, which is that row decoded for comparing. One seqlock
    /// covers both, so that a save never pairs a vector with another's code.
    pub(super) fn write(&self, node: Node, row: &[Word], vector: &[f32]) {
        let encoded = self.codes.as_ref().map(|codes| (codes, codes.code_of(vector)));
        self.vectors.write(node, Some(row), || {
            if let Some((codes, code)) = &encoded {
                codes.write(node, code);
            }
        });
    }

    /// Empties a node's row and its code.
    pub(super) fn erase(&self, node: Node) {
        self.vectors.write(node, None, || self.codes.iter().for_each(|codes| codes.erase(node)));
    }

    /// Whether two nodes are duplicates, as far as the similarity function can tell.
    pub(super) fn are_duplicates(&self, left: Node, right: Node) -> bool {
        let rows = self.vectors.read_racy(left).zip(self.vectors.read_racy(right));
        rows.is_some_and(|(left, right)| self.format.are_duplicates(left, right))
    }
}

#[derive(Default)]
pub(super) struct Scorer {
    pub(super) exact: ExactQuery,
    quantized: QuantizedQuery,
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

    /// How many nodes to prefetch ahead of the one being measured.
    pub(super) fn lookahead(&self, points: &Points) -> usize {
        self.codes(points).map_or(&points.vectors.rows, |codes| &codes.levels).lookahead()
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, points: &Points, batch: &[Candidate]) {
        match self.codes(points) {
            Some(codes) => {
                for candidate in batch {
                    kernels::prefetch_lines(codes.levels.row(candidate.node.row()));
                    kernels::prefetch_word(&codes.factors.row(candidate.node.row())[0]);
                }
            }
            None => batch.iter().for_each(|candidate| points.vectors.prefetch(candidate.node)),
        }
    }

    /// Sets the distance of each node.
    pub(super) fn measure(&self, points: &Points, batch: &mut [Candidate]) {
        points.format.kernels.specialised(
            #[inline(always)]
            |kernels| self.measure_with(kernels, points, batch, &[]),
        );
    }

    /// Sets the distance of each node, for a caller that is already specialised to its kernels. If
    /// those interleave prefetches, it may name four nodes that it will want `next`.
    #[inline(always)]
    pub(super) fn measure_with(
        &self,
        kernels: Kernels,
        points: &Points,
        batch: &mut [Candidate],
        next: &[Candidate],
    ) {
        match self.codes(points) {
            Some(codes) => _ = self.quantized.measure(kernels, codes, batch, next),
            None => {
                self.prefetch(points, next);
                for candidate in batch {
                    let score = |row| Distance::of(self.exact.score(&points.format, row));
                    candidate.distance =
                        points.vectors.read_racy(candidate.node).map_or(Distance::EMPTY, score);
                }
            }
        }
    }

    /// Sets the distance of each node, prefetching as it goes: for nodes that are not in the cache
    /// yet.
    pub(super) fn fetch_and_measure(&self, points: &Points, batch: &mut [Candidate]) {
        self.fetching(points, batch, |nodes| self.measure(points, nodes));
    }

    /// Measures nodes by their codes, and keeps those that are within `sigmas` deviations of
    /// beating `score`.
    pub(super) fn discard_by_estimate(
        &self,
        points: &Points,
        codes: &Codes,
        batch: &mut Vec<Candidate>,
        score: f64,
        sigmas: f64,
    ) {
        let mut rescale = 0.0_f32;
        points.format.kernels.specialised(
            #[inline(always)]
            |kernels| {
                self.fetching(
                    points,
                    batch,
                    #[inline(always)]
                    |nodes| {
                        rescale = rescale.max(self.quantized.measure(kernels, codes, nodes, &[]))
                    },
                );
            },
        );
        // One comparison settles nearly every node.
        let max_estimate =
            Distance::of(self.quantized.max_estimate(codes, rescale, score, sigmas).min(f64::MAX));
        let lowest = |candidate: &Candidate| {
            candidate.distance.score() - sigmas * self.deviation(points, *candidate)
        };
        batch.retain(|candidate| candidate.distance <= max_estimate && lowest(candidate) <= score);
    }

    /// Hands `work` the nodes a few at a time, while the next few are fetched.
    #[inline(always)]
    fn fetching(
        &self,
        points: &Points,
        batch: &mut [Candidate],
        mut work: impl FnMut(&mut [Candidate]),
    ) {
        let stride = self.lookahead(points).next_multiple_of(4);
        self.prefetch(points, &batch[..stride.min(batch.len())]);
        let mut rest = batch;
        while !rest.is_empty() {
            let (now, later) = rest.split_at_mut(stride.min(rest.len()));
            self.prefetch(points, &later[..stride.min(later.len())]);
            work(now);
            rest = later;
        }
    }

    /// The standard deviation of a measured distance's error.
    #[inline]
    pub(super) fn deviation(&self, points: &Points, candidate: Candidate) -> f64 {
        match self.codes(points) {
            Some(codes) => self.quantized.error(codes, candidate).deviation,
            None => 1e-6 * candidate.distance.score().abs(),
        }
    }

    /// Whether codes cannot tell apart the nodes that are about as near as this one.
    pub(super) fn error_too_high(&self, points: &Points, candidate: Candidate) -> bool {
        self.codes(points).is_some_and(|codes| {
            let error = self.quantized.error(codes, candidate);
            error.deviation > codes.layout.max_relative_error() * error.scale
        })
    }
}
