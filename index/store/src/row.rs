//! A row as a table takes it: checked, and with its values turned into sort keys.

use pilotfish_model::{Column, IndexDefinition, PrimaryKey, SmallBytes};
use pilotfish_vector::IndexError;

use crate::ApplyError;

pub(crate) struct Row {
    pub(crate) key: PrimaryKey,
    /// The sort key of each of the definition's columns, or `None` for a null.
    pub(crate) cells: Vec<Option<SmallBytes>>,
}

impl Row {
    pub(crate) fn new(
        definition: &IndexDefinition,
        key: PrimaryKey,
        values: &[Option<SmallBytes>],
    ) -> Result<Self, ApplyError> {
        if values.len() != definition.value_columns.len() {
            return Err(ApplyError::Shape);
        }
        let mut row = Self::of_key(definition, key)?;
        for (column, value) in definition.value_columns.iter().zip(values) {
            row.cells.push(value.as_deref().map(|wire| sort_key(column, wire)).transpose()?);
        }
        Ok(row)
    }

    /// A row that still lacks the cells of its value columns.
    pub(crate) fn of_key(
        definition: &IndexDefinition,
        key: PrimaryKey,
    ) -> Result<Self, ApplyError> {
        if key.values().count() != definition.key_columns.len() {
            return Err(ApplyError::Shape);
        }
        let mut cells = Vec::with_capacity(definition.columns().count());
        for (column, wire) in definition.key_columns.iter().zip(key.values()) {
            cells.push(Some(sort_key(column, wire)?));
        }
        Ok(Self { key, cells })
    }
}

fn sort_key(column: &Column, wire: &[u8]) -> Result<SmallBytes, ApplyError> {
    let mut key = Vec::with_capacity(wire.len() + 16);
    match column.cql_type.write_sort_key(wire, &mut key) {
        Ok(()) => Ok(key.as_slice().into()),
        Err(cause) => Err(ApplyError::Value { column: column.name.clone(), cause }),
    }
}

pub(crate) fn check_length(definition: &IndexDefinition, vector: &[f32]) -> Result<(), IndexError> {
    let (expected, found) = (definition.options.dimensions, vector.len());
    if expected == found { Ok(()) } else { Err(IndexError::WrongDimension { expected, found }) }
}

pub(crate) fn first_not_finite(vector: &[f32]) -> Option<usize> {
    // Without an early exit the compiler vectorises the usual case.
    let all_finite = vector.iter().fold(true, |all, component| all & component.is_finite());
    if all_finite { None } else { vector.iter().position(|component| !component.is_finite()) }
}
