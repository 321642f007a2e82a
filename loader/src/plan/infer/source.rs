//! Where in a row its vector is.

use std::fmt;

use super::nested;
use crate::names::{VECTOR_COLUMN, excerpt};
use crate::record::{Fields, Projection, Value};
use crate::row_error::VectorError;
use crate::vector;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum VectorSource {
    Column(String),
    /// Within a column of JSON.
    Nested {
        column: String,
        path: Vec<String>,
    },
    /// A column for each component.
    Components(Vec<String>),
}

impl VectorSource {
    /// A name for the table's column.
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Column(name) => name,
            Self::Nested { .. } | Self::Components(_) => VECTOR_COLUMN,
        }
    }

    /// The columns that hold nothing but the vector.
    pub(super) fn own_columns(&self) -> &[String] {
        match self {
            Self::Column(name) => std::slice::from_ref(name),
            Self::Nested { .. } => &[],
            Self::Components(names) => names,
        }
    }

    /// What is left of a field that holds the vector among other things.
    pub(crate) fn remainder(&self, name: &str, value: &Value) -> Option<Value> {
        match self {
            Self::Nested { column, path } if column == name => nested::without(value, path),
            _ => None,
        }
    }
}

impl fmt::Display for VectorSource {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&match self {
            Self::Column(name) => excerpt(name),
            Self::Nested { column, path } => excerpt(&format!("{column}.{}", path.join("."))),
            Self::Components(names) => {
                let ends = names.first().into_iter().chain(names.last());
                ends.map(|name| excerpt(name)).collect::<Vec<_>>().join(" to ")
            }
        })
    }
}

/// Takes the vector out of each row.
pub(crate) struct VectorReader {
    source: VectorSource,
    projection: Projection,
}

impl VectorReader {
    pub(crate) fn new(source: &VectorSource) -> Self {
        let names = match source {
            VectorSource::Nested { column, .. } => vec![column.clone()],
            _ => source.own_columns().to_vec(),
        };
        Self { source: source.clone(), projection: Projection::new(names) }
    }

    /// False for a row that surely has no vector, such as a line of totals.
    pub(super) fn may_find_one(&mut self, fields: &Fields) -> bool {
        fields.error.is_none() && self.projection.of(fields).all(vector::may_be_one)
    }

    pub(crate) fn read(&mut self, fields: &Fields) -> Result<Vec<f32>, VectorError> {
        let values: Vec<_> = self.projection.of(fields).collect();
        match (&self.source, values.as_slice()) {
            (VectorSource::Column(_), [value]) => vector::parse(value),
            (VectorSource::Nested { path, .. }, [value]) => {
                vector::parse(&nested::get(value, path))
            }
            _ if !values.iter().any(|value| vector::may_be_one(value)) => Err(VectorError::Missing),
            _ => {
                let tokens = values.iter().map(|value| match value {
                    Value::Scalar(_, text) => text.as_str(),
                    _ => "",
                });
                tokens.enumerate().map(vector::component).collect()
            }
        }
    }
}
