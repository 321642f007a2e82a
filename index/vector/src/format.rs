//! How a vector is stored: a row of words, which is a short header and then the elements.
//!
//! | Quantization | Header | Component |
//! |---|---|---|
//! | `f32`, `bf16` | gain | `element` |
//! | `f16` | gain, scale | `scale * element` |
//! | `i8`, `b1` | gain, scale, offset | `scale * (element + offset)` |
//! | plain signs | none | 1 or -1 |
//!
//! Only a list keeps the rows of `b1`. A graph makes their one-bit codes, and keeps those alone.
//! Plain signs are the `b1` of USearch, of short vectors, and of an index that was saved with them.
//!
//! Each vector has its own scale, so none is clipped and nothing is trained. Comparisons use the
//! gain instead of the scale: under cosine it gives length 1, and otherwise the two are equal.
//! Snapshots hold these rows as they are.

use std::path::Path;
use std::sync::atomic::Ordering::Relaxed;

use half::slice::HalfFloatSliceExt;
use half::{bf16, f16};
use pilotfish_model::{IndexOptions, Quantization, Similarity};

use crate::kernels::{self, Element, Kernels, Stored, Word, float};
use crate::{IndexError, floats};

/// With fewer dimensions `b1` is plain signs, since a code would be no smaller than the vector at `i8`.
const FEWEST_FOR_CODES: usize = 64;

/// Where a graph keeps its rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Storage {
    Memory,
    /// In files. A lean graph has one-bit codes.
    Disk {
        folder: &'static Path,
        is_lean: bool,
    },
    /// It has only their one-bit codes.
    Nowhere,
}

/// Converts between one index's vectors and its rows.
#[derive(Clone, Copy, Debug)]
pub(crate) struct VectorFormat {
    pub(crate) dimensions: usize,
    pub(crate) similarity: Similarity,
    pub(crate) kernels: Kernels,
    pub(crate) storage: Storage,
    /// The type of a stored component, or `None` for plain signs.
    element: Option<Element>,
}

impl VectorFormat {
    pub(crate) fn new(options: &IndexOptions, kernels: Kernels) -> Self {
        let element = match options.quantization {
            Quantization::F32 => Element::F32,
            Quantization::F16 => Element::F16,
            Quantization::Bf16 => Element::Bf16,
            Quantization::I8 | Quantization::B1 => Element::U8,
        };
        let IndexOptions { dimensions, similarity, quantization, .. } = *options;
        let storage =
            if quantization == Quantization::B1 { Storage::Nowhere } else { Storage::Memory };
        let format = Self { dimensions, similarity, kernels, storage, element: Some(element) };
        if dimensions < FEWEST_FOR_CODES { format.with_signs() } else { format }
    }

    /// The same format, but with plain signs if it is `b1`.
    pub(crate) fn with_signs(self) -> Self {
        match self.storage {
            Storage::Nowhere => Self { storage: Storage::Memory, element: None, ..self },
            _ => self,
        }
    }

    pub(crate) fn is_signs(&self) -> bool {
        self.element.is_none()
    }

    #[inline]
    pub(crate) fn keeps_only_codes(&self) -> bool {
        matches!(self.storage, Storage::Nowhere)
    }

    /// The words of a row that a graph keeps.
    pub(crate) fn kept_words(&self) -> usize {
        if self.keeps_only_codes() { 0 } else { self.words() }
    }

    fn header_words(&self) -> usize {
        match self.element {
            None => 0,
            Some(Element::F32 | Element::Bf16) => 1,
            Some(Element::F16) => 2,
            Some(Element::U8) => 3,
        }
    }

    /// The length of a row.
    pub(crate) fn words(&self) -> usize {
        self.header_words() + self.dimensions.div_ceil(self.element.map_or(32, Element::per_word))
    }

    /// A row to read into.
    pub(crate) fn zeroed_row(&self) -> Box<[Word]> {
        (0..self.words()).map(|_| Word::default()).collect()
    }

    /// Refuses a caller's vector if it has the wrong length, or a component that is not finite.
    pub(crate) fn check(&self, vector: &[f32]) -> Result<(), IndexError> {
        let (expected, found) = (self.dimensions, vector.len());
        if expected != found {
            return Err(IndexError::WrongDimension { expected, found });
        }
        if self.is_finite(vector) { Ok(()) } else { Err(IndexError::NotFinite) }
    }

    fn is_finite(&self, vector: &[f32]) -> bool {
        self.kernels.vectorised(
            #[inline(always)]
            || floats::max_abs(vector).is_finite(),
        )
    }

    /// Whether a row from outside holds only numbers.
    pub(crate) fn is_valid(&self, row: &[Word]) -> bool {
        let header = row.iter().take(self.header_words()).skip(1);
        header.map(float).all(f32::is_finite) && self.is_finite(&self.decode_for_comparing(row))
    }

    /// Whether two rows are at the same distance from every query.
    pub(crate) fn are_duplicates(&self, left: &[Word], right: &[Word]) -> bool {
        let approx_equal = || {
            floats::approx_equal(
                &self.decode_for_comparing(left),
                &self.decode_for_comparing(right),
                3e-7,
            )
        };
        kernels::equal(left, right)
            || self.similarity == Similarity::Cosine && !self.is_signs() && approx_equal()
    }

