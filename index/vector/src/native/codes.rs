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
//! The centre is the one thing that is trained, on an index's first rows. A poor centre only makes
//! the estimates noisier, which [`QuantizedQuery`](super::quantized::QuantizedQuery) notices.

use std::sync::atomic::Ordering::Relaxed;

use pilotfish_model::Similarity;

use super::chunks::Chunks;
use super::node::Node;
use super::rotation::Rotation;
use crate::floats;
use crate::format::VectorFormat;
use crate::kernels::{self, CodeWidth, LINE, Word, float};

/// How many times the squared residuals may grow before a new centre is worth a new graph.
const OFF_CENTRE: f64 = 2.0;

/// The numbers that are stored beside a node's code.
#[derive(Clone, Copy)]
pub(super) struct CodeFactors<'a>(pub(super) &'a [Word]);

impl CodeFactors<'_> {
    const BASE: usize = 0;
    const RESCALE: usize = 1;
    /// Present only under dot product.
    const LENGTH: usize = 2;

    /// The residual's length, or under dot product the vector's projection on the centre.
    #[inline(always)]
    pub(super) fn base(self) -> f32 {
        float(&self.0[Self::BASE])
    }

    /// RaBitQ's rescaling factor: the size of a level that makes the code's dot product with the
    /// true residual exact. Errors then shrink with the distance from the query. It is zero for an
    /// empty slot.
    #[inline(always)]
    pub(super) fn rescale(self) -> f32 {
        float(&self.0[Self::RESCALE])
    }

    /// The residual's length.
    #[inline]
    pub(super) fn length(self) -> f64 {
        float(self.0.get(Self::LENGTH).unwrap_or(&self.0[Self::BASE])).into()
    }
}

/// The sizes of one index's codes.
#[derive(Clone, Copy)]
pub(super) struct CodeLayout {
    pub(super) width: CodeWidth,
    /// The dimensions, padded to whole cache lines.
    pub(super) components: usize,
    factors: usize,
}

impl CodeLayout {
    /// The layout of the codes for a format, or `None` where a code would not be much smaller than
    /// its vector. The dimensions at which the width changes are our own tuning.
    pub(super) fn of(format: &VectorFormat) -> Option<Self> {
        // An estimate's error falls with the root of the dimensions, so many need few bits each.
        let width = match format.dimensions {
            _ if format.is_bits() || format.words() < 2 * LINE => return None,
            ..=128 => CodeWidth::SevenBits,
            129..1024 => CodeWidth::FourBits,
            _ => CodeWidth::TwoBits,
        };
        let components = format.dimensions.next_multiple_of(64 * width.per_byte());
        let factors = if format.similarity == Similarity::DotProduct { 3 } else { 2 };
        let layout = Self { width, components, factors };
        (3 * layout.code_words() <= 2 * format.words()).then_some(layout)
    }

    fn code_words(self) -> usize {
        self.components / self.width.per_byte() / size_of::<Word>()
    }

    /// Words in a code and its factors.
    pub(super) fn words(self) -> usize {
        self.code_words() + self.factors
    }

    pub(super) fn top_level(self) -> u8 {
        kernels::top_level(self.width.per_byte())
    }

    /// A walk gives up codes for vectors once their error is this share of the distances. The more
    /// they save over the vectors, the more recall they may cost. The values are our own tuning.
    pub(super) fn max_relative_error(self) -> f64 {
        match self.width {
            CodeWidth::TwoBits => 0.08,
            CodeWidth::FourBits => 0.05,
            CodeWidth::SevenBits => 0.02,
        }
    }

    /// The step of the uniform quantizer that rounds a standard normal number with the least
    /// squared error, as in Max, "Quantizing for minimum distortion" (IRE Transactions on
    /// Information Theory, 1960).
    fn step(self) -> f32 {
        match self.width {
            CodeWidth::TwoBits => 0.996,
            CodeWidth::FourBits => 0.335,
            CodeWidth::SevenBits => 0.057,
        }
    }
}

/// One vector's code, not yet stored.
pub(super) struct Code {
    levels: Vec<Word>,
    factors: [f32; 3],
}

pub(super) struct Codes {
    pub(super) format: VectorFormat,
    pub(super) layout: CodeLayout,
    pub(super) centre: Box<[f32]>,
    pub(super) centre_length: f64,
    rotation: Rotation,
    pub(super) levels: Chunks,
    /// Each node's [`CodeFactors`]. They are kept apart from the levels, which at the usual
    /// dimensions fill their cache lines exactly.
    pub(super) factors: Chunks,
}

impl Codes {
    /// What the centre and the rotation take.
    pub(super) fn fixed_bytes(&self) -> usize {
        size_of_val(&*self.centre) + self.rotation.memory_bytes()
    }

