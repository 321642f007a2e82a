//! The stored vectors, each behind a stamp that tells a reader if it changed under them.

use std::path::Path;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::fence;

use super::chunks::Chunks;
use super::codes::Shape;
use super::locks::Locks;
use super::node::Node;
use crate::form::Form;
use crate::kernels::{self, Word};

/// A stamp's flags. The bits above them count the writes.
const FILLED: u32 = 1;
const WRITING: u32 = 2;

pub(super) struct Vectors {
    /// A stamp, and then a row as [`Form`] lays it out.
    pub(super) rows: Chunks,
    locks: Locks,
}

impl Vectors {
    pub(super) fn new(form: &Form) -> Self {
        Self { rows: Chunks::new(1 + form.words()).in_folder(folder(form)), locks: Locks::new() }
    }

    /// The words of memory that a row takes.
    pub(super) fn resident_words(form: &Form) -> usize {
        if folder(form).is_some() { 0 } else { 1 + form.words() }
    }

    /// Fills a node's row, or with `None` empties it. What `also` writes is under the same seqlock,
    /// so [`read`](Self::read) sees it and the row together.
    pub(super) fn write(&self, node: Node, words: Option<&[Word]>, also: impl FnOnce()) {
        let (stamp, row) = self.split(node);
        let _writing = self.locks.lock(node);
        let before = stamp.load(Relaxed);
        stamp.store(before | WRITING, Relaxed);
        fence(Release);
        kernels::copy(words.unwrap_or_default(), row);
        also();
        let writes = (before | FILLED | WRITING).wrapping_add(1);
        stamp.store(writes | u32::from(words.is_some()), Release);
    }

    /// What `look` makes of a whole vector, if the node has one. It may be called twice.
    #[inline]
    pub(super) fn read<T>(&self, node: Node, mut look: impl FnMut(&[Word]) -> T) -> Option<T> {
        let (stamp, row) = self.split(node);
        let before = stamp.load(Acquire);
        let seen = (before & FILLED != 0).then(|| look(row));
        fence(Acquire);
        if before & WRITING == 0 && stamp.load(Relaxed) == before {
            return seen;
        }
        let _no_writer = self.locks.lock(node);
        (stamp.load(Relaxed) & FILLED != 0).then(|| look(row))
    }

    /// A node's row if it is filled, even in the middle of a write.
    #[inline]
    pub(super) fn glance(&self, node: Node) -> Option<&[Word]> {
        let (stamp, row) = self.split(node);
        (stamp.load(Relaxed) & FILLED != 0).then_some(row)
    }

    #[inline]
    pub(super) fn prefetch(&self, node: Node) {
        self.rows.prefetch(node.row());
    }

    #[inline]
    pub(super) fn split(&self, node: Node) -> (&Word, &[Word]) {
        let row = self.rows.row(node.row());
        (&row[0], &row[1..])
    }
}

/// Vectors too small to have codes are read by every step of a walk, so they stay in memory.
fn folder(form: &Form) -> Option<&'static Path> {
    form.folder.filter(|_| Shape::of(form).is_some())
}