    pub(crate) fn encode(&self, vector: &[f32]) -> Box<[Word]> {
        let Some(element) = self.element else {
            return signs(vector).map(Word::new).collect();
        };
        let mut row = Vec::with_capacity(self.words());
        row.resize_with(self.header_words(), Word::default);
        let (scale, offset) = match element {
            Element::F32 => {
                row.extend(vector.iter().map(|value| Word::new(value.to_bits())));
                (1.0, 0.0)
            }
            Element::Bf16 => {
                let max = bf16::MAX.to_f32();
                let round = |value: f32| bf16::from_f32(value.clamp(-max, max)).to_bits().into();
                row.extend(pack(vector, 16, round));
                (1.0, 0.0)
            }
            Element::F16 => (push_halves(vector, &mut row), 0.0),
            Element::U8 => push_bytes(vector, &mut row),
        };
        for (word, value) in row[..self.header_words()].iter().zip([scale, scale, offset]) {
            word.store(value.to_bits(), Relaxed);
        }
        if self.similarity == Similarity::Cosine {
            let elements = Stored { gain: 1.0, ..self.stored(element, &row) };
            let squared = self.kernels.compare::<false>(&vec![0.0; self.dimensions], elements);
            // Where single precision cannot hold the gain, this sends comparisons the slow way.
            let gain =
                if (1e-30..1e30).contains(&squared) { squared.sqrt().recip() } else { f32::NAN };
            row[0].store(gain.to_bits(), Relaxed);
        }
        row.into()
    }

    /// The vector in a row.
    pub(crate) fn decode(&self, row: &[Word]) -> Vec<f32> {
        let mut vector = vec![0.0; self.dimensions];
        let scale = if self.header_words() > 1 { float(&row[1]) } else { 1.0 };
        self.expand(row, scale, &mut vector);
        vector
    }

    /// The vector in a row as comparisons see it: of length 1 under cosine.
    pub(crate) fn decode_for_comparing(&self, row: &[Word]) -> Vec<f32> {
        let mut vector = Vec::new();
        self.kernels.vectorised(
            #[inline(always)]
            || self.decode_into(row, &mut vector),
        );
        vector
    }

    /// Writes the vector in a row to `out` as comparisons see it: of length 1 under cosine.
    #[inline(always)]
    pub(crate) fn decode_into(&self, row: &[Word], out: &mut Vec<f32>) {
        out.resize(self.dimensions, 0.0);
        let gain = if self.is_signs() { 1.0 } else { float(&row[0]) };
        self.expand(row, if gain.is_nan() { 1.0 } else { gain }, out);
        if gain.is_nan() {
            floats::normalise(out);
        }
    }

    #[inline(always)]
    fn expand(&self, row: &[Word], factor: f32, out: &mut [f32]) {
        let Some(element) = self.element else {
            for (i, value) in out.iter_mut().enumerate() {
                *value = if row[i / 32].load(Relaxed) >> (i % 32) & 1 == 1 { 1.0 } else { -1.0 };
            }
            return;
        };
        let stored = self.stored(element, row);
        kernels::widen(element, stored.words, out);
        for value in out {
            *value = (factor * (*value + stored.offset)).clamp(f32::MIN, f32::MAX);
        }
    }

    /// A row as the kernels take it, unless it is of plain signs.
    #[inline]
    pub(crate) fn numbers<'a>(&self, row: &'a [Word]) -> Option<Stored<'a>> {
        self.element.map(|element| self.stored(element, row))
    }

    #[inline]
    fn stored<'a>(&self, element: Element, row: &'a [Word]) -> Stored<'a> {
        let offset = if element == Element::U8 { float(&row[2]) } else { 0.0 };
        Stored { element, words: &row[self.header_words()..], gain: float(&row[0]), offset }
    }

    /// Whether `held`, a decoded row, is what storing `vector` would give.
    pub(crate) fn would_store(&self, vector: &[f32], held: &[f32]) -> bool {
        vector.len() == self.dimensions
            && floats::approx_equal(held, &self.decode(&self.encode(vector)), 1e-6)
    }
}

/// A bit for each component, set when it is positive.
pub(crate) fn signs(vector: &[f32]) -> impl Iterator<Item = u32> {
    pack(vector, 1, |value| (value > 0.0).into()).map(Word::into_inner)
}

fn pack<T: Copy>(
    values: &[T],
    bits: usize,
    element: impl Fn(T) -> u32,
) -> impl Iterator<Item = Word> {
    values.chunks(32 / bits).map(move |values| {
        Word::new(values.iter().rev().fold(0, |word, value| word << bits | element(*value)))
    })
}

/// Appends a vector to a row as `f16`. Returns its scale: a power of two, so that numbers which
/// `f16` can hold stay exact.
fn push_halves(vector: &[f32], row: &mut Vec<Word>) -> f32 {
    let scale = floats::power_of_two_below(floats::max_abs(vector) / 1024.0);
    let scaled: Vec<f32> = vector.iter().map(|value| value / scale).collect();
    let mut halves = vec![f16::ZERO; vector.len()];
    halves.convert_from_f32_slice(&scaled);
    row.extend(pack(&halves, 16, |half| half.to_bits().into()));
    scale
}

/// Appends a vector to a row as bytes, with 256 levels from its least component to its greatest.
/// Returns the scale and the offset.
fn push_bytes(vector: &[f32], row: &mut Vec<Word>) -> (f32, f32) {
    let min = f64::from(vector.iter().copied().fold(f32::MAX, f32::min));
    let max = f64::from(vector.iter().copied().fold(f32::MIN, f32::max));
    let step = if max > min { (max - min) / 255.0 } else { min.abs() };
    let scale = (step as f32).max(f32::from_bits(1));
    let per_step = f64::from(scale).recip();
    row.extend(pack(vector, 8, |value| (((f64::from(value) - min) * per_step + 0.5) as u8).into()));
    (scale, (min * per_step) as f32)
}
