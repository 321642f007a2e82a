//! An index as the schema defines it.

use uuid::Uuid;

use crate::{CqlType, Field, IndexName, IndexOptions, TableName, TableSchema, TextOptions, View};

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
    /// Whether it is not frozen, so that each of its elements is written and expires by itself.
    pub is_multi_cell: bool,
    /// Whether it is read for a full-text index. Read for a filter too, it counts as another column.
    pub is_searched_text: bool,
}

impl Column {
    /// A column whose value is one cell.
    pub fn new(name: impl Into<String>, cql_type: CqlType, kind: ColumnKind) -> Self {
        Self { name: name.into(), cql_type, kind, is_multi_cell: false, is_searched_text: false }
    }

    /// Whether only the indexes on it hold its values, and all else keeps a digest of each.
    pub fn is_digested(&self) -> bool {
        self.is_searched_text || self.dimensions().is_some()
    }

    /// Whether an index can hold the column, outside the key, for filters to test.
    pub fn can_be_filtered(&self) -> bool {
        let is_vector = matches!(self.cql_type, CqlType::Vector(..));
        self.cql_type.is_ordered() && !is_vector && Field::all_of(self).next().is_some()
    }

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
    /// What filters can test of the value columns, where that is not every part of each, unfolded.
    /// Only an index that has [adopted](Self::adopting) others' fields has any.
    pub explicit_fields: Option<Vec<Field>>,
    /// The shape of a vector index. A full-text index has the defaults, and no dimensions.
    pub options: IndexOptions,
    /// The options of a full-text index, or `None` for a vector index.
    pub text: Option<TextOptions>,
}

impl IndexDefinition {
    /// The indexed table and its key.
    pub fn table_schema(&self) -> TableSchema {
        let (name, key_columns) = (self.table.clone(), self.key_columns.clone());
        TableSchema { name, id: self.table_id, key_columns }
    }

    /// The indexed column.
    pub fn target(&self) -> Column {
        if self.text.is_some() {
            let column = Column::new(&self.vector_column, CqlType::Text, ColumnKind::Regular);
            return Column { is_searched_text: true, ..column };
        }
        let cql_type = CqlType::Vector(CqlType::Float.into(), self.options.dimensions);
        Column::new(&self.vector_column, cql_type, ColumnKind::Regular)
    }

    /// The score that goes with a result's distance. That of a text is its BM25 score, negated.
    pub fn score(&self, distance: f32) -> f32 {
        if self.text.is_some() { -distance } else { self.options.score(distance) }
    }

    /// The name and the value of each option that shapes it, as `CREATE INDEX` spells them.
    pub fn options_as_cql(&self) -> Vec<(&'static str, String)> {
        self.text.map_or_else(|| self.options.as_cql().into(), |text| text.as_cql().into())
    }

    /// Whether two indexes of one table would build the same graph, and so can share it. They may
    /// differ in their filtering columns and in the width of their searches.
    pub fn shares_graph_with(&self, other: &Self) -> bool {
        let partition = |index: &Self| -> Vec<Column> {
            index.local_positions().filter_map(|at| index.columns().nth(at).cloned()).collect()
        };
        self.vector_column == other.vector_column
            && self.text == other.text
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

    /// What filters can test of the value columns. A store holds the terms of each.
    pub fn fields(&self) -> Vec<Field> {
        let listed = || self.value_columns.iter().flat_map(Field::all_of).collect();
        self.explicit_fields.clone().unwrap_or_else(listed)
    }

    /// A column's position and its field in a view, if filters can test that. They can test any view
    /// of a key column, whose terms are worked out from the key.
    pub fn field(&self, name: &str, view: View) -> Option<(usize, Field)> {
        let (position, column) = self.columns().enumerate().find(|(_, it)| it.name == name)?;
        let field = Field::new(column, view)?;
        let is_held = match &self.explicit_fields {
            Some(fields) => fields.contains(&field),
            None => field.view() == view.part.into(),
        };
        (is_held || column.kind.is_key()).then_some((position, field))
    }

    /// A column's position and any field of it that filters can test, which tells whether it is null.
    pub fn any_field(&self, name: &str) -> Option<(usize, Field)> {
        let held = || self.fields().into_iter().find(|field| field.column().name == name);
        self.field(name, View::default()).or_else(|| self.position(name).zip(held()))
    }

    /// The index that has this one's graph and just these fields, which are another index's. Building
    /// it beside this one fills the fields in, and no graph is built for it.
    ///
    /// The fields' writes are logged only while both indexes exist, so its version comes from both.
    pub fn adoption(&self, fields: Vec<Field>, their_version: u128) -> Self {
        let mut bare = Self { filtering: Vec::new(), ..self.clone() };
        bare.value_columns.retain(|column| self.local_partition.contains(&column.name));
        bare.version =
            Some(Uuid::from_u128(self.version.unwrap_or_default().as_u128() ^ their_version));
        bare.adopting(fields)
    }

    /// The same index, whose filters can also test these fields.
    pub fn adopting(&self, fields: impl IntoIterator<Item = Field>) -> Self {
        let (mut wider, mut all) = (self.clone(), self.fields());
        for field in fields {
            let (column, is_new) = (field.column(), !all.contains(&field));
            let known = wider.columns().find(|known| known.name == column.name);
            match known {
                None => wider.value_columns.push(column.clone()),
                // The column has been made again, or its type has grown, since one was read.
                Some(known) if known != column => continue,
                Some(_) => {}
            }
            all.extend(is_new.then_some(field));
        }
        Self { explicit_fields: Some(all), ..wider }
    }

    /// The [`position`](Self::position) of each of a local index's partition columns.
    pub fn local_positions(&self) -> impl Iterator<Item = usize> {
        self.local_partition.iter().filter_map(|name| self.position(name))
    }
}
