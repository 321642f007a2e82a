//! Primary keys as people read and type them.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::{Column, CqlType, IndexDefinition, PrimaryKey, SmallBytes, TableSchema, ValueError};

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

impl TableSchema {
    /// Like [`IndexDefinition::key_to_text`], for a row's key or a partition's.
    pub fn key_to_text(&self, key: &PrimaryKey) -> String {
        to_text(&self.key_columns, key)
    }
}

fn to_text(columns: &[Column], key: &PrimaryKey) -> String {
    let values: Vec<String> = columns.iter().zip(key.values()).map(to_json).collect();
    match values.as_slice() {
        [json] => serde_json::from_str(json).unwrap_or_else(|_| json.clone()),
        _ => format!("[{}]", values.join(",")),
    }
}

impl IndexDefinition {
    /// A single column's plain value, or a JSON array of several. A value that has no JSON
    /// form shows as its bytes, in hexadecimal.
    pub fn key_to_text(&self, key: &PrimaryKey) -> String {
        to_text(&self.key_columns, key)
    }

    /// The inverse of [`key_to_text`](Self::key_to_text). It also takes an object by column name.
    pub fn key_from_text(&self, text: &str) -> Result<PrimaryKey, KeyError> {
        let [column] = self.key_columns.as_slice() else {
            return self.key_from_json(text);
        };
        match column.cql_type.parse_text(text).or_else(|cause| from_hex(column, text).ok_or(cause))
        {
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
            let as_hex = || from_hex(column, serde_json::from_str(json.get()).ok()?).map(Some);
            let value = (column.cql_type.parse_json(json))
                .or_else(|cause| as_hex().ok_or_else(|| bad_value(column, cause)))?;
            values.push(value.ok_or_else(shape)?);
        }
        Ok(PrimaryKey::new(values.iter().map(Vec::as_slice)))
    }
}

fn to_json((column, wire): (&Column, &[u8])) -> String {
    let mut json = Vec::new();
    if column.has_json_form(wire) && column.cql_type.write_json(wire, &mut json).is_ok() {
        String::from_utf8_lossy(&json).into_owned()
    } else {
        format!("\"{:?}\"", SmallBytes::from(wire))
    }
}

/// The bytes that [`to_json`] gave in hexadecimal, if they are a value of the column.
fn from_hex(column: &Column, text: &str) -> Option<Vec<u8>> {
    let wire = CqlType::Blob.parse_text(text).ok()?;
    column.cql_type.write_sort_key(&wire, &mut Vec::new()).is_ok().then_some(wire)
}

fn bad_value(column: &Column, cause: ValueError) -> KeyError {
    KeyError::Value { column: column.name.clone(), cause }
}
