//! Comparing a query with stored vectors at their full precision.
//!
//! Inside the crate, nearness is a *score*: the squared distance (between unit vectors, under
//! cosine), the negated dot product, or between plain signs the Hamming distance. Unlike the distances that callers
//! get, scores are double precision, so they keep their order at any magnitude.

use std::f64::consts::{FRAC_PI_2, PI};
use std::sync::atomic::Ordering::Relaxed;

use pilotfish_model::Similarity;

use crate::format::{self, VectorFormat};
use crate::kernels::Word;
use crate::{Neighbour, Slot, floats};

/// A slot and its score.
pub(crate) type Scored = (f64, Slot);

/// A query, ready to be compared with rows.
#[derive(Default)]
pub(crate) struct ExactQuery {
    vector: Vec<f32>,
    bits: Vec<u32>,
    /// Whether this is a zero query under cosine, which counts as being at right angles to
    /// everything.
    is_zero: bool,
    /// Kept only under `b1`.
    squared_length: f64,
}

impl ExactQuery {
    pub(crate) fn new(format: &VectorFormat, query: &[f32]) -> Self {
        let mut exact = Self::default();
        exact.set_query(format, query);
        exact
    }

    pub(crate) fn set_query(&mut self, format: &VectorFormat, query: &[f32]) {
        self.vector.clear();
        self.vector.extend_from_slice(query);
        self.is_zero = false;
        if format.is_signs() {
            self.bits.clear();
            self.bits.extend(format::signs(query));
        } else if format.similarity == Similarity::Cosine {
            let length = format.kernels.vectorised(
                #[inline(always)]
                || floats::normalise(&mut self.vector),
            );
            self.is_zero = length == 0.0;
        }
        if format.keeps_only_codes() {
            self.squared_length = floats::dot(&self.vector, &self.vector);
        }
    }

    /// Makes a stored vector the query. That is enough for [`score`](Self::score), but not for
    /// [`distance`](Self::distance).
    #[inline(always)]
    pub(crate) fn set_query_to_row(&mut self, format: &VectorFormat, row: &[Word]) {
        if format.is_signs() {
            self.bits.clear();
            self.bits.extend(row.iter().map(|word| word.load(Relaxed)));
        } else {
            format.decode_into(row, &mut self.vector);
        }
    }

    /// The query, of length 1 under cosine.
    pub(crate) fn vector(&self) -> &[f32] {
        &self.vector
    }

    #[inline]
    pub(crate) fn score(&self, format: &VectorFormat, row: &[Word]) -> f64 {
        let Some(stored) = format.numbers(row) else {
            return format.kernels.hamming(&self.bits, row).into();
        };
        let quick = match format.similarity {
            Similarity::DotProduct => -format.kernels.compare::<true>(&self.vector, stored),
            _ => format.kernels.compare::<false>(&self.vector, stored),
        };
        if (1e-30..f32::MAX).contains(&quick.abs()) {
            quick.into()
        } else {
            self.rescore(format, row)
        }
    }

    /// Scores a row in double precision, for when single precision may have overflowed or
    /// underflowed.
    #[cold]
    fn rescore(&self, format: &VectorFormat, row: &[Word]) -> f64 {
        self.score_vector(format, &format.decode_for_comparing(row))
    }

    /// The score of a vector that is of length 1 under cosine, and all 1 and -1 if it is of plain signs.
    pub(crate) fn score_vector(&self, format: &VectorFormat, held: &[f32]) -> f64 {
        match format.similarity {
            _ if format.is_signs() => floats::sum_pairs(&self.vector, held, |asked, held| {
                ((asked > 0.0) != (held > 0.0)).into()
            }),
            Similarity::DotProduct => -floats::dot(&self.vector, held),
            Similarity::Cosine if floats::max_abs(held) == 0.0 => 2.0,
            _ => floats::squared_distance(&self.vector, held),
        }
    }

    /// The distance that callers are told.
    pub(crate) fn distance(&self, format: &VectorFormat, score: f64) -> f32 {
        match format.similarity {
            _ if format.is_signs() => score as f32,
            _ if format.keeps_only_codes() => self.differing_signs(format, score),
            _ if self.is_zero => 1.0,
            Similarity::Cosine => floats::finite(score / 2.0).clamp(0.0, 2.0),
            Similarity::Euclidean => floats::finite(score).max(0.0),
            Similarity::DotProduct => floats::finite(1.0 + score),
        }
    }

    /// A score on the scale of a Hamming distance: how many signs are expected to differ between the
    /// query and a vector of the same length that has this score. Beyond a right angle, and nearer
    /// than the query itself, it only rises with the score, since other lengths can score anything.
    fn differing_signs(&self, format: &VectorFormat, score: f64) -> f32 {
        /// The distance of the query itself, which leaves room below it.
        const LEAST: f64 = 1e-3;
        let squared_length = if self.squared_length > 0.0 { self.squared_length } else { 1.0 };
        let cosine = match format.similarity {
            _ if self.is_zero => 0.0,
            Similarity::DotProduct => -score / squared_length,
            _ => 1.0 - score / squared_length / 2.0,
        };
        let angle = if cosine < 0.0 {
            FRAC_PI_2 + (-cosine).ln_1p().atan()
        } else {
            cosine.min(1.0).acos()
        };
        (LEAST / cosine.max(1.0) + (format.dimensions as f64 - LEAST) * angle / PI) as f32
    }

    /// Replaces `results` with the best `limit` of `scored`, nearest first.
    pub(crate) fn report(
        &self,
        format: &VectorFormat,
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
                .map(|&(score, slot)| Neighbour { slot, distance: self.distance(format, score) }),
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

/// Like [`keep_best`], but only once there are enough to make that worth it.
pub(crate) fn trim(scored: &mut Vec<Scored>, limit: usize) {
    if scored.len() / 2 > limit {
        keep_best(scored, limit);
    }
}

pub(crate) fn nearest_first(left: &Scored, right: &Scored) -> std::cmp::Ordering {
    left.0.total_cmp(&right.0).then(left.1.cmp(&right.1))
}
