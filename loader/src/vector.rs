//! One vector, from whatever form a field gives it.

use std::borrow::{Borrow, Cow};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::element::{Class, Element};
use crate::literal::is_missing;
use crate::record::{Kind, Value};
use crate::row_error::VectorError;

/// The components, every one finite. `float_bits` is the width of floats that are written as bytes.
pub(crate) fn parse(value: &Value, float_bits: usize) -> Result<Vec<f32>, VectorError> {
    let numbers = match (value, packed(value)) {
        (_, Some(bytes)) => {
            &unpack(&bytes, float_bits).ok_or(VectorError::NotFloats(float_bits))?
        }
        (Value::Scalar(_, text), _) => return parse_list(text),
        (Value::Floats(floats), _) => floats,
        _ => return Err(VectorError::Missing),
    };
    numbers.first().ok_or(VectorError::Missing)?;
    numbers.iter().copied().enumerate().map(narrow).collect()
}

/// Reads JSON, what Python, numpy, PyTorch and Postgres print, bare numbers, and base64.
pub fn parse_text(text: &str) -> Result<Vec<f32>, VectorError> {
    let value = Value::scalar(Kind::Text, text);
    parse(&value, float_bits([&value])?)
}

fn parse_list(text: &str) -> Result<Vec<f32>, VectorError> {
    let text = text.trim();
    if is_missing(text) {
        return Err(VectorError::Missing);
    }
    let not_a_vector = || VectorError::NotAVector(text.to_owned());
    let is_bare = text.starts_with(|first: char| first.is_ascii_digit() || "-+.−".contains(first));
    let list = match inside_brackets(text) {
        Some(list) => list.trim().trim_end_matches(','),
        None if text.starts_with('[') && is_elision(text) => return Err(VectorError::Elided),
        None if is_bare && text.contains([',', ';', ' ', '\t', '\n']) => text.trim_end_matches(','),
        None => return Err(not_a_vector()),
    };
    match [';', ','].into_iter().find(|separator| list.contains(*separator)) {
        _ if list.is_empty() => Err(VectorError::Missing),
        _ if list.contains(['[', '{']) => Err(not_a_vector()),
        Some(separator) => list.split(separator).enumerate().map(component).collect(),
        None => list.split_whitespace().enumerate().map(component).collect(),
    }
}

/// The list within `[…]`, `{…}`, `(…)`, `array([…], dtype=float32)` or `tensor([[…]])`.
pub(crate) fn inside_brackets(text: &str) -> Option<&str> {
    let is_name = |letter: char| letter.is_ascii_alphanumeric() || "._".contains(letter);
    let mut list = match text.trim_start_matches(is_name).strip_prefix('(') {
        Some(call) if call.starts_with('[') => call.get(..=call.rfind(']')?)?,
        _ => text,
    };
    let mut found = None;
    while let [b'[', .., b']'] | [b'{', .., b'}'] | [b'(', .., b')'] = list.as_bytes() {
        list = list[1..list.len() - 1].trim();
        found = Some(list);
    }
    found
}

fn is_elision(token: &str) -> bool {
    token.contains("...") || token.contains('…')
}

/// One component, from a list or from a column of its own.
pub(crate) fn component((position, token): (usize, &str)) -> Result<f32, VectorError> {
    let token = token.trim();
    if let Ok(number) = token.parse::<f32>()
        && number.is_finite()
    {
        return Ok(number);
    }
    if is_elision(token) {
        return Err(VectorError::Elided);
    }
    // numpy 2 prints the items of a list as `np.float32(0.1)`.
    let call = token.strip_suffix(')').and_then(|call| call.split_once('('));
    let bare = call.filter(|(name, _)| !name.is_empty()).map_or(token, |(_, argument)| argument);
    let plain = bare.trim_matches(['"', '\'']).replace('−', "-").replace(',', ".");
    let number =
        plain.parse().map_err(|_| VectorError::NotANumber { position, value: token.to_owned() })?;
    narrow((position, number))
}

/// The bytes of a blob, or of base64.
pub(crate) fn packed(value: &Value) -> Option<Cow<'_, [u8]>> {
    match value {
        Value::Bytes(bytes) => Some(bytes.into()),
        Value::Scalar(_, text) if !is_missing(text) => {
            Some(BASE64_STANDARD.decode(text.trim()).ok()?.into())
        }
        _ => None,
    }
}

fn unpack(bytes: &[u8], bits: usize) -> Option<Vec<f64>> {
    let element = Element { class: Class::Float, size: bits / 8, big_endian: false };
    bytes.len().is_multiple_of(element.size).then(|| element.floats(bytes))
}

