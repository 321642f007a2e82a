//! One column of byte strings, by slot, laid out to suit their length.

use std::hint::black_box;

use pilotfish_model::{SmallBytes, heap};
use pilotfish_vector::Slot;

pub(crate) enum Cells {
    /// `stride` bytes a slot: 0 for a null or else one more than the length, then the bytes.
    Short { stride: usize, bytes: Vec<u8> },
    /// Strings of any length.
    Long { cells: Vec<Option<SmallBytes>>, heap_bytes: usize },
    /// The same string in every slot, as a local index's partition columns are.
    Same(Option<SmallBytes>),
    /// Null in every slot, because no index wants the column any more.
    Dropped,
}

impl Cells {
    /// For strings of at most `longest` bytes, if there is such a limit.
    pub(crate) fn new(longest: Option<usize>) -> Self {
        match longest.filter(|longest| *longest < usize::from(u8::MAX)) {
            Some(longest) => Self::Short { stride: longest + 1, bytes: Vec::new() },
            None => Self::Long { cells: Vec::new(), heap_bytes: 0 },
        }
    }

    #[inline]
    pub(crate) fn get(&self, slot: Slot) -> Option<&[u8]> {
        let slot = slot.0 as usize;
        match self {
            Self::Short { stride, bytes } => {
                let (mark, rest) = bytes.get(slot * stride..)?.split_first()?;
                rest.get(..usize::from(mark.checked_sub(1)?))
            }
            Self::Long { cells, .. } => cells.get(slot)?.as_deref(),
            Self::Same(cell) => cell.as_deref(),
            Self::Dropped => None,
        }
    }

    /// Reads a slot's cell, and waits for nothing.
    #[inline]
    pub(crate) fn touch(&self, slot: Slot) {
        let slot = slot.0 as usize;
        match self {
            Self::Short { stride, bytes } => _ = black_box(bytes.get(slot * stride).copied()),
            Self::Long { cells, .. } => _ = black_box(cells.get(slot).map(Option::is_some)),
            Self::Same(_) | Self::Dropped => {}
        }
    }

    /// Like [`get`](Self::get), but never copies a long string.
    #[inline]
    pub(crate) fn share(&self, slot: Slot) -> Option<SmallBytes> {
        match self {
            Self::Long { cells, .. } => cells.get(slot.0 as usize)?.clone(),
            _ => self.get(slot).map(SmallBytes::from),
        }
    }

    /// The value must be no longer than the column was made for.
    pub(crate) fn set(&mut self, slot: Slot, value: Option<&SmallBytes>) {
        let slot = slot.0 as usize;
        match self {
            Self::Short { stride, bytes } => {
                bytes.resize(bytes.len().max((slot + 1) * *stride), 0);
                let cell = &mut bytes[slot * *stride..][..*stride];
                cell[0] = value.map_or(0, |value| value.len() as u8 + 1);
                if let Some(value) = value {
                    cell[1..=value.len()].copy_from_slice(value);
                }
            }
            Self::Long { cells, heap_bytes } => {
                cells.resize(cells.len().max(slot + 1), None);
                *heap_bytes -= cells[slot].as_ref().map_or(0, SmallBytes::heap_bytes);
                *heap_bytes += value.map_or(0, SmallBytes::heap_bytes);
                cells[slot] = value.cloned();
            }
            Self::Same(cell) => *cell = cell.take().or_else(|| value.cloned()),
            Self::Dropped => {}
        }
    }

    /// What a slot takes, if its string is short.
    pub(crate) fn bytes_per_slot(&self) -> usize {
        match self {
            Self::Short { stride, .. } => *stride,
            Self::Long { .. } => size_of::<Option<SmallBytes>>(),
            Self::Same(_) | Self::Dropped => 0,
        }
    }

    /// What the strings that are too long to be inline take, of the memory in use.
    pub(crate) fn heap_bytes(&self) -> usize {
        if let Self::Long { heap_bytes, .. } = self { *heap_bytes } else { 0 }
    }

    pub(crate) fn memory_bytes(&self) -> usize {
        match self {
            Self::Short { bytes, .. } => heap::of_vec(bytes),
            Self::Long { cells, heap_bytes } => heap::of_vec(cells) + heap_bytes,
            Self::Same(cell) => cell.as_ref().map_or(0, SmallBytes::heap_bytes),
            Self::Dropped => 0,
        }
    }
}
