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

/// Starts bringing a row into the cache. Like every prefetch, it may be given any address.
#[inline(always)]
pub(crate) fn prefetch(row: *const [Word]) {
    // Most rows are of links or short codes, and this much covers those without a loop.
    let (first, last) = (row.cast::<Word>(), row.len().saturating_sub(1));
    prefetch_line(first);
    prefetch_line(first.wrapping_add(last));
    if row.len() > LINE && row.len() != 2 * LINE {
        prefetch_between(first, last);
    }
}

#[inline(never)]
fn prefetch_between(first: *const Word, last: usize) {
    (LINE..last).step_by(LINE).for_each(|word| prefetch_line(first.wrapping_add(word)));
}

/// Starts bringing in long rows of so many words, a line of each in turn. Memory serves many rows
/// at once faster than it streams one.
#[inline]
pub(crate) fn prefetch_across(starts: &[*const Word], words: usize) {
    for word in (0..words).step_by(LINE).chain([words - 1]) {
        starts.iter().for_each(|start| prefetch_line(start.wrapping_add(word)));
    }
}

/// Starts bringing the line of an address into the first-level cache.
#[inline(always)]
pub(super) fn prefetch_line<T>(address: *const T) {
    // SAFETY: a prefetch changes nothing but the cache, and every x86-64 CPU has it.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T0>(address.cast());
    }
    // SAFETY: a prefetch changes nothing but the cache.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly));
    }
    _ = address;
}
