//! Measuring gaps from one point: by codes where they are sharp enough, or else by vectors.

use super::codes::Codes;
use super::node::{Gap, Near, Node};
use super::probe::Probe;
use super::vectors::Vectors;
use crate::exact::Exact;
use crate::form::Form;
use crate::kernels::{self, Kernels, Word};

/// Where the nodes are.
pub(super) struct Points {
    pub(super) form: Form,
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

    /// Whether two nodes are copies, as far as the similarity function can tell.
    pub(super) fn coincide(&self, left: Node, right: Node) -> bool {
        let rows = self.vectors.glance(left).zip(self.vectors.glance(right));
        rows.is_some_and(|(left, right)| self.form.coincide(left, right))
    }
}

#[derive(Default)]
pub(super) struct Gauge {
    pub(super) exact: Exact,
    probe: Probe,
    /// Leave the codes aside.
    pub(super) precise: bool,
}

impl Gauge {
    #[inline]
    fn codes<'a>(&self, points: &'a Points) -> Option<&'a Codes> {
        points.codes.as_ref().filter(|_| !self.precise)
    }

    /// Aims at a vector, and goes back to using codes.
    pub(super) fn aim(&mut self, points: &Points, vector: &[f32]) {
        self.precise = false;
        self.exact.aim(&points.form, vector);
        if let Some(codes) = &points.codes {
            points.form.kernels.vectorised(
                #[inline(always)]
                || self.probe.aim(codes, self.exact.vector()),
            );
        }
    }

    /// Aims at a node, well enough only for [`measure`](Self::measure).
    pub(super) fn aim_at_node(&mut self, points: &Points, node: Node) {
        points.form.kernels.vectorised(
            #[inline(always)]
            || match self.codes(points) {
                Some(codes) => self.probe.aim_at_node(codes, node),
                None => self.exact.aim_at_row(&points.form, points.vectors.split(node).1),
            },
        );
    }

    /// How many nodes to prefetch ahead of the one being measured.
    pub(super) fn lead(&self, points: &Points) -> usize {
        self.codes(points).map_or(&points.vectors.rows, |codes| &codes.levels).lead()
    }

    #[inline(always)]
    pub(super) fn prefetch(&self, points: &Points, batch: &[Near]) {
        match self.codes(points) {
            Some(codes) => {
                for near in batch {
                    kernels::prefetch_lines(codes.levels.row(near.node.row()));
                    kernels::prefetch_word(&codes.marks.row(near.node.row())[0]);
                }
            }
            None => batch.iter().for_each(|near| points.vectors.prefetch(near.node)),
        }
    }

    /// Sets the gap of each node.
    pub(super) fn measure(&self, points: &Points, batch: &mut [Near]) {
        points.form.kernels.specialised(
            #[inline(always)]
            |kernels| self.measure_with(kernels, points, batch, &[]),
        );
    }

    /// [`measure`](Self::measure), for a caller that is already specialised. If the kernels
    /// prefetch in step, it may name four nodes that it will want `next`.
    #[inline(always)]
    pub(super) fn measure_with(
        &self,
        kernels: Kernels,
        points: &Points,
        batch: &mut [Near],
        next: &[Near],
    ) {
        match self.codes(points) {
            Some(codes) => _ = self.probe.measure(kernels, codes, batch, next),
            None => {
                self.prefetch(points, next);
                for near in batch {
                    let score = |row| Gap::of(self.exact.score(&points.form, row));
                    near.gap = points.vectors.glance(near.node).map_or(Gap::EMPTY, score);
                }
            }
        }
    }

    /// Like [`measure`](Self::measure), for nodes that are not in the cache yet.
    pub(super) fn fetch_and_measure(&self, points: &Points, batch: &mut [Near]) {
        self.fetching(points, batch, |nodes| self.measure(points, nodes));
    }

    /// Measures nodes by their codes, and keeps those that are within `caution` deviations of
    /// beating `score`.
    pub(super) fn screen(
        &self,
        points: &Points,
        codes: &Codes,
        batch: &mut Vec<Near>,
        score: f64,
        caution: f64,
    ) {
        let mut factor = 0.0_f32;
        points.form.kernels.specialised(
            #[inline(always)]
            |kernels| {
                self.fetching(
                    points,
                    batch,
                    #[inline(always)]
                    |nodes| factor = factor.max(self.probe.measure(kernels, codes, nodes, &[])),
                );
            },
        );
        // One comparison settles nearly every node.
        let reach = Gap::of(self.probe.reach(codes, factor, score, caution).min(f64::MAX));
        let lowest = |near: &Near| near.gap.score() - caution * self.deviation(points, *near);
        batch.retain(|near| near.gap <= reach && lowest(near) <= score);
    }

    /// Hands `work` the nodes a few at a time, while the next few are fetched.
    #[inline(always)]
    fn fetching(&self, points: &Points, batch: &mut [Near], mut work: impl FnMut(&mut [Near])) {
        let stride = self.lead(points).next_multiple_of(4);
        self.prefetch(points, &batch[..stride.min(batch.len())]);
        let mut rest = batch;
        while !rest.is_empty() {
            let (now, later) = rest.split_at_mut(stride.min(rest.len()));
            self.prefetch(points, &later[..stride.min(later.len())]);
            work(now);
            rest = later;
        }
    }

    /// The standard deviation of a measured gap's error.
    #[inline]
    pub(super) fn deviation(&self, points: &Points, near: Near) -> f64 {
        match self.codes(points) {
            Some(codes) => self.probe.doubt(codes, near).deviation,
            None => 1e-6 * near.gap.score().abs(),
        }
    }

    /// Whether codes cannot tell apart the nodes that are about as near as this one.
    pub(super) fn is_blurred(&self, points: &Points, near: Near) -> bool {
        self.codes(points).is_some_and(|codes| {
            let doubt = self.probe.doubt(codes, near);
            doubt.deviation > codes.shape.most_blur() * doubt.scale
        })
    }
}
