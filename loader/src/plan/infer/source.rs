//! Where in a row its vector is.

use std::borrow::Cow;
use std::fmt;

use crate::names::{VECTOR_COLUMN, excerpt};
use crate::record::Fields;
use crate::row_error::VectorError;
use crate::vector;

#[derive(Clone, Debug)]
pub(crate) struct VectorSource {
    /// A column, a dotted path into a column of JSON, or a column for each component.
    pub(super) columns: Vec<String>,
    pub(super) is_path: bool,
    /// The width of floats that are written as bytes.
    pub(super) float_bits: usize,
}

impl VectorSource {
    /// A name for the table's column.
    pub(crate) fn name(&self) -> &str {
        if self.columns.len() == 1 && !self.is_path { &self.columns[0] } else { VECTOR_COLUMN }
    }

    /// The row with a null in place of a nested vector, so that the vector is not stored twice.
    pub(crate) fn remainder<'a>(&self, fields: &'a Fields) -> Cow<'a, Fields> {
        let rest = if self.is_path { fields.without(&self.columns[0]) } else { None };
        rest.map_or(Cow::Borrowed(fields), Cow::Owned)
    }

    /// False for a row that surely has no vector, such as a line of totals.
    pub(super) fn may_be_in(&self, fields: &Fields) -> bool {
        fields.error.is_none() && self.columns.iter().all(|name| fields.get(name).is_filled())
    }

    pub(crate) fn read(&self, fields: &Fields) -> Result<Vec<f32>, VectorError> {
        let values: Vec<_> = self.columns.iter().map(|name| fields.get(name)).collect();
        match &values[..] {
            _ if !values.iter().any(|value| value.is_filled()) => Err(VectorError::Missing),
            [only] => vector::parse(only, self.float_bits),
            _ => (0..).zip(values).map(|(at, it)| vector::component((at, &it.to_text()))).collect(),
        }
    }
}

impl fmt::Display for VectorSource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.columns[..] {
            [first, .., last] => write!(formatter, "{} to {}", excerpt(first), excerpt(last)),
            names => formatter.write_str(&excerpt(&names.concat())),
        }
    }
}
