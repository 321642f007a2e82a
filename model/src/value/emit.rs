//! Values as JSON that the coordinator's `fromJson` reads back to the same bytes.

use std::fmt::Display;
use std::io::Write;
use std::net::IpAddr;

use serde::Serialize;

use super::{ValueError, calendar, number, wire};
use crate::CqlType;

impl CqlType {
    /// Appends the value as JSON. On an error `out` is left as it was.
    pub fn write_json(&self, wire: &[u8], out: &mut Vec<u8>) -> Result<(), ValueError> {
        let start = out.len();
        push_json(self, wire, out).ok_or_else(|| {
            out.truncate(start);
            self.malformed(wire)
        })
    }
}

fn push_json(cql_type: &CqlType, wire: &[u8], out: &mut Vec<u8>) -> Option<()> {
    use CqlType::*;
    match cql_type {
        Duration => None,
        Blob => push_blob(wire, out),
        Tuple(types) => {
            let fields = types.iter().zip(wire::fields(wire, types.len())?);
            push_all(*b"[]", fields, out, |(field_type, field), out| {
                push_nullable(field_type, field, out)
            })
        }
        UserDefined { fields, .. } => {
            let fields = fields.iter().zip(wire::fields(wire, fields.len())?);
            push_all(*b"{}", fields, out, |((name, field_type), field), out| {
                push(name, out)?;
                out.push(b':');
                push_nullable(field_type, field, out)
            })
        }
        _ if wire.is_empty() => push("", out),
        _ if cql_type.width().is_some_and(|width| width != wire.len()) => None,
        Ascii | Text => push(str::from_utf8(wire).ok()?, out),
        Boolean => push(wire[0] != 0, out),
        TinyInt | SmallInt | Int | BigInt | Counter => push(wire::signed(wire), out),
        VarInt => push_quoted(number::varint(wire)?, out),
        Decimal => push_quoted(number::Decimal::from_wire(wire)?, out),
        Float => push_float(f32::from_be_bytes(wire.try_into().ok()?).into(), false, out),
        // The coordinator may read a 17-digit number inexactly, but not a string.
        Double => push_float(f64::from_be_bytes(wire.try_into().ok()?), true, out),
        TimeUuid | Uuid => push_quoted(uuid::Uuid::from_slice(wire).ok()?, out),
        Inet => match <[u8; 4]>::try_from(wire) {
            Ok(four) => push_quoted(IpAddr::from(four), out),
            Err(_) => push_quoted(IpAddr::from(<[u8; 16]>::try_from(wire).ok()?), out),
        },
        Time => push_quoted(calendar::time_text(wire::signed(wire))?, out),
        Timestamp => match calendar::timestamp_text(wire::signed(wire)) {
            Some(text) => push_quoted(text, out),
            None => push(wire::signed(wire), out),
        },
        Date => {
            let raw = u32::from_be_bytes(wire.try_into().ok()?);
            let text = calendar::date_text(i64::from(raw) - calendar::EPOCH_DATE);
            push_quoted(text.unwrap_or_else(|| raw.to_string()), out)
        }
        List(element_type) | Set(element_type) | Vector(element_type, _) => {
            push_all(*b"[]", wire::elements(cql_type, wire)?, out, |element, out| {
                push_json(element_type, element, out)
            })
        }
        Map(key_type, value_type) => {
            push_all(*b"{}", wire::elements(cql_type, wire)?.chunks(2), out, |entry, out| {
                push_member_name(key_type, entry[0], out)?;
                push_json(value_type, entry[1], out)
            })
        }
    }
}

fn push(value: impl Serialize, out: &mut Vec<u8>) -> Option<()> {
    serde_json::to_writer(out, &value).ok()
}

/// Only for text that needs no escaping.
fn push_quoted(text: impl Display, out: &mut Vec<u8>) -> Option<()> {
    write!(out, "\"{text}\"").ok()
}

fn push_nullable(cql_type: &CqlType, field: wire::Element<'_>, out: &mut Vec<u8>) -> Option<()> {
    match field {
        Some(wire) => push_json(cql_type, wire, out),
        None => push((), out),
    }
}

fn push_blob(wire: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let digit = |nibble: u8| b"0123456789abcdef"[usize::from(nibble)];
    out.extend(b"\"0x");
    out.extend(wire.iter().flat_map(|byte| [digit(byte >> 4), digit(byte & 0xf)]));
    out.push(b'"');
    Some(())
}

fn push_float(value: f64, quoted: bool, out: &mut Vec<u8>) -> Option<()> {
    match value {
        f64::INFINITY => push("Infinity", out),
        f64::NEG_INFINITY => push("-Infinity", out),
        _ if quoted || value.is_nan() => push_quoted(format_args!("{value:?}"), out),
        _ => push(value, out),
    }
}

/// A map's key is its JSON, made a string if it is not one already.
fn push_member_name(key_type: &CqlType, key: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let start = out.len();
    push_json(key_type, key, out)?;
    if !key_type.is_native() || out[start] != b'"' {
        let json = out.split_off(start);
        push(str::from_utf8(&json).ok()?, out)?;
    }
    out.push(b':');
    Some(())
}

fn push_all<T>(
    [open, close]: [u8; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    push_item: impl Fn(T, &mut Vec<u8>) -> Option<()>,
) -> Option<()> {
    out.push(open);
    for (position, item) in items.into_iter().enumerate() {
        if position > 0 {
            out.push(b',');
        }
        push_item(item, out)?;
    }
    out.push(close);
    Some(())
}
