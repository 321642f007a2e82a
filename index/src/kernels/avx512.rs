//! The code kernel for AVX-512 with VNNI, whose `vpdpbusd` multiplies and sums 64 bytes at once.

use std::arch::asm;
use std::arch::x86_64::*;

use super::{LINE, Word, avx2, top_level};

pub(super) fn detected() -> bool {
    is_x86_feature_detected!("avx512f")
        && is_x86_feature_detected!("avx512bw")
        && is_x86_feature_detected!("avx512vnni")
}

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

/// In assembly for the reason that [`avx2`] gives.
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
