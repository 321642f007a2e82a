//! Rows of words that grow without moving, so that growth never stops a search.
//!
//! Each chunk is twice the one before. Large ones are mapped, so they take up memory only as their
//! rows are written, and go straight back to the system.

#![expect(unsafe_code, reason = "rows are found through raw pointers")]

use std::path::Path;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::time::{Duration, Instant};
use std::{array, ptr, slice};

use memmap2::MmapMut;
use pilotfish_model::heap;

use super::mapped::{self, HUGE_PAGE, PAGE};
use crate::IndexError;
use crate::kernels::{self, LINE, Word};
use crate::sync::{AtomicPtr, Mutex};

/// Rows in the first chunk.
const FIRST: usize = 8;
const LARGEST: usize = 1 << (usize::BITS - 1);

/// Chunks of fewer bytes come from the heap. A process may have only so many maps, and a local
/// index has a graph for each large partition.
const SMALLEST_MAP: usize = 256 << 10;

/// Chunks of fewer rows have small pages. The huge page that an array ends in is resident however
/// little of it is used, which would more than double the memory of a small graph.
const FEWEST_ROWS_ON_HUGE_PAGES: usize = 8192;

/// Only so much of a single long row is asked for, and the processor streams the rest.
const PREFETCHED_WORDS: usize = 8 * LINE;

/// How long a failure to grow is repeated without another attempt. A file system can take as long
/// to refuse a large file as to make it.
const REFUSAL_TIME: Duration = Duration::from_millis(250);

/// A growing array of rows, each of which starts as zeros.
pub(super) struct Chunks {
    /// Words in a row.
    width: usize,
    /// Chunk `n` has `LARGEST >> n` rows. It is null until it is allocated, and then never changes.
    /// It points as many rows before the chunk as the chunk has, so a row's position needs no mask.
    starts: [AtomicPtr<Word>; usize::BITS as usize],
    owned: Mutex<Owned>,
    folder: Option<&'static Path>,
}

#[derive(Default)]
struct Owned {
    /// From the smallest chunk to the largest.
    chunks: Vec<Backing>,
    /// When the next chunk was last refused, and why.
    refused: Option<(Instant, IndexError)>,
}

impl Chunks {
    pub(super) fn new(width: usize) -> Self {
        let starts = array::from_fn(|_| AtomicPtr::new(ptr::null_mut()));
        Self { width, starts, owned: Mutex::default(), folder: None }
    }

    /// Keeps all but the small chunks in files in `folder`, if there is one.
    pub(super) fn in_folder(self, folder: Option<&'static Path>) -> Self {
        Self { folder, ..self }
    }

    pub(super) fn is_on_disk(&self) -> bool {
        self.folder.is_some()
    }

    /// Starts bringing a row nearer, from memory or from its file.
    #[inline]
    pub(super) fn prefetch(&self, row: usize) {
        if self.is_on_disk() {
            mapped::request(self.row(row));
        }
        let row = self.row(row);
        kernels::prefetch(&row[..row.len().min(PREFETCHED_WORDS)]);
    }

    /// Makes every row up to and including this one exist.
    pub(super) fn reserve(&self, row: usize) -> Result<(), IndexError> {
        let last = locate(row).0;
        if !self.starts[last].load(Acquire).is_null() {
            return Ok(());
        }
        let mut owned = self.owned.lock();
        let Owned { chunks, refused } = &mut *owned;
        for chunk in (last..=locate(0).0 - chunks.len()).rev() {
            if let Some((_, error)) = refused.as_ref().filter(|it| it.0.elapsed() < REFUSAL_TIME) {
                return Err(error.clone());
            }
            let (backing, start) = self
                .allocate(LARGEST >> chunk)
                .inspect_err(|error| *refused = Some((Instant::now(), error.clone())))?;
            chunks.push(backing);
            self.starts[chunk].store(start.wrapping_sub((LARGEST >> chunk) * self.width), Release);
        }
        Ok(())
    }

