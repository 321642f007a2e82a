//! The index that this crate's tests share. The version-1 snapshot was written for it.

use pilotfish_model::{
    Column, ColumnKind, CqlType, IndexDefinition, IndexName, IndexOptions, TableName,
};

pub(crate) fn definition() -> IndexDefinition {
    let column = |name: &str, cql_type, kind| Column::new(name, cql_type, kind);
    IndexDefinition {
        name: IndexName { keyspace: "shop".into(), index: "by_v".into() },
        table: TableName { keyspace: "shop".into(), table: "items".into() },
        table_id: "5f1e0b1c-7c7e-4a55-9d0a-2f6b8c1d3e4f".parse().unwrap(),
        version: "e3a1f7a0-4c2d-11ee-be56-0242ac120002".parse().ok(),
        key_columns: vec![column("id", CqlType::Int, ColumnKind::Partition)],
        explicit_fields: None,
        text: None,
        vector_column: "v".into(),
        value_columns: vec![column("colour", CqlType::Text, ColumnKind::Regular)],
        local_partition: vec![],
        filtering: vec!["colour".into()],
        options: IndexOptions { connections: 4, ..IndexOptions::new(2) },
    }
}
