//! Noticing that the schema has changed, and reading the indexes in it.

use std::collections::{BTreeMap, HashMap, VecDeque};

use pilotfish_model::{IndexName, SchemaColumn, SchemaIndex, TableName, UserTypes};
use scylla::statement::prepared::PreparedStatement;
use scylla::value::CqlTimeuuid;
use uuid::Uuid;

use crate::{Db, ReadError, statements};

/// Successive polls can reach different nodes, so more than the latest rows are remembered.
const HISTORY_REMEMBERED: usize = 1024;

/// What the cluster's history shows since it was last read.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct News {
    /// The schema or a table's streams may have changed.
    pub changed: bool,
    /// A TRUNCATE of some table may have been requested.
    pub truncation: bool,
}

/// Reads the cluster's history and `system_schema`.
pub struct SchemaReader {
    db: Db,
    history: PreparedStatement,
    indexes: PreparedStatement,
    tables: PreparedStatement,
    columns: PreparedStatement,
    types: PreparedStatement,
    known_states: VecDeque<CqlTimeuuid>,
}

struct Keyspace {
    table_ids: HashMap<String, Uuid>,
    columns: HashMap<String, Vec<SchemaColumn>>,
    user_types: UserTypes,
}

impl SchemaReader {
    /// Prepares the statements.
    pub async fn new(db: Db) -> Result<Self, ReadError> {
        Ok(Self {
            history: db.prepare(statements::HISTORY).await?,
            indexes: db.prepare(statements::INDEXES).await?,
            tables: db.prepare(statements::TABLES).await?,
            columns: db.prepare(statements::COLUMNS).await?,
            types: db.prepare(statements::TYPES).await?,
            known_states: VecDeque::new(),
            db,
        })
    }

    /// What has happened since the last call that succeeded.
    pub async fn news(&mut self) -> Result<News, ReadError> {
        let mut rows: Vec<(CqlTimeuuid, Option<String>)> = self.db.all(&self.history, ()).await?;
        rows.retain(|(state, _)| !self.known_states.contains(state));
        let truncates = |text: &String| text.to_ascii_lowercase().contains("truncat");
        let may_have_missed_some = rows.len() == statements::HISTORY_ROWS;
        let truncation = may_have_missed_some || rows.iter().flat_map(|row| &row.1).any(truncates);
        let news = News { changed: !rows.is_empty(), truncation };
        self.known_states.extend(rows.into_iter().rev().map(|(state, _)| state));
        self.known_states.drain(..self.known_states.len().saturating_sub(HISTORY_REMEMBERED));
        Ok(news)
    }

    /// Every custom index whose table can be seen too.
    pub async fn indexes(&self) -> Result<Vec<SchemaIndex>, ReadError> {
        type Row = (String, String, String, Option<BTreeMap<String, String>>);
        let mut keyspaces = HashMap::new();
        let mut found = Vec::new();
        for (keyspace, table, index, options) in self.db.all::<Row>(&self.indexes, ()).await? {
            // Cassandra keeps a custom index of its own there.
            if keyspace == "system" {
                continue;
            }
            if !keyspaces.contains_key(&keyspace) {
                keyspaces.insert(keyspace.clone(), self.keyspace(&keyspace).await?);
            }
            let Keyspace { table_ids, columns, user_types } = &keyspaces[&keyspace];
            if let (Some(&table_id), Some(columns)) = (table_ids.get(&table), columns.get(&table)) {
                found.push(SchemaIndex {
                    name: IndexName { keyspace: keyspace.clone(), index },
                    table: TableName { keyspace, table },
                    table_id,
                    options: options.unwrap_or_default(),
                    columns: columns.clone(),
                    user_types: user_types.clone(),
                });
            }
        }
        Ok(found)
    }

    async fn keyspace(&self, name: &str) -> Result<Keyspace, ReadError> {
        let (tables, column_rows, types) = futures::try_join!(
            self.db.all::<(String, Uuid)>(&self.tables, (name,)),
            self.db.all::<(String, String, String, i32, String, String)>(&self.columns, (name,)),
            self.db.all::<(String, Vec<String>, Vec<String>)>(&self.types, (name,)),
        )?;
        let mut columns: HashMap<String, Vec<SchemaColumn>> = HashMap::new();
        for (table, name, kind, position, clustering_order, type_text) in column_rows {
            let column = SchemaColumn { name, kind, position, clustering_order, type_text };
            columns.entry(table).or_default().push(column);
        }
        let user_types = types
            .into_iter()
            .map(|(name, fields, types)| (name, fields.into_iter().zip(types).collect()));
        let table_ids = tables.into_iter().collect();
        Ok(Keyspace { table_ids, columns, user_types: user_types.collect() })
    }
}
