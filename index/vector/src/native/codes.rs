//! RaBitQ codes, which a walk reads instead of the vectors.
//!
//! A vector's *residual* is what remains without the centre of the data. Its code is the rotated
//! residual, rounded to a few bits a component, with [`CodeFactors`] that turn a dot product with
//! the code into an estimate of the distance. The method and its estimator are from:
//!
//! - Gao and Long, "RaBitQ: Quantizing High-Dimensional Vectors with a Theoretical Error Bound for
//!   Approximate Nearest Neighbor Search" (2024, arXiv 2405.12497);
//! - Gao, Gou, Xu, Yang, Long and Wong, "Practical and Asymptotically Optimal Quantization of
//!   High-Dimensional Vectors in Euclidean Space for Approximate Nearest Neighbor Search" (2024,
//!   arXiv 2409.09913), for more than one bit.
//!
//! The second paper searches for each vector's best step. These codes round with one fixed step and
//! use a Hadamard [`Rotation`], so the papers' error bounds are not proven for them.
//!
//! The centre and the width are [fitted](super::fit) to an index's first rows. A poor fit only makes
//! the estimates noisier, which [`QuantizedQuery`](super::quantized::QuantizedQuery) notices.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use pilotfish_model::Similarity;

use super::chunks::Chunks;
use super::fit::Fit;
use super::layout::{CodeLayout, FACTORS};
use super::rotation::Rotation;
use crate::floats;
use crate::format::VectorFormat;
use crate::kernels::{self, Word, float};
use crate::node::Node;

/// The numbers that end a node's code.
#[derive(Clone, Copy)]
pub(super) struct CodeFactors {
    /// The residual's length, or under dot product the vector's projection on the centre.
    pub(super) base: f32,
    /// RaBitQ's rescaling factor: the size of a level that makes the code's dot product with the
    /// true residual exact. Errors then shrink with the distance from the query. It is zero for an
    /// empty slot.
    pub(super) rescale: f32,
}

impl CodeFactors {
    #[inline(always)]
    pub(super) fn of(code: &[Word]) -> Self {
        let [base, rescale] = code.last_chunk::<FACTORS>().expect("a code has a line");
        Self { base: float(base), rescale: float(rescale) }
    }
}

pub(super) struct Codes {
    pub(super) format: VectorFormat,
    pub(super) layout: CodeLayout,
    pub(super) centre: Arc<[f32]>,
    pub(super) centre_length: f64,
    /// A residual's usual length, in units of its rescaling factor.
    pub(super) length_in_levels: f64,
    rotation: Rotation,
    pub(super) rows: Chunks,
}

impl Codes {
    /// What the centre and the rotation take.
    pub(super) fn fixed_bytes(&self) -> usize {
        size_of_val(&*self.centre) + self.rotation.memory_bytes()
    }

    pub(super) fn new(format: VectorFormat, Fit { layout, centre }: Fit) -> Self {
        let (step, error) = layout.step_and_error();
        Self {
            format,
            layout,
            centre_length: floats::dot(&centre, &centre).sqrt(),
            centre,
            length_in_levels: (layout.components() as f64).sqrt() * f64::from((1.0 - error) / step),
            rotation: Rotation::new(layout.components()),
            rows: Chunks::new(layout.words()),
        }
    }

    /// The length of a vector's projection on the centre.
    #[inline(always)]
    pub(super) fn projection(&self, vector: &[f32]) -> f64 {
        floats::dot(vector, &self.centre) / self.centre_length.max(f64::MIN_POSITIVE)
    }

