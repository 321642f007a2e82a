//! The inner loops, once per instruction set, chosen at run time.
//!
//! Stored rows are atomic words, because a search may read one while it is being rewritten. A
//! kernel then returns a meaningless number, which its caller detects or tolerates.

#![expect(unsafe_code, reason = "SIMD needs it")]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
#[cfg(target_arch = "aarch64")]
mod neon;
mod portable;
#[cfg(test)]
mod tests;
mod words;

use std::sync::OnceLock;

use crate::IndexError;

pub(crate) use portable::widen;
pub(crate) use words::{LINE, Word, copy, equal, float, prefetch, prefetch_lines, prefetch_word};

/// Up to this many blocks of keys, touching them all beats a binary search.
#[cfg(target_arch = "x86_64")]
const FEW_BLOCKS: usize = 24;
#[cfg(target_arch = "x86_64")]
const FEW_AVX2_BLOCKS: usize = 8;

/// How a stored component is written. Components fill each word from its low end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Element {
    F32,
    F16,
    Bf16,
    U8,
}

impl Element {
    pub(crate) const fn per_word(self) -> usize {
        match self {
            Self::F32 => 1,
            Self::F16 | Self::Bf16 => 2,
            Self::U8 => 4,
        }
    }
}

/// A stored vector, whose components are `gain * (element + offset)`.
#[derive(Clone, Copy)]
pub(crate) struct Stored<'a> {
    pub(crate) element: Element,
    pub(crate) words: &'a [Word],
    pub(crate) gain: f32,
    /// Zero unless the elements are bytes.
    pub(crate) offset: f32,
}

/// How many components share a byte of a code.
///
/// A 64-byte block holds that many runs of 64 components, the first run in the lowest bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CodeWidth {
    /// Four components a byte.
    TwoBits,
    /// Two components a byte.
    FourBits,
    /// One component a byte. The eighth bit stays clear, or AVX2's 16-bit sums would saturate.
    SevenBits,
}

impl CodeWidth {
    /// Components in a byte.
    pub const fn per_byte(self) -> usize {
        match self {
            Self::TwoBits => 4,
            Self::FourBits => 2,
            Self::SevenBits => 1,
        }
    }
}

