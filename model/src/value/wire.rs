//! How the native protocol lays out integers and the elements of compound values.

use crate::CqlType;

/// An element of a compound value; `None` is a null.
pub(super) type Element<'a> = Option<&'a [u8]>;

/// A big-endian two's-complement integer of at most eight bytes.
pub(super) fn signed(wire: &[u8]) -> i64 {
    let fill = if wire.first().is_some_and(|first| first & 0x80 != 0) { -1 } else { 0 };
    wire.iter().fold(fill, |value, byte| value << 8 | i64::from(*byte))
}

/// The fields of a tuple or a user-defined type. Trailing ones may be missing.
pub(super) fn fields(mut wire: &[u8], most: usize) -> Option<Vec<Element<'_>>> {
    let mut elements = Vec::new();
    while !wire.is_empty() && elements.len() < most {
        let (length, rest) = wire.split_first_chunk()?;
        wire = rest;
        elements.push(match usize::try_from(i32::from_be_bytes(*length)) {
            Ok(length) => Some(wire.split_off(..length)?),
            Err(_) => None,
        });
    }
    wire.is_empty().then_some(elements)
}

/// The elements of a list, a set or a vector, or a map's keys and values in turn.
pub(super) fn elements<'a>(cql_type: &CqlType, wire: &'a [u8]) -> Option<Vec<&'a [u8]>> {
    if let CqlType::Vector(element, length) = cql_type {
        return vector_elements(element, *length, wire);
    }
    let (count, rest) = wire.split_first_chunk()?;
    let per_entry = if matches!(cql_type, CqlType::Map(..)) { 2 } else { 1 };
    let count = usize::try_from(i32::from_be_bytes(*count)).ok()? * per_entry;
    fields(rest, count).filter(|found| found.len() == count)?.into_iter().collect()
}

fn vector_elements<'a>(
    element: &CqlType,
    length: usize,
    mut wire: &'a [u8],
) -> Option<Vec<&'a [u8]>> {
    let mut elements = Vec::new();
    while elements.len() < length {
        let size = match width_in_vector(element) {
            Some(width) => width,
            None => take_vint(&mut wire)?,
        };
        elements.push(wire.split_off(..size)?);
    }
    wire.is_empty().then_some(elements)
}

/// Vectors give the length of each element, except for the types that the protocol calls fixed.
fn width_in_vector(element: &CqlType) -> Option<usize> {
    use CqlType::{Counter, Date, SmallInt, Time, TinyInt, Vector};
    match element {
        Counter | Date | SmallInt | Time | TinyInt => None,
        Vector(inner, length) => {
            width_in_vector(inner)?.checked_mul(*length).filter(|&all| all > 0)
        }
        other => other.width(),
    }
}

/// An unsigned integer whose first byte has a leading one for each byte that follows.
fn take_vint(wire: &mut &[u8]) -> Option<usize> {
    let first = *wire.split_off_first()?;
    let more = first.leading_ones() as usize;
    let top = u64::from(first) & (0xff >> more);
    let bytes = wire.split_off(..more)?;
    usize::try_from(bytes.iter().fold(top, |value, byte| value << 8 | u64::from(*byte))).ok()
}

pub(super) fn push_field(out: &mut Vec<u8>, field: Element<'_>) {
    out.extend(field.map_or(-1, |bytes| bytes.len() as i32).to_be_bytes());
    out.extend(field.unwrap_or_default());
}

/// Returns `None` for an empty value where the vector's layout has no room for one.
pub(super) fn push_vector_element(out: &mut Vec<u8>, element: &CqlType, wire: &[u8]) -> Option<()> {
    match width_in_vector(element) {
        Some(width) if width != wire.len() => return None,
        Some(_) => {}
        None => {
            let length = wire.len() as u64;
            let more = (length | 1).ilog2() as usize / 7;
            let mut bytes = length.to_be_bytes();
            bytes[7 - more] |= !(0xff >> more);
            out.extend(&bytes[7 - more..]);
        }
    }
    out.extend(wire);
    Some(())
}
