//! The stored vectors, each behind a seqlock: a sequence word that tells a reader if the row
//! changed while it was read.

use std::path::Path;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::chunks::Chunks;
use super::layout::CodeLayout;
use super::locks::Locks;
use crate::format::{Storage, VectorFormat};
use crate::kernels::{self, Word};
use crate::node::{Candidate, Node};
use crate::sync::{AtomicU32, fence};

/// Set in a sequence word while the row holds a vector.
const FILLED: u32 = 1;
/// Set in a sequence word during a write. The bits above it are the clock at the last write.
const WRITING: u32 = 2;
/// How far each write advances the clock, which leaves the flags clear.
const TICK: u32 = 4;

/// So many rows are fetched together at most. Past two, they must fit a first-level cache of 32 KiB.
const MOST_FETCHED: usize = 24;
const FETCHED_WORDS: usize = 8 << 10;

/// How many rows are asked for ahead of the one being read, to keep a disk busy.
const READS_IN_FLIGHT: usize = 32;

pub(super) struct Vectors {
    /// For each node, a sequence word and then a row as [`VectorFormat`] lays it out.
    pub(super) rows: Chunks,
    locks: Locks,
    /// Counts the writes to all rows, and wraps round.
    clock: AtomicU32,
}

impl Vectors {
    pub(super) fn new(format: &VectorFormat) -> Self {
        Self {
            rows: Chunks::new(1 + format.kept_words()).in_folder(folder(format)),
            locks: Locks::new(),
            clock: AtomicU32::new(0),
        }
    }

    /// The words of memory that a row takes.
    pub(super) fn resident_words(format: &VectorFormat) -> usize {
        if folder(format).is_some() { 0 } else { 1 + format.kept_words() }
    }

    /// Fills a node's row, or with `None` empties it. What `also` writes is under the same seqlock,
    /// so [`read`](Self::read) sees it and the row together.
    pub(super) fn write(&self, node: Node, words: Option<&[Word]>, also: impl FnOnce()) {
        let (sequence, row) = self.sequence_and_row(node);
        let _writing = self.locks.lock(node);
        let before = sequence.load(Relaxed);
        sequence.store(before | WRITING, Relaxed);
        fence(Release);
        kernels::copy(words.unwrap_or_default(), row);
        also();
        let now = self.clock.fetch_add(TICK, Relaxed).wrapping_add(TICK);
        sequence.store(now | u32::from(words.is_some()), Release);
    }

    pub(super) fn clock(&self) -> u32 {
        self.clock.load(Relaxed)
    }

    /// Whether a node's row was written after the [`clock`](Self::clock) showed `start`. Once the
    /// clock has wrapped round, it may say so of a very old row too.
    pub(super) fn written_since(&self, node: Node, start: u32) -> bool {
        let written = self.sequence_and_row(node).0.load(Acquire) & !(FILLED | WRITING);
        (1..=self.clock().wrapping_sub(start)).contains(&written.wrapping_sub(start))
    }

    /// What `visit` makes of a whole vector, if the node has one. If a write overlaps the first
    /// call, `visit` is called again under the lock that writers take.
    #[inline]
    pub(super) fn read<T>(&self, node: Node, mut visit: impl FnMut(&[Word]) -> T) -> Option<T> {
        let (sequence, row) = self.sequence_and_row(node);
        let before = sequence.load(Acquire);
        let seen = (before & FILLED != 0).then(|| visit(row));
        fence(Acquire);
        if before & WRITING == 0 && sequence.load(Relaxed) == before {
            return seen;
        }
        let _no_writer = self.locks.lock(node);
        (sequence.load(Relaxed) & FILLED != 0).then(|| visit(row))
    }

    /// A node's row if it is filled, read without the seqlock: it may be half-written.
    #[inline]
    pub(super) fn read_racy(&self, node: Node) -> Option<&[Word]> {
        let (sequence, row) = self.sequence_and_row(node);
        (sequence.load(Relaxed) & FILLED != 0).then_some(row)
    }

    #[inline]
    pub(super) fn prefetch(&self, node: Node) {
        self.rows.prefetch(node.row());
    }

    /// Visits each node once its row has been asked for, together with those around it.
    #[inline]
    pub(super) fn for_each_fetched(&self, batch: &[Candidate], mut visit: impl FnMut(Node)) {
        if self.rows.is_on_disk() {
            let mut later = batch.iter().map(|it| it.node);
            later.by_ref().take(READS_IN_FLIGHT).for_each(|node| self.prefetch(node));
            for candidate in batch {
                later.next().inspect(|node| self.prefetch(*node));
                visit(candidate.node);
            }
            return;
        }
        let rows = self.rows.view();
        let most = (FETCHED_WORDS / rows.width()).clamp(2, MOST_FETCHED);
        let size = batch.len().div_ceil(batch.len().div_ceil(most).max(1)).max(1);
        for group in batch.chunks(size) {
            let mut starts = [ptr::null(); MOST_FETCHED];
            for (start, candidate) in starts.iter_mut().zip(group) {
                *start = rows.address(candidate.node.row()).cast::<Word>();
            }
            kernels::prefetch_across(&starts[..group.len()], rows.width());
            group.iter().for_each(|candidate| visit(candidate.node));
        }
    }

    #[inline]
    pub(super) fn sequence_and_row(&self, node: Node) -> (&Word, &[Word]) {
        let row = self.rows.row(node.row());
        (&row[0], &row[1..])
    }
}

/// The folder for a graph's vectors, if they go on disk. Those too small to have codes are read by
/// every step of a walk, so they stay in memory.
fn folder(format: &VectorFormat) -> Option<&'static Path> {
    let Storage::Disk { folder, .. } = format.storage else { return None };
    CodeLayout::of(format).map(|_| folder)
}
