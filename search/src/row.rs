//! A row as a table takes it: checked, and with its values turned into sort keys.

use pilotfish_index::IndexError;
use pilotfish_model::{IndexDefinition, PrimaryKey, RowId, SmallBytes};

use crate::ApplyError;

pub(crate) struct Row {
    pub(crate) key: PrimaryKey,
    /// The sort key of each of the definition's columns, or `None` for a null.
    pub(crate) cells: Vec<Option<SmallBytes>>,
}

impl Row {
    pub(crate) fn new(
        definition: &IndexDefinition,
        id: RowId,
        key: PrimaryKey,
        values: &[Option<SmallBytes>],
    ) -> Result<Self, ApplyError> {
        if key.values().count() != definition.key_columns.len()
            || values.len() != definition.value_columns.len()
        {
            return Err(ApplyError::Shape(id));
        }
        let wires = key.values().map(Some).chain(values.iter().map(Option::as_deref));
        let mut cells = Vec::with_capacity(definition.key_columns.len() + values.len());
        let mut sort_key = Vec::with_capacity(32);
        for (column, wire) in definition.columns().zip(wires) {
            sort_key.clear();
            let written = wire.map(|wire| column.cql_type.write_sort_key(wire, &mut sort_key));
            let written = written
                .transpose()
                .map_err(|cause| ApplyError::Value { column: column.name.clone(), cause })?;
            cells.push(written.map(|()| sort_key.as_slice().into()));
        }
        Ok(Self { key, cells })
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
