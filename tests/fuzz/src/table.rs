//! The types that the targets know, and an index with a column of each.

use std::sync::LazyLock;

use pilotfish_model::{
    Column, ColumnKind, CqlType, IndexDefinition, IndexName, IndexOptions, TableName, UserTypes,
};
use serde_json::value::RawValue;

/// Each type, and a value of it in JSON. The files in `found/` name them by position.
pub(crate) const SAMPLES: [(&str, &str); 24] = [
    ("int", "7"),
    ("text", r#""\u017c""#),
    ("decimal", r#""-2.50E+3""#),
    ("varint", r#""-123456789012345678901""#),
    ("tinyint", "-1"),
    ("bigint", "9007199254740993"),
    ("float", "0.1"),
    ("double", r#""-Infinity""#),
    ("boolean", "true"),
    ("ascii", r#""a""#),
    ("blob", r#""0x00ff""#),
    ("inet", r#""2001:db8::9""#),
    ("uuid", r#""5f1e0b1c-7c7e-4a55-9d0a-2f6b8c1d3e4f""#),
    ("timeuuid", r#""e3a1f7a0-4c2d-11ee-be56-0242ac120002""#),
    ("timestamp", r#""2031-03-04 07:06:07.089+0200""#),
    ("date", r#""2032-02-29""#),
    ("time", r#""17:04:09.25""#),
    ("frozen<tuple<int, text, decimal>>", r#"[4,"a","1.0"]"#),
    ("frozen<list<double>>", "[1.5,-2]"),
    ("frozen<set<text>>", r#"["b","a"]"#),
    ("frozen<map<int, frozen<list<date>>>>", r#"{"3":["1970-01-01"]}"#),
    ("frozen<map<frozen<tuple<int, text>>, blob>>", r#"{"[1,\"a\"]":"0x"}"#),
    ("frozen<place>", r#"{"city":"Oslo","zip":null}"#),
    ("vector<text, 2>", r#"["","z"]"#),
];

/// A column `c0`, `c1` and so on for each of the [`SAMPLES`]. The first is a partition key, and the
/// others are clustering columns.
pub(crate) static COLUMNS: LazyLock<Vec<Column>> = LazyLock::new(|| {
    let place = [("city", "text"), ("zip", "int")].map(|(name, of)| (name.into(), of.into()));
    let user_types = UserTypes::from([("place".into(), place.into())]);
    let column = |(at, (of, _)): (usize, (&str, &str))| {
        let clustering = ColumnKind::Clustering { descending: at % 2 == 0 };
        let kind = if at == 0 { ColumnKind::Partition } else { clustering };
        Column::new(format!("c{at}"), CqlType::parse(of, &user_types).unwrap(), kind)
    };
    SAMPLES.into_iter().enumerate().map(column).collect()
});

/// The bytes of each of the [`SAMPLES`].
pub(crate) fn sample_values() -> Vec<Vec<u8>> {
    let wire = |(column, (_, json)): (&Column, (_, &str))| {
        let json = RawValue::from_string(json.into()).unwrap();
        column.cql_type.parse_json(&json).unwrap().unwrap()
    };
    COLUMNS.iter().zip(SAMPLES).map(wire).collect()
}

/// A global index of two dimensions that lists no column.
pub(crate) fn definition(key_columns: &[Column]) -> IndexDefinition {
    IndexDefinition {
        name: IndexName { keyspace: "ks".into(), index: "by_v".into() },
        table: TableName { keyspace: "ks".into(), table: "t".into() },
        table_id: Default::default(),
        version: None,
        key_columns: key_columns.to_vec(),
        explicit_fields: None,
        text: None,
        vector_column: "v".into(),
        value_columns: Vec::new(),
        local_partition: Vec::new(),
        filtering: Vec::new(),
        options: IndexOptions { connections: 4, ..IndexOptions::new(2) },
    }
}
