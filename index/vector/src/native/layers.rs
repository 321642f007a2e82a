//! The links of every layer.
//!
//! A node's links are a fixed row of words, in which a zero is unused. A link never moves within
//! its row, so a search reads rows without a lock and misses no link that stays.
//!
//! A link is released when it is made, so whoever acquires it finds the rows of its node. A walk need
//! not acquire any: it ignores the nodes that are newer than the bound which it acquired at its start.

use std::array;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use super::chunks::{Chunks, View};
use super::locks::Locks;
use crate::IndexError;
use crate::kernels::Word;
use crate::node::{LAYERS, Node};
use crate::sync::MutexGuard;

pub(super) struct Layers {
    rows: [Chunks; LAYERS],
    locks: Locks,
}

impl Layers {
    pub(super) fn new(connections: usize) -> Self {
        let rows = array::from_fn(|layer| Chunks::new(Self::max_degree(connections, layer)));
        Self { rows, locks: Locks::new() }
    }

    /// The most links that a node has in a layer.
    pub(super) fn max_degree(connections: usize, layer: usize) -> usize {
        connections.max(2) * if layer == 0 { 2 } else { 1 }
    }

    pub(super) fn reserve(&self, node: Node) -> Result<(), IndexError> {
        (0..LAYERS).try_for_each(|layer| self.rows[layer].reserve(node.row_in(layer)))
    }

    /// The resident memory, if the nodes up to `last` have been written.
    pub(super) fn memory_bytes(&self, last: Node) -> usize {
        (0..LAYERS).map(|layer| self.rows[layer].memory_bytes(last.row_in(layer) + 1)).sum()
    }

    #[inline(always)]
    pub(super) fn row(&self, layer: usize, node: Node) -> &[Word] {
        self.rows[layer].row(node.row_in(layer))
    }

    /// A layer's rows, by [`Node::row_in`].
    #[inline(always)]
    pub(super) fn view(&self, layer: usize) -> View<'_> {
        self.rows[layer].view()
    }

    /// A node's links in a layer. Some may lead to empty slots.
    pub(super) fn links(&self, layer: usize, node: Node) -> impl Iterator<Item = Node> {
        links_in(self.row(layer, node))
    }

    pub(super) fn has_link(&self, layer: usize, from: Node, to: Node) -> bool {
        self.links(layer, from).any(|link| link == to)
    }

    /// Locks a node's links against other changes. A thread may hold only one node's at a time.
    pub(super) fn lock(&self, layer: usize, node: Node) -> LockedLinks<'_> {
        LockedLinks { layer, node, row: self.row(layer, node), _alone: self.locks.lock(node) }
    }
}

fn links_in(row: &[Word]) -> impl Iterator<Item = Node> {
    row.iter().map(|word| Node(word.load(Acquire))).filter(|node| *node != Node::NONE)
}

/// One node's links in one layer, locked.
pub(super) struct LockedLinks<'a> {
    pub(super) layer: usize,
    pub(super) node: Node,
    row: &'a [Word],
    _alone: MutexGuard<'a, ()>,
}

impl LockedLinks<'_> {
    pub(super) fn max_degree(&self) -> usize {
        self.row.len()
    }

    pub(super) fn links(&self) -> impl Iterator<Item = Node> {
        links_in(self.row)
    }

    /// Adds a link unless it is there. Returns false if there is no room for it.
    pub(super) fn add(&self, to: Node) -> bool {
        let find = |node: Node| self.row.iter().find(|word| word.load(Relaxed) == node.0);
        find(to).or_else(|| find(Node::NONE)).map(|word| word.store(to.0, Release)).is_some()
    }

    pub(super) fn retain(&self, mut keep: impl FnMut(Node) -> bool) {
        for word in self.row {
            let node = Node(word.load(Relaxed));
            if node != Node::NONE && !keep(node) {
                word.store(Node::NONE.0, Relaxed);
            }
        }
    }
}
