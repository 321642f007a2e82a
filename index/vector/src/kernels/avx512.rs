//! Kernels for AVX-512 with VNNI, whose `vpdpbusd` multiplies and sums 64 bytes at once.

use std::arch::asm;
use std::arch::x86_64::*;

use super::{LINE, Word, avx2, top_level};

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

#[inline]
#[target_feature(enable = "avx512f,popcnt")]
pub(super) fn count_up_to(sorted: &[[u64; 8]], bound: u64) -> usize {
    let bound = _mm512_set1_epi64(bound.cast_signed());
    let mut count = 0;
    for block in sorted {
        // SAFETY: a block is 64 bytes.
        let keys = unsafe { _mm512_loadu_si512(block.as_ptr().cast()) };
        count += _mm512_cmple_epu64_mask(keys, bound).count_ones() as usize;
    }
    count
}

/// Inserts a key at a position. It rewrites every block, which is quicker than mispredicting how
/// many need it.
#[inline]
#[target_feature(enable = "avx512f")]
pub(super) fn insert(blocks: &mut [[u64; 8]], position: usize, key: u64) {
    let (position, key) =
        (_mm512_set1_epi64(position as i64), _mm512_set1_epi64(key.cast_signed()));
    let (mut max_degree, mut before) = (_mm512_setr_epi64(0, 1, 2, 3, 4, 5, 6, 7), key);
    for block in blocks {
        // SAFETY: a block is 64 bytes.
        let keys = unsafe { _mm512_loadu_si512(block.as_ptr().cast()) };
        let later = _mm512_cmpgt_epu64_mask(max_degree, position);
        let moved = _mm512_mask_alignr_epi64::<7>(keys, later, keys, before);
        let done = _mm512_mask_mov_epi64(moved, _mm512_cmpeq_epu64_mask(max_degree, position), key);
        // SAFETY: as above.
        unsafe { _mm512_storeu_si512(block.as_mut_ptr().cast(), done) };
        (max_degree, before) = (_mm512_add_epi64(max_degree, _mm512_set1_epi64(8)), keys);
    }
}

#[inline]
#[target_feature(enable = "avx512f,avx512bw,avx512vnni")]
pub(super) fn code_dots<const PER_BYTE: usize>(
    query: &[[[i8; 64]; PER_BYTE]],
    codes: [&[[Word; LINE]]; 4],
) -> [i32; 4] {
    let mask = _mm512_set1_epi8(top_level(PER_BYTE).cast_signed());
    let shift = _mm_cvtsi32_si128(8 / PER_BYTE as i32);
    let mut sums = [_mm512_setzero_si512(); 4];
    for (block, runs) in query.iter().enumerate() {
        for (sum, code) in sums.iter_mut().zip(codes) {
            let mut bytes = load(&code[block]);
            for run in runs {
                // SAFETY: a run is 64 bytes.
                let asked = unsafe { _mm512_loadu_si512(run.as_ptr().cast()) };
                *sum = _mm512_dpbusd_epi32(*sum, _mm512_and_si512(bytes, mask), asked);
                bytes = _mm512_srl_epi16(bytes, shift);
            }
        }
    }
    let fold =
        |sum| _mm256_add_epi32(_mm512_castsi512_si256(sum), _mm512_extracti64x4_epi64::<1>(sum));
    avx2::totals([fold(sums[0]), fold(sums[1]), fold(sums[2]), fold(sums[3])])
}

/// Loads a block in assembly, since Rust has no atomic vector load and a plain one may not race
/// with a store.
#[inline]
#[target_feature(enable = "avx512f")]
fn load(block: &[Word; LINE]) -> __m512i {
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
