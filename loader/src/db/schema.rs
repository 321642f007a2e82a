//! What already exists, from `system_schema`.

use std::collections::BTreeMap;

use futures::TryStreamExt;
use pilotfish_model::{
    Column, ColumnKind, CqlType, IndexDefinition, IndexName, SchemaColumn, SchemaIndex, TableName,
    UserTypes,
};
use scylla::client::session::Session;
use scylla::deserialize::row::DeserializeRow;
use uuid::Uuid;

use super::error::DbError;

/// The replicas that a new keyspace gets, where there are nodes enough.
const USUAL_REPLICATION: usize = 3;

/// A table's name, and whatever is there already.
#[derive(Clone, Debug)]
pub struct Destination {
    /// The table's name.
    pub name: TableName,
    /// The table, if it exists.
    pub table: Option<Table>,
    pub(crate) keyspace_exists: bool,
    /// Every index of the keyspace.
    pub(crate) index_names: Vec<String>,
    pub(crate) usual_replication: usize,
}

/// A table that exists.
#[derive(Clone, Debug)]
pub struct Table {
    /// Tells it from an earlier table of the same name.
    pub id: Uuid,
    /// The key's columns in its order, then the others.
    pub columns: Vec<Column>,
    /// Its vector indexes.
    pub indexes: Vec<IndexDefinition>,
}

impl Table {
    pub(crate) fn key(&self) -> &[Column] {
        &self.columns[..self.columns.partition_point(|column| column.kind.is_key())]
    }

    /// Each column of float vectors, with its dimensions.
    pub(crate) fn vector_columns(&self) -> impl Iterator<Item = (&Column, usize)> {
        self.columns.iter().filter_map(|column| match &column.cql_type {
            CqlType::Vector(element, length) if **element == CqlType::Float => {
                (column.kind == ColumnKind::Regular).then_some((column, *length))
            }
            _ => None,
        })
    }
}

impl Destination {
    /// As it would be on one empty node.
    pub fn empty(name: TableName) -> Self {
        Self {
            name,
            table: None,
            keyspace_exists: false,
            index_names: Vec::new(),
            usual_replication: 1,
        }
    }

    /// Asks the database.
    pub async fn read(session: &Session, name: &TableName) -> Result<Self, DbError> {
        let (keyspace, table) = (&[&name.keyspace], &[&name.keyspace, &name.table]);
        let keyspaces: Vec<(String,)> =
            rows(session, "keyspace_name", "keyspaces", keyspace).await?;
        let indexes: Vec<(String, String, BTreeMap<String, String>)> =
            rows(session, "table_name, index_name, options", "indexes", keyspace).await?;
        let types: Vec<(String, Vec<String>, Vec<String>)> =
            rows(session, "type_name, field_names, field_types", "types", keyspace).await?;
        let ids: Vec<(Uuid,)> = rows(session, "id", "tables", table).await?;
        let columns: Vec<(String, String, i32, String, String)> =
            rows(session, "column_name, kind, position, clustering_order, type", "columns", table)
                .await?;

        let fields = |(name, fields, types): (String, Vec<String>, Vec<String>)| {
            (name, fields.into_iter().zip(types).collect())
        };
        let user_types: UserTypes = types.into_iter().map(fields).collect();
        let column = |(name, kind, position, clustering_order, type_text)| SchemaColumn {
            name,
            kind,
            position,
            clustering_order,
            type_text,
        };
        let columns: Vec<_> = columns.into_iter().map(column).collect();
        let existing = |&(table_id,): &(Uuid,)| {
            let own = indexes.iter().filter(|(table, ..)| *table == name.table);
            let definitions = own.filter_map(|(_, index, options)| {
                let schema = SchemaIndex {
                    name: IndexName { keyspace: name.keyspace.clone(), index: index.clone() },
                    table: name.clone(),
                    table_id,
                    created: None,
                    options: options.clone(),
                    columns: columns.clone(),
                    user_types: user_types.clone(),
                };
                IndexDefinition::from_schema(&schema)
                    .ok()?
                    .filter(|_| options.contains_key("class_name"))
            });
            let indexes = definitions.collect();
            Ok::<_, DbError>(Table {
                id: table_id,
                columns: in_order(&columns, &user_types)?,
                indexes,
            })
        };
        Ok(Self {
            name: name.clone(),
            table: ids.first().map(existing).transpose()?,
            keyspace_exists: !keyspaces.is_empty(),
            index_names: indexes.iter().map(|(_, index, _)| index.clone()).collect(),
            usual_replication: smallest_datacenter(session).min(USUAL_REPLICATION),
        })
    }
}

fn in_order(rows: &[SchemaColumn], user_types: &UserTypes) -> Result<Vec<Column>, DbError> {
    let mut rows: Vec<_> = rows.iter().collect();
    rows.sort_by_key(|row| (row.kind != "partition_key", row.kind != "clustering", row.position));
    rows.into_iter().map(|row| row.to_column(user_types).map_err(DbError::unreadable)).collect()
}

fn smallest_datacenter(session: &Session) -> usize {
    let mut nodes: BTreeMap<Option<String>, usize> = BTreeMap::new();
    for node in session.get_cluster_state().get_nodes_info() {
        *nodes.entry(node.datacenter.clone()).or_default() += 1;
    }
    nodes.into_values().min().unwrap_or(1)
}

/// The rows of a schema table for a keyspace, or for a keyspace and a table.
async fn rows<Row>(
    session: &Session,
    columns: &str,
    table: &str,
    key: &[&String],
) -> Result<Vec<Row>, DbError>
where
    Row: for<'frame, 'metadata> DeserializeRow<'frame, 'metadata> + 'static,
{
    let terms = ["keyspace_name = ?", "table_name = ?"][..key.len()].join(" AND ");
    let select = format!("SELECT {columns} FROM system_schema.{table} WHERE {terms}");
    let pager = session
        .query_iter(select, key)
        .await
        .map_err(|error| DbError::Failed(error.to_string()))?;
    pager
        .rows_stream()
        .map_err(DbError::unreadable)?
        .try_collect()
        .await
        .map_err(DbError::unreadable)
}
