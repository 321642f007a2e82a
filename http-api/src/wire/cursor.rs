//! A cursor as text, in hexadecimal: how many rows have been passed, and the last as a frame has it.

use bytes::{Buf, BufMut};
use pilotfish_model::PrimaryKey;
use pilotfish_store::Cursor;
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::frame::write_row;

pub(crate) fn write(Cursor { passed, score, key }: Cursor) -> String {
    let mut bytes = Vec::new();
    bytes.put_u32(passed);
    write_row(score, &key, &mut bytes);
    hex::encode(bytes)
}

/// A null stands for no cursor.
pub(super) fn deserialize<'a, D: Deserializer<'a>>(json: D) -> Result<Option<Cursor>, D::Error> {
    let invalid = || Error::custom("`after` is not the `cursor` of an answer");
    Option::<String>::deserialize(json)?.map(|text| read(&text).ok_or_else(invalid)).transpose()
}

fn read(text: &str) -> Option<Cursor> {
    let bytes = hex::decode(text).ok()?;
    let (mut rest, mut values) = (&bytes[..], Vec::new());
    let (passed, score) = (rest.try_get_u32().ok()?, rest.try_get_f32().ok()?);
    while !rest.is_empty() {
        let length = rest.try_get_u16().ok()?;
        values.push(rest.split_off(..usize::from(length))?);
    }
    (score.is_finite() && !values.is_empty()).then(|| Cursor {
        passed,
        score,
        key: PrimaryKey::new(values),
    })
}
