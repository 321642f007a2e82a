//! Ruling out most nodes of a scan by their codes, for less than it costs to measure them.
//!
//! After the rotation, any of a vector's components are a random sample of them all. So half of a
//! code rules out most nodes, much as in Gao and Long's ADSampling (2023, arXiv 2303.09855). The
//! numbers of standard deviations are our own tuning.

use pilotfish_model::Similarity;

use super::codes::Codes;
use super::quantized::{QuantizedQuery, moments, shift};
use super::reader::{self, Pass, Reader};
use crate::kernels::{self, Coefficients};
use crate::node::Node;

/// A node is kept if an estimate is within so many of its greatest deviations of the score to beat.
const WHOLE_SIGMAS: f64 = 2.5;
const HALF_SIGMAS: f64 = 2.0;

/// What the rounding along a residual counts for in half a code, where the rescaling factor does not
/// cancel it. It is up to three times the usual, since the largest components are the clipped ones. The
/// rest doubles the margin, because a near copy must not rule out a row's own vector.
const ALONG: f64 = 12.0;

/// Halves rule out too few until there is a good score to beat: that of so many nodes for each result.
const WHOLE_FIRST: usize = 64;

/// Half of a query is no use as a sample if the whole has so many times its squared length.
const MOST_RATIO: f64 = 5.0;

/// How many nodes ahead a sieve prefetches.
const AHEAD: usize = 32;

/// The most nodes that are sifted at a time.
pub(super) const BLOCK: usize = 2048;

/// Judges the first nodes of a scan by their whole codes, and the later ones by half before that.
pub(super) struct Sieve<'a> {
    codes: &'a Codes,
    /// How many more nodes it sifts before it tries halves.
    until_halves: Option<usize>,
    half: Option<Half>,
}

/// The lines of a query from `skipped` on, as a sample of all.
#[derive(Clone, Copy)]
struct Half {
    skipped: usize,
    /// The query's squared length, over that of this part.
    ratio: f64,
    /// The sum of this part's numbers.
    sum: i32,
}

/// Keeps the nodes whose estimate, by `coefficients` that err on the near side, is at most `bound`.
#[derive(Clone, Copy)]
struct Test {
    /// How many lines of each code it passes over.
    skipped: usize,
    coefficients: Coefficients,
    bound: f64,
}

impl<'a> Sieve<'a> {
    /// A sieve for one query, whose score to beat is that of the last of `limit` estimates so far.
    /// Zero says that the score is good from the start.
    pub(super) fn new(codes: &'a Codes, limit: usize) -> Self {
        Self { codes, until_halves: Some(limit.saturating_mul(WHOLE_FIRST)), half: None }
    }

    /// Takes out the nodes that will not beat `score`, and those of empty slots, from at most a [`BLOCK`].
    pub(super) fn sift(&mut self, query: &QuantizedQuery, nodes: &mut Vec<Node>, score: f64) {
        let count = nodes.len();
        if self.until_halves.take_if(|left| *left == 0).is_some() {
            self.half = self.later_half(query);
        }
        self.until_halves = self.until_halves.map(|left| left.saturating_sub(count));
        if let Some(half) = self.half {
            self.retain(query, nodes, self.by_half(query, half, score));
            // Where halves cannot tell the nodes apart, they only add to the work.
            self.half.take_if(|_| 2 * nodes.len() > count);
        }
        self.retain(query, nodes, self.by_whole(query, score));
    }

    /// `None` if a code has one line, or that half is no fair sample.
    fn later_half(&self, query: &QuantizedQuery) -> Option<Half> {
        let (runs, per_byte) = (&query.bytes, self.codes.layout.width.per_byte());
        let skipped = (runs.len() / per_byte).div_ceil(2);
        let (first, later) = runs.split_at(skipped * per_byte);
        let ((_, left_out), (sum, squares)) = self.codes.format.kernels.vectorised(
            #[inline(always)]
            || (moments(first, per_byte), moments(later, per_byte)),
        );
        let ratio = 1.0 + f64::from(left_out) / f64::from(squares);
        (ratio < MOST_RATIO).then_some(Half { skipped, ratio, sum })
    }

