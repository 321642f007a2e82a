//! A cursor as text: in hexadecimal, how many rows have been passed, and the last as a frame has it.
//! That of a keyword search goes on with a dot and the statistics of its first page.

use bytes::{Buf, BufMut};
use pilotfish_model::PrimaryKey;
use pilotfish_store::{Cursor, Statistics};
use serde::de::Error;
use serde::{Deserialize, Deserializer};

use super::frame::write_row;
use super::statistics;

/// All that the next page needs to know.
#[derive(Clone, Debug)]
pub(crate) struct After {
    pub(crate) cursor: Cursor,
    /// Any write changes them, and with them every score. So all pages are scored by the first one's.
    pub(crate) statistics: Option<Statistics>,
}

pub(crate) fn write(After { cursor: Cursor { passed, score, key }, statistics }: After) -> String {
    let mut bytes = Vec::new();
    bytes.put_u32(passed);
    write_row(score, &key, &mut bytes);
    let parts = [hex::encode(bytes)].into_iter().chain(statistics.as_ref().map(statistics::write));
    Vec::from_iter(parts).join(".")
}

/// A null stands for no cursor.
pub(super) fn deserialize<'a, D: Deserializer<'a>>(json: D) -> Result<Option<After>, D::Error> {
    let invalid = || Error::custom("`after` is not the `cursor` of an answer");
    Option::<String>::deserialize(json)?.map(|text| read(&text).ok_or_else(invalid)).transpose()
}

fn read(text: &str) -> Option<After> {
    let (cursor, statistics) = match text.split_once('.') {
        Some((cursor, rest)) => (cursor, Some(statistics::read(rest.as_bytes())?)),
        None => (text, None),
    };
    Some(After { cursor: read_cursor(cursor)?, statistics })
}

fn read_cursor(text: &str) -> Option<Cursor> {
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
