//! Comparing a query with stored vectors at their full precision.
//!
//! Inside the crate, nearness is a *score*: the squared distance (between unit vectors, under
//! cosine), the negated dot product, or the Hamming distance. Unlike the distances that callers
//! get, scores are double precision, so they keep their order at any magnitude.

use std::sync::atomic::Ordering::Relaxed;

use pilotfish_model::Similarity;

use crate::form::{self, Form};
use crate::kernels::Word;
use crate::{Neighbour, Slot, floats};

/// A slot and its score.
pub(crate) type Scored = (f64, Slot);

/// A query, ready to be compared with rows.
#[derive(Default)]
pub(crate) struct Exact {
    vector: Vec<f32>,
    bits: Vec<u32>,
    /// A zero query under cosine, which counts as being at right angles to everything.
    aimless: bool,
}

impl Exact {
    pub(crate) fn new(form: &Form, query: &[f32]) -> Self {
        let mut exact = Self::default();
        exact.aim(form, query);
        exact
    }

    pub(crate) fn aim(&mut self, form: &Form, query: &[f32]) {
        self.vector.clear();
        self.vector.extend_from_slice(query);
        self.aimless = false;
        if form.is_bits() {
            self.bits.clear();
            self.bits.extend(form::signs(query));
        } else if form.similarity == Similarity::Cosine {
            let length = form.kernels.vectorised(
                #[inline(always)]
                || floats::normalise(&mut self.vector),
            );
            self.aimless = length == 0.0;
        }
    }

    /// Aims at a stored vector, well enough only for [`score`](Self::score).
    #[inline(always)]
    pub(crate) fn aim_at_row(&mut self, form: &Form, row: &[Word]) {
        if form.is_bits() {
            self.bits.clear();
            self.bits.extend(row.iter().map(|word| word.load(Relaxed)));
        } else {
            form.decode_into(row, &mut self.vector);
        }
    }

    /// The query, of length 1 under cosine.
    pub(crate) fn vector(&self) -> &[f32] {
        &self.vector
    }

    #[inline]
    pub(crate) fn score(&self, form: &Form, row: &[Word]) -> f64 {
        let Some(stored) = form.numbers(row) else {
            return form.kernels.hamming(&self.bits, row).into();
        };
        let quick = match form.similarity {
            Similarity::DotProduct => -form.kernels.compare::<true>(&self.vector, stored),
            _ => form.kernels.compare::<false>(&self.vector, stored),
        };
        if (1e-30..f32::MAX).contains(&quick.abs()) {
            quick.into()
        } else {
            self.rescore(form, row)
        }
    }

    /// For scores that may have left the range of single precision.
    #[cold]
    fn rescore(&self, form: &Form, row: &[Word]) -> f64 {
        self.score_vector(form, &form.decode_for_comparing(row))
    }

    /// The score of a vector that is of length 1 under cosine, and all 1 and -1 if it is of bits.
    pub(crate) fn score_vector(&self, form: &Form, held: &[f32]) -> f64 {
        match form.similarity {
            _ if form.is_bits() => floats::sum_pairs(&self.vector, held, |asked, held| {
                ((asked > 0.0) != (held > 0.0)).into()
            }),
            Similarity::DotProduct => -floats::dot(&self.vector, held),
            Similarity::Cosine if floats::peak(held) == 0.0 => 2.0,
            _ => floats::squared_distance(&self.vector, held),
        }
    }

    /// The distance that callers are told.
    pub(crate) fn distance(&self, form: &Form, score: f64) -> f32 {
        match form.similarity {
            _ if form.is_bits() => score as f32,
            _ if self.aimless => 1.0,
            Similarity::Cosine => floats::finite(score / 2.0).clamp(0.0, 2.0),
            Similarity::Euclidean => floats::finite(score).max(0.0),
            Similarity::DotProduct => floats::finite(1.0 + score),
        }
    }

    /// Replaces `results` with the best `limit` of `scored`, nearest first.
    pub(crate) fn report(
        &self,
        form: &Form,
        scored: &mut Vec<Scored>,
        limit: usize,
        results: &mut Vec<Neighbour>,
    ) {
        keep_best(scored, limit);
        scored.sort_unstable_by(nearest_first);
        results.clear();
        results.extend(
            scored
                .iter()
                .map(|&(score, slot)| Neighbour { slot, distance: self.distance(form, score) }),
        );
    }
}

/// Drops all but the best `limit`, and leaves those in any order.
pub(crate) fn keep_best(scored: &mut Vec<Scored>, limit: usize) {
    if scored.len() > limit {
        scored.select_nth_unstable_by(limit, nearest_first);
        scored.truncate(limit);
    }
}

fn nearest_first(left: &Scored, right: &Scored) -> std::cmp::Ordering {
    left.0.total_cmp(&right.0).then(left.1.cmp(&right.1))
}
