//! Recent partition and range deletes, kept for the rows that have yet to arrive.

use std::collections::VecDeque;
use std::ops::Range;

use hashbrown::HashMap;
use pilotfish_model::{Moment, PrimaryKey, Timestamp};

use crate::position::Position;

/// Each new row is tested against its partition's tombstones, so their number is bounded.
/// Forgetting one early is safe: it raises the floor.
const MOST_PER_PARTITION: usize = 1024;

pub(crate) struct Tombstone {
    pub(crate) range: Range<Position>,
    pub(crate) at: Timestamp,
    pub(crate) learnt: Moment,
}

impl Tombstone {
    /// Whether it deletes all that the other does.
    fn supersedes(&self, other: &Self) -> bool {
        self.at >= other.at
            && self.range.start <= other.range.start
            && self.range.end >= other.range.end
    }
}

#[derive(Default)]
pub(crate) struct Tombstones {
    by_partition: HashMap<PrimaryKey, VecDeque<Tombstone>>,
    by_age: VecDeque<(Moment, PrimaryKey)>,
}

impl Tombstones {
    pub(crate) fn len(&self) -> usize {
        self.by_age.len()
    }

    /// Remembers a tombstone, and returns the one that had to make room for it.
    pub(crate) fn add(&mut self, partition: PrimaryKey, tombstone: Tombstone) -> Option<Tombstone> {
        self.by_age.push_back((tombstone.learnt, partition.clone()));
        let kept = self.by_partition.entry(partition).or_insert_with(|| VecDeque::with_capacity(1));
        // A partition that is cleared and filled again and again then keeps just one.
        kept.retain(|earlier| !tombstone.supersedes(earlier));
        kept.push_back(tombstone);
        if kept.len() > MOST_PER_PARTITION { kept.pop_front() } else { None }
    }

    pub(crate) fn of(&self, partition: &PrimaryKey) -> impl Iterator<Item = &Tombstone> + use<'_> {
        self.by_partition.get(partition).into_iter().flatten()
    }

    /// Frees what a burst of deletes has left, once most of them are forgotten.
    pub(crate) fn shrink(&mut self) {
        if self.len() <= self.by_age.capacity() / 8 {
            self.by_age.shrink_to_fit();
            self.by_partition.shrink_to_fit();
        }
    }

    /// Removes the oldest tombstone, if `is_old` says so of when it was learnt.
    pub(crate) fn pop_old(&mut self, is_old: impl Fn(Moment) -> bool) -> Option<Tombstone> {
        loop {
            let (_, partition) = self.by_age.pop_front_if(|(learnt, _)| is_old(*learnt))?;
            let Some(kept) = self.by_partition.get_mut(&partition) else { continue };
            let old = kept.pop_front_if(|tombstone| is_old(tombstone.learnt));
            if kept.is_empty() {
                self.by_partition.remove(&partition);
            }
            if old.is_some() {
                return old;
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_tombstone_replaces_only_those_that_it_supersedes() {
        let (mut tombstones, partition) = (Tombstones::default(), PrimaryKey::default());
        for (start, end, at) in [(2, 4, 1), (2, 4, 2), (3, 4, 9), (1, 3, 3), (4, 6, 4), (2, 5, 5)] {
            let (range, learnt) = (vec![start]..vec![end], Moment::default());
            tombstones.add(partition.clone(), Tombstone { range, at: Timestamp(at), learnt });
        }
        assert_eq!(tombstones.of(&partition).map(|it| it.at.0).collect::<Vec<_>>(), [9, 3, 4, 5]);
    }
}
