//! The nearest nodes that a walk has seen, in one sorted array.

use crate::Kernels;
use crate::node::{Candidate, Distance, Node};

const EXPANDED: u64 = 1;
/// An unused entry. It counts as expanded, and its distance is [`Distance::EMPTY`].
const VACANT: u64 = u64::MAX;

/// The most duplicates of one vector in a beam, unless they are wanted as results.
pub(super) const MAX_DUPLICATES: usize = 3;

/// How many of the next entries count as about to be expanded, and so have their links prefetched.
const UPCOMING: usize = 3;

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

    /// Adds a node, unless it is too far or a duplicate too many. Returns whether it is among the
    /// next few to be expanded.
    #[inline(always)]
    pub(super) fn insert(
        &mut self,
        kernels: Kernels,
        candidate: Candidate,
        is_duplicate_of: impl FnOnce(Node) -> bool,
    ) -> bool {
        let key = u64::from(candidate.distance.0) << 32 | u64::from(candidate.node.0) << 1;
        let Some(&[.., last]) = self.blocks.last().filter(|block| key < block[7]) else {
            return false;
        };
        let position = kernels.insert(&mut self.blocks, key);
        let entries = self.blocks.as_flattened();
        let ties = |at: usize| entries.get(at).is_some_and(|entry| (entry ^ key) >> 32 == 0);
        if ties(position.wrapping_sub(1)) || ties(position + 1) {
            self.take_back_duplicate(position, last, is_duplicate_of);
        }
        self.cursor = self.cursor.min(position);
        position < self.cursor + UPCOMING
    }

    /// Undoes an insert, from which `last` fell off, if it brought a duplicate too many.
    #[cold]
    fn take_back_duplicate(
        &mut self,
        position: usize,
        last: u64,
        is_duplicate_of: impl FnOnce(Node) -> bool,
    ) {
        let entries = self.blocks.as_flattened_mut();
        let distance = unpack(entries[position]).distance;
        let first = entries.partition_point(|it| unpack(*it).distance < distance);
        let other = unpack(entries[if position == first { first + 1 } else { first }]).node;
        let surplus = entries.get(first + self.max_duplicates);
        if surplus.is_some_and(|it| unpack(*it).distance == distance) && is_duplicate_of(other) {
            entries.copy_within(position + 1.., position);
            entries[entries.len() - 1] = last;
            self.refused = self.refused.min(distance);
        }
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
    pub(super) fn peek(&mut self, kernels: Kernels, width: usize) -> Option<Candidate> {
        let mut block = self.cursor / 8;
        loop {
            let keys = self.blocks.get(block)?;
            let open = kernels.even_keys(keys);
            if open != 0 {
                let position = open.trailing_zeros() as usize % 8;
                self.cursor = 8 * block + position;
                return (self.cursor < width).then(|| unpack(keys[position]));
            }
            block += 1;
        }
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
