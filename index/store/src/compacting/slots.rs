//! Where a partition keeps each row, once compaction has moved them.

use pilotfish_model::{Numbering, heap};
use pilotfish_vector::Slot;

const NONE: Slot = Slot(u32::MAX);

#[derive(Default)]
pub(super) struct SlotMap {
    by_number: Vec<Slot>,
    numbering: Numbering,
}

impl SlotMap {
    pub(super) fn get(&self, number: u32) -> Option<Slot> {
        self.by_number.get(number as usize).copied().filter(|&slot| slot != NONE)
    }

    /// Gives the lowest vacant slot to a number that has none.
    pub(super) fn assign(&mut self, number: u32) -> Slot {
        self.by_number.resize(self.by_number.len().max(number as usize + 1), NONE);
        self.by_number[number as usize] = Slot(self.numbering.take());
        self.by_number[number as usize]
    }

    /// Takes back the slot of a number that has one.
    pub(super) fn release(&mut self, number: u32) {
        self.numbering.free(std::mem::replace(&mut self.by_number[number as usize], NONE).0);
    }

    /// One more than the highest number that ever had a slot.
    pub(super) fn span(&self) -> u32 {
        self.by_number.len() as u32
    }

    /// The numbers that have these slots, which must be in ascending order.
    pub(super) fn numbers_of(&self, slots: &[Slot]) -> Vec<u32> {
        let numbered = (0..).zip(&self.by_number);
        numbered.filter(|(_, it)| slots.binary_search(it).is_ok()).map(|(it, _)| it).collect()
    }

    pub(super) fn memory_bytes(&self) -> usize {
        heap::of_vec(&self.by_number) + self.numbering.memory_bytes()
    }
}