    fn by_whole(&self, query: &QuantizedQuery, score: f64) -> Test {
        let codes = self.codes;
        // Each error is in proportion to the rescaling factor, or does not depend on the node.
        let (code_variance, query_variance, floor) = query.variances(codes, 1.0);
        let (asked, held) = (query.length.powi(2), codes.length_in_levels.powi(2));
        let (own, fixed) = match codes.format.similarity {
            // With nothing finer to rank by, the estimate is the score.
            _ if codes.format.keeps_only_codes() => (0.0, 0.0),
            Similarity::DotProduct => (code_variance * asked + query_variance * held + floor, 0.0),
            _ => (4.0 * (code_variance * score.abs() + floor), 4.0 * query_variance * score.abs()),
        };
        let shift = query.coefficients.shift - WHOLE_SIGMAS * own.sqrt();
        let bound = score + WHOLE_SIGMAS * fixed.sqrt() + 1e-5 * score.abs();
        Test { skipped: 0, coefficients: Coefficients { shift, ..query.coefficients }, bound }
    }

    fn by_half(
        &self,
        query: &QuantizedQuery,
        Half { skipped, ratio, sum }: Half,
        score: f64,
    ) -> Test {
        let codes = self.codes;
        let (code_variance, query_variance, _) = query.variances(codes, 1.0);
        let (asked, held) = (query.length.powi(2), codes.length_in_levels.powi(2));
        // The squared length of the query's part across a residual, which a near node has little of.
        let (across, weight) = match codes.format.similarity {
            Similarity::DotProduct => (asked, 1.0),
            _ => (asked.min(score.abs()), 2.0),
        };
        let rounding = code_variance * (across + ALONG * (asked - across));
        let sampling = held / codes.layout.components() as f64 * across + rounding;
        let variance =
            (ratio - 1.0) * sampling + code_variance * across + ratio * query_variance * held;
        let slope = ratio * query.coefficients.slope;
        let shift = shift(codes, slope, sum) - HALF_SIGMAS * weight * variance.sqrt();
        let coefficients = Coefficients { shift, slope, ..query.coefficients };
        Test { skipped, coefficients, bound: score + 1e-5 * score.abs() }
    }

    #[inline(never)]
    fn retain(&self, query: &QuantizedQuery, nodes: &mut Vec<Node>, test: Test) {
        let (count, rows) = (nodes.len(), self.codes.rows.view());
        nodes.iter().take(AHEAD).for_each(|node| kernels::prefetch(rows.address(node.row())));
        nodes.resize(count.next_multiple_of(4) + AHEAD, Node::NONE);
        let (mut verdicts, mut kept) = ([[0; 8]; BLOCK / 32], 0);
        let judge = Judge { test, nodes, verdicts: verdicts.as_flattened_mut() };
        reader::read(self.codes, &query.bytes, test.skipped, judge);
        for (number, eight) in verdicts[..count.div_ceil(32)].iter().enumerate() {
            let mut bits = u64::from_le_bytes(*eight);
            while bits != 0 {
                let bit = bits.trailing_zeros() as usize;
                nodes[kept] = nodes[32 * number + bit / 8 * 4 + bit % 8];
                (kept, bits) = (kept + 1, bits & (bits - 1));
            }
        }
        nodes.truncate(kept);
    }
}

/// Sets a byte for each four nodes, with a bit for each that is kept. The last `AHEAD` are only prefetched.
struct Judge<'a> {
    test: Test,
    nodes: &'a [Node],
    verdicts: &'a mut [u8],
}

impl Pass for Judge<'_> {
    type Output = ();

    #[inline(always)]
    fn run<const PER_BYTE: usize>(self, reader: Reader<'_, PER_BYTE>) {
        let (Test { coefficients, bound, .. }, fours) = (self.test, self.nodes.as_chunks().0);
        for ((four, next), verdict) in fours.iter().zip(&fours[AHEAD / 4..]).zip(self.verdicts) {
            *verdict = reader.kernels.within(&coefficients, reader.dots(*four, *next), bound) as u8;
        }
    }
}
