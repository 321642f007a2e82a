//! The nearest nodes that a walk has seen, in one sorted array.

use std::hint::select_unpredictable;

use super::node::{Gap, Near, Node};
use crate::Kernels;

const EXPANDED: u64 = 1;
/// It counts as expanded, and its gap is [`Gap::EMPTY`].
const VACANT: u64 = u64::MAX;

/// The most copies of one vector in a beam, unless they are wanted as results.
pub(super) const COPIES: usize = 3;

/// How many turns ahead a node counts as about to be expanded.
const SOON: usize = 4;

#[derive(Default)]
pub(super) struct Beam {
    /// From the top bit down, an entry is the gap, the node, and whether it was expanded.
    blocks: Vec<[u64; 8]>,
    /// Entries from here on have fallen out.
    capacity: usize,
    /// The most copies of one vector that it holds. More would crowd out every way onward.
    copies: usize,
    /// The least gap of a copy that was refused.
    refused: Gap,
    /// Every entry before this was expanded.
    cursor: usize,
}

impl Beam {
    /// Neither number may be zero.
    pub(super) fn reset(&mut self, capacity: usize, copies: usize) {
        self.blocks.clear();
        self.blocks.resize(capacity.div_ceil(8), [VACANT; 8]);
        (self.capacity, self.copies, self.cursor) = (capacity, copies, 0);
        self.refused = Gap::EMPTY;
    }

    /// Makes every node expandable again, for the next layer.
    #[inline(always)]
    pub(super) fn rewind(&mut self) {
        for entry in self.blocks.as_flattened_mut() {
            *entry &= !u64::from(*entry != VACANT);
        }
        self.cursor = 0;
    }

    /// The gap that a node must beat to be among the first `width`.
    #[inline(always)]
    pub(super) fn bound(&self, width: usize) -> Gap {
        unpack(self.blocks.as_flattened()[width - 1]).gap
    }

    /// The gap that a node must beat to get in.
    #[inline(always)]
    pub(super) fn threshold(&self) -> Gap {
        self.bound(self.capacity)
    }

    /// Whether a copy was refused that belongs among the first `count`.
    pub(super) fn lacks_copies(&self, count: usize) -> bool {
        self.refused < self.bound(count)
    }

    /// Adds a node after any at the same gap, unless it is too far or a copy too many. Returns
    /// whether its turn is about to come.
    #[inline(always)]
    pub(super) fn insert(
        &mut self,
        kernels: Kernels,
        near: Near,
        is_copy_of: impl FnOnce(Node) -> bool,
    ) -> bool {
        let gap = u64::from(near.gap.0) << 32;
        let place = kernels.count_up_to(&self.blocks, gap | u64::from(u32::MAX));
        let entries = self.blocks.as_flattened();
        let tied = place.saturating_sub(self.copies);
        if unpack(entries[tied]).gap == near.gap
            && place >= self.copies
            && is_copy_of(unpack(entries[place - 1]).node)
        {
            self.refused = self.refused.min(near.gap);
            return false;
        }
        if place < entries.len() {
            kernels.insert(&mut self.blocks, place, gap | u64::from(near.node.0) << 1);
            self.cursor = self.cursor.min(place);
        }
        place < self.cursor + SOON
    }

    pub(super) fn retain(&mut self, mut keep: impl FnMut(Near) -> bool) {
        let entries = self.blocks.as_flattened_mut();
        let mut kept = 0;
        for place in 0..self.capacity {
            if entries[place] != VACANT && keep(unpack(entries[place])) {
                entries[kept] = entries[place];
                kept += 1;
            }
        }
        entries[kept..].fill(VACANT);
        self.cursor = 0;
    }

    /// The nearest node among the first `width` that is not yet expanded.
    #[inline(always)]
    pub(super) fn peek(&mut self, width: usize) -> Option<Near> {
        let entries = &self.blocks.as_flattened()[..width];
        while entries.get(self.cursor)? & EXPANDED != 0 {
            self.cursor += 1;
        }
        Some(unpack(entries[self.cursor]))
    }

    /// The nodes whose turns come next, as far as a glance shows.
    #[inline(always)]
    pub(super) fn upcoming(&self) -> impl Iterator<Item = Node> {
        let entries = self.blocks.as_flattened()[self.cursor..].iter().take(SOON - 1);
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

    /// Nearest first.
    pub(super) fn iter(&self) -> impl Iterator<Item = Near> {
        self.filled().iter().map(|entry| unpack(*entry))
    }

    /// The node at a place, or the last if there are fewer.
    pub(super) fn around(&self, place: usize) -> Option<Near> {
        let filled = self.filled();
        filled.get(place).or(filled.last()).map(|entry| unpack(*entry))
    }

    fn filled(&self) -> &[u64] {
        let entries = &self.blocks.as_flattened()[..self.capacity];
        &entries[..entries.partition_point(|entry| *entry != VACANT)]
    }
}

#[inline(always)]
fn unpack(entry: u64) -> Near {
    Near { gap: Gap((entry >> 32) as u32), node: Node(entry as u32 >> 1) }
}
