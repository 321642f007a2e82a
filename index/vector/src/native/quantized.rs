//! Estimating scores from RaBitQ [`codes`](super::codes), and knowing how far to trust the
//! estimates.

use std::array;
use std::hint::select_unpredictable;
use std::sync::atomic::Ordering::Relaxed;

use pilotfish_model::Similarity;

use super::codes::Codes;
use super::node::{Candidate, Distance, Node};
use crate::floats;
use crate::kernels::{Kernels, LINE, prefetch_word};

/// The standard deviation of a rounded component's error, in steps. Uniform rounding gives 0.29,
/// the root of a twelfth; the margin above that is our own tuning.
const ROUNDING: f64 = 0.32;

/// A query, rotated and rounded to bytes, ready to be compared with codes.
///
/// An estimate is `constant + base * (linear + square * base) - slope * rescale * dot`, where
/// `base` and `rescale` are the node's factors and `dot` is that of its levels with `bytes`.
#[derive(Default)]
pub(super) struct QuantizedQuery {
    direction: Vec<f32>,
    bytes: Vec<i8>,
    /// What the dot product owes to levels being counted from zero, not from their middle.
    offset: f64,
    constant: f64,
    linear: f64,
    square: f64,
    slope: f64,
    /// The size of one unit of `bytes`.
    step: f64,
    /// The length of the vector that `bytes` stand for.
    length: f64,
}

/// How wrong an estimate may be.
pub(super) struct EstimateError {
    /// The standard deviation of the estimate's error.
    pub(super) deviation: f64,
    /// The size of the differences that the estimate would have to resolve.
    pub(super) scale: f64,
}

impl QuantizedQuery {
    /// Makes a vector the query. Under cosine it must have length 1.
    #[inline(always)]
    pub(super) fn set_query(&mut self, codes: &Codes, vector: &[f32]) {
        // A dot product's query may have any length, so it gives up its own share of the centre.
        let is_dot = codes.format.similarity == Similarity::DotProduct;
        let projection = if is_dot { codes.projection(vector) } else { 0.0 };
        let share =
            if is_dot { projection / codes.centre_length.max(f64::MIN_POSITIVE) } else { 1.0 };
        self.length = codes.residual(vector, share, &mut self.direction);

        let per_step = 127.0 / floats::max_abs(&self.direction).max(1e-9);
        self.bytes.resize(self.direction.len(), 0);
        for (byte, value) in self.bytes.iter_mut().zip(&self.direction) {
            *byte = floats::round_to_int(value * per_step) as i8;
        }
        self.step = self.length / f64::from(per_step);
        self.finish(codes, 0.0, -projection);
    }

    /// Makes a node's own code the query, which is quicker than reading its vector but twice as
    /// noisy.
    #[inline(always)]
    pub(super) fn set_query_to_node(&mut self, codes: &Codes, node: Node) {
        let (top, per_byte) = (codes.layout.top_level(), codes.layout.width.per_byte());
        self.bytes.resize(codes.layout.components, 0);
        let blocks = codes.levels.row(node.row()).as_chunks::<LINE>().0;
        for (runs, block) in self.bytes.as_chunks_mut::<64>().0.chunks_mut(per_byte).zip(blocks) {
            let words: [u32; LINE] = array::from_fn(|i| block[i].load(Relaxed));
            for (number, run) in runs.iter_mut().enumerate() {
                let shifted = words.map(|word| (word >> (number * 8 / per_byte)).to_le_bytes());
                for (out, byte) in run.iter_mut().zip(shifted.as_flattened()) {
                    *out = (2 * (byte & top)).wrapping_sub(top).cast_signed();
                }
            }
        }
        let factors = codes.factors_of(node);
        (self.length, self.step) = (factors.length(), f64::from(factors.rescale()) / 2.0);
        let centre = codes.centre_length;
        self.finish(codes, centre * (centre - f64::from(factors.base())), -centre);
    }

    /// Sets the estimate's coefficients once `bytes` are filled. The arguments count only under dot
    /// product.
    #[inline(always)]
    fn finish(&mut self, codes: &Codes, constant: f64, linear: f64) {
        let sum = self.bytes.iter().fold(0_i32, |sum, byte| sum.wrapping_add((*byte).into()));
        self.offset = f64::from(sum) * f64::from(codes.layout.top_level()) / 2.0;
        (self.constant, self.linear, self.square, self.slope) = match codes.format.similarity {
            Similarity::DotProduct => (constant, linear, 0.0, self.step),
            _ => (self.length * self.length, 0.0, 1.0, 2.0 * self.step),
        };
    }

