//! Kernels for AVX2 with the extensions that came with it.
//!
//! Rust has no atomic vector load, and a plain one that races with a store is undefined. So stored
//! words are loaded in assembly, which acts as a relaxed atomic load of each word.

use std::arch::asm;
use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Coefficients, Element, Line, Stored, Word, portable, prefetch_line, shift_and_mask};
use crate::node::{Candidate, Distance};

pub(super) fn detected() -> bool {
    is_x86_feature_detected!("avx2")
        && is_x86_feature_detected!("fma")
        && is_x86_feature_detected!("f16c")
        && is_x86_feature_detected!("popcnt")
        && is_x86_feature_detected!("lzcnt")
        && is_x86_feature_detected!("bmi1")
        && is_x86_feature_detected!("bmi2")
}

#[target_feature(enable = "avx2,fma,f16c,popcnt,lzcnt,bmi1,bmi2")]
pub(super) fn run<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// Runs one instruction that reads the first `$count` of `$words` into a vector.
macro_rules! load {
    ($instruction:literal, $words:expr, $count:literal) => {{
        let words: &[Word] = &$words[..$count];
        let vector: __m256i;
        // SAFETY: the instruction reads `$count` words, which were just sliced, and needs no
        // alignment.
        unsafe {
            asm!(
                concat!($instruction, " {}, [{}]"),
                out(ymm_reg) vector,
                in(reg) words.as_ptr(),
                options(pure, readonly, nostack, preserves_flags),
            );
        }
        vector
    }};
}

/// Moves the keys up from the end, four at a time, until it comes to the key's place.
#[inline]
#[target_feature(enable = "avx2,popcnt")]
pub(super) fn insert(sorted: &mut [[u64; 8]], key: u64) -> usize {
    let fours = sorted.as_flattened_mut().as_chunks_mut::<4>().0;
    let (mut at, wide) = (fours.len() - 1, _mm256_set1_epi64x(key.cast_signed()));
    let mut keys: __m256i = cast(fours[at]);
    let moved_up = |keys, before| {
        _mm256_alignr_epi8::<8>(keys, _mm256_permute2x128_si256::<0x03>(keys, before))
    };
    while at > 0 && fours[at - 1][3] > key {
        let before = cast(fours[at - 1]);
        fours[at] = cast(moved_up(keys, before));
        (at, keys) = (at - 1, before);
    }
    // AVX2 compares only signed numbers.
    let signed = |keys| _mm256_xor_si256(keys, _mm256_set1_epi64x(i64::MIN));
    let is_above = |keys| _mm256_cmpgt_epi64(signed(keys), signed(wide));
    let moved = moved_up(keys, wide);
    let later = _mm256_blendv_epi8(wide, moved, is_above(moved));
    fours[at] = cast(_mm256_blendv_epi8(keys, later, is_above(keys)));
    4 * at + 4 - _mm256_movemask_pd(_mm256_castsi256_pd(is_above(keys))).count_ones() as usize
}

#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn contains(words: &[Word], value: u32) -> bool {
    let ((eights, rest), wide) = (words.as_chunks::<8>(), _mm256_set1_epi32(value.cast_signed()));
    let mut equal = _mm256_setzero_si256();
    for eight in eights {
        equal = _mm256_or_si256(equal, _mm256_cmpeq_epi32(load!("vmovdqu", eight, 8), wide));
    }
    (_mm256_movemask_epi8(equal) != 0) | portable::contains(rest, value)
}

#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn even_keys(keys: &[u64; 8]) -> u32 {
    let odd = |keys| _mm256_movemask_pd(_mm256_castsi256_pd(_mm256_slli_epi64::<63>(keys)));
    let [low, high]: [__m256i; 2] = cast(*keys);
    (odd(low) | odd(high) << 4).cast_unsigned() ^ 0xff
}

