//! The nearest nodes that a walk has seen, in one sorted array.

use super::node::{Gap, Near, Node};

const EXPANDED: u64 = 1;

#[derive(Default)]
pub(super) struct Beam {
    /// From the top: the gap, the node, and whether it was expanded.
    entries: Vec<u64>,
    capacity: usize,
    /// The most copies of one vector that it holds. More would crowd out every way onward.
    copies: usize,
    /// Every entry before this was expanded.
    cursor: usize,
}

impl Beam {
    /// Neither number may be zero.
    pub(super) fn reset(&mut self, capacity: usize, copies: usize) {
        self.entries.clear();
        (self.capacity, self.copies, self.cursor) = (capacity, copies, 0);
    }

    /// Makes every node expandable again, for the next layer.
    pub(super) fn rewind(&mut self) {
        self.entries.iter_mut().for_each(|entry| *entry &= !EXPANDED);
        self.cursor = 0;
    }

    /// The gap that a node must beat to be among the first `width`.
    #[inline]
    pub(super) fn bound(&self, width: usize) -> Gap {
        self.entries.get(width - 1).map_or(Gap::EMPTY, |entry| unpack(*entry).gap)
    }

    /// The gap that a node must beat to get in.
    #[inline]
    pub(super) fn threshold(&self) -> Gap {
        self.bound(self.capacity)
    }

    /// Adds a node that beats the threshold, and returns its place, unless it is a copy too many.
    #[inline]
    pub(super) fn insert(
        &mut self,
        near: Near,
        is_copy_of: impl Fn(Node) -> bool,
    ) -> Option<usize> {
        let place = self.entries.partition_point(|entry| unpack(*entry).gap <= near.gap);
        let earlier = self.entries.get(place.wrapping_sub(self.copies));
        if earlier.is_some_and(|entry| unpack(*entry).gap == near.gap)
            && is_copy_of(unpack(self.entries[place - 1]).node)
        {
            return None;
        }
        self.entries.truncate(self.capacity - 1);
        self.entries.insert(place, u64::from(near.gap.0) << 32 | u64::from(near.node.0) << 1);
        self.cursor = self.cursor.min(place);
        Some(place)
    }

    pub(super) fn retain(&mut self, mut keep: impl FnMut(Near) -> bool) {
        self.entries.retain(|entry| keep(unpack(*entry)));
        self.cursor = 0;
    }

    /// The nearest node among the first `width` that is not yet expanded.
    #[inline]
    pub(super) fn peek(&mut self, width: usize) -> Option<Near> {
        while self.cursor < width {
            match self.entries.get(self.cursor)? {
                entry if entry & EXPANDED == 0 => return Some(unpack(*entry)),
                _ => self.cursor += 1,
            }
        }
        None
    }

    /// Marks what [`peek`](Self::peek) returned as expanded.
    #[inline]
    pub(super) fn advance(&mut self) {
        self.entries[self.cursor] |= EXPANDED;
        self.cursor += 1;
    }

    /// Nearest first.
    pub(super) fn iter(&self) -> impl ExactSizeIterator<Item = Near> {
        self.entries.iter().map(|entry| unpack(*entry))
    }

    /// The node at a place, or the last if there are fewer.
    pub(super) fn around(&self, place: usize) -> Option<Near> {
        self.entries.get(place).or(self.entries.last()).map(|entry| unpack(*entry))
    }
}

#[inline]
fn unpack(entry: u64) -> Near {
    Near { gap: Gap((entry >> 32) as u32), node: Node(entry as u32 >> 1) }
}
