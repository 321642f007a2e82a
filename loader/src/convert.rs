//! A field as the wire bytes of a column's type.

use chrono::NaiveTime;
use pilotfish_model::CqlType;

use crate::literal::{self, Notation};
use crate::record::{Kind, Value};
use crate::row_error::ConvertError;
use crate::{json, vector};

/// `None` stands for null.
pub(crate) fn to_wire(
    value: &Value,
    cql_type: &CqlType,
    notation: Notation,
) -> Result<Option<Vec<u8>>, ConvertError> {
    Ok(Some(match (value, cql_type) {
        (Value::Null, _) => return Ok(None),
        (Value::Bytes(bytes), CqlType::Blob) => bytes.clone(),
        (Value::Bytes(bytes), CqlType::Uuid | CqlType::TimeUuid) if bytes.len() == 16 => {
            bytes.clone()
        }
        (Value::Bytes(bytes), CqlType::Text | CqlType::Ascii) => {
            cql_type.parse_text(str::from_utf8(bytes).map_err(|_| ConvertError::NotText)?)?
        }
        (_, CqlType::Text | CqlType::Ascii) => cql_type.parse_text(&value.to_text())?,
        (Value::Scalar(_, text), _) if literal::is_missing(text) => return Ok(None),
        (_, CqlType::Vector(element, length)) if **element == CqlType::Float => vector::to_wire(
            &vector::of_length(vector::parse(value, notation.float_bits)?, *length)?,
        ),
        (Value::Scalar(Kind::Cell | Kind::Text, text), _) => {
            cql_type.parse_text(&canonical_text(text.trim(), cql_type, notation)?)?
        }
        _ => cql_type.parse_text(&canonical_text(&value.to_text(), cql_type, Notation::PLAIN)?)?,
    }))
}

/// Text as people write it, in the one spelling that the type's own parser reads.
fn canonical_text(
    text: &str,
    cql_type: &CqlType,
    notation: Notation,
) -> Result<String, ConvertError> {
    use CqlType::*;
    let instant = || literal::instant(text, notation.order);
    let not_a_date = || ConvertError::Date(text.to_owned());
    let spelled = match cql_type {
        TinyInt | SmallInt | Int | BigInt | VarInt | Float | Double | Decimal => {
            match literal::number(text, notation.mark) {
                Some(plain) if matches!(cql_type, Float | Double | Decimal) => Some(plain.into()),
                Some(plain) if !literal::is_rounded(&plain) => Some(plain.into()),
                None if !text.contains([',', '.']) => None,
                _ => return Err(ConvertError::Number(text.to_owned())),
            }
        }
        Boolean => match text.to_ascii_lowercase().as_str() {
            "1" | "t" | "y" | "yes" => Some(true.to_string()),
            "0" | "f" | "n" | "no" => Some(false.to_string()),
            _ => None,
        },
        Date => {
            let day = instant().filter(|instant| instant.time() == NaiveTime::MIN);
            Some(day.ok_or_else(not_a_date)?.date().to_string())
        }
        Timestamp if text.parse::<i64>().is_ok() => None,
        Timestamp => {
            Some(instant().ok_or_else(not_a_date)?.and_utc().timestamp_millis().to_string())
        }
        Uuid | TimeUuid => uuid::Uuid::try_parse(text).ok().map(|uuid| uuid.to_string()),
        List(_) | Set(_) if text == "{}" => Some("[]".to_owned()),
        List(_) | Set(_) | Map(..) | UserDefined { .. } => json::from_collection(text),
        _ => None,
    };
    Ok(spelled.unwrap_or_else(|| text.to_owned()))
}

/// A value as JSON, or as hex if JSON has no form for it.
pub(crate) fn to_json(wire: Option<&[u8]>, cql_type: &CqlType) -> String {
    let Some(wire) = wire else { return "null".to_owned() };
    // The coordinator's JSON has doubles in strings, and floats with a double's digits.
    let numbers = match (cql_type, wire.try_into()) {
        (CqlType::Double, Ok(bytes)) => serde_json::to_string(&f64::from_be_bytes(bytes)).ok(),
        (CqlType::Float, _) => serde_json::to_string(&vector::from_wire(wire).first()).ok(),
        (CqlType::Vector(of, _), _) if **of == CqlType::Float => {
            serde_json::to_string(&vector::from_wire(wire)).ok()
        }
        _ => None,
    };
    if let Some(numbers) = numbers.filter(|json| !json.contains("null")) {
        return numbers;
    }
    let mut json = Vec::new();
    match cql_type.write_json(wire, &mut json) {
        Ok(()) => String::from_utf8_lossy(&json).into_owned(),
        Err(_) => format!("\"{}\"", crate::record::hex(wire)),
    }
}