    /// Takes `share` times the centre from a vector. Returns the length of the rest, and puts its
    /// rotated direction in `out`.
    #[inline(always)]
    pub(super) fn residual(&self, vector: &[f32], share: f64, out: &mut Vec<f32>) -> f64 {
        let rest = |value: f64, centre: f64| value - share * centre;
        let length = floats::sum_pairs(vector, &self.centre, |a, b| rest(a, b).powi(2)).sqrt();
        let shrink = if length > 0.0 { length.recip() } else { 0.0 };
        out.resize(self.layout.components(), 0.0);
        for ((out, value), centre) in out.iter_mut().zip(vector).zip(&*self.centre) {
            *out = (rest((*value).into(), (*centre).into()) * shrink) as f32;
        }
        out[vector.len()..].fill(0.0);
        self.rotation.apply(out);
        length
    }

    /// The code of a vector, which under cosine has length 1 or 0.
    pub(super) fn code_of(&self, vector: &[f32]) -> Box<[Word]> {
        self.format.kernels.vectorised(
            #[inline(always)]
            || self.encode(vector),
        )
    }

    /// The vector that estimates take a code for.
    pub(super) fn decode(&self, code: &[Word]) -> Vec<f32> {
        let mut runs = vec![[0; 64]; self.layout.runs()];
        self.layout.unpack(code, &mut runs);
        // No level is in the middle, so the zeros are the places of the factors.
        let levels = runs.as_flattened().iter().filter(|level| **level != 0);
        let mut residual: Vec<f32> = levels.map(|level| f32::from(*level) / 2.0).collect();
        self.rotation.undo(&mut residual);
        let rescale = f64::from(CodeFactors::of(code).rescale);
        let sum = |(centre, rest): (&f32, f32)| f64::from(*centre) + rescale * f64::from(rest);
        self.centre.iter().zip(residual).map(sum).map(floats::finite).collect()
    }

    #[inline(always)]
    pub(super) fn row(&self, node: Node) -> &[Word] {
        self.rows.row(node.row())
    }

    /// The length of the residual that has these factors; under dot product, to a few percent.
    #[inline]
    pub(super) fn length(&self, factors: CodeFactors) -> f64 {
        match self.format.similarity {
            Similarity::DotProduct => f64::from(factors.rescale) * self.length_in_levels,
            _ => factors.base.into(),
        }
    }

    pub(super) fn erase(&self, node: Node) {
        self.row(node)[self.layout.words() - 1].store(0, Relaxed);
    }

    #[inline(always)]
    fn encode(&self, vector: &[f32]) -> Box<[Word]> {
        let mut direction = Vec::new();
        let length = self.residual(vector, 1.0, &mut direction);
        let top = f32::from(self.layout.top_level());
        let per_step = (direction.len() as f32).sqrt() / self.layout.step_and_error().0;
        let level =
            |value: &f32| floats::round_to_int((value * per_step + top / 2.0).clamp(0.0, top));
        let levels: Vec<u8> = direction.iter().map(|value| level(value) as u8).collect();
        let rounded: Vec<f32> = levels.iter().map(|level| f32::from(*level) - top / 2.0).collect();
        let rescale = length / floats::dot(&direction, &rounded).max(f64::MIN_POSITIVE);
        let base = match self.format.similarity {
            Similarity::DotProduct => self.projection(vector),
            // A zero vector is as far from every query as one at right angles.
            Similarity::Cosine if floats::max_abs(vector) == 0.0 => length.hypot(1.0),
            _ => length,
        };
        let factors = [floats::finite(base), floats::finite(rescale).max(f32::from_bits(1))];
        let code = self.layout.pack(&levels);
        kernels::copy(&factors.map(|it| Word::new(it.to_bits())), &code[code.len() - FACTORS..]);
        code
    }
}

/// Whether two codes are of one vector. Another CPU may round a level or two the other way.
pub(super) fn are_alike(left: &[Word], right: &[Word]) -> bool {
    let factors = |code| [CodeFactors::of(code).base, CodeFactors::of(code).rescale];
    let levels = left.iter().zip(right).take(left.len() - FACTORS);
    floats::approx_equal(&factors(left), &factors(right), 1e-5)
        && levels.filter(|(left, right)| left.load(Relaxed) != right.load(Relaxed)).count() <= 2
}