/// The greatest level of a code with `per_byte` components in a byte, and so also its mask.
pub(crate) const fn top_level(per_byte: usize) -> u8 {
    0x7f & (0xff >> (8 - 8 / per_byte))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum InstructionSet {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
    #[cfg(target_arch = "aarch64")]
    Neon,
}

/// A set of kernels. Holding one proves that this CPU can run it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kernels(InstructionSet);

impl Kernels {
    /// The set that runs everywhere.
    pub const PORTABLE: Self = Self(InstructionSet::Portable);

    /// Every set that this CPU runs, slowest first.
    pub fn available() -> Vec<Self> {
        let sets = [
            Some(InstructionSet::Portable),
            #[cfg(target_arch = "x86_64")]
            avx2::detected().then_some(InstructionSet::Avx2),
            #[cfg(target_arch = "x86_64")]
            (avx2::detected() && avx512::detected()).then_some(InstructionSet::Avx512),
            #[cfg(target_arch = "aarch64")]
            neon::detected().then_some(InstructionSet::Neon),
        ];
        sets.into_iter().flatten().map(Self).collect()
    }

    /// The set that `PILOTFISH_KERNELS` names, or else the fastest.
    pub fn chosen() -> Result<Self, IndexError> {
        static CHOSEN: OnceLock<Result<Kernels, String>> = OnceLock::new();
        let chosen = CHOSEN.get_or_init(|| {
            let asked = std::env::var_os("PILOTFISH_KERNELS").unwrap_or_default();
            let matches = |set: &Self| asked.is_empty() || asked.eq_ignore_ascii_case(set.name());
            Self::available().into_iter().rfind(matches).ok_or(asked.display().to_string())
        });
        chosen.clone().map_err(|asked| {
            let names: Vec<_> = Self::available().into_iter().map(Self::name).collect();
            IndexError::KernelsUnavailable { asked, available: names.join(", ") }
        })
    }

    /// `portable`, `avx2`, `avx512` or `neon`.
    pub fn name(self) -> &'static str {
        match self.0 {
            InstructionSet::Portable => "portable",
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => "avx2",
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => "avx512",
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => "neon",
        }
    }

    /// The dot products of a query with the levels of four codes. No query byte may be -128.
    ///
    /// # Panics
    /// If a code has fewer components than the query.
    #[inline(always)]
    pub fn code_dots(self, width: CodeWidth, query: &[i8], codes: [&[Word]; 4]) -> [i32; 4] {
        self.code_dots_before(width, query, codes, codes)
    }

    /// Whether [`code_dots_before`](Self::code_dots_before) prefetches the next codes.
    ///
    /// A Zen 3 core stalls on a burst of prefetches, and searches up to 40% faster if they are
    /// spread among the arithmetic. AVX-512's pace was tuned with bursts, on Zen 5.
    #[inline(always)]
    pub(crate) fn interleaves_prefetches(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        if self.0 == InstructionSet::Avx2 {
            return true;
        }
        false
    }

    /// The dot products of a query with the levels of four codes, for a caller that knows which
    /// codes it will want `next`.
    #[inline(always)]
    pub(crate) fn code_dots_before(
        self,
        width: CodeWidth,
        query: &[i8],
        codes: [&[Word]; 4],
        next: [&[Word]; 4],
    ) -> [i32; 4] {
        match width {
            CodeWidth::TwoBits => self.dots::<4>(query, codes, next),
            CodeWidth::FourBits => self.dots::<2>(query, codes, next),
            CodeWidth::SevenBits => self.dots::<1>(query, codes, next),
        }
    }

    #[inline(always)]
    #[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables, reason = "AVX2 reads `next`"))]
    fn dots<const PER_BYTE: usize>(
        self,
        query: &[i8],
        codes: [&[Word]; 4],
        next: [&[Word]; 4],
    ) -> [i32; 4] {
        let query = query.as_chunks::<64>().0.as_chunks::<PER_BYTE>().0;
        let codes = blocks(codes, query.len());
        match self.0 {
            InstructionSet::Portable => codes.map(|code| portable::code_dot(query, code)),
            // SAFETY: `available` made this value only after detecting the kernel's features.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => unsafe {
                avx2::code_dots(query, codes, blocks(next, query.len()))
            },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => unsafe { avx512::code_dots(query, codes) },
            // SAFETY: `available` made this value only after detecting the kernel's features.
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => unsafe { neon::code_dots(query, codes) },
        }
    }

    /// The dot product if `DOT`, or else the squared distance. Memory limits these, not
    /// arithmetic, so AVX-512 has no version of its own.
    pub(crate) fn compare<const DOT: bool>(self, query: &[f32], stored: Stored<'_>) -> f32 {
        match self.0 {
            InstructionSet::Portable => portable::compare::<DOT>(query, stored),
            // SAFETY: both other sets are made only after detecting AVX2's features.
            #[cfg(target_arch = "x86_64")]
            _ => unsafe { avx2::compare::<DOT>(query, stored) },
            // SAFETY: this set is made only on a CPU with NEON.
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => unsafe { neon::compare::<DOT>(query, stored) },
        }
    }

    /// The number of bits that differ.
    pub(crate) fn hamming(self, query: &[u32], stored: &[Word]) -> u32 {
        self.vectorised(
            #[inline(always)]
            || portable::hamming(query, stored),
        )
    }

    /// How many of the sorted keys are at most `bound`.
    #[inline(always)]
    pub(crate) fn count_up_to(self, sorted: &[[u64; 8]], bound: u64) -> usize {
        match (self.0, sorted.len()) {
            // SAFETY: `available` made this value only after detecting the kernel's features.
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Avx2, ..=FEW_AVX2_BLOCKS) => unsafe {
                avx2::count_up_to(sorted, bound)
            },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Avx512, ..=FEW_BLOCKS) => unsafe {
                avx512::count_up_to(sorted, bound)
            },
            _ => sorted.as_flattened().partition_point(|key| *key <= bound),
        }
    }

    /// Puts a key at a position, and moves those from there on up by one. The last falls off.
    #[inline(always)]
    pub(crate) fn insert(self, blocks: &mut [[u64; 8]], position: usize, key: u64) {
        match (self.0, blocks.len()) {
            // SAFETY: `available` made this value only after detecting the kernel's features.
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Avx2, ..=FEW_AVX2_BLOCKS) => unsafe {
                avx2::insert(blocks, position, key)
            },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            (InstructionSet::Avx512, ..=FEW_BLOCKS) => unsafe {
                avx512::insert(blocks, position, key)
            },
            _ => {
                let keys = blocks.as_flattened_mut();
                keys.copy_within(position..keys.len() - 1, position + 1);
                keys[position] = key;
            }
        }
    }

    /// Runs plain code, compiled for this instruction set as far as it is inlined.
    #[inline(always)]
    pub(crate) fn vectorised<T>(self, work: impl FnOnce() -> T) -> T {
        self.specialised(
            #[inline(always)]
            |_| work(),
        )
    }

    /// Runs `work` compiled for this instruction set. It gets these kernels as a constant, so that
    /// calls through them need no dispatch and can be inlined too.
    #[inline(always)]
    pub(crate) fn specialised<T>(self, work: impl FnOnce(Self) -> T) -> T {
        match self.0 {
            InstructionSet::Portable => work(Self::PORTABLE),
            // SAFETY: `available` made this value only after detecting the features.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => unsafe {
                avx2::run(
                    #[inline(always)]
                    || work(Self(InstructionSet::Avx2)),
                )
            },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => unsafe {
                avx512::run(
                    #[inline(always)]
                    || work(Self(InstructionSet::Avx512)),
                )
            },
            // SAFETY: `available` made this value only after detecting the features.
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => unsafe {
                neon::run(
                    #[inline(always)]
                    || work(Self(InstructionSet::Neon)),
                )
            },
        }
    }
}

/// The first `count` cache lines of each code.
#[inline(always)]
fn blocks(codes: [&[Word]; 4], count: usize) -> [&[[Word; LINE]]; 4] {
    let lines = |i: usize| &codes[i].as_chunks::<LINE>().0[..count];
    [lines(0), lines(1), lines(2), lines(3)]
}
