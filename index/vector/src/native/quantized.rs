//! Estimating scores from RaBitQ [`codes`](super::codes), and knowing how far to trust the
//! estimates.

use pilotfish_model::Similarity;

use super::codes::{CodeFactors, Codes};
use crate::floats;
use crate::kernels::{CodeWidth, Coefficients, Kernels, LINE, Line, lift};
use crate::node::{Candidate, Distance, Node};

/// The standard deviation of a rounded component's error, in steps. Uniform rounding gives 0.29,
/// the root of a twelfth; the margin above that is our own tuning.
const ROUNDING: f64 = 0.32;

/// A query, rotated and rounded to bytes, ready to be compared with codes.
#[derive(Default)]
pub(super) struct QuantizedQuery {
    direction: Vec<f32>,
    bytes: Vec<[i8; 64]>,
    pub(super) coefficients: Coefficients,
    /// The usual size of one unit of `bytes`, which is greater in the runs that are [lifted](lift).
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
        self.bytes.clear();
        self.bytes.resize(codes.layout.runs(), [0; 64]);
        let (per_byte, runs) =
            (codes.layout.width.per_byte(), codes.layout.in_runs(&self.direction));
        for (number, (bytes, run)) in self.bytes.iter_mut().zip(runs).enumerate() {
            let per_step = per_step / f32::from(1_u8 << lift(per_byte, number));
            for (byte, value) in bytes.iter_mut().zip(run) {
                *byte = floats::round_to_int(value * per_step) as i8;
            }
        }
        let unit = self.length / f64::from(per_step);
        self.step = unit * f64::from(1_u8 << (2 * lift(per_byte, 1))).midpoint(1.0).sqrt();
        self.finish(codes, unit, (0.0, -projection));
    }

    /// Makes a node's own code the query, which is quicker than reading its vector but twice as
    /// noisy.
    #[inline(always)]
    pub(super) fn set_query_to_node(&mut self, codes: &Codes, node: Node) {
        self.bytes.resize(codes.layout.runs(), [0; 64]);
        codes.layout.unpack(codes.row(node), &mut self.bytes);
        let factors = CodeFactors::of(codes.row(node));
        (self.length, self.step) = (codes.length(factors), f64::from(factors.rescale) / 2.0);
        let (centre, lift) = (codes.centre_length, lift(codes.layout.width.per_byte(), 1));
        if lift > 0 {
            let plain = self.bytes.iter_mut().step_by(2);
            plain.for_each(|run| *run = run.map(|byte| byte << lift));
        }
        let unit = self.step / f64::from(1_u8 << lift);
        self.finish(codes, unit, (centre * (centre - f64::from(factors.base)), -centre));
    }

    /// Sets the estimate's coefficients once `bytes` are filled, whose least `unit` is so large. The
    /// last arguments count only under dot product.
    #[inline(always)]
    fn finish(&mut self, codes: &Codes, unit: f64, (constant, linear): (f64, f64)) {
        let (mut sums, per_byte) = ([0_i32; 16], codes.layout.width.per_byte());
        for (number, run) in self.bytes.iter().enumerate() {
            for sixteen in run.as_chunks::<16>().0 {
                for (sum, byte) in sums.iter_mut().zip(sixteen) {
                    *sum = sum.wrapping_add(i32::from(*byte) << lift(per_byte, number));
                }
            }
        }
        let sum: i32 = sums.iter().sum();
        let (constant, linear, square, slope) = match codes.format.similarity {
            Similarity::DotProduct => (constant, linear, 0.0, unit),
            _ => (self.length * self.length, 0.0, 1.0, 2.0 * unit),
        };
        // Levels are counted from zero, not from their middle.
        let shift = slope * f64::from(sum) * f64::from(codes.layout.top_level()) / 2.0;
        self.coefficients = Coefficients { constant, linear, square, shift, slope };
    }

    /// Estimates the distances of up to 64 nodes, while it prefetches the codes of as many that come
    /// `next`. Returns a bit for each that is nearer than `bound`.
    #[inline(never)]
    pub(super) fn estimate(
        &self,
        (codes, coefficients): (&Codes, &Coefficients),
        batch: &mut [[Candidate; 4]],
        next: &[[Candidate; 4]],
        bound: Distance,
    ) -> u64 {
        let work = Work { bytes: &self.bytes, codes, coefficients, bound };
        codes.format.kernels.specialised(
            #[inline(always)]
            |kernels| match codes.layout.width {
                CodeWidth::OneBit => work.on::<8>(kernels, batch, next),
                CodeWidth::TwoBits => work.on::<4>(kernels, batch, next),
                CodeWidth::FourBits => work.on::<2>(kernels, batch, next),
                CodeWidth::SevenBits => work.on::<1>(kernels, batch, next),
            },
        )
    }

    /// Coefficients that lower each estimate by `sigmas` times the greatest standard deviation that
    /// it can have, if the node's true score is at most `score`.
    pub(super) fn lowered(&self, codes: &Codes, score: f64, sigmas: f64) -> Coefficients {
        // Each error is in proportion to the rescaling factor, or does not depend on the node.
        let (code_variance, query_variance, floor) = self.variances(codes, 1.0);
        let (own, fixed) = match codes.format.similarity {
            Similarity::DotProduct => {
                let length = codes.length(CodeFactors { base: 0.0, rescale: 1.0 });
                (code_variance * self.length.powi(2) + query_variance * length.powi(2) + floor, 0.0)
            }
            _ => (4.0 * (code_variance * score.abs() + floor), 4.0 * query_variance * score.abs()),
        };
        let Coefficients { constant, shift, .. } = self.coefficients;
        Coefficients {
            constant: constant - sigmas * (fixed.sqrt() + 1e-5 * score.abs()),
            shift: shift - sigmas * own.sqrt(),
            ..self.coefficients
        }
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
            codes.layout.components() as f64 * code_variance * query_variance,
        )
    }

    /// How wrong a candidate's estimated distance may be. Each rounding error counts in so far as
    /// it lies along the difference of the two vectors.
    #[inline]
    pub(super) fn error(&self, codes: &Codes, candidate: Candidate) -> EstimateError {
        let (factors, score) =
            (CodeFactors::of(codes.row(candidate.node)), candidate.distance.score());
        let (code_variance, query_variance, floor) = self.variances(codes, factors.rescale);
        if codes.format.similarity != Similarity::DotProduct {
            let scale = score.max(0.0);
            let deviation =
                2.0 * ((code_variance + query_variance) * scale + floor).sqrt() + 1e-6 * scale;
            return EstimateError { deviation, scale };
        }
        let Coefficients { constant, linear, .. } = self.coefficients;
        let inner = constant + linear * f64::from(factors.base) - score;
        let lengths = (self.length * codes.length(factors)).max(f64::MIN_POSITIVE);
        let cosine = (inner / lengths).clamp(-1.0, 1.0);
        let across =
            code_variance * self.length.powi(2) + query_variance * codes.length(factors).powi(2);
        let deviation = (across * (1.0 - cosine * cosine) + floor).sqrt() + 1e-6 * score.abs();
        EstimateError { deviation, scale: lengths * (1.0 - cosine) }
    }
}

