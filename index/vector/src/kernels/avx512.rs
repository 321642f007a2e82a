//! Kernels for AVX-512 with VNNI, whose `vpdpbusd` multiplies and sums 64 bytes at once.

use std::arch::asm;
use std::arch::x86_64::*;

use bytemuck::cast;

use super::{Line, prefetch_line, shift_and_mask};

/// Up to this many blocks of keys, rewriting them all is quicker than mispredicting how many need it.
const FEW_BLOCKS: usize = 10;

pub(super) fn detected() -> bool {
    is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512vl")
        && is_x86_feature_detected!("avx512dq")
        && is_x86_feature_detected!("avx512vnni")
}

#[target_feature(enable = "avx512f,avx512bw,avx512vl,avx512dq,avx512vnni")]
#[target_feature(enable = "avx2,fma,f16c,popcnt,lzcnt,bmi1,bmi2")]
pub(super) fn run<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// Moves the keys up from the end, eight at a time, until it comes to the key's place.
#[inline]
#[target_feature(enable = "avx512f,popcnt")]
pub(super) fn insert(sorted: &mut [[u64; 8]], key: u64) -> usize {
    let wide = _mm512_set1_epi64(key.cast_signed());
    if sorted.len() <= FEW_BLOCKS {
        let (mut before, mut position) = (wide, 0);
        for block in sorted {
            let keys = cast(*block);
            let later = _mm512_max_epu64(_mm512_alignr_epi64::<7>(keys, before), wide);
            *block = cast(_mm512_min_epu64(keys, later));
            position += _mm512_cmple_epu64_mask(keys, wide).count_ones() as usize;
            before = keys;
        }
        return position;
    }
    let mut at = sorted.len() - 1;
    let mut keys: __m512i = cast(sorted[at]);
    while at > 0 && sorted[at - 1][7] > key {
        let before = cast(sorted[at - 1]);
        sorted[at] = cast(_mm512_alignr_epi64::<7>(keys, before));
        (at, keys) = (at - 1, before);
    }
    let later = _mm512_max_epu64(_mm512_alignr_epi64::<7>(keys, wide), wide);
    sorted[at] = cast(_mm512_min_epu64(keys, later));
    8 * at + _mm512_cmple_epu64_mask(keys, wide).count_ones() as usize
}

#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512vnni")]
pub(super) fn code_dots<const PER_BYTE: usize>(
    query: &[[[i8; 64]; PER_BYTE]],
    codes: [&[Line]; 4],
    next: [*const Line; 4],
) -> [i32; 4] {
    let mut sums = [_mm512_setzero_si512(); 4];
    for (line, runs) in query.iter().enumerate() {
        for ((sum, code), next) in sums.iter_mut().zip(codes).zip(next) {
            prefetch_line(next.wrapping_add(line));
            let bytes = load(&code[line]);
            for (number, run) in runs.iter().enumerate() {
                let (shift, mask) = shift_and_mask(PER_BYTE, number);
                let shifted = _mm512_srl_epi16(bytes, _mm_cvtsi32_si128(shift as i32));
                let levels = _mm512_and_si512(shifted, _mm512_set1_epi8(mask.cast_signed()));
                *sum = _mm512_dpbusd_epi32(*sum, levels, cast(*run));
            }
        }
    }
    let pair = |a, b| _mm512_add_epi32(_mm512_unpacklo_epi32(a, b), _mm512_unpackhi_epi32(a, b));
    let (low, high) = (pair(sums[0], sums[1]), pair(sums[2], sums[3]));
    let all = _mm512_add_epi32(_mm512_unpacklo_epi64(low, high), _mm512_unpackhi_epi64(low, high));
    let [low, high]: [__m256i; 2] = cast(all);
    let [low, high]: [__m128i; 2] = cast(_mm256_add_epi32(low, high));
    cast(_mm_add_epi32(low, high))
}

/// Loads a block in assembly, since Rust has no atomic vector load and a plain one may not race
/// with a store.
#[inline]
#[target_feature(enable = "avx512f")]
fn load(block: &Line) -> __m512i {
    let vector;
    // SAFETY: the instruction reads the block's 64 bytes, and needs no alignment.
    unsafe {
        asm!(
            "vmovdqu64 {}, [{}]",
            out(zmm_reg) vector,
            in(reg) block.as_ptr(),
            options(pure, readonly, nostack, preserves_flags),
        );
    }
    vector
}
