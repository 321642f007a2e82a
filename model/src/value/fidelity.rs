//! Which values come through JSON unharmed. The database stores some that its `fromJson` refuses,
//! and has several encodings of others.

use serde_json::Value;
use serde_json::value::RawValue;

use super::{calendar, number, wire};
use crate::CqlType;

impl CqlType {
    /// Whether [`write_json`](Self::write_json) writes the value, and a coordinator accepts that.
    pub(crate) fn is_read_from_json(&self, wire: &[u8]) -> bool {
        use CqlType::*;
        let is_read = |of: &Self, wire: &[u8]| of.is_read_from_json(wire);
        match self {
            Duration => false,
            Blob => true,
            Ascii => wire.is_ascii(),
            Text => str::from_utf8(wire).is_ok(),
            Inet => matches!(wire.len(), 4 | 16),
            Boolean | TinyInt | SmallInt | Int | BigInt | Counter => {
                self.width() == Some(wire.len())
            }
            Tuple(types) => wire::fields(wire, types.len()).is_some_and(|found| {
                types.iter().zip(found).all(|(of, field)| field.is_some_and(|it| is_read(of, it)))
            }),
            UserDefined { fields, .. } => wire::fields(wire, fields.len()).is_some_and(|found| {
                fields.iter().zip(found).all(|((_, of), it)| it.is_none_or(|it| is_read(of, it)))
            }),
            List(of) | Set(of) | Vector(of, _) => wire::elements(self, wire)
                .is_some_and(|elements| elements.iter().all(|it| is_read(of, it))),
            Map(key, value) => wire::elements(self, wire).is_some_and(|parts| {
                parts.chunks(2).all(|entry| is_read(key, entry[0]) && is_read(value, entry[1]))
            }),
            _ if wire.is_empty() => true,
            VarInt => number::varint(wire).is_some(),
            // Java's `BigDecimal` reads no exponent beyond 32 bits.
            Decimal => number::Decimal::from_wire(wire)
                .is_some_and(|decimal| i32::try_from(decimal.exponent()).is_ok()),
            Time => wire.len() == 8 && calendar::is_time_of_day(wire::signed(wire)),
            Date | Double | Float | Timestamp | TimeUuid | Uuid => self.width() == Some(wire.len()),
        }
    }

    /// Whether the JSON of a value that [is read](Self::is_read_from_json) gives these bytes back,
    /// and not those of an equal value. That of a `varint` with a leading zero byte does not.
    pub(crate) fn keeps_bytes_in_json(&self, wire: &[u8]) -> bool {
        use CqlType::*;
        if self.is_native() && !matches!(self, Boolean | Decimal | Double | Float | VarInt) {
            return true;
        }
        let mut json = Vec::new();
        let read = self
            .write_json(wire, &mut json)
            .ok()
            .and_then(|()| self.parse_json(serde_json::from_slice(&json).ok()?).ok()?);
        read.as_deref() == Some(wire)
    }

    /// Whether a `decimal` is among the type's parts.
    pub(crate) fn has_decimal(&self) -> bool {
        match self {
            Self::List(of) | Self::Set(of) | Self::Vector(of, _) => of.has_decimal(),
            Self::Map(key, value) => key.has_decimal() || value.has_decimal(),
            Self::Tuple(types) => types.iter().any(Self::has_decimal),
            Self::UserDefined { fields, .. } => fields.iter().any(|(_, of)| of.has_decimal()),
            native => *native == Self::Decimal,
        }
    }

    /// Whether every `decimal` in a filter's value is a string. ScyllaDB sends a number where it has
    /// dropped the trailing zeros, and so the scale.
    pub(crate) fn states_scales(&self, json: &RawValue) -> bool {
        serde_json::from_str(json.get()).is_ok_and(|json| states_scales(self, &json))
    }
}

fn states_scales(cql_type: &CqlType, json: &Value) -> bool {
    use CqlType::*;
    match (cql_type, json) {
        (Decimal, Value::Number(_)) => false,
        (List(of) | Set(of) | Vector(of, _), Value::Array(elements)) => {
            elements.iter().all(|it| states_scales(of, it))
        }
        (Tuple(types), Value::Array(fields)) => {
            types.iter().zip(fields).all(|(of, it)| states_scales(of, it))
        }
        (UserDefined { fields, .. }, _) => {
            fields.iter().all(|(name, of)| states_scales(of, &json[name]))
        }
        (Map(key, value), Value::Object(entries)) => entries.iter().all(|(name, it)| {
            let in_key = || serde_json::from_str(name).is_ok_and(|it| states_scales(key, &it));
            (key.is_native() || in_key()) && states_scales(value, it)
        }),
        _ => true,
    }
}