/// The estimated scores of four codes that end in these lines, and all ones for each empty slot.
#[inline]
#[target_feature(enable = "avx2,fma")]
fn scores(
    &Coefficients { constant, linear, square, shift, slope }: &Coefficients,
    dots: [i32; 4],
    [a, b, c, d]: [&Line; 4],
) -> (__m256d, __m256d) {
    let (low, high, all) = (last_words(a, b), last_words(c, d), _mm256_set1_pd);
    let base = _mm256_cvtps_pd(_mm_shuffle_ps::<0b10_00_10_00>(low, high));
    let rescale = _mm256_cvtps_pd(_mm_shuffle_ps::<0b11_01_11_01>(low, high));
    let own = _mm256_fmadd_pd(base, _mm256_fmadd_pd(base, all(square), all(linear)), all(constant));
    let shared = _mm256_fnmadd_pd(all(slope), _mm256_cvtepi32_pd(cast(dots)), all(shift));
    let is_empty = _mm256_cmp_pd::<_CMP_EQ_OQ>(rescale, _mm256_setzero_pd());
    (_mm256_fmadd_pd(rescale, shared, own), is_empty)
}

#[inline]
#[target_feature(enable = "avx2,fma")]
pub(super) fn within(
    coefficients: &Coefficients,
    dots: [i32; 4],
    lines: [&Line; 4],
    bound: f64,
) -> u32 {
    let (scores, is_empty) = scores(coefficients, dots, lines);
    let is_within = _mm256_cmp_pd::<_CMP_LE_OQ>(scores, _mm256_set1_pd(bound));
    _mm256_movemask_pd(_mm256_andnot_pd(is_empty, is_within)).cast_unsigned()
}

#[inline]
#[target_feature(enable = "avx2,fma")]
pub(super) fn distances(
    coefficients: &Coefficients,
    dots: [i32; 4],
    lines: [&Line; 4],
    bound: Distance,
    four: &mut [Candidate; 4],
) -> u32 {
    let (scores, is_empty) = scores(coefficients, dots, lines);
    // This is `Distance::of`, on the upper half of each score.
    let scores = _mm256_castpd_si256(scores);
    let top = _mm256_set1_epi32(i32::MIN);
    let distances = _mm256_xor_si256(scores, _mm256_or_si256(_mm256_srai_epi32::<31>(scores), top));
    let distances = _mm256_or_si256(distances, _mm256_castpd_si256(is_empty));
    // SAFETY: four candidates are 32 bytes, each with its distance in the upper half.
    unsafe {
        let four = four.as_mut_ptr().cast();
        let measured = _mm256_blend_epi32::<0b1010_1010>(_mm256_loadu_si256(four), distances);
        _mm256_storeu_si256(four, measured);
    }
    let bound = _mm256_set1_epi32(bound.0.cast_signed() ^ i32::MIN);
    let is_nearer = _mm256_cmpgt_epi32(bound, _mm256_xor_si256(distances, top));
    _mm256_movemask_pd(_mm256_castsi256_pd(is_nearer)).cast_unsigned()
}

/// The last two words of one line, and then those of another.
#[inline]
#[target_feature(enable = "avx2")]
fn last_words(low: &Line, high: &Line) -> __m128 {
    let vector;
    // SAFETY: each instruction reads the last 8 of a line's 64 bytes.
    unsafe {
        asm!(
            "vmovsd {vector}, qword ptr [{low} + 56]",
            "vmovhps {vector}, {vector}, qword ptr [{high} + 56]",
            vector = out(xmm_reg) vector,
            low = in(reg) low.as_ptr(),
            high = in(reg) high.as_ptr(),
            options(pure, readonly, nostack, preserves_flags),
        );
    }
    vector
}

/// The dot products of a query with four codes.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn code_dots<const PER_BYTE: usize>(
    query: &[[[i8; 64]; PER_BYTE]],
    codes: [&[Line]; 4],
    next: [*const Line; 4],
) -> [i32; 4] {
    let mut sums = [_mm256_setzero_si256(); 4];
    for (block, runs) in query.iter().enumerate() {
        for ((sum, code), next) in sums.iter_mut().zip(codes).zip(next) {
            prefetch_line(next.wrapping_add(block));
            let mut pairs = [_mm256_setzero_si256(); 2];
            for (half, pairs) in pairs.iter_mut().enumerate() {
                let bytes = load!("vmovdqu", code[block][half * 8..], 8);
                for (number, run) in runs.iter().enumerate() {
                    // SAFETY: a run has 64 bytes, so 32 remain from either half's start.
                    let asked = unsafe { _mm256_loadu_si256(run[half * 32..].as_ptr().cast()) };
                    let (shift, mask) = shift_and_mask(PER_BYTE, number);
                    let shifted = _mm256_srl_epi16(bytes, _mm_cvtsi32_si128(shift as i32));
                    let levels = _mm256_and_si256(shifted, _mm256_set1_epi8(mask.cast_signed()));
                    *pairs = _mm256_add_epi16(*pairs, _mm256_maddubs_epi16(levels, asked));
                }
            }
            let widen = |pairs| _mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
            let line = match PER_BYTE {
                // Each half nearly fills 16 bits.
                1 => _mm256_add_epi32(widen(pairs[0]), widen(pairs[1])),
                _ => widen(_mm256_add_epi16(pairs[0], pairs[1])),
            };
            *sum = _mm256_add_epi32(*sum, line);
        }
    }
    totals(sums)
}

