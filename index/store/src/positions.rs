//! Where a store keeps what one index's filters can test.

use std::sync::Arc;

use pilotfish_model::{Column, Field, IndexDefinition, View};

use crate::layout::Layout;

pub(crate) struct Positions {
    /// The key columns, and then the index's fields.
    pub(crate) fields: Vec<Placed>,
    /// The layout's positions of a local index's partition columns.
    pub(crate) local: Vec<usize>,
    /// The key columns, which order rows at equal distances.
    pub(crate) key_columns: Arc<[Column]>,
    /// How many of the key columns make the table's partition key.
    pub(crate) partition_key_length: usize,
}

/// A field, and where it is.
pub(crate) struct Placed {
    pub(crate) field: Field,
    /// The position of its column among the index's.
    pub(crate) in_index: usize,
    pub(crate) in_layout: usize,
}

impl Positions {
    /// # Panics
    /// If the layout has never kept the index's fields.
    pub(crate) fn new(index: &IndexDefinition, layout: &Layout) -> Self {
        let place = |field: Field| {
            let found = index.position(&field.column().name).zip(layout.position(&field));
            let (in_index, in_layout) = found.expect("the store has the index's fields");
            Placed { field, in_index, in_layout }
        };
        let keys = index.key_columns.iter().cloned().map(Field::plain);
        Self {
            fields: keys.chain(index.fields()).map(place).collect(),
            local: layout.local.clone(),
            key_columns: index.key_columns.as_slice().into(),
            partition_key_length: index.partition_key_length(),
        }
    }

    /// The layout's position for a view of one of the index's columns. A key column has none for
    /// any view but the plain one.
    pub(crate) fn of(&self, column: usize, view: View) -> Option<usize> {
        let is_it = |it: &&Placed| it.in_index == column && it.field.view() == view;
        self.fields.iter().find(is_it).map(|it| it.in_layout)
    }
}