/// What stays the same for a batch of estimates.
#[derive(Clone, Copy)]
struct Work<'a> {
    bytes: &'a [[i8; 64]],
    codes: &'a Codes,
    coefficients: &'a Coefficients,
    bound: Distance,
}

impl Work<'_> {
    #[inline(always)]
    fn on<const PER_BYTE: usize>(
        self,
        kernels: Kernels,
        batch: &mut [[Candidate; 4]],
        next: &[[Candidate; 4]],
    ) -> u64 {
        // With two lines, the usual number for up to 480 dimensions, a loop would be much of the work.
        match self.bytes.as_chunks::<PER_BYTE>().0 {
            query @ [_, _] => self.with(kernels, &query[..2], batch, next),
            query => self.with(kernels, query, batch, next),
        }
    }

    #[inline(always)]
    fn with<const PER_BYTE: usize>(
        self,
        kernels: Kernels,
        query: &[[[i8; 64]; PER_BYTE]],
        batch: &mut [[Candidate; 4]],
        next: &[[Candidate; 4]],
    ) -> u64 {
        let rows = self.codes.rows.view().of_width(query.len() * LINE);
        let address = |it: Candidate| rows.address(it.node.row()).cast::<Line>();
        let last = query.len().checked_sub(1).expect("a code has a line");
        let code =
            |it: Candidate| -> &[Line] { &rows.row(it.node.row()).as_chunks().0[..query.len()] };
        let (coefficients, mut nearer) = (*self.coefficients, 0);
        for (number, (four, next)) in batch.iter_mut().zip(next).enumerate() {
            let codes = [code(four[0]), code(four[1]), code(four[2]), code(four[3])];
            let next = [address(next[0]), address(next[1]), address(next[2]), address(next[3])];
            let dots = kernels.dots(query, codes, next);
            let lines = [&codes[0][last], &codes[1][last], &codes[2][last], &codes[3][last]];
            let bits = kernels.distances(&coefficients, (dots, lines), self.bound, four);
            nearer |= u64::from(bits) << (4 * number);
        }
        nearer
    }
}
