//! What already exists, from `system_schema`.

use std::collections::BTreeMap;
use std::iter::zip;

use itertools::Itertools;
use pilotfish_model::{
    Column, ColumnKind, IndexDefinition, IndexName, SchemaColumn, SchemaIndex, TableName, UserTypes,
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
    /// Whether the database is ScyllaDB, whose indexes filter on no collection.
    pub is_scylladb: bool,
    /// The usual replication factor, if the keyspace is missing.
    pub(crate) new_replication: Option<usize>,
    /// Every index of the keyspace.
    pub(crate) index_names: Vec<String>,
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
    /// The columns that have a full-text index.
    pub text_columns: Vec<String>,
}

impl Table {
    /// Asks the database.
    pub async fn read(session: &Session, name: &TableName) -> Result<Option<Self>, DbError> {
        let key = &[&name.keyspace, &name.table];
        let Some((id,)) = rows(session, "id", "tables", key).await?.pop() else { return Ok(None) };
        let indexes: Vec<(String, BTreeMap<String, String>)> =
            rows(session, "index_name, options", "indexes", key).await?;
        let types: Vec<(String, Vec<String>, Vec<String>)> =
            rows(session, "type_name, field_names, field_types", "types", &key[..1]).await?;
        let types = types.into_iter().map(|(name, fields, of)| (name, zip(fields, of).collect()));
        let user_types: UserTypes = types.collect();
        let selected = "column_name, kind, position, clustering_order, type";
        let mut columns = Vec::new();
        for (name, kind, position, clustering_order, type_text) in
            rows(session, selected, "columns", key).await?
        {
            columns.push(SchemaColumn { name, kind, position, clustering_order, type_text });
        }
        columns
            .sort_by_key(|it| (it.kind != "partition_key", it.kind != "clustering", it.position));

        let custom = indexes.into_iter().filter(|(_, options)| options.contains_key("class_name"));
        let schemas = custom.map(|(index, options)| SchemaIndex {
            name: IndexName { keyspace: name.keyspace.clone(), index },
            table: name.clone(),
            table_id: id,
            created: None,
            options,
            columns: columns.clone(),
            user_types: user_types.clone(),
        });
        let all = schemas.filter_map(|it| IndexDefinition::from_schema(&it).ok()?);
        let (indexes, of_text): (_, Vec<_>) = all.partition(|index| index.text.is_none());
        let text_columns = of_text.into_iter().map(|index| index.vector_column).unique().collect();
        let columns = columns.iter().map(|column| column.to_column(&user_types)).try_collect();
        Ok(Some(Self { id, columns: columns.map_err(DbError::unreadable)?, indexes, text_columns }))
    }

    /// Each column that an index could search, with its dimensions.
    pub fn vector_columns(&self) -> impl Iterator<Item = (&Column, usize)> {
        let regular = self.columns.iter().filter(|column| column.kind == ColumnKind::Regular);
        regular.filter_map(|column| Some((column, column.dimensions()?)))
    }
}

impl Destination {
    /// As it would be on one empty node.
    pub fn empty(name: TableName) -> Self {
        Self {
            name,
            table: None,
            is_scylladb: false,
            new_replication: Some(1),
            index_names: vec![],
        }
    }

    /// Asks the database.
    pub async fn read(session: &Session, name: &TableName) -> Result<Self, DbError> {
        let keyspace = &[&name.keyspace];
        let found: Vec<(String,)> = rows(session, "keyspace_name", "keyspaces", keyspace).await?;
        let names: Vec<(String,)> = rows(session, "index_name", "indexes", keyspace).await?;
        let cluster = session.get_cluster_state();
        let nodes = cluster.get_nodes_info();
        let datacenters = nodes.iter().counts_by(|node| &node.datacenter);
        let usual = datacenters.into_values().fold(USUAL_REPLICATION, usize::min);
        Ok(Self {
            name: name.clone(),
            table: Table::read(session, name).await?,
            is_scylladb: nodes.iter().any(|node| node.sharder().is_some()),
            new_replication: found.is_empty().then_some(usual),
            index_names: names.into_iter().map(|(name,)| name).collect(),
        })
    }
}

/// The rows of a schema table for a keyspace, or for a keyspace and a table.
async fn rows<Row: for<'page> DeserializeRow<'page, 'page>>(
    session: &Session,
    columns: &str,
    table: &str,
    key: &[&String],
) -> Result<Vec<Row>, DbError> {
    let terms = ["keyspace_name = ?", "table_name = ?"][..key.len()].join(" AND ");
    let select = format!("SELECT {columns} FROM system_schema.{table} WHERE {terms}");
    let result = session.query_unpaged(select, key).await?;
    let result = result.into_rows_result().map_err(DbError::unreadable)?;
    result.rows().map_err(DbError::unreadable)?.try_collect().map_err(DbError::unreadable)
}
