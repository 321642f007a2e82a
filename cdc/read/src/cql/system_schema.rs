//! Reading the custom indexes out of `system_schema`.

use std::collections::{BTreeMap, HashMap};

use pilotfish_model::{IndexName, SchemaColumn, SchemaIndex, TableName, Timestamp, UserTypes};
use uuid::Uuid;

use super::session::Session;
use super::statements::{COLUMNS, INDEXES, TABLES, TYPES};
use crate::database::ReadError;

struct Keyspace {
    table_ids: HashMap<String, Uuid>,
    columns: HashMap<String, Vec<SchemaColumn>>,
    user_types: UserTypes,
}

/// Every custom index whose table can be seen too.
pub(super) async fn indexes(session: &Session) -> Result<Vec<SchemaIndex>, ReadError> {
    type Row = (String, String, String, Option<BTreeMap<String, String>>, Option<i64>);
    let mut keyspaces = HashMap::new();
    let mut found = Vec::new();
    for (keyspace, table, index, options, created) in session.all::<Row>(INDEXES, ()).await? {
        // Cassandra keeps a custom index of its own there.
        if keyspace == "system" {
            continue;
        }
        if !keyspaces.contains_key(&keyspace) {
            keyspaces.insert(keyspace.clone(), read_keyspace(session, &keyspace).await?);
        }
        let Keyspace { table_ids, columns, user_types } = &keyspaces[&keyspace];
        if let (Some(&table_id), Some(columns)) = (table_ids.get(&table), columns.get(&table)) {
            found.push(SchemaIndex {
                name: IndexName { keyspace: keyspace.clone(), index },
                table: TableName { keyspace, table },
                table_id,
                created: created.map(Timestamp),
                options: options.unwrap_or_default(),
                columns: columns.clone(),
                user_types: user_types.clone(),
            });
        }
    }
    Ok(found)
}

async fn read_keyspace(session: &Session, name: &str) -> Result<Keyspace, ReadError> {
    let (tables, column_rows, types) = futures::try_join!(
        session.all::<(String, Uuid)>(TABLES, (name,)),
        session.all::<(String, String, String, i32, String, String)>(COLUMNS, (name,)),
        session.all::<(String, Vec<String>, Vec<String>)>(TYPES, (name,)),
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
