//! Tells whether a value is meant as a vector.

use crate::names::normalized;
use crate::record::Value;
use crate::row_error::VectorError;
use crate::vector;

/// Without brackets or a name such as `embedding`, fewer numbers than this are taken for something else.
const FEWEST_BARE_COMPONENTS: usize = 8;

pub(super) fn is_vector_name(name: &str) -> bool {
    let name = normalized(name);
    ["embed", "vec"].iter().any(|part| name.contains(part))
        || ["emb", "values", "features", "v"].contains(&name.as_str())
}

/// The length of a value that is meant as a vector, or why it cannot be read.
pub(super) fn dimensions(name: &str, value: &Value) -> Option<Result<usize, VectorError>> {
    let is_list = match value {
        Value::Scalar(_, text) => vector::inside_brackets(text.trim()).is_some(),
        _ => matches!(value, Value::Floats(_)),
    };
    match vector::parse(value) {
        Ok(vector) => (is_list || is_vector_name(name) || vector.len() >= FEWEST_BARE_COMPONENTS)
            .then_some(Ok(vector.len())),
        Err(VectorError::Missing) => None,
        Err(error) => is_vector_name(name).then_some(Err(error.clone())).or_else(|| {
            let has_numbers = value.to_text().matches(char::is_numeric).count() >= 4;
            (error == VectorError::Elided && is_list && has_numbers).then_some(Err(error))
        }),
    }
}
