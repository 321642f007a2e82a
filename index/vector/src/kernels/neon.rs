//! Kernels for NEON with the dot product extension, whose `sdot` multiplies and sums 16 bytes at once.
//!
//! Rust has no atomic vector load, and a plain one that races with a store is undefined. So stored
//! words are loaded in assembly, by `ld1` of whole words, which acts as a relaxed atomic load of each.

use std::arch::aarch64::*;
use std::arch::{asm, is_aarch64_feature_detected};

use super::{Element, Line, Stored, Word, portable, prefetch_line, shift_and_mask};

pub(super) fn detected() -> bool {
    is_aarch64_feature_detected!("dotprod")
}

#[target_feature(enable = "neon,dotprod")]
pub(super) fn run<T>(work: impl FnOnce() -> T) -> T {
    work()
}

/// Runs instructions that read `$words`, at `{at}`, and leave a vector in `{out}`.
macro_rules! load {
    ($words:expr, $count:literal, $($instruction:literal),+) => {{
        let words: &[Word; $count] = $words;
        let vector;
        // SAFETY: the instructions read `$count` words, and need no more than a word's alignment.
        unsafe {
            asm!(
                $($instruction),+,
                out = out(vreg) vector,
                at = in(reg) words.as_ptr(),
                options(pure, readonly, nostack, preserves_flags),
            );
        }
        vector
    }};
}

/// The dot products of a query with four codes. A level is at most 127, so it can pass for signed.
#[inline]
#[target_feature(enable = "neon,dotprod")]
pub(super) fn code_dots<const PER_BYTE: usize>(
    query: &[[[i8; 64]; PER_BYTE]],
    codes: [&[Line]; 4],
    next: [*const Line; 4],
) -> [i32; 4] {
    let mut sums = [vdupq_n_s32(0); 4];
    for (block, runs) in query.iter().enumerate() {
        for (quarter, next) in next.iter().enumerate() {
            prefetch_line(next.wrapping_add(block));
            for (sum, code) in sums.iter_mut().zip(codes) {
                let words = &code[block].as_chunks().0[quarter];
                let bytes: uint8x16_t = load!(words, 4, "ld1 {{{out:v}.4s}}, [{at}]");
                for (number, run) in runs.iter().enumerate() {
                    // SAFETY: a run has 64 bytes, so 16 remain from any quarter's start.
                    let asked = unsafe { vld1q_s8(run[quarter * 16..].as_ptr()) };
                    let (shift, mask) = shift_and_mask(PER_BYTE, number);
                    let shifted = vshlq_u8(bytes, vdupq_n_s8(-(shift as i8)));
                    *sum = sdot(*sum, vandq_u8(shifted, vdupq_n_u8(mask)), asked);
                }
            }
        }
    }
    [vaddvq_s32(sums[0]), vaddvq_s32(sums[1]), vaddvq_s32(sums[2]), vaddvq_s32(sums[3])]
}

/// Its intrinsic is not stable in Rust 1.95.
#[inline]
#[target_feature(enable = "neon,dotprod")]
fn sdot(mut sums: int32x4_t, levels: uint8x16_t, asked: int8x16_t) -> int32x4_t {
    // SAFETY: the instruction touches only these registers, and this function requires its feature.
    unsafe {
        asm!(
            "sdot {:v}.4s, {:v}.16b, {:v}.16b",
            inout(vreg) sums,
            in(vreg) levels,
            in(vreg) asked,
            options(pure, nomem, nostack, preserves_flags),
        );
    }
    sums
}

#[target_feature(enable = "neon")]
pub(super) fn compare<const DOT: bool>(query: &[f32], stored: Stored<'_>) -> f32 {
    let offset = vdupq_n_f32(stored.offset);
    match stored.element {
        Element::F32 => compare_with::<DOT, 4>(query, stored, |words| {
            load!(words, 4, "ld1 {{{out:v}.4s}}, [{at}]")
        }),
        Element::F16 => compare_with::<DOT, 2>(query, stored, |words| {
            load!(words, 2, "ld1 {{{out:v}.2s}}, [{at}]", "fcvtl {out:v}.4s, {out:v}.4h")
        }),
        Element::Bf16 => compare_with::<DOT, 2>(query, stored, |words| {
            load!(words, 2, "ld1 {{{out:v}.2s}}, [{at}]", "shll {out:v}.4s, {out:v}.4h, #16")
        }),
        Element::U8 => compare_with::<DOT, 1>(query, stored, |words| {
            let bytes: uint8x8_t = load!(words, 1, "ld1r {{{out:v}.2s}}, [{at}]");
            vaddq_f32(vcvtq_f32_u32(vmovl_u16(vget_low_u16(vmovl_u8(bytes)))), offset)
        }),
    }
}

/// The dot product or squared distance of a query and a row, whose `WORDS` words at a time `widen`
/// turns into four elements.
#[inline]
#[target_feature(enable = "neon")]
fn compare_with<const DOT: bool, const WORDS: usize>(
    query: &[f32],
    stored: Stored<'_>,
    widen: impl Fn(&[Word; WORDS]) -> float32x4_t,
) -> f32 {
    let (sixteens, tail) = query.as_chunks::<16>();
    let (words, tail_words) = stored.words.split_at(sixteens.len() * 4 * WORDS);
    let mut sums = [vdupq_n_f32(0.0); 4];
    for (asked, held) in sixteens.iter().zip(words.as_chunks::<WORDS>().0.as_chunks::<4>().0) {
        for ((sum, asked), words) in sums.iter_mut().zip(asked.as_chunks::<4>().0).zip(held) {
            // SAFETY: `asked` is four floats.
            let asked = unsafe { vld1q_f32(asked.as_ptr()) };
            let held = vmulq_n_f32(widen(words), stored.gain);
            let distance = vsubq_f32(asked, held);
            let (left, right) = if DOT { (asked, held) } else { (distance, distance) };
            *sum = vfmaq_f32(*sum, left, right);
        }
    }
    let total = vaddvq_f32(vaddq_f32(vaddq_f32(sums[0], sums[1]), vaddq_f32(sums[2], sums[3])));
    if tail.is_empty() {
        return total;
    }
    total + portable::compare::<DOT>(tail, Stored { words: tail_words, ..stored })
}
