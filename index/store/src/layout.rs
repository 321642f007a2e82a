//! Which fields a store's tables have, and in what positions.

use pilotfish_model::{Column, ColumnKind, Field, IndexDefinition};

/// The key columns, and then every field that the store has ever been given.
///
/// A field keeps its position for good, so that plans and edits that were made earlier stay valid.
pub(crate) struct Layout {
    fields: Vec<Field>,
    /// Whether the field at each position is wanted. One that is not is null in every row.
    is_kept: Vec<bool>,
    key_length: usize,
    /// The positions of a local index's partition columns.
    pub(crate) local: Vec<usize>,
}

impl Layout {
    pub(crate) fn new(definition: &IndexDefinition) -> Self {
        let keys = definition.key_columns.iter().cloned().map(Field::plain);
        let fields: Vec<_> = keys.chain(definition.fields()).collect();
        let position = |name: &String| fields.iter().position(|it| it.column().name == *name);
        let local = definition.local_partition.iter().filter_map(position).collect();
        let (is_kept, key_length) = (vec![true; fields.len()], definition.key_columns.len());
        Self { fields, is_kept, key_length, local }
    }

    /// Keeps the fields of just these indexes, of which there must be one. Returns the column at
    /// each position after the key, or `None` where it is not wanted.
    pub(crate) fn keep<'a>(
        &mut self,
        indexes: impl IntoIterator<Item = &'a IndexDefinition>,
    ) -> Vec<Option<Column>> {
        self.is_kept[self.key_length..].fill(false);
        for field in indexes.into_iter().flat_map(IndexDefinition::fields) {
            match self.position(&field) {
                Some(position) => self.is_kept[position] = true,
                None => {
                    self.fields.push(field);
                    self.is_kept.push(true);
                }
            }
        }
        self.fields().skip(self.key_length).map(|field| Some(field?.column().clone())).collect()
    }

    pub(crate) fn position(&self, field: &Field) -> Option<usize> {
        self.fields.iter().position(|known| known == field)
    }

    /// The field at each position, or `None` where it is not wanted.
    pub(crate) fn fields(&self) -> impl Iterator<Item = Option<&Field>> {
        self.fields.iter().zip(&self.is_kept).map(|(field, is_kept)| is_kept.then_some(field))
    }

    /// How many key columns make the table's partition key, if a static field is wanted.
    pub(crate) fn static_scope(&self) -> Option<usize> {
        let has_statics = self.fields().flatten().any(|it| it.column().kind == ColumnKind::Static);
        has_statics
            .then(|| self.key_columns().filter(|it| it.kind == ColumnKind::Partition).count())
    }

    pub(crate) fn key_columns(&self) -> impl ExactSizeIterator<Item = &Column> {
        self.fields[..self.key_length].iter().map(Field::column)
    }
}
