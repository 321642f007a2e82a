//! A partition whose rows are reached by their numbers.

use std::sync::Arc;

use parking_lot::Mutex;
use pilotfish_model::heap;
use pilotfish_vector::{IndexError, Slot};

use super::slots::SlotMap;
use crate::partition::Partition;
use crate::row::Row;

pub(super) struct Numbered {
    pub(super) partition: Arc<Partition>,
    /// Without it, a row's slot is its number.
    slots: Option<Box<Mutex<SlotMap>>>,
}

impl Numbered {
    /// A partition that keeps each row in the slot of its number.
    pub(super) fn in_place(partition: Partition) -> Self {
        Self { partition: partition.into(), slots: None }
    }

    /// An empty partition that keeps its rows in the lowest slots, whatever their numbers.
    pub(super) fn dense(partition: Partition) -> Self {
        Self { partition: partition.into(), slots: Some(Box::default()) }
    }

    /// The slot of a row that is held.
    pub(super) fn slot(&self, number: u32) -> Option<Slot> {
        match &self.slots {
            Some(slots) => slots.lock().get(number),
            None => Some(Slot(number)).filter(|&slot| self.partition.table().is_filled(slot)),
        }
    }

    pub(super) fn put(
        &self,
        number: u32,
        row: &Row,
        vector: Option<&Arc<[f32]>>,
    ) -> Result<(), IndexError> {
        self.in_slot(number, |slot| self.partition.put(slot, row, vector))
    }

    /// Has `fill` fill a number's slot, which it is given if it has none.
    fn in_slot(
        &self,
        number: u32,
        fill: impl FnOnce(Slot) -> Result<(), IndexError>,
    ) -> Result<(), IndexError> {
        let Some(slots) = &self.slots else { return fill(Slot(number)) };
        let held = slots.lock().get(number);
        let outcome = fill(held.unwrap_or_else(|| slots.lock().assign(number)));
        if outcome.is_err() && held.is_none() {
            slots.lock().release(number);
        }
        outcome
    }

    /// Takes a row out, if it is held.
    pub(super) fn remove(&self, number: u32) -> Result<(), IndexError> {
        if let Some(slot) = self.slot(number) {
            self.partition.remove(slot)?;
            self.slots.iter().for_each(|slots| slots.lock().release(number));
        }
        Ok(())
    }

    /// Gives a row to another partition that lacks it, if it is held. No edit of it may be under way.
    pub(super) fn copy_to(&self, other: &Self, number: u32) -> Result<(), IndexError> {
        let Some(slot) = self.slot(number) else { return Ok(()) };
        let row = self.partition.table().copy_row(slot);
        let Some((row, vector)) = row.zip(self.partition.vectors().export(slot)) else {
            return Ok(());
        };
        other.in_slot(number, |slot| other.partition.add(slot, &row, |it| it.import(slot, &vector)))
    }

    /// No row's number is this or higher.
    pub(super) fn span(&self) -> u32 {
        self.slots.as_ref().map_or_else(|| self.partition.table().span(), |it| it.lock().span())
    }

    /// The numbers of the rows in these slots. Both are in ascending order.
    pub(super) fn numbers_of(&self, slots: &[Slot]) -> Vec<u32> {
        match &self.slots {
            Some(map) => map.lock().numbers_of(slots),
            None => slots.iter().map(|slot| slot.0).collect(),
        }
    }

    pub(super) fn memory_bytes(&self) -> usize {
        let slots = self.slots.as_ref().map_or(0, |slots| slots.lock().memory_bytes());
        heap::of_arc(size_of::<Partition>()) + self.partition.memory_bytes() + slots
    }
}
