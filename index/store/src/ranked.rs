//! A long list of slots that can be searched, counted, read and changed by rank.
//!
//! It is the index of a filter column. Unlike a B-tree of values it stores only the slots, says at
//! once how many lie in a range, and hands them over by copying.

use std::ops::Range;

use pilotfish_vector::Slot;

/// A block is split when it is longer, and two are joined when together they are half as long.
const BLOCK: usize = 1024;

/// Blocks grow by this much at a time, since doubling would waste a third of the memory.
const SLACK: usize = 64;

#[derive(Default)]
pub(crate) struct Ranked {
    /// None is empty.
    blocks: Vec<Vec<Slot>>,
    /// The rank that follows each block's last.
    ends: Vec<u32>,
}

impl Ranked {
    pub(crate) fn new(slots: &[Slot]) -> Self {
        let blocks: Vec<_> = slots.chunks(BLOCK * 3 / 4).map(<[Slot]>::to_vec).collect();
        let ends = (1..=blocks.len()).map(|count| slots.len().min(count * BLOCK * 3 / 4) as u32);
        Self { ends: ends.collect(), blocks }
    }

    pub(crate) fn len(&self) -> usize {
        self.start(self.blocks.len())
    }

    /// The rank of the first slot that is not `before`. Those that are must all come first.
    pub(crate) fn partition_point(&self, before: impl Fn(Slot) -> bool) -> usize {
        let block = self.blocks.partition_point(|slots| slots.last().is_some_and(|&s| before(s)));
        let within = |slots: &Vec<Slot>| slots.partition_point(|&slot| before(slot));
        self.start(block) + self.blocks.get(block).map_or(0, within)
    }

    pub(crate) fn get(&self, rank: usize) -> Slot {
        let (block, offset) = self.locate(rank);
        self.blocks[block][offset]
    }

    pub(crate) fn append_range(&self, mut ranks: Range<usize>, out: &mut Vec<Slot>) {
        while !ranks.is_empty() {
            let (block, offset) = self.locate(ranks.start);
            let rest = &self.blocks[block][offset..];
            let run = &rest[..rest.len().min(ranks.len())];
            out.extend_from_slice(run);
            ranks.start += run.len();
        }
    }

    pub(crate) fn insert(&mut self, rank: usize, slot: Slot) {
        if self.blocks.is_empty() {
            self.blocks.push(Vec::new());
            self.ends.push(0);
        }
        let (block, offset) = self.locate(rank);
        let slots = &mut self.blocks[block];
        if slots.len() == slots.capacity() {
            slots.reserve_exact(SLACK);
        }
        slots.insert(offset, slot);
        self.ends[block..].iter_mut().for_each(|end| *end += 1);
        if slots.len() > BLOCK {
            let upper = slots.split_off(BLOCK / 2);
            slots.shrink_to_fit();
            self.ends.insert(block, self.ends[block] - upper.len() as u32);
            self.blocks.insert(block + 1, upper);
        }
    }

    pub(crate) fn remove(&mut self, rank: usize) {
        let (block, offset) = self.locate(rank);
        let slots = &mut self.blocks[block];
        slots.remove(offset);
        if slots.capacity() > slots.len() + 2 * SLACK {
            slots.shrink_to(slots.len() + SLACK);
        }
        self.ends[block..].iter_mut().for_each(|end| *end -= 1);
        let left = slots.len();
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
        let per_block = size_of::<Vec<Slot>>() + size_of::<u32>() + SLACK * size_of::<Slot>();
        self.len() * size_of::<Slot>() + self.blocks.len() * per_block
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
            let mut tail = Vec::new();
            ranked.append_range(start..ranked.len(), &mut tail);
            assert!(step % 50 != 0 || tail == plain[start..], "at step {step}");
            assert!(ranked.blocks.len() <= 2 + plain.len() / 64, "blocks are joined");
        }
    }
}
