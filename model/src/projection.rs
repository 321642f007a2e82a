//! A table, and those of its columns that are read.

use std::sync::Arc;

use uuid::Uuid;

use crate::{Column, ColumnKind, TableName};

/// What all the indexes of one table agree on. Any difference makes it another table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TableSchema {
    /// The table's name.
    pub name: TableName,
    /// Tells the table from an earlier one of the same name.
    pub id: Uuid,
    /// The partition key's columns, then the clustering columns.
    pub key_columns: Vec<Column>,
}

impl TableSchema {
    /// How many of the key columns make the partition key.
    pub fn partition_key_length(&self) -> usize {
        self.key_columns.iter().take_while(|column| column.kind == ColumnKind::Partition).count()
    }

    /// Whether a partition can hold more than one row.
    pub fn is_clustered(&self) -> bool {
        self.partition_key_length() < self.key_columns.len()
    }
}

/// Stands for a column while it is followed. A column that is followed again gets a new one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ColumnId(pub u32);

/// The columns that a statement selects from a table or its log, besides the key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Projection {
    /// The table that has the columns.
    pub table: Arc<TableSchema>,
    /// The columns, in ascending order of their ids.
    pub columns: Vec<(ColumnId, Column)>,
}

impl Projection {
    /// The id of each column, in ascending order.
    pub fn ids(&self) -> impl Iterator<Item = ColumnId> + Clone {
        self.columns.iter().map(|(id, _)| *id)
    }

    /// The id of the column that has this name, unless it is read only for a full-text index.
    pub fn id_of(&self, name: &str) -> Option<ColumnId> {
        self.find(|column| column.name == name && !column.is_searched_text)
    }

    /// The id of the first column that is `wanted`.
    pub fn find(&self, wanted: impl Fn(&Column) -> bool) -> Option<ColumnId> {
        self.columns.iter().find(|(_, column)| wanted(column)).map(|(id, _)| *id)
    }

    /// Whether the column is selected.
    pub fn contains(&self, id: ColumnId) -> bool {
        self.columns.binary_search_by_key(&id, |(id, _)| *id).is_ok()
    }

    /// The same table, with only the columns that are `wanted`.
    pub fn only(&self, wanted: impl Fn(ColumnId) -> bool) -> Self {
        let columns = self.columns.iter().filter(|(id, _)| wanted(*id));
        Self { table: self.table.clone(), columns: columns.cloned().collect() }
    }
}