/// The width of the floats in a column of bytes, or 32 if it mostly holds something else.
///
/// At too narrow a width, every other number is the tail of a wider one's fraction: its exponent
/// is noise, unrelated to its neighbours'. So the width is the first at which neighbours agree,
/// whatever the scale of the numbers.
pub(crate) fn float_bits(
    values: impl IntoIterator<Item: Borrow<Value>>,
) -> Result<usize, VectorError> {
    let rows = Vec::from_iter(values.into_iter().map(|it| Some(packed(it.borrow())?.to_vec())));
    let agree = |bits, ratio: f64, fewest_pairs| {
        let rows: Vec<_> = rows.iter().flatten().filter_map(|row| unpack(row, bits)).collect();
        let pairs = rows.iter().flat_map(|row| row.windows(2)).filter(|pair| !pair.contains(&0.0));
        let near =
            pairs.clone().filter(|pair| (1.0 / ratio..ratio).contains(&(pair[0] / pair[1]).abs()));
        pairs.clone().count() >= fewest_pairs && near.count() * 3 >= pairs.count() * 2
    };
    match [32, 64].into_iter().find(|bits| agree(*bits, 4096.0, 1)) {
        // Among lists, a word such as `oops` is base64 by chance.
        _ if rows.iter().flatten().count() * 2 <= rows.len() => Ok(32),
        // The exponent of a 16-bit float is too short to prove that width, but can cast doubt,
        // unless the numbers differ only in sign.
        Some(bits) if !agree(16, 16.0, 256) || agree(bits, 1.001, 1) => Ok(bits),
        _ => Err(VectorError::UnknownWidth),
    }
}

fn narrow((position, number): (usize, f64)) -> Result<f32, VectorError> {
    match number as f32 {
        narrow if narrow.is_finite() => Ok(narrow),
        _ if number.is_finite() => {
            Err(VectorError::TooLarge { position, value: format!("{number:e}") })
        }
        _ => Err(VectorError::NotANumber { position, value: number.to_string() }),
    }
}

pub(crate) fn of_length(vector: Vec<f32>, expected: usize) -> Result<Vec<f32>, VectorError> {
    match vector.len() {
        found if found == expected => Ok(vector),
        found => Err(VectorError::Dimensions { found, expected }),
    }
}

/// The Euclidean length.
pub(crate) fn length(vector: &[f32]) -> f64 {
    vector.iter().map(|number| f64::from(*number).powi(2)).sum::<f64>().sqrt()
}

pub(crate) fn from_wire(wire: &[u8]) -> Vec<f32> {
    wire.as_chunks().0.iter().map(|word| f32::from_be_bytes(*word)).collect()
}

/// The vector as it travels in CQL.
pub(crate) fn to_wire(vector: &[f32]) -> Vec<u8> {
    vector.iter().map(|number| number.to_be_bytes()).collect::<Vec<_>>().into_flattened()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_printed_form_gives_the_same_vector() {
        for text in [
            "[1, -0.5, 0.25]",
            "[ 1.   -0.5\n  0.25]",
            "[1.0e+00 -5.0e-01 2.5e-01]",
            "{1,-0.5,0.25}",
            "(1, -0.5, 0.25,)",
            "array([ 1.  , -0.5 ,\n  0.25], dtype=float32)",
            "tensor([[1.0000, -0.5000, 0.2500]], device='cuda:0')",
            "[np.float32(1.0), np.float32(-0.5), np.float32(0.25)]",
            "['1', '-0.5', '0.25']",
            "[1; −0,5; 0,25]",
            "1 -0.5 0.25",
            "1,-0.5,0.25",
            "AACAPwAAAL8AAIA+",
        ] {
            assert_eq!(parse_text(text), Ok(vec![1.0, -0.5, 0.25]), "{text}");
        }
    }

    #[test]
    fn an_ellipsis_is_refused_as_lost_data() {
        for text in ["[0.1 0.2 ... 0.8 0.9]", "tensor([0.1, ..., 0.9])", "[0.1, 0.2, 0.3..."] {
            assert_eq!(parse_text(text), Err(VectorError::Elided), "{text}");
        }
    }

    #[test]
    fn a_bad_component_is_named() {
        let message = |text| parse_text(text).unwrap_err().to_string();
        assert!(message("[1, nan]").starts_with("component 2 of the vector is `NaN`"));
        assert!(message("[1,,2]").starts_with("component 2"));
        assert!(message("[1e39, 0]").contains("too large for a 32-bit float"));
        assert!(message("[[1, 2], [3, 4]]").ends_with("is not a vector"));
    }

    #[test]
    fn bytes_of_doubles_are_not_taken_for_singles() {
        let numbers = [0.1_f64, -0.3, 0.7, 0.2];
        let text = BASE64_STANDARD.encode(numbers.map(f64::to_le_bytes).concat());
        assert_eq!(parse_text(&text), Ok(vec![0.1, -0.3, 0.7, 0.2]));
    }
}
