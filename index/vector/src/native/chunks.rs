//! Rows of words that grow without moving, so that growth never stops a search.
//!
//! Each chunk is twice the one before. Large ones come from the system untouched, and take up
//! memory only as their rows are written.

#![expect(unsafe_code, reason = "rows are found through raw pointers")]

use std::alloc::{self, Layout};
use std::path::Path;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::{ptr, slice};

use parking_lot::Mutex;

use super::mapped;
use crate::IndexError;
use crate::kernels::{self, LINE, Word};

/// Rows in the first chunk.
const FIRST: usize = 8;
const LARGEST: usize = 1 << (usize::BITS - 1);
const HUGE_PAGE: usize = 2 << 20;

/// Chunks of fewer bytes stay in memory. A process may have only so many maps, and a local index
/// has a graph for each large partition.
const SMALLEST_FILE: usize = 256 << 10;

/// A growing array of rows, each of which starts as zeros.
pub(super) struct Chunks {
    /// Words in a row.
    width: usize,
    /// Chunk `n` has `LARGEST >> n` rows. It is null until it is allocated, and then never changes.
    starts: [AtomicPtr<Word>; usize::BITS as usize],
    owned: Mutex<Vec<Backing>>,
    folder: Option<&'static Path>,
}

impl Chunks {
    pub(super) fn new(width: usize) -> Self {
        let starts = [const { AtomicPtr::new(ptr::null_mut()) }; _];
        Self { width, starts, owned: Mutex::default(), folder: None }
    }

    /// Keeps all but the small chunks in files in `folder`, if there is one.
    pub(super) fn in_folder(self, folder: Option<&'static Path>) -> Self {
        Self { folder, ..self }
    }

    pub(super) fn is_on_disk(&self) -> bool {
        self.folder.is_some()
    }

    /// How many rows to prefetch ahead of the one being read: about 4 KB of them from memory, and
    /// enough to keep a disk busy.
    pub(super) fn lookahead(&self) -> usize {
        if self.is_on_disk() { 32 } else { (1024 / self.width).clamp(2, 32) }
    }

    /// Starts bringing a row nearer, from memory or from its file.
    #[inline]
    pub(super) fn prefetch(&self, row: usize) {
        if self.is_on_disk() {
            mapped::request(self.row(row));
        }
        kernels::prefetch(self.row(row));
    }

    /// Makes every row up to and including this one exist.
    pub(super) fn reserve(&self, row: usize) -> Result<(), IndexError> {
        let last = locate(row).0;
        if !self.starts[last].load(Acquire).is_null() {
            return Ok(());
        }
        let mut owned = self.owned.lock();
        for chunk in (last..=locate(0).0 - owned.len()).rev() {
            let bytes = (self.width * size_of::<Word>()).saturating_mul(LARGEST >> chunk);
            let (backing, start) = self.allocate(bytes)?;
            owned.push(backing);
            self.starts[chunk].store(start, Release);
        }
        Ok(())
    }

    fn allocate(&self, bytes: usize) -> Result<(Backing, *mut Word), IndexError> {
        if let Some(folder) = self.folder.filter(|_| bytes >= SMALLEST_FILE) {
            let failed =
                |error: std::io::Error| IndexError::OutOfDisk { bytes, cause: error.kind() };
            let mut map = mapped::zeroed(folder, bytes).map_err(failed)?;
            let start = map.as_mut_ptr().cast();
            return Ok((Backing::File(map), start));
        }
        let (block, start) = Allocation::zeroed(bytes).ok_or(IndexError::OutOfMemory { bytes })?;
        Ok((Backing::Memory(block), start))
    }

    /// A row's words.
    ///
    /// # Panics
    /// If the row was never reserved.
    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> &[Word] {
        #[cfg(test)]
        super::release_tests::note_read(self.is_on_disk());
        let (chunk, offset) = locate(row);
        let start = self.starts[chunk].load(Acquire);
        assert!(!start.is_null(), "a row was read before it was reserved");
        // SAFETY: the chunk has `LARGEST >> chunk` rows of initialised words, which is more than
        // `offset`, and lives as long as `self`. Atomic words may be shared.
        unsafe { slice::from_raw_parts(start.add(offset * self.width), self.width) }
    }
}

/// A row's chunk, and its position there.
///
/// Chunks are numbered from the largest, because a logarithm compiles to `bsr`, which is microcoded
/// on AMD processors before Zen 4. A walk comes here four times for each node.
#[inline]
fn locate(row: usize) -> (usize, usize) {
    let position = row.wrapping_add(FIRST);
    let chunk = (position | FIRST).leading_zeros() as usize;
    (chunk, position & ((LARGEST - 1) >> chunk))
}

#[expect(dead_code, reason = "each is held only to be freed")]
enum Backing {
    Memory(Allocation),
    File(memmap2::MmapMut),
}

struct Allocation {
    /// Atomic only so that it may cross threads.
    block: AtomicPtr<u8>,
    layout: Layout,
}

impl Allocation {
    /// Allocates zeroed memory. Also returns an aligned address in it with `bytes` after it.
    fn zeroed(bytes: usize) -> Option<(Self, *mut Word)> {
        // A walk touches a new page with nearly every node, and is a quarter quicker on huge ones.
        let huge = bytes >= HUGE_PAGE / 2;
        let bytes = if huge { bytes.checked_next_multiple_of(HUGE_PAGE)? } else { bytes };
        let alignment = if huge { HUGE_PAGE } else { LINE * size_of::<Word>() };
        // Asked for a large alignment, the allocator would write all the zeros itself.
        let layout = Layout::from_size_align(bytes.checked_add(alignment)?, 1).ok()?;
        // SAFETY: the layout's size is not zero.
        let block = unsafe { alloc::alloc_zeroed(layout) };
        if block.is_null() {
            return None;
        }
        let start = block.map_addr(|address| address.next_multiple_of(alignment));
        #[cfg(target_os = "linux")]
        if huge {
            // SAFETY: the range is within the block, and this advice changes no contents. If it
            // is refused, the chunk has small pages.
            unsafe { libc::madvise(start.cast(), bytes, libc::MADV_HUGEPAGE) };
        }
        Some((Self { block: AtomicPtr::new(block), layout }, start.cast()))
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        // SAFETY: `zeroed` got the block with this layout, and no row outlives its `Chunks`.
        unsafe { alloc::dealloc(*self.block.get_mut(), self.layout) };
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::Ordering::Relaxed;

    use super::*;

    #[test]
    fn rows_start_as_zeros_and_never_move_or_overlap() {
        let chunks = Chunks::new(LINE);
        let mut addresses = Vec::new();
        for row in 0..200_000 {
            chunks.reserve(row).unwrap();
            assert!(chunks.row(row).iter().all(|word| word.swap(1, Relaxed) == 0));
            addresses.push(chunks.row(row).as_ptr());
        }
        for (row, address) in addresses.into_iter().enumerate() {
            assert_eq!((chunks.row(row).as_ptr(), address.addr() % 64), (address, 0));
        }
    }

    #[test]
    fn a_chunk_too_large_to_allocate_is_an_error() {
        assert!(matches!(Chunks::new(1 << 58).reserve(0), Err(IndexError::OutOfMemory { .. })));
    }
}
