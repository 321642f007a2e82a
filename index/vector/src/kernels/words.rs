//! Rows of atomic words.

use std::sync::atomic::Ordering::Relaxed;

use crate::sync::AtomicU32;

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
    row.iter().step_by(LINE).for_each(prefetch_word);
    row.last().into_iter().for_each(prefetch_word);
}

/// Starts bringing a row of whole cache lines into the cache.
#[inline]
pub(crate) fn prefetch_lines(row: &[Word]) {
    row.as_chunks::<LINE>().0.iter().for_each(|line| prefetch_word(&line[0]));
}

/// Starts bringing a word's line into the second-level cache, which can wait for more lines at once
/// than the first.
#[inline]
pub(crate) fn prefetch_word(word: &Word) {
    let address = std::ptr::from_ref(word);
    // SAFETY: a prefetch changes nothing but the cache, and every x86-64 CPU has it.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(address.cast());
    }
    // SAFETY: a prefetch changes nothing but the cache.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        std::arch::asm!("prfm pldl2keep, [{}]", in(reg) address, options(nostack, readonly));
    }
    _ = address;
}
