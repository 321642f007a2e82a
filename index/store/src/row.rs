//! A row as a table takes it: checked, and with its values turned into sort keys.

use pilotfish_model::{ColumnKind, PrimaryKey, SmallBytes};

use crate::error::ApplyError;
use crate::layout::Layout;
use crate::terms::{self, Signature};

/// A row that conditions can be put to.
pub(crate) trait Tested {
    /// The cell at one of the layout's positions, or `None` for a null.
    fn cell(&self, position: usize) -> Option<&[u8]>;

    /// False only if the plural field at this position lacks one of the terms.
    fn may_have(&self, _position: usize, _terms: Signature) -> bool {
        true
    }

    /// `None` for an empty slot.
    fn key(&self) -> Option<PrimaryKey>;
}

#[derive(Clone)]
pub(crate) struct Row {
    pub(crate) key: PrimaryKey,
    /// The [cell](terms) at each of the layout's positions, or `None` for a null.
    pub(crate) cells: Vec<Option<SmallBytes>>,
}

impl Row {
    /// `values` may end early, if it was made before the layout grew.
    pub(crate) fn new(
        layout: &Layout,
        key: PrimaryKey,
        values: &[Option<SmallBytes>],
    ) -> Result<Self, ApplyError> {
        let width = layout.fields().count();
        let key_length = layout.key_columns().len();
        if key.values().count() != key_length || key_length + values.len() > width {
            return Err(ApplyError::Shape);
        }
        let mut wires = key.values().map(Some).chain(values.iter().map(Option::as_deref));
        let mut cells = Vec::with_capacity(width);
        for field in layout.fields() {
            let value = field.zip(wires.next().flatten());
            cells.push(value.map(|(field, wire)| terms::cell(field, wire)).transpose()?);
        }
        drop(wires);
        Ok(Self { key, cells })
    }

    /// A partition's static cells, under its key. Every other cell is null, and so is one whose
    /// value cannot be held. The error tells of one such value.
    pub(crate) fn of_statics(
        layout: &Layout,
        key: PrimaryKey,
        values: &[Option<SmallBytes>],
    ) -> (Self, Result<(), ApplyError>) {
        let keys = layout.key_columns().map(|_| None);
        let (mut wires, mut outcome) = (keys.chain(values.iter().map(Option::as_ref)), Ok(()));
        let cells = layout.fields().map(|field| {
            let (wire, field) = (wires.next()??, field?);
            let cell =
                (field.column().kind == ColumnKind::Static).then(|| terms::cell(field, wire))?;
            cell.map_err(|error| outcome = Err(error)).ok()
        });
        (Self { key, cells: cells.collect() }, outcome)
    }

    /// The name of the row's partition in a local index: the sort keys of the partition columns,
    /// end to end. It is empty if one of them is null.
    pub(crate) fn partition_name(&self, layout: &Layout) -> SmallBytes {
        let cells = layout.local.iter().map(|&position| self.cell(position));
        cells.collect::<Option<Vec<_>>>().unwrap_or_default().concat().as_slice().into()
    }
}

impl Tested for Row {
    fn cell(&self, position: usize) -> Option<&[u8]> {
        self.cells.get(position)?.as_deref()
    }

    fn key(&self) -> Option<PrimaryKey> {
        Some(self.key.clone())
    }
}
