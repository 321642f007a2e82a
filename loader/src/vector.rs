//! One vector, from whatever form a field gives it.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::literal::is_missing;
use crate::record::Value;
use crate::row_error::VectorError;

/// The components, every one finite.
pub(crate) fn parse(value: &Value) -> Result<Vec<f32>, VectorError> {
    match value {
        Value::Null => Err(VectorError::Missing),
        Value::Scalar(_, text) => parse_text(text),
        Value::Bytes(bytes) => parse_bytes(bytes),
        Value::Floats(floats) => narrow(floats.iter().copied()),
    }
}

/// Reads JSON, what Python, numpy, PyTorch and Postgres print, bare numbers, and base64.
pub fn parse_text(text: &str) -> Result<Vec<f32>, VectorError> {
    let text = text.trim();
    if is_missing(text) {
        return Err(VectorError::Missing);
    }
    let not_a_vector = || VectorError::NotAVector(text.to_owned());
    let list = match inside_brackets(text) {
        Some(list) => list,
        None if text.starts_with('[') && is_elision(text) => return Err(VectorError::Elided),
        None if text.contains([',', ';', ' ', '\t', '\n']) && starts_like_a_number(text) => text,
        None => return parse_bytes(&BASE64_STANDARD.decode(text).map_err(|_| not_a_vector())?),
    };
    let list = list.trim().trim_end_matches(',');
    if list.is_empty() {
        Err(VectorError::Missing)
    } else if list.contains(['[', '{']) {
        Err(not_a_vector())
    } else if list.contains(';') {
        list.split(';').enumerate().map(component).collect()
    } else if list.contains(',') {
        list.split(',').enumerate().map(component).collect()
    } else {
        list.split_whitespace().enumerate().map(component).collect()
    }
}

/// A test that is far quicker than parsing, and passes whatever parses.
pub(crate) fn may_be_one(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Scalar(_, text) => !is_missing(text),
        Value::Bytes(_) | Value::Floats(_) => true,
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

fn starts_like_a_number(text: &str) -> bool {
    text.starts_with(|first: char| first.is_ascii_digit() || "-+.−".contains(first))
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
    narrow_one((position, number))
}

/// Bytes do not say what they hold, but floats read at the wrong width have absurd sizes.
fn parse_bytes(bytes: &[u8]) -> Result<Vec<f32>, VectorError> {
    let is_plausible = |vector: &Vec<f32>| {
        let largest = vector.iter().fold(0.0, |largest, number| number.abs().max(largest));
        largest == 0.0 || (1e-4..1e7).contains(&largest)
    };
    let singles = || match bytes.as_chunks() {
        (words, []) => narrow(words.iter().map(|word| f32::from_le_bytes(*word).into())).ok(),
        _ => None,
    };
    let doubles = || match bytes.as_chunks() {
        (words, []) => narrow(words.iter().map(|word| f64::from_le_bytes(*word))).ok(),
        _ => None,
    };
    let vector = singles().filter(is_plausible).or_else(|| doubles().filter(is_plausible));
    vector.ok_or(VectorError::NotFloats)
}

fn narrow(numbers: impl Iterator<Item = f64>) -> Result<Vec<f32>, VectorError> {
    let vector: Vec<f32> = numbers.enumerate().map(narrow_one).collect::<Result<_, _>>()?;
    if vector.is_empty() { Err(VectorError::Missing) } else { Ok(vector) }
}

fn narrow_one((position, number): (usize, f64)) -> Result<f32, VectorError> {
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
        let bytes = numbers.iter().flat_map(|number| number.to_le_bytes()).collect();
        assert_eq!(parse(&Value::Bytes(bytes)), Ok(vec![0.1, -0.3, 0.7, 0.2]));
    }
}
