//! Values from the JSON of a filter, or from text that a person typed.
//!
//! Numbers are read from their digits, never through an `f64`. The reader follows the type, so no
//! JSON can take it deeper than the type goes.

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde_json::value::RawValue;

use super::{ValueError, calendar, number, wire};
use crate::CqlType;

type Members<'a> = BTreeMap<String, &'a RawValue>;

impl CqlType {
    /// The wire bytes of a value in any form that a coordinator sends, or `None` for a null.
    pub fn parse_json(&self, json: &RawValue) -> Result<Option<Vec<u8>>, ValueError> {
        let json = json.get();
        let wire = match (self, json) {
            (_, "null") => return Ok(None),
            (_, "\"\"") if *self != Self::Blob => Some(Vec::new()),
            _ if !self.is_native() => return self.parse_compound(json).map(Some),
            _ if json.starts_with('"') => {
                serde_json::from_str(json).ok().and_then(|text: String| parse_native(self, &text))
            }
            (Self::Ascii | Self::Text | Self::Date, _) => None,
            _ => parse_native(self, json),
        };
        wire.map(Some).ok_or_else(|| self.invalid(json))
    }

    /// The wire bytes of a native value written without quotes, or of any other written as JSON.
    pub fn parse_text(&self, text: &str) -> Result<Vec<u8>, ValueError> {
        if self.is_native() {
            return parse_native(self, text).ok_or_else(|| self.invalid(text));
        }
        let json = serde_json::from_str(text).map_err(|_| self.invalid(text))?;
        self.parse_json(json)?.ok_or_else(|| self.invalid(text))
    }

    fn parse_compound(&self, json: &str) -> Result<Vec<u8>, ValueError> {
        let invalid = || self.invalid(json);
        let array = || serde_json::from_str::<Vec<&RawValue>>(json).map_err(|_| invalid());
        let object = || serde_json::from_str::<Members<'_>>(json).map_err(|_| invalid());
        let present = |of: &Self, element| of.parse_json(element)?.ok_or_else(invalid);
        let mut out = Vec::new();
        match self {
            Self::List(of) => {
                let elements = array()?;
                out.extend((elements.len() as i32).to_be_bytes());
                for element in elements {
                    wire::push_field(&mut out, Some(&present(of, element)?));
                }
            }
            Self::Set(of) => {
                let entries = array()?.into_iter().map(|element| Ok((present(of, element)?, None)));
                push_sorted(of, entries, &mut out)?;
            }
            Self::Map(key_type, value_type) => {
                let entries = object()?.into_iter().map(|(key, value)| {
                    Ok((key_type.parse_text(&key)?, Some(present(value_type, value)?)))
                });
                push_sorted(key_type, entries, &mut out)?;
            }
            Self::Vector(of, length) => {
                for element in
                    Some(array()?).filter(|all| all.len() == *length).ok_or_else(invalid)?
                {
                    let element = present(of, element)?;
                    wire::push_vector_element(&mut out, of, &element).ok_or_else(invalid)?;
                }
            }
            Self::Tuple(types) => {
                let mut types = types.iter();
                for field in array()? {
                    let field = types.next().ok_or_else(invalid)?.parse_json(field)?;
                    wire::push_field(&mut out, field.as_deref());
                }
            }
            Self::UserDefined { fields, .. } => {
                let mut members = object()?;
                for (name, field_type) in fields {
                    let member = members.remove(name).unwrap_or(RawValue::NULL);
                    wire::push_field(&mut out, field_type.parse_json(member)?.as_deref());
                }
                if !members.is_empty() {
                    return Err(invalid());
                }
            }
            _ => return Err(invalid()),
        }
        Ok(out)
    }
}

/// A set or a map, as the database stores it: in the order of its keys, each once.
fn push_sorted(
    key_type: &CqlType,
    entries: impl Iterator<Item = Result<(Vec<u8>, Option<Vec<u8>>), ValueError>>,
    out: &mut Vec<u8>,
) -> Result<(), ValueError> {
    let mut sorted = BTreeMap::new();
    for entry in entries {
        let (entry, mut sort_key) = (entry?, Vec::new());
        key_type.write_sort_key(&entry.0, &mut sort_key)?;
        sorted.insert(sort_key, entry);
    }
    out.extend((sorted.len() as i32).to_be_bytes());
    for part in sorted.into_values().flat_map(|(key, value)| [Some(key), value]).flatten() {
        wire::push_field(out, Some(&part));
    }
    Ok(())
}

fn parse_native(cql_type: &CqlType, text: &str) -> Option<Vec<u8>> {
    use CqlType::*;
    Some(match cql_type {
        Blob => parse_hex(text.strip_prefix("0x")?)?,
        _ if text.is_empty() => Vec::new(),
        Text => text.into(),
        Ascii => text.is_ascii().then(|| text.into())?,
        Boolean => vec![u8::from(text.to_ascii_lowercase().parse::<bool>().ok()?)],
        TinyInt | SmallInt | Int | BigInt | Counter => {
            let bytes = parse_integer(text)?.to_be_bytes();
            let narrow = &bytes[8 - cql_type.width()?..];
            (wire::signed(narrow) == wire::signed(&bytes)).then(|| narrow.into())?
        }
        VarInt => number::Decimal::parse(text)?.to_integer()?.to_signed_bytes_be(),
        Decimal => number::Decimal::parse(text)?.to_wire()?,
        Float => {
            let value: f32 = text.parse().ok()?;
            is_in_range(text, value.is_finite()).then(|| value.to_be_bytes().into())?
        }
        Double => {
            let value: f64 = text.parse().ok()?;
            is_in_range(text, value.is_finite()).then(|| value.to_be_bytes().into())?
        }
        TimeUuid | Uuid => {
            text.parse::<uuid::fmt::Hyphenated>().ok()?.into_uuid().into_bytes().into()
        }
        Inet => match text.parse().ok()? {
            IpAddr::V4(address) => address.octets().into(),
            IpAddr::V6(address) => address.octets().into(),
        },
        Time => calendar::parse_time(text)?.to_be_bytes().into(),
        Timestamp => {
            parse_integer(text).or_else(|| calendar::parse_timestamp(text))?.to_be_bytes().into()
        }
        Date => {
            let from_calendar =
                || (calendar::parse_date(text)? + calendar::EPOCH_DATE).try_into().ok();
            text.parse::<u32>().ok().or_else(from_calendar)?.to_be_bytes().into()
        }
        Duration | List(_) | Set(_) | Map(..) | Tuple(_) | Vector(..) | UserDefined { .. } => {
            return None;
        }
    })
}

/// Also takes `12.0` and `1.2e1`.
fn parse_integer(text: &str) -> Option<i64> {
    text.parse().ok().or_else(|| {
        let decimal = number::Decimal::parse(text)?;
        (decimal.digits.is_empty() || decimal.exponent() < 19).then_some(())?;
        decimal.to_integer()?.try_into().ok()
    })
}

/// Tells `Infinity` and `NaN`, spelled out, from a number that overflowed.
fn is_in_range(text: &str, is_finite: bool) -> bool {
    is_finite || !text.bytes().any(|byte| byte.is_ascii_digit())
}

fn parse_hex(hex: &str) -> Option<Vec<u8>> {
    let digit = |byte: &u8| char::from(*byte).to_digit(16);
    let byte = |pair: &[u8]| Some((digit(pair.first()?)? << 4 | digit(pair.get(1)?)?) as u8);
    hex.as_bytes().chunks(2).map(byte).collect()
}