    pub(super) fn new(format: VectorFormat, layout: CodeLayout, centre: Box<[f32]>) -> Self {
        Self {
            format,
            layout,
            centre_length: floats::dot(&centre, &centre).sqrt(),
            centre,
            rotation: Rotation::new(layout.components),
            levels: Chunks::new(layout.code_words()),
            factors: Chunks::new(layout.factors),
        }
    }

    /// Whether the typical vector of a sample is much nearer to the sample's own centre than to this
    /// one. An estimate's error goes with that distance.
    pub(super) fn is_off_centre(&self, sample: &[Vec<f32>]) -> bool {
        let typical = |centre: &[f32]| {
            let mut all =
                Vec::from_iter(sample.iter().map(|it| floats::squared_distance(it, centre)));
            all.sort_unstable_by(f64::total_cmp);
            all.get(all.len() / 2).copied().unwrap_or(0.0)
        };
        typical(&self.centre) > OFF_CENTRE * typical(&centre_of(sample, self.format.dimensions))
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
        out.resize(self.layout.components, 0.0);
        for ((out, value), centre) in out.iter_mut().zip(vector).zip(&self.centre) {
            *out = (rest((*value).into(), (*centre).into()) * shrink) as f32;
        }
        out[vector.len()..].fill(0.0);
        self.rotation.apply(out);
        length
    }

    /// The code of a vector, which under cosine has length 1 or 0.
    pub(super) fn code_of(&self, vector: &[f32]) -> Code {
        self.format.kernels.vectorised(
            #[inline(always)]
            || self.encode(vector),
        )
    }

    pub(super) fn write(&self, node: Node, code: &Code) {
        kernels::copy(&code.levels, self.levels.row(node.row()));
        for (word, factor) in self.factors.row(node.row()).iter().zip(code.factors) {
            word.store(factor.to_bits(), Relaxed);
        }
    }

    #[inline(always)]
    pub(super) fn factors_of(&self, node: Node) -> CodeFactors<'_> {
        CodeFactors(self.factors.row(node.row()))
    }

    pub(super) fn erase(&self, node: Node) {
        self.factors.row(node.row())[CodeFactors::RESCALE].store(0, Relaxed);
    }

    #[inline(always)]
    fn encode(&self, vector: &[f32]) -> Code {
        let mut direction = Vec::new();
        let length = self.residual(vector, 1.0, &mut direction);
        let top = f32::from(self.layout.top_level());
        let per_step = (direction.len() as f32).sqrt() / self.layout.step();
        let level =
            |value: &f32| floats::round_to_int((value * per_step + top / 2.0).clamp(0.0, top));
        let levels: Vec<u8> = direction.iter().map(|value| level(value) as u8).collect();
        let rounded: Vec<f32> = levels.iter().map(|level| f32::from(*level) - top / 2.0).collect();
        let rescale = length / floats::dot(&direction, &rounded).max(f64::MIN_POSITIVE);

        let per_byte = self.layout.width.per_byte();
        let mut code = Vec::with_capacity(self.layout.code_words());
        for runs in levels.as_chunks::<64>().0.chunks(per_byte) {
            let mut block = [0; 64];
            for (number, run) in runs.iter().enumerate() {
                for (byte, level) in block.iter_mut().zip(run) {
                    *byte |= level << (number * 8 / per_byte);
                }
            }
            code.extend(
                block.as_chunks().0.iter().map(|four| Word::new(u32::from_le_bytes(*four))),
            );
        }
        let base = match self.format.similarity {
            Similarity::DotProduct => self.projection(vector),
            // A zero vector is as far from every query as one at right angles.
            Similarity::Cosine if floats::max_abs(vector) == 0.0 => length.hypot(1.0),
            _ => length,
        };
        let rescale = floats::finite(rescale).max(f32::from_bits(1));
        Code { levels: code, factors: [floats::finite(base), rescale, floats::finite(length)] }
    }
}

/// The mean of the vectors, less any so long that they would drag it away from the others.
pub(super) fn centre_of(sample: &[Vec<f32>], dimensions: usize) -> Box<[f32]> {
    let squared = |vector: &Vec<f32>| floats::dot(vector, vector);
    let mut lengths: Vec<f64> = sample.iter().map(squared).collect();
    lengths.sort_unstable_by(f64::total_cmp);
    let max = 16.0 * lengths.get(lengths.len() / 2).unwrap_or(&0.0);
    let inliers: Vec<_> = sample.iter().filter(|vector| squared(vector) <= max).collect();
    let sum = |i: usize| inliers.iter().map(|vector| f64::from(vector[i])).sum::<f64>();
    (0..dimensions).map(|i| floats::finite(sum(i) / inliers.len().max(1) as f64)).collect()
}
