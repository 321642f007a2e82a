//! A vector index as the schema defines it.

use uuid::Uuid;

use crate::{CqlType, IndexName, IndexOptions, TableName, TableSchema};

/// A column's place in its table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnKind {
    /// Part of the partition key.
    Partition,
    /// Part of the clustering key.
    Clustering {
        /// Larger values are stored first.
        descending: bool,
    },
    /// One value for each row.
    Regular,
    /// One value for each partition.
    Static,
}

impl ColumnKind {
    /// Whether the column is part of the primary key.
    pub fn is_key(self) -> bool {
        matches!(self, Self::Partition | Self::Clustering { .. })
    }
}

/// A column that an index reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    /// As stored: case-sensitive and unquoted.
    pub name: String,
    /// The type of its values.
    pub cql_type: CqlType,
    /// Its place in the table.
    pub kind: ColumnKind,
}

impl Column {
    /// Whether `CREATE INDEX` takes it as a local index's partition column.
    pub fn can_partition(&self) -> bool {
        self.kind != ColumnKind::Static && self.cql_type.can_be_filtering_column()
    }

    /// How many components its values have, if they are vectors of floats.
    pub fn dimensions(&self) -> Option<usize> {
        match &self.cql_type {
            CqlType::Vector(element, length) if **element == CqlType::Float => Some(*length),
            _ => None,
        }
    }
}

/// Everything that identifies an index. Any difference means that it must be built again.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct IndexDefinition {
    /// The index's name.
    pub name: IndexName,
    /// The indexed table.
    pub table: TableName,
    /// Tells the table from an earlier one of the same name.
    pub table_id: Uuid,
    /// `index_version`, which tells the index from an earlier one of the same name.
    pub version: Option<Uuid>,
    /// The partition key's columns, then the clustering columns.
    pub key_columns: Vec<Column>,
    /// The name of the indexed column.
    pub vector_column: String,
    /// The local partition columns and the filtering columns that are not in the key, each once.
    pub value_columns: Vec<Column>,
    /// The names of a local index's partition columns; empty for a global index.
    pub local_partition: Vec<String>,
    /// The names of the declared filtering columns.
    pub filtering: Vec<String>,
    /// The shape of the vector index.
    pub options: IndexOptions,
}

impl IndexDefinition {
    /// The indexed table and its key.
    pub fn table_schema(&self) -> TableSchema {
        let (name, key_columns) = (self.table.clone(), self.key_columns.clone());
        TableSchema { name, id: self.table_id, key_columns }
    }

    /// The indexed column.
    pub fn target(&self) -> Column {
        let cql_type = CqlType::Vector(CqlType::Float.into(), self.options.dimensions);
        Column { name: self.vector_column.clone(), cql_type, kind: ColumnKind::Regular }
    }

    /// Whether two indexes of one table would build the same graph, and so can share it. They may
    /// differ in their filtering columns and in the width of their searches.
    pub fn shares_graph_with(&self, other: &Self) -> bool {
        let partition = |index: &Self| -> Vec<Column> {
            index.local_positions().filter_map(|at| index.columns().nth(at).cloned()).collect()
        };
        self.vector_column == other.vector_column
            && partition(self) == partition(other)
            && self.options
                == IndexOptions { search_beam: self.options.search_beam, ..other.options }
    }

    /// How many of the key columns make the table's partition key.
    pub fn partition_key_length(&self) -> usize {
        self.key_columns.iter().take_while(|column| column.kind == ColumnKind::Partition).count()
    }

    /// The key columns, then the value columns: all that a filter may restrict.
    pub fn columns(&self) -> impl Iterator<Item = &Column> + Clone {
        self.key_columns.iter().chain(&self.value_columns)
    }

    /// A column's position among [`columns`](Self::columns).
    pub fn position(&self, name: &str) -> Option<usize> {
        self.columns().position(|column| column.name == name)
    }

    /// The [`position`](Self::position) of each of a local index's partition columns.
    pub fn local_positions(&self) -> impl Iterator<Item = usize> {
        self.local_partition.iter().filter_map(|name| self.position(name))
    }
}
