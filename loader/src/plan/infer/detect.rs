//! Tells whether a value is meant as a vector, or holds some deeper down.

use crate::names::normalized;
use crate::record::Value;
use crate::row_error::VectorError;
use crate::vector;

/// Without brackets or a name such as `embedding`, fewer numbers than this are no vector.
const FEWEST_BARE_COMPONENTS: usize = 8;

/// The most names in the path of a vector that is found without a flag.
const MAX_DEPTH: usize = 8;

pub(super) fn is_vector_name(name: &str) -> bool {
    let name = normalized(name);
    ["embed", "vec"].iter().any(|part| name.contains(part))
        || ["emb", "values", "features", "v"].contains(&name.as_str())
}

/// False for bare numbers such as `224 224`, and for an id in hex, which is base64 by chance.
pub(super) fn is_bracketed_or_packed(value: &Value) -> bool {
    let Value::Scalar(_, text) = value else { return true };
    let text = text.trim();
    let is_hex =
        text.bytes().all(|byte| byte.is_ascii_hexdigit()) && text.contains(char::is_numeric);
    vector::inside_brackets(text).is_some() || (!is_hex && vector::packed(value).is_some())
}

/// The length of a value that is meant as a vector, or why it cannot be read.
pub(super) fn dimensions(name: &str, value: &Value) -> Option<Result<usize, VectorError>> {
    let is_list = match value {
        Value::Scalar(_, text) => vector::inside_brackets(text.trim()).is_some(),
        _ => matches!(value, Value::Floats(_)),
    };
    match vector::float_bits([value]).and_then(|bits| vector::parse(value, bits)) {
        Ok(vector) => (is_list || is_vector_name(name) || vector.len() >= FEWEST_BARE_COMPONENTS)
            .then_some(Ok(vector.len())),
        Err(VectorError::Missing) => None,
        Err(error) => {
            let has_numbers = || value.to_text().matches(char::is_numeric).count() >= 4;
            let is_elided = error == VectorError::Elided && is_list && has_numbers();
            (is_vector_name(name) || is_elided).then_some(Err(error))
        }
    }
}

/// The values inside the one at `path`, with their paths.
fn inside(path: &str, value: &Value) -> Vec<(String, Value)> {
    let children = value.children().into_iter().filter(|_| path.split('.').count() < MAX_DEPTH);
    children.map(|(name, child)| (format!("{path}.{name}"), child)).collect()
}

/// The path and the length of the longest vector in the value at `path`, which may be that value.
pub(super) fn longest(path: &str, value: &Value) -> Option<(String, usize)> {
    match dimensions(path.rsplit('.').next()?, value) {
        Some(Ok(length)) => return Some((path.to_owned(), length)),
        Some(Err(VectorError::UnknownWidth)) => return Some((path.to_owned(), 0)),
        _ => {}
    }
    let found = Vec::from_iter(inside(path, value).iter().filter_map(|(at, it)| longest(at, it)));
    // No item of a list of vectors is the row's own.
    let is_list = found.len() > 1 && value.to_text().starts_with('[');
    found.into_iter().max_by_key(|(_, length)| *length).filter(|_| !is_list)
}

/// The path to a list or a map in the value at `path` in which most items are, or hold, a vector.
pub(super) fn several(path: &str, value: &Value) -> Option<String> {
    let children = inside(path, value);
    let holders = children.iter().filter_map(|(_, child)| longest("", child)).count();
    let own = (holders > (children.len() / 2).max(1)).then(|| path.to_owned());
    own.or_else(|| children.iter().find_map(|(path, child)| several(path, child)))
}
