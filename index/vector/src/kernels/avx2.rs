//! Kernels for AVX2 with the extensions that came with it.
//!
//! Rust has no atomic vector load, and a plain one that races with a store is undefined. So stored
//! words are loaded in assembly, which acts as a relaxed atomic load of each word.

use std::arch::asm;
use std::arch::x86_64::*;

use super::{Element, LINE, Stored, Word, portable, prefetch_word, top_level};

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

#[inline]
#[target_feature(enable = "avx2,popcnt")]
pub(super) fn count_up_to(sorted: &[[u64; 8]], bound: u64) -> usize {
    // AVX2 compares only signed numbers.
    let signed = |keys| _mm256_xor_si256(keys, _mm256_set1_epi64x(i64::MIN));
    let bound = signed(_mm256_set1_epi64x(bound.cast_signed()));
    let mut count = 8 * sorted.len();
    for block in sorted {
        for four in block.as_chunks::<4>().0 {
            // SAFETY: four keys are 32 bytes.
            let keys = unsafe { _mm256_loadu_si256(four.as_ptr().cast()) };
            let above = _mm256_castsi256_pd(_mm256_cmpgt_epi64(signed(keys), bound));
            count -= _mm256_movemask_pd(above).count_ones() as usize;
        }
    }
    count
}

#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn insert(blocks: &mut [[u64; 8]], position: usize, key: u64) {
    let (at, key) = (_mm256_set1_epi64x(position as i64), _mm256_set1_epi64x(key.cast_signed()));
    let (mut max_degree, mut before) = (_mm256_setr_epi64x(0, 1, 2, 3), key);
    for block in blocks {
        for four in block.as_chunks_mut::<4>().0 {
            // SAFETY: four keys are 32 bytes.
            let keys = unsafe { _mm256_loadu_si256(four.as_ptr().cast()) };
            let straddling = _mm256_permute2x128_si256::<0x03>(keys, before);
            let shifted = _mm256_alignr_epi8::<8>(keys, straddling);
            let moved = _mm256_blendv_epi8(keys, shifted, _mm256_cmpgt_epi64(max_degree, at));
            let done = _mm256_blendv_epi8(moved, key, _mm256_cmpeq_epi64(max_degree, at));
            // SAFETY: as above.
            unsafe { _mm256_storeu_si256(four.as_mut_ptr().cast(), done) };
            (max_degree, before) = (_mm256_add_epi64(max_degree, _mm256_set1_epi64x(4)), keys);
        }
    }
}

/// The dot products of a query with four codes. It prefetches a line of `next` for each that it
/// reads of `codes`.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn code_dots<const PER_BYTE: usize>(
    query: &[[[i8; 64]; PER_BYTE]],
    codes: [&[[Word; LINE]]; 4],
    next: [&[[Word; LINE]]; 4],
) -> [i32; 4] {
    let mask = _mm256_set1_epi8(top_level(PER_BYTE).cast_signed());
    let shift = _mm_cvtsi32_si128(8 / PER_BYTE as i32);
    let mut sums = [_mm256_setzero_si256(); 4];
    for (block, runs) in query.iter().enumerate() {
        for ((sum, code), next) in sums.iter_mut().zip(codes).zip(next) {
            prefetch_word(&next[block][0]);
            for half in 0..2 {
                let mut bytes = load!("vmovdqu", code[block][half * 8..], 8);
                let mut pairs = _mm256_setzero_si256();
                for run in runs {
                    // SAFETY: a run has 64 bytes, so 32 remain from either half's start.
                    let asked = unsafe { _mm256_loadu_si256(run[half * 32..].as_ptr().cast()) };
                    let levels = _mm256_and_si256(bytes, mask);
                    pairs = _mm256_add_epi16(pairs, _mm256_maddubs_epi16(levels, asked));
                    bytes = _mm256_srl_epi16(bytes, shift);
                }
                *sum = _mm256_add_epi32(*sum, _mm256_madd_epi16(pairs, _mm256_set1_epi16(1)));
            }
        }
    }
    totals(sums)
}

/// The sum of each vector's lanes.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) fn totals([a, b, c, d]: [__m256i; 4]) -> [i32; 4] {
    let halves = _mm256_hadd_epi32(_mm256_hadd_epi32(a, b), _mm256_hadd_epi32(c, d));
    let sums = _mm_add_epi32(_mm256_castsi256_si128(halves), _mm256_extracti128_si256::<1>(halves));
    [
        _mm_extract_epi32::<0>(sums),
        _mm_extract_epi32::<1>(sums),
        _mm_extract_epi32::<2>(sums),
        _mm_extract_epi32::<3>(sums),
    ]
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