/// The sum of each vector's lanes.
#[inline]
#[target_feature(enable = "avx2")]
fn totals([a, b, c, d]: [__m256i; 4]) -> [i32; 4] {
    let halves = _mm256_hadd_epi32(_mm256_hadd_epi32(a, b), _mm256_hadd_epi32(c, d));
    cast(_mm_add_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256::<1>(halves)))
}

#[target_feature(enable = "avx2,fma,f16c")]
pub(super) fn compare<const DOT: bool>(query: &[f32], stored: Stored<'_>) -> f32 {
    let offset = _mm256_set1_ps(stored.offset);
    match stored.element {
        Element::F32 => compare_with::<DOT, 8>(query, stored, |words| {
            _mm256_castsi256_ps(load!("vmovdqu", words, 8))
        }),
        Element::F16 => compare_with::<DOT, 4>(query, stored, |words| {
            _mm256_castsi256_ps(load!("vcvtph2ps", words, 4))
        }),
        Element::Bf16 => compare_with::<DOT, 4>(query, stored, |words| {
            _mm256_castsi256_ps(_mm256_slli_epi32::<16>(load!("vpmovzxwd", words, 4)))
        }),
        Element::U8 => compare_with::<DOT, 2>(query, stored, |words| {
            _mm256_add_ps(_mm256_cvtepi32_ps(load!("vpmovzxbd", words, 2)), offset)
        }),
    }
}

/// The dot product or squared distance of a query and a row, whose `WORDS` words at a time `widen`
/// turns into eight elements.
#[inline]
#[target_feature(enable = "avx2,fma,f16c")]
fn compare_with<const DOT: bool, const WORDS: usize>(
    query: &[f32],
    stored: Stored<'_>,
    widen: impl Fn(&[Word; WORDS]) -> __m256,
) -> f32 {
    let gain = _mm256_set1_ps(stored.gain);
    let add = |sum, asked: &[f32; 8], words| {
        // SAFETY: `asked` is eight floats.
        let asked = unsafe { _mm256_loadu_ps(asked.as_ptr()) };
        let held = _mm256_mul_ps(gain, widen(words));
        let distance = _mm256_sub_ps(asked, held);
        if DOT {
            _mm256_fmadd_ps(asked, held, sum)
        } else {
            _mm256_fmadd_ps(distance, distance, sum)
        }
    };
    let (eights, tail) = query.as_chunks::<8>();
    let (words, tail_words) = stored.words.split_at(eights.len() * WORDS);
    let (asked, asked_rest) = eights.as_chunks::<4>();
    let (held, held_rest) = words.as_chunks::<WORDS>().0.as_chunks::<4>();

    let mut sums = [_mm256_setzero_ps(); 4];
    for (asked, held) in asked.iter().zip(held) {
        for i in 0..4 {
            sums[i] = add(sums[i], &asked[i], &held[i]);
        }
    }
    let mut sum = _mm256_add_ps(_mm256_add_ps(sums[0], sums[1]), _mm256_add_ps(sums[2], sums[3]));
    for (asked, held) in asked_rest.iter().zip(held_rest) {
        sum = add(sum, asked, held);
    }
    let four = _mm_add_ps(_mm256_castps256_ps128(sum), _mm256_extractf128_ps::<1>(sum));
    let two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    let total = _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
    if tail.is_empty() {
        return total;
    }
    total + portable::compare::<DOT>(tail, Stored { words: tail_words, ..stored })
}
