//! From the rows of `system_schema` to an index definition.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::str::FromStr;

use serde::Deserialize;
use uuid::Uuid;

use crate::name::split_identifier;
use crate::value::excerpt;
use crate::{
    Column, ColumnKind, CqlType, IndexDefinition, IndexName, IndexOptions, TableName, TextOptions,
    Timestamp, TypeError, UserTypes,
};

const MAX_DIMENSIONS: usize = 16_000;

/// A custom index and its table, as `system_schema` describes them.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SchemaIndex {
    /// The index's name.
    pub name: IndexName,
    /// The indexed table.
    pub table: TableName,
    /// `system_schema.tables.id`.
    pub table_id: Uuid,
    /// `system_schema.indexes.options`.
    pub options: BTreeMap<String, String>,
    /// The write time of the index's row, which tells it from an earlier index of the same name.
    pub created: Option<Timestamp>,
    /// The table's columns, in any order.
    pub columns: Vec<SchemaColumn>,
    /// The keyspace's user-defined types.
    pub user_types: UserTypes,
}

/// A row of `system_schema.columns`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SchemaColumn {
    /// As stored: case-sensitive and unquoted.
    pub name: String,
    /// `partition_key`, `clustering`, `regular` or `static`.
    pub kind: String,
    /// Its place in the partition key or the clustering key.
    pub position: i32,
    /// `asc`, `desc` or `none`.
    pub clustering_order: String,
    /// The `type` column.
    pub type_text: String,
}

impl SchemaColumn {
    /// The column, with its type and its kind read.
    pub fn to_column(&self, user_types: &UserTypes) -> Result<Column, DefinitionError> {
        let cql_type = CqlType::parse(&self.type_text, user_types)
            .map_err(|cause| DefinitionError::Type { column: self.name.clone(), cause })?;
        let kind = match self.kind.as_str() {
            "partition_key" => ColumnKind::Partition,
            "clustering" => ColumnKind::Clustering {
                descending: self.clustering_order.eq_ignore_ascii_case("desc"),
            },
            "static" => ColumnKind::Static,
            _ => ColumnKind::Regular,
        };
        let can_have_cells = matches!(
            cql_type,
            CqlType::List(_) | CqlType::Set(_) | CqlType::Map(..) | CqlType::UserDefined { .. }
        );
        let is_multi_cell =
            can_have_cells && !kind.is_key() && !self.type_text.starts_with("frozen<");
        Ok(Column { is_multi_cell, ..Column::new(&self.name, cql_type, kind) })
    }
}

/// Why an index that is meant for a vector service cannot be served.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum DefinitionError {
    #[error("indexes on Alternator tables are not supported; keep the vectors in a CQL table")]
    Alternator,
    #[error(
        "the index's target `{0}` names no vector column, nor one of text; create the index again"
    )]
    Target(String),
    #[error("the table has no column {0:?}; if it was dropped, drop the index too")]
    MissingColumn(String),
    #[error("the schema shows no whole primary key for the table; it may still be changing")]
    MissingKey,
    #[error("the type of column {column:?} cannot be read: {cause}")]
    Type { column: String, cause: TypeError },
    #[error(
        "column {column:?} is a {found}; index a vector<float, N> with N from 1 to {MAX_DIMENSIONS}"
    )]
    NotAVector { column: String, found: String },
    #[error("column {column:?} is a {found}; a full-text index needs text")]
    NotText { column: String, found: String },
    #[error(
        "column {0:?} is static or in the primary key; keep what is indexed in a regular column"
    )]
    NotRegular(String),
    #[error(
        "column {column:?} is a {found}, which cannot be filtered on; create the index without it"
    )]
    Unfilterable { column: String, found: String },
    #[error("column {0:?} is static; partition a local index by key columns or regular ones")]
    StaticPartition(String),
    #[error("option {option}: {cause}; drop the index and create it with a valid value")]
    BadOption { option: &'static str, cause: String },
}

impl DefinitionError {
    /// Whether the index is sound, but of a kind that Pilotfish does not serve.
    pub fn is_unsupported(&self) -> bool {
        *self == Self::Alternator
    }
}

impl IndexDefinition {
    /// The definition of an index, or `None` for a class that the database serves itself.
    pub fn from_schema(schema: &SchemaIndex) -> Result<Option<Self>, DefinitionError> {
        let class = schema.options.get("class_name").map(|class| class.to_ascii_lowercase());
        let is_text = match class.as_deref() {
            None | Some("vector_index") => false,
            Some("fulltext_index") => true,
            Some(_) => return Ok(None),
        };
        if schema.name.keyspace.starts_with("alternator_") {
            return Err(DefinitionError::Alternator);
        }
        let target = schema.target()?;
        let column = schema.column(&target.vector)?;
        if column.kind != ColumnKind::Regular {
            return Err(DefinitionError::NotRegular(column.name));
        }
        let (options, text) = match is_text {
            true => (IndexOptions::new(0), Some(schema.text_options(column, &target)?)),
            false => (schema.index_options(dimensions(column)?)?, None),
        };
        Ok(Some(Self {
            name: schema.name.clone(),
            table: schema.table.clone(),
            table_id: schema.table_id,
            version: schema.option("index_version")?,
            options,
            text,
            key_columns: schema.key_columns()?,
            value_columns: schema.value_columns(&target)?,
            vector_column: target.vector,
            local_partition: target.partition,
            filtering: target.filtering,
            explicit_fields: None,
        }))
    }
}

