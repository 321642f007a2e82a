//! Estimating scores from RaBitQ [`codes`](super::codes), and knowing how far to trust the
//! estimates.

use pilotfish_model::Similarity;

use super::codes::{CodeFactors, Codes};
use super::reader::{self, Pass, Reader};
use crate::floats;
use crate::kernels::{Coefficients, lift};
use crate::node::{Candidate, Distance, Node};

/// The standard deviation of a rounded component's error, in steps. Uniform rounding gives 0.29,
/// the root of a twelfth; the margin above that is our own tuning.
const ROUNDING: f64 = 0.32;

/// A query, rotated and rounded to bytes, ready to be compared with codes.
#[derive(Default)]
pub(super) struct QuantizedQuery {
    direction: Vec<f32>,
    pub(super) bytes: Vec<[i8; 64]>,
    pub(super) coefficients: Coefficients,
    /// The root mean square of the steps that `bytes` were rounded to. A [lifted](lift) run's is greater.
    step: f64,
    /// The length of the vector that `bytes` stand for.
    pub(super) length: f64,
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
            // The lifted runs cannot be lowered, so the others are raised.
            let plain = self.bytes.iter_mut().step_by(2);
            plain.for_each(|run| *run = run.map(|byte| byte << lift));
        }
        let unit = self.step / f64::from(1_u8 << lift);
        self.finish(codes, unit, (centre * (centre - f64::from(factors.base)), -centre));
    }

    /// Sets the estimate's coefficients once `bytes` are filled, with this `unit` in a run that is not
    /// lifted. The last arguments count only under dot product.
    #[inline(always)]
    fn finish(&mut self, codes: &Codes, unit: f64, (constant, linear): (f64, f64)) {
        let (sum, _) = moments(&self.bytes, codes.layout.width.per_byte());
        let (constant, linear, square, slope) = match codes.format.similarity {
            Similarity::DotProduct => (constant, linear, 0.0, unit),
            _ => (self.length * self.length, 0.0, 1.0, 2.0 * unit),
        };
        let shift = shift(codes, slope, sum);
        self.coefficients = Coefficients { constant, linear, square, shift, slope };
    }

    /// Estimates the distances of up to 64 nodes, while it prefetches the codes of as many that come
    /// `next`. Returns a bit for each that is nearer than `bound`.
    #[inline(never)]
    pub(super) fn estimate(
        &self,
        codes: &Codes,
        batch: &mut [[Candidate; 4]],
        next: &[[Candidate; 4]],
        bound: Distance,
    ) -> u64 {
        let coefficients = &self.coefficients;
        reader::read(codes, &self.bytes, 0, Estimate { coefficients, batch, next, bound })
    }

    /// The variances of the rounding error in a component of a code, of that in a component of the
    /// query, and of the two errors' dot product.
    #[inline]
    pub(super) fn variances(&self, codes: &Codes, rescale: f32) -> (f64, f64, f64) {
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

/// The sum and the sum of squares of the numbers that whole lines of a query stand for.
#[inline(always)]
pub(super) fn moments(runs: &[[i8; 64]], per_byte: usize) -> (i32, i32) {
    let mut totals = (0, 0);
    for (number, run) in runs.iter().enumerate() {
        let values = run.iter().map(|byte| i32::from(*byte));
        let (sum, squares): (i32, i32) = (values.clone().sum(), values.map(|it| it * it).sum());
        let lift = lift(per_byte, number);
        totals = (totals.0 + (sum << lift), totals.1 + (squares << (2 * lift)));
    }
    totals
}

/// Makes up for levels being counted from zero and not from their middle, for a query with this `sum`.
#[inline(always)]
pub(super) fn shift(codes: &Codes, slope: f64, sum: i32) -> f64 {
    slope * f64::from(sum) * f64::from(codes.layout.top_level()) / 2.0
}

/// The pass of [`QuantizedQuery::estimate`].
struct Estimate<'a> {
    coefficients: &'a Coefficients,
    batch: &'a mut [[Candidate; 4]],
    next: &'a [[Candidate; 4]],
    bound: Distance,
}

impl Pass for Estimate<'_> {
    type Output = u64;

    #[inline(always)]
    fn run<const PER_BYTE: usize>(self, reader: Reader<'_, PER_BYTE>) -> u64 {
        let nodes = |[a, b, c, d]: [Candidate; 4]| [a.node, b.node, c.node, d.node];
        let (coefficients, mut nearer) = (*self.coefficients, 0);
        for (number, (four, next)) in self.batch.iter_mut().zip(self.next).enumerate() {
            let dots = reader.dots(nodes(*four), nodes(*next));
            let bits = reader.kernels.distances(&coefficients, dots, self.bound, four);
            nearer |= u64::from(bits) << (4 * number);
        }
        nearer
    }
}
