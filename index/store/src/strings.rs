//! Byte strings in a snapshot: a length in four bytes, all ones for a null, and then the bytes.
//!
//! Reading allocates only for what it has read, whatever a length claims.

use std::io::{self, Read, Write};

use byteorder::{LE, ReadBytesExt, WriteBytesExt};
use pilotfish_model::{PrimaryKey, SmallBytes};
use pilotfish_vector::LoadError;

pub(crate) const NULL: u32 = u32::MAX;

/// Longer than a sort key of the largest value that a database takes by default.
const LONGEST: u32 = 64 << 20;

pub(crate) fn write_string(out: &mut dyn Write, string: Option<&[u8]>) -> io::Result<()> {
    out.write_u32::<LE>(string.map_or(NULL, |string| string.len() as u32))?;
    out.write_all(string.unwrap_or_default())
}

/// A key, and so many values after it, which are passed over.
pub(crate) fn read_key(
    inline_values: usize,
    input: &mut dyn Read,
) -> Result<Option<PrimaryKey>, LoadError> {
    let Some(packed) = read_string(input)? else { return Ok(None) };
    (0..inline_values).try_for_each(|_| read_string(input).map(drop))?;
    PrimaryKey::from_shared(packed).map(Some).ok_or(LoadError::Damaged("a key"))
}

pub(crate) fn read_string(input: &mut dyn Read) -> Result<Option<SmallBytes>, LoadError> {
    let length = match input.read_u32::<LE>()? {
        NULL => return Ok(None),
        length @ ..=LONGEST => length,
        _ => return Err(LoadError::Damaged("the length of a value")),
    };
    let mut bytes = Vec::with_capacity(length.min(1024) as usize);
    if input.take(length.into()).read_to_end(&mut bytes)? < length as usize {
        return Err(LoadError::Damaged("the end of a value"));
    }
    Ok(Some(bytes.as_slice().into()))
}
