//! Kernels in plain Rust, shaped so that the compiler can vectorise them on any CPU.

use std::array;
use std::hint::select_unpredictable;
use std::sync::atomic::Ordering::Relaxed;

use half::f16;
use half::slice::HalfFloatSliceExt;

use super::{
    Coefficients, Element, LINE, Line, Stored, Word, float, prefetch_line, shift_and_mask,
};
use crate::node::{Candidate, Distance};

/// Components converted at a time: a whole number of words for every element.
const RUN: usize = 64;

pub(super) fn code_dots<const PER_BYTE: usize>(
    query: &[[[i8; 64]; PER_BYTE]],
    codes: [&[Line]; 4],
    next: [*const Line; 4],
) -> [i32; 4] {
    array::from_fn(|code| {
        let mut sum = 0;
        for (number, (runs, line)) in query.iter().zip(codes[code]).enumerate() {
            prefetch_line(next[code].wrapping_add(number));
            let bytes: [[u8; 4]; LINE] = array::from_fn(|i| line[i].load(Relaxed).to_le_bytes());
            for (run, components) in runs.iter().enumerate() {
                let (shift, mask) = shift_and_mask(PER_BYTE, run);
                for (byte, component) in bytes.as_flattened().iter().zip(components) {
                    let level = (byte >> shift) & mask;
                    sum += i32::from(i16::from(level) * i16::from(*component));
                }
            }
        }
        sum
    })
}

/// The estimated score of a code that ends in `line`, and whether its slot is empty.
#[inline(always)]
fn score(coefficients: &Coefficients, dot: i32, [.., base, rescale]: &Line) -> (f64, bool) {
    let Coefficients { constant, linear, square, shift, slope } = *coefficients;
    let (base, rescale) = (f64::from(float(base)), f64::from(float(rescale)));
    let own = constant + base * (linear + square * base);
    (own + rescale * (shift - slope * f64::from(dot)), rescale == 0.0)
}

#[inline(always)]
pub(super) fn distances(
    coefficients: &Coefficients,
    dots: [i32; 4],
    lines: [&Line; 4],
    bound: Distance,
    four: &mut [Candidate; 4],
) -> u32 {
    for ((candidate, dot), line) in four.iter_mut().zip(dots).zip(lines) {
        let (score, is_empty) = score(coefficients, dot, line);
        candidate.distance = select_unpredictable(is_empty, Distance::EMPTY, Distance::of(score));
    }
    four.iter().rfold(0, |nearer, it| nearer << 1 | u32::from(it.distance < bound))
}

#[inline(always)]
pub(super) fn within(
    coefficients: &Coefficients,
    dots: [i32; 4],
    lines: [&Line; 4],
    bound: f64,
) -> u32 {
    let scores = dots.into_iter().zip(lines).map(|(dot, line)| score(coefficients, dot, line));
    scores.rfold(0, |bits, (score, is_empty)| bits << 1 | u32::from(!is_empty & (score <= bound)))
}

/// Nearly always none has, so stopping early would save nothing and cost a branch for each.
#[inline(always)]
pub(super) fn contains(words: &[Word], value: u32) -> bool {
    words.iter().fold(false, |has, word| has | (word.load(Relaxed) == value))
}

#[inline(always)]
pub(super) fn insert(sorted: &mut [u64], key: u64) -> usize {
    let position = sorted.partition_point(|other| *other <= key);
    sorted.copy_within(position..sorted.len() - 1, position + 1);
    sorted[position] = key;
    position
}

/// Fills `out` with the leading elements of `words`.
#[inline(always)]
pub(crate) fn widen(element: Element, words: &[Word], out: &mut [f32]) {
    let runs = words.chunks(RUN / element.per_word()).zip(out.chunks_mut(RUN));
    for (words, out) in runs {
        let mut bytes = [[0; 4]; RUN];
        for (bytes, word) in bytes.iter_mut().zip(words) {
            *bytes = word.load(Relaxed).to_le_bytes();
        }
        let pairs = bytes.as_flattened().as_chunks::<2>().0;
        match element {
            Element::F32 => fill(out, &bytes, f32::from_le_bytes),
            Element::Bf16 => {
                fill(out, pairs, |pair| f32::from_bits(u32::from(u16::from_le_bytes(pair)) << 16));
            }
            Element::U8 => fill(out, bytes.as_flattened(), f32::from),
            Element::F16 => {
                let halves: [f16; RUN] = array::from_fn(|i| f16::from_le_bytes(pairs[i]));
                halves[..out.len()].convert_to_f32_slice(out);
            }
        }
    }
}

#[inline(always)]
fn fill<T: Copy>(out: &mut [f32], elements: &[T], convert: impl Fn(T) -> f32) {
    for (out, element) in out.iter_mut().zip(elements) {
        *out = convert(*element);
    }
}

pub(super) fn compare<const DOT: bool>(query: &[f32], stored: Stored<'_>) -> f32 {
    let mut sums = [0.0; 8];
    let mut elements = [0.0; RUN];
    for (query, words) in
        query.chunks(RUN).zip(stored.words.chunks(RUN / stored.element.per_word()))
    {
        widen(stored.element, words, &mut elements[..query.len()]);
        for (query, elements) in query.chunks(8).zip(elements.chunks(8)) {
            for ((sum, asked), element) in sums.iter_mut().zip(query).zip(elements) {
                let held = stored.gain * (element + stored.offset);
                *sum += if DOT { asked * held } else { (asked - held) * (asked - held) };
            }
        }
    }
    sums.iter().sum()
}

#[inline(always)]
pub(super) fn hamming(query: &[u32], stored: &[Word]) -> u32 {
    query.iter().zip(stored).map(|(asked, held)| (asked ^ held.load(Relaxed)).count_ones()).sum()
}
