//! A slot as the graph knows it.
//!
//! A node's level and priority follow from its number alone, so neither is stored, and a node's row
//! in an upper layer is found by a shift.

use std::cmp::Ordering;

use crate::Slot;

/// The most layers a graph has.
pub(crate) const LAYERS: usize = 8;

/// Each layer holds one in `1 << LAYER_SHIFT` of the nodes of the layer below.
const LAYER_SHIFT: usize = 4;

/// A vertex of the graph. Its number is one more than its slot's, so that zeroed memory holds no
/// links.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub(crate) struct Node(pub(super) u32);

impl Node {
    pub(crate) const NONE: Self = Self(0);

    /// A slot's node, or [`NONE`](Self::NONE) for a slot that no index can have.
    pub(crate) fn of(slot: Slot) -> Self {
        if slot.0 < Slot::LIMIT { Self(slot.0 + 1) } else { Self::NONE }
    }

    pub(crate) fn slot(self) -> Slot {
        Slot(self.0 - 1)
    }

    /// The node's row in the arrays that have one for every node.
    #[inline]
    pub(crate) fn row(self) -> usize {
        self.0 as usize
    }

    /// The node's row in a layer's array.
    #[inline]
    pub(crate) fn row_in(self, layer: usize) -> usize {
        self.row() >> (LAYER_SHIFT * layer)
    }

    /// The highest layer that holds the node.
    ///
    /// One of every run of rows goes up. A hash picks it, since slots may be filled in a pattern.
    pub(crate) fn level(self) -> usize {
        let goes_up = |layer: &usize| {
            let chosen = hash32(self.row_in(layer + 1) as u32 ^ (*layer as u32 + 1) << 28);
            (self.row_in(*layer) as u32 ^ chosen).trailing_zeros() as usize >= LAYER_SHIFT
        };
        (0..LAYERS - 1).take_while(goes_up).count()
    }

    /// The node's position in a total order, in which higher levels come later. The spanning tree
    /// is a heap by it.
    pub(crate) fn priority(self) -> u64 {
        (self.level() as u64) << 32 | u64::from(hash32(self.0))
    }
}

/// A hash without collisions: the finaliser of MurmurHash3.
pub(crate) fn hash32(mut bits: u32) -> u32 {
    bits = (bits ^ bits >> 16).wrapping_mul(0x85eb_ca6b);
    bits = (bits ^ bits >> 13).wrapping_mul(0xc2b2_ae35);
    bits ^ bits >> 16
}

/// A score in 32 bits that order as it does: the upper half of the double, to about six digits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[repr(transparent)]
pub(crate) struct Distance(pub(super) u32);

impl Distance {
    /// The distance to an empty slot, which is past every other.
    pub(crate) const EMPTY: Self = Self(u32::MAX);
    /// A distance that is past every filled slot's, but before [`EMPTY`](Self::EMPTY).
    pub(crate) const FARTHEST: Self = Self(0xffef_ffff);

    #[inline]
    pub(crate) fn of(score: f64) -> Self {
        let bits = (score.to_bits() >> 32) as u32;
        Self(bits ^ ((bits.cast_signed() >> 31).cast_unsigned() | 1 << 31))
    }

    #[inline]
    pub(crate) fn score(self) -> f64 {
        let bits = self.0 ^ ((!self.0.cast_signed() >> 31).cast_unsigned() | 1 << 31);
        f64::from_bits(u64::from(bits) << 32)
    }
}

/// A node, and its distance from whatever is being searched for. The kernels rely on its layout.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(C)]
pub(crate) struct Candidate {
    pub(crate) node: Node,
    pub(crate) distance: Distance,
}

impl Candidate {
    pub(crate) const NONE: Self = Self::unmeasured(Node::NONE);

    pub(crate) const fn unmeasured(node: Node) -> Self {
        Self { distance: Distance::EMPTY, node }
    }
}

/// Nearest first. As one number, a candidate compares without a branch.
impl Ord for Candidate {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        let number = |it: &Self| u64::from(it.distance.0) << 32 | u64::from(it.node.0);
        number(self).cmp(&number(other))
    }
}

impl PartialOrd for Candidate {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn distances_keep_the_order_and_size_of_scores() {
        let scores = [-1e70, -3.0, -1e-70, 0.0, 1e-70, 0.5, 0.500_01, 1e70];
        assert!(scores.map(Distance::of).is_sorted_by(|a, b| a < b));
        for score in scores {
            assert!((Distance::of(score).score() - score).abs() <= 1e-6 * score.abs());
        }
    }

    #[test]
    fn no_two_nodes_of_a_layer_share_a_row() {
        for layer in 1..4 {
            let nodes = (0..1 << 16).map(Node).filter(|node| node.level() >= layer);
            assert!(nodes.map(|node| node.row_in(layer)).eq(0..1 << (16 - LAYER_SHIFT * layer)));
        }
    }
}
