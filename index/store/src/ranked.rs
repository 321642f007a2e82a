//! A long list that can be searched, counted, read and changed by rank.
//!
//! It is the index of a filter column. Unlike a B-tree of values it stores only where they are, says
//! at once how many lie in a range, and hands them over by copying.

use std::ops::Range;

use pilotfish_model::heap;

/// A block is split when it is longer, and two are joined when together they are half as long.
const BLOCK: usize = 1024;

/// Blocks grow by this much at a time, since doubling would waste a third of the memory.
const SLACK: usize = 64;

pub(crate) struct Ranked<T> {
    /// None is empty.
    blocks: Vec<Vec<T>>,
    /// The rank that follows each block's last.
    ends: Vec<u32>,
}

impl<T: Copy> Ranked<T> {
    pub(crate) fn new(items: &[T]) -> Self {
        let blocks: Vec<_> = items.chunks(BLOCK * 3 / 4).map(<[T]>::to_vec).collect();
        let ends = (1..=blocks.len()).map(|count| items.len().min(count * BLOCK * 3 / 4) as u32);
        Self { ends: ends.collect(), blocks }
    }

    pub(crate) fn len(&self) -> usize {
        self.start(self.blocks.len())
    }

    /// The rank of the first item that is not `before`. Those that are must all come first.
    pub(crate) fn partition_point(&self, before: impl Fn(T) -> bool) -> usize {
        let block = self.blocks.partition_point(|items| items.last().is_some_and(|&s| before(s)));
        let within = |items: &Vec<T>| items.partition_point(|&item| before(item));
        self.start(block) + self.blocks.get(block).map_or(0, within)
    }

    pub(crate) fn get(&self, rank: usize) -> T {
        let (block, offset) = self.locate(rank);
        self.blocks[block][offset]
    }

    /// The items at these ranks, a block at a time.
    pub(crate) fn runs(&self, mut ranks: Range<usize>) -> impl Iterator<Item = &[T]> {
        std::iter::from_fn(move || {
            let (block, offset) = (!ranks.is_empty()).then(|| self.locate(ranks.start))?;
            let rest = &self.blocks[block][offset..];
            let run = &rest[..rest.len().min(ranks.len())];
            ranks.start += run.len();
            Some(run)
        })
    }

    pub(crate) fn insert(&mut self, rank: usize, item: T) {
        if self.blocks.is_empty() {
            self.blocks.push(Vec::new());
            self.ends.push(0);
        }
        let (block, offset) = self.locate(rank);
        let items = &mut self.blocks[block];
        if items.len() == items.capacity() {
            items.reserve_exact(SLACK);
        }
        items.insert(offset, item);
        self.ends[block..].iter_mut().for_each(|end| *end += 1);
        if items.len() > BLOCK {
            let upper = items.split_off(BLOCK / 2);
            items.shrink_to_fit();
            self.ends.insert(block, self.ends[block] - upper.len() as u32);
            self.blocks.insert(block + 1, upper);
        }
    }

    pub(crate) fn remove(&mut self, rank: usize) {
        let (block, offset) = self.locate(rank);
        let items = &mut self.blocks[block];
        items.remove(offset);
        if items.capacity() > items.len() + 2 * SLACK {
            items.shrink_to(items.len() + SLACK);
        }
        self.ends[block..].iter_mut().for_each(|end| *end -= 1);
        let left = items.len();
        if left == 0 {
            self.blocks.remove(block);
            self.ends.remove(block);
        } else if block > 0 && self.blocks[block - 1].len() + left <= BLOCK / 2 {
            let upper = self.blocks.remove(block);
            self.blocks[block - 1].extend(upper);
            self.ends.remove(block - 1);
        }
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        let spare = heap::allocated(SLACK / 2 * size_of::<T>());
        heap::allocated(size_of::<Self>())
            + heap::of_vec(&self.blocks)
            + heap::of_vec(&self.ends)
            + self.len() * size_of::<T>()
            + self.blocks.len() * spare
    }

    fn start(&self, block: usize) -> usize {
        block.checked_sub(1).map_or(0, |previous| self.ends[previous] as usize)
    }

    /// A rank's block and offset. The rank after the last falls at the end of the last block.
    fn locate(&self, rank: usize) -> (usize, usize) {
        let block = self.ends.partition_point(|&end| end as usize <= rank).min(self.ends.len() - 1);
        (block, rank - self.start(block))
    }
}

#[cfg(test)]
mod tests {
    use pilotfish_vector::Slot;
    use rand::rngs::StdRng;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn it_stays_equal_to_a_sorted_vector_as_it_grows_and_empties() {
        let mut random = StdRng::seed_from_u64(1);
        let mut plain: Vec<Slot> = (0..2000).map(|number| Slot(number * 500)).collect();
        let mut ranked = Ranked::new(&plain);
        for step in 0..24_000 {
            if plain.is_empty() || random.random_bool(if step < 6000 { 0.9 } else { 0.2 }) {
                let slot = Slot(random.random_range(0..1_000_000));
                let rank = ranked.partition_point(|other| other < slot);
                assert_eq!(rank, plain.partition_point(|other| *other < slot));
                plain.insert(rank, slot);
                ranked.insert(rank, slot);
            } else {
                let rank = random.random_range(0..plain.len());
                assert_eq!(ranked.get(rank), plain.remove(rank));
                ranked.remove(rank);
            }
            let start = random.random_range(0..=plain.len());
            let tail = ranked.runs(start..ranked.len()).flatten();
            assert!(step % 50 != 0 || tail.eq(&plain[start..]), "at step {step}");
            assert!(ranked.blocks.len() <= 2 + plain.len() / 64, "blocks are joined");
        }
    }
}
