//! Rows of atomic words.

use std::sync::atomic::Ordering::Relaxed;

use crate::sync::AtomicU32;

/// The unit of all storage that is read while it is written.
pub(crate) type Word = AtomicU32;

/// Words in a cache line, which is also a block of a code.
pub(crate) const LINE: usize = 16;

pub(crate) type Line = [Word; LINE];

#[inline]
pub(crate) fn float(word: &Word) -> f32 {
    f32::from_bits(word.load(Relaxed))
}

#[inline(always)]
pub(crate) fn load_line(line: &Line) -> [u32; LINE] {
    std::array::from_fn(|i| line[i].load(Relaxed))
}

pub(crate) fn copy(from: &[Word], to: &[Word]) {
    to.iter().zip(from).for_each(|(to, from)| to.store(from.load(Relaxed), Relaxed));
}

pub(crate) fn equal(left: &[Word], right: &[Word]) -> bool {
    left.iter().zip(right).all(|(left, right)| left.load(Relaxed) == right.load(Relaxed))
}

/// Starts bringing a row into the cache.
#[inline(always)]
pub(crate) fn prefetch(row: &[Word]) {
    // Most rows are of links, and this much covers those without a loop.
    let (head, rest) = row.split_at(row.len().min(2 * LINE));
    [head.first(), head.get(LINE), row.last()].into_iter().flatten().for_each(prefetch_word);
    if !rest.is_empty() {
        prefetch_long(rest);
    }
}

#[inline(never)]
fn prefetch_long(row: &[Word]) {
    row.iter().step_by(LINE).for_each(prefetch_word);
}

/// Starts bringing a word's line into the second-level cache, which can wait for more lines at once
/// than the first.
#[inline(always)]
fn prefetch_word(word: &Word) {
    prefetch_into::<2>(word);
}

/// Starts bringing a line into the first-level cache, for a kernel that will read it in a moment.
#[inline(always)]
pub(super) fn prefetch_line(line: &Line) {
    prefetch_into::<1>(&line[0]);
}

#[inline(always)]
fn prefetch_into<const LEVEL: u8>(word: &Word) {
    let address = std::ptr::from_ref(word);
    // SAFETY: a prefetch changes nothing but the cache, and every x86-64 CPU has it.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _MM_HINT_T1, _mm_prefetch};
        match LEVEL {
            1 => _mm_prefetch::<_MM_HINT_T0>(address.cast()),
            _ => _mm_prefetch::<_MM_HINT_T1>(address.cast()),
        }
    }
    // SAFETY: a prefetch changes nothing but the cache.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl{}keep, [{}]", const LEVEL, in(reg) address, options(nostack, readonly));
    }
    _ = address;
}
