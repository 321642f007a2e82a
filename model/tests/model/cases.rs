//! The conformance cases, and the table that they are written for.

use std::collections::BTreeMap;

use pilotfish_model::{
    IndexDefinition, IndexName, SchemaColumn, SchemaIndex, TableName, UserTypes,
};
use serde_json::Value;

/// The cases of one kind. Their number is checked, so that none can go missing unnoticed.
pub(crate) fn of_kind(kind: &str, expected: usize) -> Vec<Value> {
    let all: Value = serde_json::from_str(include_str!("../../../tests/data/cases.json")).unwrap();
    let cases = all["cases"].as_array().unwrap().iter().filter(|case| case["kind"] == kind);
    let cases: Vec<Value> = cases.cloned().collect();
    assert_eq!(cases.len(), expected);
    cases
}

pub(crate) fn user_types() -> UserTypes {
    let fields = [("city", "text"), ("zip", "int")].map(|(name, of)| (name.into(), of.into()));
    UserTypes::from([("place".into(), fields.into())])
}

/// An index on the cases' table, with two more columns that an index cannot always use.
pub(crate) fn schema(options: BTreeMap<String, String>) -> SchemaIndex {
    let columns = [
        ("id", "clustering", 1, "bigint"),
        ("shelf", "clustering", 0, "int"),
        ("tenant", "partition_key", 0, "text"),
        ("lang", "regular", -1, "text"),
        ("price", "regular", -1, "int"),
        ("weight", "regular", -1, "decimal"),
        ("seen", "regular", -1, "timestamp"),
        ("InStock", "regular", -1, "boolean"),
        ("body", "regular", -1, "text"),
        ("emb", "regular", -1, "vector<float, 4>"),
        ("AltEmb", "regular", -1, "vector<float, 2>"),
        ("plan", "static", -1, "text"),
        ("tags", "regular", -1, "set<text>"),
    ];
    let columns = columns.map(|(name, kind, position, type_text)| SchemaColumn {
        name: name.into(),
        kind: kind.into(),
        position,
        clustering_order: if kind == "clustering" { "asc" } else { "none" }.into(),
        type_text: type_text.into(),
    });
    SchemaIndex {
        name: IndexName { keyspace: "shop".into(), index: "ix".into() },
        table: TableName { keyspace: "shop".into(), table: "items".into() },
        table_id: uuid::Uuid::nil(),
        created: None,
        options,
        columns: columns.into(),
        user_types: user_types(),
    }
}

pub(crate) fn targeting(target: &str) -> SchemaIndex {
    schema([("target".into(), target.into())].into())
}

/// An index that can filter on every column of the cases.
pub(crate) fn definition() -> IndexDefinition {
    let target = r#"{"tc":"emb","fc":["lang","price","weight","seen","InStock"]}"#;
    IndexDefinition::from_schema(&targeting(target)).unwrap().unwrap()
}
