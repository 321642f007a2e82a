//! Rows of atomic words.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

/// The unit of all storage that is read while it is written.
pub(crate) type Word = AtomicU32;

/// Words in a cache line, which is also a block of a code.
pub(crate) const LINE: usize = 16;

#[inline]
pub(crate) fn float(word: &Word) -> f32 {
    f32::from_bits(word.load(Relaxed))
}

pub(crate) fn copy(from: &[Word], to: &[Word]) {
    to.iter().zip(from).for_each(|(to, from)| to.store(from.load(Relaxed), Relaxed));
}

pub(crate) fn equal(left: &[Word], right: &[Word]) -> bool {
    left.iter().zip(right).all(|(left, right)| left.load(Relaxed) == right.load(Relaxed))
}

/// Starts bringing a row into the cache.
#[inline]
pub(crate) fn prefetch(row: &[Word]) {
    prefetch_lines(row);
    row.last().into_iter().for_each(prefetch_word);
}

/// Like [`prefetch`], for a row that starts where a cache line does.
#[inline]
pub(crate) fn prefetch_lines(row: &[Word]) {
    row.chunks(LINE).for_each(|line| prefetch_word(&line[0]));
}

#[inline]
pub(crate) fn prefetch_word(word: &Word) {
    let address = word.as_ptr();
    // SAFETY: a prefetch changes nothing but the cache, and every x86-64 CPU has it.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(address.cast());
    }
    // SAFETY: a prefetch changes nothing but the cache.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl1keep, [{}]", in(reg) address, options(nostack, readonly, preserves_flags));
    }
    _ = address;
}
