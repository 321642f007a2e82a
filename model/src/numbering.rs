//! Dense numbers that are given out and taken back.

use crate::heap;

/// Gives the lowest number that is not in use, so that arrays under these numbers stay short, and
/// their ends fall out of use first.
#[derive(Default)]
pub struct Numbering {
    /// A bit for each number below `span`, set if it is vacant. Words past the end are zero.
    vacant: Vec<u64>,
    /// The words before this one are zero.
    first_word: u32,
    span: u32,
    len: u32,
}

impl Numbering {
    /// How many numbers are in use.
    pub fn len(&self) -> usize {
        self.len as usize
    }

    /// Whether no number is in use.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// One more than the highest number in use.
    pub fn span(&self) -> u32 {
        self.span
    }

    /// Puts the lowest vacant number in use.
    pub fn take(&mut self) -> u32 {
        let mut number = self.span;
        if self.len < self.span {
            while self.vacant[self.first_word as usize] == 0 {
                self.first_word += 1;
            }
            number = 64 * self.first_word + self.vacant[self.first_word as usize].trailing_zeros();
        }
        self.claim(number);
        number
    }

    /// Puts this number in use. It must be vacant.
    pub fn claim(&mut self, number: u32) {
        (self.span..number).for_each(|skipped| self.mark_vacant(skipped));
        self.unmark(number);
        (self.span, self.len) = (self.span.max(number + 1), self.len + 1);
    }

    /// Takes back a number that is in use.
    pub fn free(&mut self, number: u32) {
        self.mark_vacant(number);
        self.len -= 1;
        while self.span > 0 && self.unmark(self.span - 1) {
            self.span -= 1;
        }
        if self.len == self.span {
            (self.vacant, self.first_word) = (Vec::new(), 0);
        }
    }

    /// The memory in use.
    pub fn memory_bytes(&self) -> usize {
        heap::of_vec(&self.vacant)
    }

    fn mark_vacant(&mut self, number: u32) {
        let word = number as usize / 64;
        self.vacant.resize(self.vacant.len().max(word + 1), 0);
        self.vacant[word] |= 1 << (number % 64);
        self.first_word = self.first_word.min(number / 64);
    }

    /// Returns whether the number was marked as vacant.
    fn unmark(&mut self, number: u32) -> bool {
        let bit = 1 << (number % 64);
        let word = self.vacant.get_mut(number as usize / 64);
        word.is_some_and(|word| std::mem::replace(word, *word & !bit) & bit != 0)
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn it_always_gives_the_lowest_vacant_number() {
        let (mut numbering, mut used) = (Numbering::default(), BTreeSet::new());
        for step in 0..6000_u32 {
            let number = step.wrapping_mul(0x9e37_79b1) >> 23;
            if used.remove(&number) {
                numbering.free(number);
            } else if step % 7 == 0 {
                numbering.claim(number);
                used.insert(number);
            } else if step % 3 == 0 {
                let lowest = (0..).find(|it| !used.contains(it)).unwrap();
                assert_eq!(numbering.take(), lowest);
                used.insert(lowest);
            }
            let span = used.last().map_or(0, |last| last + 1);
            assert_eq!((numbering.len(), numbering.span()), (used.len(), span));
        }
        used.into_iter().for_each(|number| numbering.free(number));
        assert_eq!((numbering.span(), numbering.memory_bytes()), (0, 0));
    }
}
