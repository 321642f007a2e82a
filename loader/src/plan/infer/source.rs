//! Where in a row its vector is.

use std::borrow::Cow;
use std::fmt;

use crate::names::{VECTOR_COLUMN, excerpt};
use crate::record::{Fields, Value};
use crate::row_error::VectorError;
use crate::vector;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum VectorSource {
    Column(String),
    /// A dotted path into a column of JSON.
    Nested(String),
    /// A column for each component.
    Components(Vec<String>),
}

impl VectorSource {
    /// A name for the table's column.
    pub(crate) fn name(&self) -> &str {
        if let Self::Column(name) = self { name } else { VECTOR_COLUMN }
    }

    /// The columns, or the path, that hold nothing but the vector.
    pub(super) fn columns(&self) -> &[String] {
        match self {
            Self::Column(name) | Self::Nested(name) => std::slice::from_ref(name),
            Self::Components(names) => names,
        }
    }

    /// The row with a null in place of a nested vector, so that the vector is not stored twice.
    pub(crate) fn remainder<'a>(&self, fields: &'a Fields) -> Cow<'a, Fields> {
        let rest = if let Self::Nested(path) = self { fields.without(path) } else { None };
        rest.map_or(Cow::Borrowed(fields), Cow::Owned)
    }

    /// False for a row that surely has no vector, such as a line of totals.
    pub(super) fn may_be_in(&self, fields: &Fields) -> bool {
        let is_filled = |name: &String| vector::may_be_one(&fields.get(name));
        fields.error.is_none() && self.columns().iter().all(is_filled)
    }

    /// `float_bits` is the width of floats that are written as bytes.
    pub(crate) fn read(&self, fields: &Fields, float_bits: usize) -> Result<Vec<f32>, VectorError> {
        let values: Vec<_> = self.columns().iter().map(|name| fields.get(name)).collect();
        let component = |(position, value): (usize, &Cow<'_, Value>)| match &**value {
            Value::Scalar(_, text) => vector::component((position, text)),
            _ => vector::component((position, "")),
        };
        match self {
            _ if !values.iter().any(|value| vector::may_be_one(value)) => Err(VectorError::Missing),
            Self::Components(_) => values.iter().enumerate().map(component).collect(),
            _ => vector::parse(&values[0], float_bits),
        }
    }
}

impl fmt::Display for VectorSource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.columns() {
            [first, .., last] => write!(formatter, "{} to {}", excerpt(first), excerpt(last)),
            names => formatter.write_str(&excerpt(&names.concat())),
        }
    }
}
