//! The nearest nodes that a walk has seen, in one sorted array.

use std::hint::select_unpredictable;

use super::node::{Candidate, Distance, Node};
use crate::Kernels;

const EXPANDED: u64 = 1;
/// An unused entry. It counts as expanded, and its distance is [`Distance::EMPTY`].
const VACANT: u64 = u64::MAX;

/// The most duplicates of one vector in a beam, unless they are wanted as results.
pub(super) const MAX_DUPLICATES: usize = 3;

/// How many of the next entries count as about to be expanded, and so have their links prefetched.
const UPCOMING: usize = 4;

#[derive(Default)]
pub(super) struct Beam {
    /// From the top bit down, an entry is the distance, the node, and whether it was expanded.
    blocks: Vec<[u64; 8]>,
    /// The beam's length. Entries at or past this position have fallen out.
    capacity: usize,
    /// The most duplicates of one vector that the beam holds. More would crowd out every way
    /// onward.
    max_duplicates: usize,
    /// The least distance of a duplicate that was refused.
    refused: Distance,
    /// Every entry before this position was expanded.
    cursor: usize,
}

impl Beam {
    /// Empties the beam and sets its limits, neither of which may be zero.
    pub(super) fn reset(&mut self, capacity: usize, max_duplicates: usize) {
        self.blocks.clear();
        self.blocks.resize(capacity.div_ceil(8), [VACANT; 8]);
        (self.capacity, self.max_duplicates, self.cursor) = (capacity, max_duplicates, 0);
        self.refused = Distance::EMPTY;
    }

    /// Makes every node expandable again, for the next layer.
    #[inline(always)]
    pub(super) fn rewind(&mut self) {
        for entry in self.blocks.as_flattened_mut() {
            *entry &= !u64::from(*entry != VACANT);
        }
        self.cursor = 0;
    }

    /// The distance that a node must beat to be among the first `width`.
    #[inline(always)]
    pub(super) fn distance_at(&self, width: usize) -> Distance {
        unpack(self.blocks.as_flattened()[width - 1]).distance
    }

    /// The distance that a node must beat to get in.
    #[inline(always)]
    pub(super) fn threshold(&self) -> Distance {
        self.distance_at(self.capacity)
    }

    /// Whether a duplicate was refused that belongs among the first `count`.
    pub(super) fn lacks_duplicates(&self, count: usize) -> bool {
        self.refused < self.distance_at(count)
    }

    /// Adds a node after any at the same distance, unless it is too far or a duplicate too many.
    /// Returns whether it is about to be expanded.
    #[inline(always)]
    pub(super) fn insert(
        &mut self,
        kernels: Kernels,
        candidate: Candidate,
        is_duplicate_of: impl FnOnce(Node) -> bool,
    ) -> bool {
        let distance = u64::from(candidate.distance.0) << 32;
        let position = kernels.count_up_to(&self.blocks, distance | u64::from(u32::MAX));
        let entries = self.blocks.as_flattened();
        let tied = position.saturating_sub(self.max_duplicates);
        if unpack(entries[tied]).distance == candidate.distance
            && position >= self.max_duplicates
            && is_duplicate_of(unpack(entries[position - 1]).node)
        {
            self.refused = self.refused.min(candidate.distance);
            return false;
        }
        if position < entries.len() {
            kernels.insert(&mut self.blocks, position, distance | u64::from(candidate.node.0) << 1);
            self.cursor = self.cursor.min(position);
        }
        position < self.cursor + UPCOMING
    }

    pub(super) fn retain(&mut self, mut keep: impl FnMut(Candidate) -> bool) {
        let entries = self.blocks.as_flattened_mut();
        let mut kept = 0;
        for position in 0..self.capacity {
            if entries[position] != VACANT && keep(unpack(entries[position])) {
                entries[kept] = entries[position];
                kept += 1;
            }
        }
        entries[kept..].fill(VACANT);
        self.cursor = 0;
    }

    /// The nearest node among the first `width` that is not yet expanded.
    #[inline(always)]
    pub(super) fn peek(&mut self, width: usize) -> Option<Candidate> {
        let entries = &self.blocks.as_flattened()[..width];
        while entries.get(self.cursor)? & EXPANDED != 0 {
            self.cursor += 1;
        }
        Some(unpack(entries[self.cursor]))
    }

    /// The nodes among the next few entries that are not yet expanded, for prefetching.
    #[inline(always)]
    pub(super) fn upcoming(&self) -> impl Iterator<Item = Node> {
        let entries = self.blocks.as_flattened()[self.cursor..].iter().take(UPCOMING - 1);
        entries.map(|entry| {
            select_unpredictable(entry & EXPANDED == 0, unpack(*entry).node, Node::NONE)
        })
    }

    /// Marks what [`peek`](Self::peek) returned as expanded.
    #[inline(always)]
    pub(super) fn advance(&mut self) {
        self.blocks.as_flattened_mut()[self.cursor] |= EXPANDED;
        self.cursor += 1;
    }

    /// The beam's nodes, nearest first.
    pub(super) fn iter(&self) -> impl Iterator<Item = Candidate> {
        self.filled().iter().map(|entry| unpack(*entry))
    }

    /// The node at a position, or the last if there are fewer.
    pub(super) fn at_or_last(&self, position: usize) -> Option<Candidate> {
        let filled = self.filled();
        filled.get(position).or(filled.last()).map(|entry| unpack(*entry))
    }

    fn filled(&self) -> &[u64] {
        let entries = &self.blocks.as_flattened()[..self.capacity];
        &entries[..entries.partition_point(|entry| *entry != VACANT)]
    }
}

#[inline(always)]
fn unpack(entry: u64) -> Candidate {
    Candidate { distance: Distance((entry >> 32) as u32), node: Node(entry as u32 >> 1) }
}
