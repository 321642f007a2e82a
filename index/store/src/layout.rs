//! Which columns a store's tables have, and in what positions.

use pilotfish_model::{Column, IndexDefinition};

/// The key columns, and then every value column that the store has ever been given.
///
/// A column keeps its position for good, so that plans and edits that were made earlier stay valid.
pub(crate) struct Layout {
    columns: Vec<Column>,
    /// Whether the column at each position is wanted. One that is not is null in every row.
    is_kept: Vec<bool>,
    key_length: usize,
    /// The positions of a local index's partition columns.
    pub(crate) local: Vec<usize>,
}

impl Layout {
    pub(crate) fn new(definition: &IndexDefinition) -> Self {
        let columns: Vec<_> = definition.columns().cloned().collect();
        let (key_length, local) = (definition.key_columns.len(), definition.local_positions());
        Self { is_kept: vec![true; columns.len()], columns, key_length, local: local.collect() }
    }

    /// Keeps the value columns of just these indexes, of which there must be one. Returns the
    /// value column at each position, or `None` where it is not wanted.
    pub(crate) fn keep<'a>(
        &mut self,
        indexes: impl IntoIterator<Item = &'a IndexDefinition>,
    ) -> Vec<Option<Column>> {
        self.is_kept[self.key_length..].fill(false);
        for column in indexes.into_iter().flat_map(|index| &index.value_columns) {
            match self.position(column) {
                Some(position) => self.is_kept[position] = true,
                None => {
                    self.columns.push(column.clone());
                    self.is_kept.push(true);
                }
            }
        }
        self.columns().skip(self.key_length).map(Option::<&Column>::cloned).collect()
    }

    pub(crate) fn position(&self, column: &Column) -> Option<usize> {
        self.columns.iter().position(|known| known == column)
    }

    /// The column at each position, or `None` where it is not wanted.
    pub(crate) fn columns(&self) -> impl Iterator<Item = Option<&Column>> {
        self.columns.iter().zip(&self.is_kept).map(|(column, is_kept)| is_kept.then_some(column))
    }

    pub(crate) fn key_columns(&self) -> &[Column] {
        &self.columns[..self.key_length]
    }
}