fn dimensions(column: Column) -> Result<usize, DefinitionError> {
    column.dimensions().filter(|length| (1..=MAX_DIMENSIONS).contains(length)).ok_or_else(|| {
        DefinitionError::NotAVector { found: column.cql_type.to_string(), column: column.name }
    })
}

/// The columns that `CREATE INDEX` listed.
struct Target {
    vector: String,
    partition: Vec<String>,
    filtering: Vec<String>,
}

/// The `target` option as JSON. Older servers wrote `ck` in place of `tc` and `fc`.
#[derive(Default, Deserialize)]
#[serde(default)]
struct TargetJson {
    tc: Option<String>,
    pk: Vec<String>,
    fc: Vec<String>,
    ck: Vec<String>,
}

impl SchemaIndex {
    fn target(&self) -> Result<Target, DefinitionError> {
        let text = self.options.get("target").map_or("", String::as_str);
        let unreadable = || DefinitionError::Target(excerpt(text));
        if !text.trim_start().starts_with('{') {
            let (vector, _) = split_identifier(text)
                .filter(|(_, rest)| rest.is_empty())
                .ok_or_else(unreadable)?;
            return Ok(Target { vector, partition: Vec::new(), filtering: Vec::new() });
        }
        let TargetJson { tc, pk, fc, ck } = serde_json::from_str(text).map_err(|_| unreadable())?;
        if let Some(vector) = tc {
            return Ok(Target { vector, partition: pk, filtering: fc });
        }
        if let [only] = pk.as_slice()
            && matches!(self.column(only)?.cql_type, CqlType::Vector(..))
        {
            return Ok(Target { vector: only.clone(), partition: Vec::new(), filtering: ck });
        }
        let (vector, filtering) = ck.split_first().ok_or_else(unreadable)?;
        Ok(Target { vector: vector.clone(), partition: pk, filtering: filtering.to_vec() })
    }

    pub(crate) fn column(&self, name: &str) -> Result<Column, DefinitionError> {
        let row = self.columns.iter().find(|row| row.name == name);
        row.ok_or_else(|| DefinitionError::MissingColumn(name.to_owned()))?
            .to_column(&self.user_types)
    }

    fn text_options(
        &self,
        column: Column,
        target: &Target,
    ) -> Result<TextOptions, DefinitionError> {
        if !matches!(column.cql_type, CqlType::Text | CqlType::Ascii) {
            return Err(DefinitionError::NotText {
                found: column.cql_type.to_string(),
                column: column.name,
            });
        }
        if !target.partition.is_empty() {
            return Err(DefinitionError::Target(target.partition.join(", ")));
        }
        let default = TextOptions::default();
        Ok(TextOptions {
            analyzer: self.option("analyzer")?.unwrap_or(default.analyzer),
            positions: self.option("positions")?.unwrap_or(default.positions),
        })
    }

    fn key_columns(&self) -> Result<Vec<Column>, DefinitionError> {
        let mut columns = Vec::new();
        for kind in ["partition_key", "clustering"] {
            let mut rows: Vec<_> = self.columns.iter().filter(|row| row.kind == kind).collect();
            rows.sort_by_key(|row| row.position);
            for row in rows {
                columns.push(self.column(&row.name)?);
            }
            if columns.is_empty() {
                return Err(DefinitionError::MissingKey);
            }
        }
        Ok(columns)
    }

    fn value_columns(&self, target: &Target) -> Result<Vec<Column>, DefinitionError> {
        let mut columns = Vec::new();
        for name in target.partition.iter().chain(&target.filtering) {
            let column = self.column(name)?;
            match column.kind {
                kind if kind.is_key() => {}
                ColumnKind::Static if target.partition.contains(name) => {
                    return Err(DefinitionError::StaticPartition(column.name));
                }
                _ if !column.can_be_filtered()
                    || (target.partition.contains(name) && !column.can_partition()) =>
                {
                    let found = column.cql_type.to_string();
                    return Err(DefinitionError::Unfilterable { column: column.name, found });
                }
                _ if columns.contains(&column) => {}
                _ => columns.push(column),
            }
        }
        Ok(columns)
    }

    fn index_options(&self, dimensions: usize) -> Result<IndexOptions, DefinitionError> {
        let default = IndexOptions::new(dimensions);
        Ok(IndexOptions {
            dimensions,
            similarity: self.option("similarity_function")?.unwrap_or(default.similarity),
            quantization: self.option("quantization")?.unwrap_or(default.quantization),
            connections: self.count("maximum_node_connections", 1..=512, default.connections)?,
            build_beam: self.count("construction_beam_width", 1..=4096, default.build_beam)?,
            search_beam: self.count("search_beam_width", 1..=4096, default.search_beam)?,
        })
    }

    fn option<T: FromStr<Err: ToString>>(
        &self,
        option: &'static str,
    ) -> Result<Option<T>, DefinitionError> {
        let parsed = self.options.get(option).map(|text| text.trim().to_lowercase().parse::<T>());
        parsed
            .transpose()
            .map_err(|cause| DefinitionError::BadOption { option, cause: cause.to_string() })
    }

    fn count(
        &self,
        option: &'static str,
        range: RangeInclusive<usize>,
        default: usize,
    ) -> Result<usize, DefinitionError> {
        let Some(text) = self.options.get(option) else { return Ok(default) };
        text.trim().parse().ok().filter(|count| range.contains(count)).ok_or_else(|| {
            let (low, high) = range.into_inner();
            let cause = format!("{:?} is not a whole number from {low} to {high}", excerpt(text));
            DefinitionError::BadOption { option, cause }
        })
    }
}
