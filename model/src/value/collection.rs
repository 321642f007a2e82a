//! Taking collections apart.

use std::borrow::Cow;

use super::{ValueError, wire};
use crate::{CqlType, Part};

/// The elements of a list or a set, with `None` for a null, or `None` if the bytes are neither.
pub fn collection_elements(wire: &[u8]) -> Option<Vec<Option<&[u8]>>> {
    let (count, rest) = wire.split_first_chunk()?;
    let count = usize::try_from(i32::from_be_bytes(*count)).ok()?;
    wire::fields(rest, count).filter(|found| found.len() == count)
}

/// The list of a map's values, or `None` if the bytes are no map.
pub fn list_of_values(map: &[u8]) -> Option<Vec<u8>> {
    let (count, rest) = map.split_first_chunk::<4>()?;
    let (mut list, parts) = (count.to_vec(), wire::fields(rest, usize::MAX)?);
    parts.into_iter().skip(1).step_by(2).for_each(|value| wire::push_field(&mut list, value));
    Some(list)
}

impl CqlType {
    /// The wire bytes of each such part of a value. The type must have that part.
    pub(crate) fn terms<'a>(
        &self,
        part: Part,
        wire: &'a [u8],
    ) -> Result<Vec<Cow<'a, [u8]>>, ValueError> {
        if !part.is_plural() {
            return Ok(vec![wire.into()]);
        }
        let elements = if wire.is_empty() { Some(Vec::new()) } else { wire::elements(self, wire) };
        let elements = elements.ok_or_else(|| self.malformed(wire))?;
        let term = |entry: &[&'a [u8]]| match part {
            Part::Keys => entry[0].into(),
            Part::Entries => {
                let mut tuple = Vec::new();
                entry.iter().for_each(|field| wire::push_field(&mut tuple, Some(field)));
                tuple.into()
            }
            _ => entry[entry.len() - 1].into(),
        };
        Ok(elements.chunks(if matches!(self, Self::Map(..)) { 2 } else { 1 }).map(term).collect())
    }
}
