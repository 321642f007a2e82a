//! What USearch is given for a vector, and what its distances mean.
//!
//! Its own casts assume vectors of about length 1. So vectors under cosine are normalised, which
//! also lets it use its quicker inner product, and others are scaled by one factor for the whole
//! index. That factor comes from the first rows: far larger ones that come later are clipped.

use pilotfish_model::{IndexOptions, Quantization, Similarity};
use usearch::{MetricKind, ScalarKind, b1x8};

use crate::{floats, format};

/// A vector in the type that USearch takes it in.
pub(super) enum Operand {
    Floats(Vec<f32>),
    Bytes(Vec<i8>),
    Bits(Vec<b1x8>),
}

/// Evaluates `$body` with `$slice` bound to an [`Operand`]'s elements, whatever their type.
macro_rules! with_elements {
    ($operand:expr, |$slice:ident| $body:expr) => {
        match $operand {
            Operand::Floats($slice) => $body,
            Operand::Bytes($slice) => $body,
            Operand::Bits($slice) => $body,
        }
    };
}
pub(super) use with_elements;

#[derive(Clone, Copy)]
pub(super) struct Cast {
    pub(super) options: IndexOptions,
    /// Vectors are multiplied by this.
    pub(super) scale: f64,
}

impl Cast {
    pub(super) fn fit(options: &IndexOptions, sample: &[Vec<f32>]) -> Self {
        let max_abs = sample.iter().map(|vector| floats::max_abs(vector)).fold(0.0, f32::max);
        let scale = match options.quantization {
            _ if options.similarity == Similarity::Cosine || max_abs == 0.0 => 1.0,
            Quantization::F16 => f64::from(floats::power_of_two_below(max_abs)).recip(),
            Quantization::I8 => 127.0 / f64::from(max_abs),
            _ => 1.0,
        };
        Self { options: *options, scale }
    }

    pub(super) fn usearch_options(&self) -> usearch::IndexOptions {
        let IndexOptions { dimensions, similarity, quantization, .. } = self.options;
        usearch::IndexOptions {
            dimensions,
            metric: match (quantization, similarity) {
                (Quantization::B1, _) => MetricKind::Hamming,
                (Quantization::I8, Similarity::Cosine) => MetricKind::Cos,
                (_, Similarity::Euclidean) => MetricKind::L2sq,
                _ => MetricKind::IP,
            },
            quantization: match quantization {
                Quantization::F32 => ScalarKind::F32,
                Quantization::F16 => ScalarKind::F16,
                Quantization::Bf16 => ScalarKind::BF16,
                Quantization::I8 => ScalarKind::I8,
                Quantization::B1 => ScalarKind::B1,
            },
            connectivity: self.options.connections.max(2),
            expansion_add: self.options.build_beam,
            // Its beam is the greater of this and the results asked for, so each search sets its own.
            expansion_search: 1,
            multi: false,
        }
    }

    pub(super) fn operand(&self, vector: &[f32]) -> Operand {
        let cosine = self.options.similarity == Similarity::Cosine;
        let max = match self.options.quantization {
            Quantization::B1 => {
                let bytes = format::signs(vector).flat_map(u32::to_le_bytes);
                return Operand::Bits(bytes.take(vector.len().div_ceil(8)).map(b1x8).collect());
            }
            Quantization::I8 => {
                let scale =
                    if cosine { 127.0 / f64::from(floats::max_abs(vector)) } else { self.scale };
                let level = |value: &f32| ((f64::from(*value) * scale).round() as i8).max(-127);
                return Operand::Bytes(vector.iter().map(level).collect());
            }
            Quantization::F32 => f32::MAX,
            Quantization::F16 => half::f16::MAX.to_f32(),
            Quantization::Bf16 => half::bf16::MAX.to_f32(),
        };
        let mut values = vector.to_vec();
        if cosine {
            floats::normalise(&mut values);
        } else {
            floats::scale(&mut values, self.scale);
            values.iter_mut().for_each(|value| *value = value.clamp(-max, max));
        }
        Operand::Floats(values)
    }

    /// Room for USearch to copy a stored vector into. It wants an element for every dimension, even
    /// of bytes that hold eight.
    pub(super) fn buffer(&self) -> Operand {
        let dimensions = self.options.dimensions;
        match self.options.quantization {
            Quantization::B1 => Operand::Bits(vec![b1x8(0); dimensions]),
            Quantization::I8 => Operand::Bytes(vec![0; dimensions]),
            _ => Operand::Floats(vec![0.0; dimensions]),
        }
    }

    /// Undoes [`operand`](Self::operand), except that the length under cosine is 1.
    pub(super) fn vector(&self, operand: Operand) -> Vec<f32> {
        let mut values = match operand {
            Operand::Floats(values) => values,
            Operand::Bytes(levels) => levels.into_iter().map(f32::from).collect(),
            Operand::Bits(bytes) => {
                let sign = |i: usize| if bytes[i / 8].0 >> (i % 8) & 1 == 1 { 1.0 } else { -1.0 };
                return (0..self.options.dimensions).map(sign).collect();
            }
        };
        if self.options.similarity == Similarity::Cosine {
            floats::normalise(&mut values);
        } else {
            floats::scale(&mut values, self.scale.recip());
        }
        values
    }

    /// The score for one of USearch's distances, unless the cast has cost that too much precision.
    pub(super) fn score(&self, distance: f32) -> Option<f64> {
        let distance = f64::from(distance);
        let score = match (self.options.quantization, self.options.similarity) {
            (Quantization::B1, _) => distance,
            (Quantization::F16 | Quantization::I8, _) => return None,
            (_, Similarity::Cosine) => 2.0 * distance,
            (_, Similarity::Euclidean) => distance,
            (_, Similarity::DotProduct) => distance - 1.0,
        };
        score.is_finite().then_some(score)
    }

    /// How far two roundings of one vector can differ, relative to its largest magnitude.
    pub(super) fn tolerance(&self) -> f32 {
        match self.options.quantization {
            Quantization::F32 | Quantization::B1 => 1e-6,
            Quantization::F16 => 2e-3,
            Quantization::Bf16 | Quantization::I8 => 2e-2,
        }
    }
}
