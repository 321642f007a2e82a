//! Sort keys: bytes that compare as CQL compares the values they stand for.

use super::{ValueError, number, wire};
use crate::CqlType;

/// Marks an empty value, a null field or the end of a collection, all of which sort first.
const NOTHING: u8 = 0;
const SOMETHING: u8 = 1;

impl CqlType {
    /// Appends bytes whose unsigned order is CQL's ascending order of the values.
    ///
    /// Equal values, such as `2.5` and `2.50`, get equal keys. No key is a prefix of another, so
    /// keys put end to end order a tuple, and inverting every byte reverses the order. For a type
    /// with a [`width`](Self::width), the key is `[0]` for the empty value, and otherwise one byte
    /// more than that. On an error `out` is left as it was.
    pub fn write_sort_key(&self, wire: &[u8], out: &mut Vec<u8>) -> Result<(), ValueError> {
        let start = out.len();
        push_key(self, wire, out).ok_or_else(|| {
            out.truncate(start);
            self.malformed(wire)
        })
    }
}

fn push_key(cql_type: &CqlType, wire: &[u8], out: &mut Vec<u8>) -> Option<()> {
    use CqlType::*;
    match cql_type {
        Duration => return None,
        Ascii | Blob | Text | Inet => push_escaped(wire, out),
        Tuple(types) => push_fields(types.iter(), wire, out)?,
        UserDefined { fields, .. } => push_fields(fields.iter().map(|field| &field.1), wire, out)?,
        _ if wire.is_empty() => out.push(NOTHING),
        _ if cql_type.width().is_some_and(|width| width != wire.len()) => return None,
        Boolean => out.extend([SOMETHING, u8::from(wire[0] != 0)]),
        Date => push_marked(wire, out),
        // Cassandra compares times by their bytes, so it stores a negative one after all others.
        Time if wire[0] & 0x80 != 0 => {
            out.push(SOMETHING + 1);
            out.extend(wire);
        }
        TinyInt | SmallInt | Int | BigInt | Counter | Time | Timestamp => {
            out.extend([SOMETHING, wire[0] ^ 0x80]);
            out.extend(&wire[1..]);
        }
        Float => push_float(wire, f32::from_be_bytes(wire.try_into().ok()?).is_nan(), out),
        Double => push_float(wire, f64::from_be_bytes(wire.try_into().ok()?).is_nan(), out),
        Uuid => push_marked(&uuid_order(wire.try_into().ok()?).to_be_bytes(), out),
        TimeUuid => push_marked(&timeuuid_order(wire.try_into().ok()?).to_be_bytes(), out),
        VarInt => push_varint(wire, out)?,
        Decimal => push_decimal(wire, out)?,
        List(element) | Set(element) | Vector(element, _) => {
            push_elements([element, element], &wire::elements(cql_type, wire)?, out)?;
        }
        Map(key, value) => push_elements([key, value], &wire::elements(cql_type, wire)?, out)?,
    }
    Some(())
}

fn push_marked(bytes: &[u8], out: &mut Vec<u8>) {
    out.push(SOMETHING);
    out.extend(bytes);
}

/// Two zeros end the key, so a zero within it is followed by 0xff.
fn push_escaped(wire: &[u8], out: &mut Vec<u8>) {
    for part in wire.split_inclusive(|byte| *byte == 0) {
        out.extend(part);
        if part.ends_with(&[0]) {
            out.push(0xff);
        }
    }
    out.extend([0, 0]);
}

/// Negative zero sorts before zero, and every NaN after infinity.
fn push_float(wire: &[u8], is_nan: bool, out: &mut Vec<u8>) {
    out.push(SOMETHING);
    if is_nan {
        out.extend(wire.iter().map(|_| 0xff));
    } else if wire[0] & 0x80 != 0 {
        out.extend(wire.iter().map(|byte| !byte));
    } else {
        out.push(wire[0] | 0x80);
        out.extend(&wire[1..]);
    }
}

/// The 60 bits of a time-based UUID's time, most significant first.
fn uuid_time(bits: u128) -> u128 {
    (bits >> 64 & 0xfff) << 48 | (bits >> 80 & 0xffff) << 32 | bits >> 96
}

/// By version; then by time for version 1, and by bytes for the rest.
fn uuid_order(bytes: [u8; 16]) -> u128 {
    let bits = u128::from_be_bytes(bytes);
    let version = bits >> 76 & 0xf;
    let high = if version == 1 { uuid_time(bits) } else { bits >> 80 << 12 | (bits >> 64 & 0xfff) };
    version << 124 | high << 64 | u128::from(bits as u64)
}

/// By time, then by the last eight bytes, each taken as signed.
fn timeuuid_order(bytes: [u8; 16]) -> u128 {
    let bits = u128::from_be_bytes(bytes);
    uuid_time(bits) << 64 | u128::from(bits as u64 ^ 0x8080_8080_8080_8080)
}

/// Once redundant sign bytes are gone, a longer number is further from zero.
fn push_varint(mut wire: &[u8], out: &mut Vec<u8>) -> Option<()> {
    while let [0x00, 0x00..=0x7f, ..] | [0xff, 0x80..=0xff, ..] = wire {
        wire = &wire[1..];
    }
    let length = i32::try_from(wire.len()).ok()?;
    let signed_length = if wire[0] & 0x80 == 0 { length } else { -length };
    push_marked(&(signed_length ^ i32::MIN).to_be_bytes(), out);
    out.extend(wire);
    Some(())
}

/// The sign, the position of the first digit, then the digits without trailing zeros.
fn push_decimal(wire: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let decimal = number::Decimal::from_wire(wire)?;
    if decimal.digits.is_empty() {
        out.push(SOMETHING + 1);
        return Some(());
    }
    out.push(if decimal.negative { SOMETHING } else { SOMETHING + 2 });
    let start = out.len();
    // A 32-bit scale and a count of digits fit five bytes.
    out.extend(&(decimal.exponent() + (1 << 39)).to_be_bytes()[3..]);
    out.extend(decimal.digits.trim_end_matches('0').bytes());
    out.push(NOTHING);
    if decimal.negative {
        out[start..].iter_mut().for_each(|byte| *byte = !*byte);
    }
    Some(())
}

/// A missing field equals a null one. Those past the last are of a type that has since gained them.
fn push_fields<'a>(
    types: impl ExactSizeIterator<Item = &'a CqlType>,
    wire: &[u8],
    out: &mut Vec<u8>,
) -> Option<()> {
    let mut fields = wire::fields(wire, usize::MAX)?.into_iter();
    for field_type in types {
        match fields.next().flatten() {
            Some(field) => {
                out.push(SOMETHING);
                push_key(field_type, field, out)?;
            }
            None => out.push(NOTHING),
        }
    }
    Some(())
}

/// The elements take the two types in turn.
fn push_elements(types: [&CqlType; 2], elements: &[&[u8]], out: &mut Vec<u8>) -> Option<()> {
    out.push(SOMETHING);
    for (element, element_type) in elements.iter().zip(types.iter().cycle()) {
        out.push(SOMETHING);
        push_key(element_type, element, out)?;
    }
    out.push(NOTHING);
    Some(())
}