    /// Zeroed memory for a chunk, and the aligned address in it at which the rows begin.
    fn allocate(&self, rows: usize) -> Result<(Backing, *mut Word), IndexError> {
        let bytes = (self.width * size_of::<Word>()).saturating_mul(rows);
        let aligned = |start: *mut Word, to| start.map_addr(|it| it.next_multiple_of(to));
        if bytes < SMALLEST_MAP {
            let mut words: Vec<_> = (0..self.width * rows + LINE).map(|_| Word::new(0)).collect();
            let start = aligned(words.as_mut_ptr(), LINE * size_of::<Word>());
            return Ok((Backing::Heap(words), start));
        }
        if let Some(folder) = self.folder {
            let failed =
                |error: std::io::Error| IndexError::OutOfDisk { bytes, cause: error.kind() };
            let mut map = mapped::in_file(folder, bytes).map_err(failed)?;
            let start = map.as_mut_ptr().cast();
            return Ok((Backing::File(map), start));
        }
        // A walk touches a new page with nearly every node, and is a quarter quicker on huge ones.
        let is_huge = rows >= FEWEST_ROWS_ON_HUGE_PAGES && bytes >= HUGE_PAGE / 2;
        let page = if is_huge { HUGE_PAGE } else { PAGE };
        let mut map = mapped::in_memory(bytes, page).ok_or(IndexError::OutOfMemory { bytes })?;
        let start = aligned(map.as_mut_ptr().cast(), page);
        Ok((Backing::Memory { map, page }, start))
    }

    /// The resident memory, if the rows before this one have been written.
    pub(super) fn memory_bytes(&self, mut written: usize) -> usize {
        let chunks = &self.owned.lock().chunks;
        let each = chunks.iter().enumerate().map(|(number, backing)| {
            let rows = written.min(FIRST << number);
            written -= rows;
            match backing {
                Backing::Heap(words) => heap::of_vec(words),
                Backing::Memory { page, .. } => {
                    (rows * self.width * size_of::<Word>()).next_multiple_of(*page)
                }
                Backing::File(_) => 0,
            }
        });
        heap::of_vec(chunks) + each.sum::<usize>()
    }

    /// A row's words.
    ///
    /// # Panics
    /// If the row was never reserved.
    #[inline(always)]
    pub(super) fn row(&self, row: usize) -> &[Word] {
        self.view().row(row)
    }

    #[inline(always)]
    pub(super) fn view(&self) -> View<'_> {
        View { chunks: self, width: self.width }
    }
}

/// The rows, for a loop. With a copy of their width, the compiler checks it once and not for each.
#[derive(Clone, Copy)]
pub(super) struct View<'a> {
    chunks: &'a Chunks,
    width: usize,
}

impl<'a> View<'a> {
    #[inline(always)]
    pub(super) fn width(self) -> usize {
        self.width
    }

    /// The same rows, which must be so wide. Given a constant, it finds them without multiplying.
    #[inline(always)]
    pub(super) fn of_width(self, width: usize) -> Self {
        assert_eq!(width, self.width);
        Self { width, ..self }
    }

    /// Where a row is, if it was reserved. That is enough to prefetch it.
    #[inline(always)]
    pub(super) fn address(self, row: usize) -> *const [Word] {
        let (chunk, position) = locate(row);
        let start = self.chunks.starts[chunk].load(Relaxed);
        ptr::slice_from_raw_parts(start.wrapping_add(position * self.width), self.width)
    }

    /// Like [`Chunks::row`].
    #[inline(always)]
    pub(super) fn row(self, row: usize) -> &'a [Word] {
        #[cfg(test)]
        super::release_tests::note_read(self.chunks.is_on_disk());
        let (chunk, position) = locate(row);
        let start = self.chunks.starts[chunk].load(Acquire);
        assert!(!start.is_null(), "a row was read before it was reserved");
        // SAFETY: the chunk has the `LARGEST >> chunk` positions from that same number on, as
        // initialised words, and lives as long as `chunks`. Atomic words may be shared.
        unsafe { slice::from_raw_parts(start.wrapping_add(position * self.width), self.width) }
    }
}

/// A row's chunk, and its position among all. Rows are numbered in 32 bits.
///
/// Chunks are numbered from the largest, because a logarithm compiles to `bsr`, which is microcoded
/// on AMD processors before Zen 4. A walk comes here twice for each node.
#[inline(always)]
fn locate(row: usize) -> (usize, usize) {
    let position = row as u32 as usize + FIRST;
    (position.leading_zeros() as usize, position)
}

#[expect(dead_code, reason = "a map is held only to be freed")]
enum Backing {
    Heap(Vec<Word>),
    /// Each `page` bytes of it become resident together.
    Memory {
        map: MmapMut,
        page: usize,
    },
    File(MmapMut),
}

#[cfg(test)]
mod tests {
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
