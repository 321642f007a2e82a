//! A row as a table takes it: checked, and with its values turned into sort keys.

use pilotfish_model::{Column, PrimaryKey, SmallBytes};

use crate::error::ApplyError;
use crate::layout::Layout;

#[derive(Clone)]
pub(crate) struct Row {
    pub(crate) key: PrimaryKey,
    /// The sort key at each of the layout's positions, or `None` for a null.
    pub(crate) cells: Vec<Option<SmallBytes>>,
}

impl Row {
    /// `values` may end early, if it was made before the layout grew.
    pub(crate) fn new(
        layout: &Layout,
        key: PrimaryKey,
        values: &[Option<SmallBytes>],
    ) -> Result<Self, ApplyError> {
        let width = layout.columns().count();
        let key_length = layout.key_columns().len();
        if key.values().count() != key_length || key_length + values.len() > width {
            return Err(ApplyError::Shape);
        }
        let mut wires = key.values().map(Some).chain(values.iter().map(Option::as_deref));
        let mut cells = Vec::with_capacity(width);
        for column in layout.columns() {
            let cell = column.zip(wires.next().flatten());
            cells.push(cell.map(|(column, wire)| sort_key(column, wire)).transpose()?);
        }
        drop(wires);
        Ok(Self { key, cells })
    }

    pub(crate) fn cell(&self, position: usize) -> Option<&[u8]> {
        self.cells.get(position)?.as_deref()
    }

    /// The name of the row's partition in a local index: the sort keys of the partition columns,
    /// end to end. It is empty if one of them is null.
    pub(crate) fn partition_name(&self, layout: &Layout) -> SmallBytes {
        let cells = layout.local.iter().map(|&position| self.cell(position));
        cells.collect::<Option<Vec<_>>>().unwrap_or_default().concat().as_slice().into()
    }
}

pub(crate) fn sort_key(column: &Column, wire: &[u8]) -> Result<SmallBytes, ApplyError> {
    let mut key = Vec::with_capacity(wire.len() + 16);
    match column.cql_type.write_sort_key(wire, &mut key) {
        Ok(()) => Ok(key.as_slice().into()),
        Err(cause) => Err(ApplyError::Value { column: column.name.clone(), cause }),
    }
}
