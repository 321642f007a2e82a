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
use crate::node::{Candidate, Distance};

pub(crate) use portable::widen;
use words::prefetch_line;
pub(crate) use words::{
    LINE, Line, Word, copy, equal, float, load_line, prefetch, prefetch_across,
};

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
    /// Eight components a byte.
    OneBit,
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
            Self::OneBit => 8,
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

/// How many bits too high the kernels leave the levels of a line's run. The query's bytes for that
/// run must be as many bits lower. That spares every other shift, which competes with the
/// multiplications for their port, and costs only precision that coarse codes have no use for.
pub(crate) const fn lift(per_byte: usize, run: usize) -> usize {
    if per_byte >= 4 { run % 2 * 8 / per_byte } else { 0 }
}

/// How far a line's bytes are shifted down for a run, and the mask that then leaves its levels.
const fn shift_and_mask(per_byte: usize, run: usize) -> (usize, u8) {
    (run * 8 / per_byte - lift(per_byte, run), top_level(per_byte) << lift(per_byte, run))
}

/// What turns the dot product of a query with a code into an estimated score:
/// `constant + base * (linear + square * base) + rescale * (shift - slope * dot)`, where `base` and
/// `rescale` are the code's last two words. A `rescale` of zero stands for an empty slot.
#[derive(Clone, Copy, Default)]
pub(crate) struct Coefficients {
    pub(crate) constant: f64,
    pub(crate) linear: f64,
    pub(crate) square: f64,
    pub(crate) shift: f64,
    pub(crate) slope: f64,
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

    /// The dot products of a query with the levels of four codes. Below four bits, the levels of
    /// every other run count shifted up by their own width. No query byte may be -128.
    ///
    /// # Panics
    /// If a code has fewer components than the query.
    #[inline(always)]
    pub fn code_dots(self, width: CodeWidth, query: &[i8], codes: [&[Word]; 4]) -> [i32; 4] {
        let runs = query.as_chunks().0;
        let codes = codes.map(|code| code.as_chunks().0);
        let next = codes.map(|code| code.as_ptr());
        match width {
            CodeWidth::OneBit => self.dots::<8>(runs.as_chunks().0, codes, next),
            CodeWidth::TwoBits => self.dots::<4>(runs.as_chunks().0, codes, next),
            CodeWidth::FourBits => self.dots::<2>(runs.as_chunks().0, codes, next),
            CodeWidth::SevenBits => self.dots::<1>(runs.as_chunks().0, codes, next),
        }
    }

    /// Like [`code_dots`](Self::code_dots), and it prefetches a line of `next` for each that it reads.
    /// A core stalls on a burst of prefetches, so they are spread among the arithmetic.
    #[inline(always)]
    pub(crate) fn dots<const PER_BYTE: usize>(
        self,
        query: &[[[i8; 64]; PER_BYTE]],
        codes: [&[Line]; 4],
        next: [*const Line; 4],
    ) -> [i32; 4] {
        let codes = first_lines(codes, query.len());
        match self.0 {
            InstructionSet::Portable => portable::code_dots(query, codes, next),
            // SAFETY: `available` made this value only after detecting the kernel's features.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => unsafe { avx2::code_dots(query, codes, next) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => unsafe { avx512::code_dots(query, codes, next) },
            // SAFETY: as above.
            #[cfg(target_arch = "aarch64")]
            InstructionSet::Neon => unsafe { neon::code_dots(query, codes, next) },
        }
    }

    /// Sets the distances of four nodes from their dot products and the last line of their codes.
    /// Returns a bit for each that is nearer than `bound`.
    #[inline(always)]
    pub(crate) fn distances(
        self,
        coefficients: &Coefficients,
        (dots, lines): ([i32; 4], [&Line; 4]),
        bound: Distance,
        four: &mut [Candidate; 4],
    ) -> u32 {
        match self.0 {
            // SAFETY: both sets are made only after detecting AVX2's features.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 | InstructionSet::Avx512 => unsafe {
                avx2::distances(coefficients, dots, lines, bound, four)
            },
            _ => portable::distances(coefficients, dots, lines, bound, four),
        }
    }

    /// Like [`distances`](Self::distances), but it only returns a bit for each filled slot whose
    /// score is at most `bound`.
    #[inline(always)]
    pub(crate) fn within(
        self,
        coefficients: &Coefficients,
        (dots, lines): ([i32; 4], [&Line; 4]),
        bound: f64,
    ) -> u32 {
        match self.0 {
            // SAFETY: both sets are made only after detecting AVX2's features.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 | InstructionSet::Avx512 => unsafe {
                avx2::within(coefficients, dots, lines, bound)
            },
            _ => portable::within(coefficients, dots, lines, bound),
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

    /// Puts a key among sorted ones, and returns its position. The last falls off, so it must be
    /// greater than the key.
    #[inline(always)]
    pub(crate) fn insert(self, sorted: &mut [[u64; 8]], key: u64) -> usize {
        match self.0 {
            // SAFETY: `available` made this value only after detecting the kernel's features.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 => unsafe { avx2::insert(sorted, key) },
            // SAFETY: as above.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx512 => unsafe { avx512::insert(sorted, key) },
            _ => portable::insert(sorted.as_flattened_mut(), key),
        }
    }

    /// Whether one of the words has this value.
    #[inline(always)]
    pub(crate) fn contains(self, words: &[Word], value: u32) -> bool {
        match self.0 {
            // SAFETY: both sets are made only after detecting AVX2's features.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 | InstructionSet::Avx512 => unsafe {
                avx2::contains(words, value)
            },
            _ => portable::contains(words, value),
        }
    }

    /// A bit for each key that is even.
    #[inline(always)]
    pub(crate) fn even_keys(self, keys: &[u64; 8]) -> u32 {
        match self.0 {
            // SAFETY: both sets are made only after detecting AVX2's features.
            #[cfg(target_arch = "x86_64")]
            InstructionSet::Avx2 | InstructionSet::Avx512 => unsafe { avx2::even_keys(keys) },
            _ => keys.iter().rfold(0, |mask, key| mask << 1 | !*key as u32 & 1),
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
fn first_lines(codes: [&[Line]; 4], count: usize) -> [&[Line]; 4] {
    [&codes[0][..count], &codes[1][..count], &codes[2][..count], &codes[3][..count]]
}