    /// Estimates the distance of each node, and returns the greatest of their rescaling factors.
    /// Kernels that interleave prefetches do so for the first four of `next`.
    #[inline(always)]
    pub(super) fn measure(
        &self,
        kernels: Kernels,
        codes: &Codes,
        batch: &mut [Candidate],
        next: &[Candidate],
    ) -> f32 {
        let mut greatest = 0;
        let (fours, rest) = batch.as_chunks_mut::<4>();
        let mut last = [rest.first().copied().unwrap_or(Candidate::unmeasured(Node::NONE)); 4];
        for (padded, candidate) in last.iter_mut().zip(&*rest) {
            *padded = *candidate;
        }
        for four in fours.iter_mut().chain((!rest.is_empty()).then_some(&mut last)) {
            let (mut levels, mut bases, mut rescales) = ([&[][..]; 4], [0.0; 4], [0; 4]);
            for i in 0..4 {
                let factors = codes.factors_of(four[i].node);
                (rescales[i], bases[i]) = (factors.rescale().to_bits(), factors.base());
                levels[i] = codes.levels.row(four[i].node.row());
            }
            let mut later = levels;
            for (levels, candidate) in later.iter_mut().zip(next) {
                *levels = codes.levels.row(candidate.node.row());
                prefetch_word(&codes.factors.row(candidate.node.row())[0]);
            }
            let dots = kernels.code_dots_before(codes.layout.width, &self.bytes, levels, later);
            let mut distances = [Distance::EMPTY; 4];
            for i in 0..4 {
                let (base, rescale) = (f64::from(bases[i]), f64::from(f32::from_bits(rescales[i])));
                let score = self.constant + base * (self.linear + self.square * base)
                    - self.slope * rescale * (f64::from(dots[i]) - self.offset);
                distances[i] =
                    select_unpredictable(rescales[i] == 0, Distance::EMPTY, Distance::of(score));
            }
            for i in 0..4 {
                four[i].distance = distances[i];
                greatest = greatest.max(rescales[i]);
            }
        }
        for (candidate, padded) in rest.iter_mut().zip(last) {
            *candidate = padded;
        }
        f32::from_bits(greatest)
    }

    /// The highest estimate that can be within `sigmas` standard deviations of `score`, for a node
    /// whose rescaling factor is at most `rescale`.
    pub(super) fn max_estimate(&self, codes: &Codes, rescale: f32, score: f64, sigmas: f64) -> f64 {
        let (code_variance, query_variance, floor) = self.variances(codes, rescale);
        let score = score + 1e-5 * sigmas * score.abs();
        if codes.format.similarity == Similarity::DotProduct {
            let longest = f64::from(rescale) * f64::from(codes.layout.top_level()) / 2.0;
            let squared = longest * longest * codes.layout.components as f64;
            return score
                + sigmas
                    * (code_variance * self.length.powi(2) + query_variance * squared + floor)
                        .sqrt();
        }
        // The deviation grows with the estimate, so this is the root of a quadratic.
        let spread = sigmas * (code_variance + query_variance);
        score
            + 2.0
                * sigmas
                * (spread
                    + ((code_variance + query_variance) * score + floor + spread * spread).sqrt())
    }

    /// The variances of the rounding error in a component of a code, of that in a component of the
    /// query, and of the two errors' dot product.
    #[inline]
    fn variances(&self, codes: &Codes, rescale: f32) -> (f64, f64, f64) {
        let (code_variance, query_variance) =
            ((ROUNDING * f64::from(rescale)).powi(2), (ROUNDING * self.step).powi(2));
        (
            code_variance,
            query_variance,
            codes.layout.components as f64 * code_variance * query_variance,
        )
    }

    /// How wrong a candidate's estimated distance may be. Each rounding error counts in so far as
    /// it lies along the difference of the two vectors.
    #[inline]
    pub(super) fn error(&self, codes: &Codes, candidate: Candidate) -> EstimateError {
        let (factors, score) = (codes.factors_of(candidate.node), candidate.distance.score());
        let (code_variance, query_variance, floor) = self.variances(codes, factors.rescale());
        if codes.format.similarity != Similarity::DotProduct {
            let scale = score.max(0.0);
            let deviation =
                2.0 * ((code_variance + query_variance) * scale + floor).sqrt() + 1e-6 * scale;
            return EstimateError { deviation, scale };
        }
        let inner = self.constant + self.linear * f64::from(factors.base()) - score;
        let lengths = (self.length * factors.length()).max(f64::MIN_POSITIVE);
        let cosine = (inner / lengths).clamp(-1.0, 1.0);
        let across =
            code_variance * self.length.powi(2) + query_variance * factors.length().powi(2);
        let deviation = (across * (1.0 - cosine * cosine) + floor).sqrt() + 1e-6 * score.abs();
        EstimateError { deviation, scale: lengths * (1.0 - cosine) }
    }
}
