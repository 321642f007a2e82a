//! What a table keeps of a field in one row: the sort key of its term, or of each of its terms.
//!
//! Several are kept end to end in ascending order, each after its length: one byte, or for a long
//! term a marker and four.

use std::hash::{DefaultHasher, Hasher};

use pilotfish_model::{Field, SmallBytes};

use crate::error::ApplyError;

const LONG: u8 = u8::MAX;

/// The cell for a value of the field's column.
pub(crate) fn cell(field: &Field, wire: &[u8]) -> Result<SmallBytes, ApplyError> {
    let is_plural = field.view().part.is_plural();
    let cell = if is_plural { field.sort_keys(wire).map(pack) } else { field.sort_key(wire) };
    let invalid = |cause| ApplyError::Value { column: field.column().name.clone(), cause };
    Ok(cell.map_err(invalid)?.as_slice().into())
}

fn pack(terms: Vec<Vec<u8>>) -> Vec<u8> {
    let mut cell = Vec::new();
    for term in terms {
        cell.push(term.len().min(LONG.into()) as u8);
        if term.len() >= LONG.into() {
            cell.extend((term.len() as u32).to_le_bytes());
        }
        cell.extend(term);
    }
    cell
}

/// Each term in the cell of a plural field, and the offset at which it is found again.
#[inline]
pub(crate) fn each(cell: &[u8]) -> impl Iterator<Item = (u32, &[u8])> {
    let mut rest = cell;
    std::iter::from_fn(move || {
        let offset = (cell.len() - rest.len()) as u32;
        let length = match *rest.split_off_first()? {
            LONG => u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?) as usize,
            short => short.into(),
        };
        Some((offset, rest.split_off(..length)?))
    })
}

/// The term at an offset that [`each`] gave.
#[inline]
pub(crate) fn at(cell: &[u8], offset: u32) -> Option<&[u8]> {
    each(cell.get(offset as usize..)?).next().map(|(_, term)| term)
}

/// A Bloom filter of some terms, in one word. It rules most rows out without a look at their terms,
/// which lie elsewhere in memory. The default is that of no terms.
#[derive(Clone, Copy, Default)]
pub(crate) struct Signature(u64);

impl Signature {
    pub(crate) fn of<'a>(terms: impl IntoIterator<Item = &'a [u8]>) -> Self {
        Self(terms.into_iter().fold(0, |bits, term| {
            let mut hasher = DefaultHasher::new();
            hasher.write(term);
            let hash = hasher.finish();
            bits | 1 << (hash % 64) | 1 << (hash / 64 % 64)
        }))
    }

    /// False only if one of the other's terms is not among these.
    #[inline]
    pub(crate) fn may_cover(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terms_of_any_length_are_found_in_turn_and_by_offset() {
        let terms = [1, 254, 255, 256, 70_000, 3].map(|length| vec![7; length]);
        let cell = pack(terms.to_vec());
        assert!(each(&cell).map(|(_, term)| term).eq(terms.iter().map(Vec::as_slice)));
        assert!(each(&cell).all(|(offset, term)| at(&cell, offset) == Some(term)));
    }
}
