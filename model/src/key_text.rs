//! Primary keys as people read and type them.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::{Column, IndexDefinition, PrimaryKey, SmallBytes, ValueError};

/// Why a text is no key of a table.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum KeyError {
    /// The text does not give exactly one value for each key column.
    #[error("write the key as a JSON array, or an object, with one value for each of: {}", .0.join(", "))]
    Shape(Vec<String>),
    /// A value does not fit its column.
    #[error("key column {column}: {cause}")]
    Value {
        /// The column's name.
        column: String,
        /// What is wrong with the value.
        cause: ValueError,
    },
}

impl IndexDefinition {
    /// A single column's plain value, or a JSON array of several. Malformed bytes show as hex.
    pub fn key_to_text(&self, key: &PrimaryKey) -> String {
        let values: Vec<String> = self.key_columns.iter().zip(key.values()).map(to_json).collect();
        match (self.key_columns.as_slice(), values.as_slice()) {
            ([column], [json]) if column.cql_type.is_native() => {
                serde_json::from_str(json).unwrap_or_else(|_| json.clone())
            }
            ([_], [json]) => json.clone(),
            _ => format!("[{}]", values.join(",")),
        }
    }

    /// The inverse of [`key_to_text`](Self::key_to_text). It also takes an object by column name.
    pub fn key_from_text(&self, text: &str) -> Result<PrimaryKey, KeyError> {
        let [column] = self.key_columns.as_slice() else {
            return self.key_from_json(text);
        };
        match column.cql_type.parse_text(text) {
            Ok(value) => Ok(PrimaryKey::new([value.as_slice()])),
            Err(cause) => self.key_from_json(text).map_err(|_| bad_value(column, cause)),
        }
    }

    fn key_from_json(&self, text: &str) -> Result<PrimaryKey, KeyError> {
        let columns = &self.key_columns;
        let shape = || KeyError::Shape(columns.iter().map(|column| column.name.clone()).collect());
        let by_name = || {
            let members: BTreeMap<String, &RawValue> = serde_json::from_str(text).ok()?;
            (members.len() == columns.len()).then_some(())?;
            columns.iter().map(|column| members.get(&column.name).copied()).collect()
        };
        let in_order: Option<Vec<&RawValue>> = serde_json::from_str(text).ok().or_else(by_name);
        let in_order = in_order.filter(|all| all.len() == columns.len()).ok_or_else(shape)?;
        let mut values = Vec::new();
        for (column, json) in columns.iter().zip(in_order) {
            let value =
                column.cql_type.parse_json(json).map_err(|cause| bad_value(column, cause))?;
            values.push(value.ok_or_else(shape)?);
        }
        Ok(PrimaryKey::new(values.iter().map(Vec::as_slice)))
    }
}

fn to_json((column, wire): (&Column, &[u8])) -> String {
    let mut json = Vec::new();
    match column.cql_type.write_json(wire, &mut json) {
        Ok(()) => String::from_utf8_lossy(&json).into_owned(),
        Err(_) => format!("\"{:?}\"", SmallBytes::from(wire)),
    }
}

fn bad_value(column: &Column, cause: ValueError) -> KeyError {
    KeyError::Value { column: column.name.clone(), cause }
}
