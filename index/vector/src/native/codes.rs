//! Compact codes, which a walk reads in place of the vectors.
//!
//! A vector's *residual* is what remains without the centre of the data. Its code is the rotated
//! residual, rounded to a few bits a component. Nothing is trained but the centre, and a poor centre
//! only blurs the estimates, which [`Probe`](super::probe::Probe) notices.

use std::sync::atomic::Ordering::Relaxed;

use pilotfish_model::Similarity;

use super::chunks::Chunks;
use super::node::Node;
use super::rotation::Rotation;
use crate::floats;
use crate::form::Form;
use crate::kernels::{self, CodeWidth, LINE, Word};

/// Places in a node's marks. The first is the residual's length, or under dot product the vector's
/// extent along the centre; the length then comes third.
pub(super) const BASE: usize = 0;
/// The size of a level, chosen so that the code's dot product with the true residual is exact.
/// Errors then shrink with the distance from the query. It is zero for an empty slot.
pub(super) const FACTOR: usize = 1;

/// The sizes of one index's codes.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) width: CodeWidth,
    /// The dimensions, padded to whole cache lines.
    pub(super) components: usize,
    marks: usize,
}

impl Shape {
    /// `None` where a code would not be much smaller than its vector.
    pub(super) fn of(form: &Form) -> Option<Self> {
        // An estimate's error falls with the root of the dimensions, so many need few bits each.
        let width = match form.dimensions {
            _ if form.is_bits() || form.words() < 2 * LINE => return None,
            ..=128 => CodeWidth::SevenBits,
            129..1024 => CodeWidth::FourBits,
            _ => CodeWidth::TwoBits,
        };
        let components = form.dimensions.next_multiple_of(64 * width.per_byte());
        let marks = if form.similarity == Similarity::DotProduct { 3 } else { 2 };
        let shape = Self { width, components, marks };
        (3 * shape.code_words() <= 2 * form.words()).then_some(shape)
    }

    fn code_words(self) -> usize {
        self.components / self.width.per_byte() / size_of::<Word>()
    }

    /// Words in a code and its marks.
    pub(super) fn words(self) -> usize {
        self.code_words() + self.marks
    }

    pub(super) fn top_level(self) -> u8 {
        kernels::top_level(self.width.per_byte())
    }

    /// Codes are given up once their error is this share of the gaps. The more they save over the
    /// vectors, the more recall they may cost.
    pub(super) fn most_blur(self) -> f64 {
        match self.width {
            CodeWidth::TwoBits => 0.08,
            CodeWidth::FourBits => 0.05,
            CodeWidth::SevenBits => 0.02,
        }
    }

    /// The step that rounds a standard normal number with the least error.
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
    marks: [f32; 3],
}

pub(super) struct Codes {
    pub(super) form: Form,
    pub(super) shape: Shape,
    pub(super) centre: Box<[f32]>,
    pub(super) centre_length: f64,
    rotation: Rotation,
    pub(super) levels: Chunks,
    /// Apart from the levels, which at the usual dimensions fill their cache lines exactly.
    pub(super) marks: Chunks,
}

impl Codes {
    pub(super) fn new(form: Form, shape: Shape, centre: Box<[f32]>) -> Self {
        Self {
            form,
            shape,
            centre_length: floats::dot(&centre, &centre).sqrt(),
            centre,
            rotation: Rotation::new(shape.components),
            levels: Chunks::new(shape.code_words()),
            marks: Chunks::new(shape.marks),
        }
    }

    /// How far a vector reaches in the direction of the centre.
    #[inline(always)]
    pub(super) fn extent(&self, vector: &[f32]) -> f64 {
        floats::dot(vector, &self.centre) / self.centre_length.max(f64::MIN_POSITIVE)
    }

    /// Takes `share` times the centre from a vector. Returns the length of the rest, and puts its
    /// rotated direction in `out`.
    #[inline(always)]
    pub(super) fn residual(&self, vector: &[f32], share: f64, out: &mut Vec<f32>) -> f64 {
        let rest = |value: f64, centre: f64| value - share * centre;
        let length = floats::sum_pairs(vector, &self.centre, |a, b| rest(a, b).powi(2)).sqrt();
        let shrink = if length > 0.0 { length.recip() } else { 0.0 };
        out.resize(self.shape.components, 0.0);
        for ((out, value), centre) in out.iter_mut().zip(vector).zip(&self.centre) {
            *out = (rest((*value).into(), (*centre).into()) * shrink) as f32;
        }
        out[vector.len()..].fill(0.0);
        self.rotation.apply(out);
        length
    }

    /// The code of a vector, which under cosine has length 1 or 0.
    pub(super) fn code_of(&self, vector: &[f32]) -> Code {
        self.form.kernels.vectorised(
            #[inline(always)]
            || self.encode(vector),
        )
    }

    pub(super) fn write(&self, node: Node, code: &Code) {
        kernels::copy(&code.levels, self.levels.row(node.row()));
        for (word, mark) in self.marks.row(node.row()).iter().zip(code.marks) {
            word.store(mark.to_bits(), Relaxed);
        }
    }

    pub(super) fn erase(&self, node: Node) {
        self.marks.row(node.row())[FACTOR].store(0, Relaxed);
    }

    #[inline(always)]
    fn encode(&self, vector: &[f32]) -> Code {
        let mut direction = Vec::new();
        let length = self.residual(vector, 1.0, &mut direction);
        let top = f32::from(self.shape.top_level());
        let per_step = (direction.len() as f32).sqrt() / self.shape.step();
        let level = |value: &f32| floats::nearest((value * per_step + top / 2.0).clamp(0.0, top));
        let levels: Vec<u8> = direction.iter().map(|value| level(value) as u8).collect();
        let rounded: Vec<f32> = levels.iter().map(|level| f32::from(*level) - top / 2.0).collect();
        let factor = length / floats::dot(&direction, &rounded).max(f64::MIN_POSITIVE);

        let per_byte = self.shape.width.per_byte();
        let mut code = Vec::with_capacity(self.shape.code_words());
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
        let base = match self.form.similarity {
            Similarity::DotProduct => self.extent(vector),
            // A zero vector is as far from every query as one at right angles.
            Similarity::Cosine if floats::peak(vector) == 0.0 => length.hypot(1.0),
            _ => length,
        };
        let factor = floats::finite(factor).max(f32::from_bits(1));
        Code { levels: code, marks: [floats::finite(base), factor, floats::finite(length)] }
    }
}

/// The mean of the vectors, less any so long that they would drag it away from the others.
pub(super) fn centre_of(sample: &[Vec<f32>], dimensions: usize) -> Box<[f32]> {
    let squared = |vector: &Vec<f32>| floats::dot(vector, vector);
    let mut lengths: Vec<f64> = sample.iter().map(squared).collect();
    lengths.sort_unstable_by(f64::total_cmp);
    let most = 16.0 * lengths.get(lengths.len() / 2).unwrap_or(&0.0);
    let usual: Vec<_> = sample.iter().filter(|vector| squared(vector) <= most).collect();
    let sum = |i: usize| usual.iter().map(|vector| f64::from(vector[i])).sum::<f64>();
    (0..dimensions).map(|i| floats::finite(sum(i) / usual.len().max(1) as f64)).collect()
}
