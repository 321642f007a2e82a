//! Tells whether a value is meant as a vector, or holds some deeper down.

use crate::json::{self, Node};
use crate::names::normalized;
use crate::record::{Kind, Value};
use crate::row_error::VectorError;
use crate::vector;

/// Without brackets or a name such as `embedding`, fewer numbers than this are no vector.
const FEWEST_BARE_COMPONENTS: usize = 8;

/// How many levels of a JSON value are searched for vectors.
const MAX_DEPTH: usize = 6;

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
        Err(error) => is_vector_name(name).then_some(Err(error.clone())).or_else(|| {
            let has_numbers = value.to_text().matches(char::is_numeric).count() >= 4;
            (error == VectorError::Elided && is_list && has_numbers).then_some(Err(error))
        }),
    }
}

/// The path to the longest vector inside a column's JSON, and that vector's length.
pub(super) fn nested(column: &str, value: &Value) -> Option<(String, usize)> {
    let Value::Scalar(Kind::Json, text) = value else { return None };
    longest(column, &json::parse(text).ok()?, text, MAX_DEPTH)
}

fn longest(path: &str, node: &Node<'_>, text: &str, depth: usize) -> Option<(String, usize)> {
    let name = path.rsplit('.').next()?;
    match dimensions(name, &Value::from_json(node, text)) {
        Some(Ok(length)) => return Some((path.to_owned(), length)),
        Some(Err(VectorError::UnknownWidth)) => return Some((path.to_owned(), 0)),
        _ => {}
    }
    let (children, depth) = (json::children(node), depth.checked_sub(1)?);
    let inner =
        |(name, child): &(_, &Node<'_>)| longest(&format!("{path}.{name}"), child, text, depth);
    let found: Vec<_> = children.iter().filter_map(inner).collect();
    // No item of a list of vectors is the row's own.
    let is_list = node.as_array().is_some() && found.len() > 1;
    found.into_iter().max_by_key(|(_, length)| *length).filter(|_| !is_list)
}

/// The path to a list or a map inside a column's JSON in which most items are, or hold, a vector.
pub(super) fn several(column: &str, value: &Value) -> Option<String> {
    fn search(path: String, node: &Node<'_>, text: &str, depth: usize) -> Option<String> {
        let (children, depth) = (json::children(node), depth.checked_sub(1)?);
        let holders = children.iter().filter_map(|(_, child)| longest("", child, text, MAX_DEPTH));
        if holders.count() > (children.len() / 2).max(1) {
            return Some(path);
        }
        let inner =
            |(name, child): &(_, &Node<'_>)| search(format!("{path}.{name}"), child, text, depth);
        children.iter().find_map(inner)
    }
    let Value::Scalar(Kind::Json, text) = value else { return None };
    search(column.to_owned(), &json::parse(text).ok()?, text, MAX_DEPTH)
}
