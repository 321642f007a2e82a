//! Index definitions from the schema, and scores.

use pilotfish_model::{DefinitionError, IndexDefinition, IndexOptions, Quantization, Similarity};
use serde_json::json;

use crate::cases;

#[test]
fn every_index_case_is_read_as_the_contract_says() {
    let version = "3f9a6c10-5b2e-11f1-9d44-0a7be1c35f68";
    for case in cases::of_kind("index", 13).iter().filter(|case| case["refused"] != true) {
        let options = case["options"].to_string().replace("<uuid>", version);
        let mut schema = cases::schema(serde_json::from_str(&options).unwrap());
        schema.name.keyspace = case["keyspace"].as_str().unwrap_or("shop").into();
        let read = IndexDefinition::from_schema(&schema);
        match case["id"].as_str().unwrap() {
            "index-fulltext" => {
                let IndexDefinition { vector_column: column, text, .. } = read.unwrap().unwrap();
                let (analyzer, positions) =
                    (text.unwrap().analyzer.to_string(), text.unwrap().positions);
                let parsed = json!({"type": "fulltext", "column": column, "analyzer": analyzer, "positions": positions});
                assert_eq!(parsed, case["parsed"]);
            }
            "index-alternator" => assert_eq!(read, Err(DefinitionError::Alternator)),
            id => {
                let index = read.unwrap().unwrap();
                let parsed = json!({
                    "type": "vector",
                    "column": index.vector_column,
                    "partition_columns": index.local_partition,
                    "filtering_columns": index.filtering,
                    "dimensions": index.options.dimensions,
                    "similarity_function": index.options.similarity.to_string().to_uppercase(),
                    "maximum_node_connections": index.options.connections,
                    "construction_beam_width": index.options.build_beam,
                    "search_beam_width": index.options.search_beam,
                    "quantization": index.options.quantization.to_string().to_uppercase(),
                });
                assert_eq!(parsed, case["parsed"], "{id}");
                assert_eq!(index.version.unwrap().to_string(), version, "{id}");
            }
        }
    }
}

#[test]
fn key_columns_come_in_key_order_and_value_columns_once_each() {
    let target = r#"{"tc":"emb","pk":["lang","tenant"],"fc":["price","lang","id","plan"]}"#;
    let index = IndexDefinition::from_schema(&cases::targeting(target)).unwrap().unwrap();
    let names: Vec<&str> = index.columns().map(|column| column.name.as_str()).collect();
    assert_eq!(names, ["tenant", "shelf", "id", "lang", "price", "plan"]);
    assert_eq!(index.partition_key_length(), 1);
    assert!(index.local_positions().eq([3, 0]));
}

#[test]
fn an_index_that_cannot_be_served_is_refused_with_its_reason() {
    for (target, reason) in [
        ("", "names no vector column"),
        ("keys(tags)", "names no vector column"),
        (r#"{"tc":7}"#, "names no vector column"),
        ("gone", "has no column \"gone\""),
        ("price", "index a vector<float, N>"),
        ("tenant", "regular column"),
        (r#"{"tc":"emb","pk":["tags"]}"#, "cannot be filtered on"),
        (r#"{"tc":"emb","fc":["emb"]}"#, "cannot be filtered on"),
        (r#"{"tc":"emb","pk":["plan"]}"#, "is static"),
    ] {
        let error = IndexDefinition::from_schema(&cases::targeting(target)).unwrap_err();
        assert!(error.to_string().contains(reason), "{target}: {error}");
    }
}

#[test]
fn options_are_read_leniently_but_kept_in_range() {
    let read = |name: &str, value: &str| {
        let mut schema = cases::targeting("emb");
        schema.options.insert(name.into(), value.into());
        IndexDefinition::from_schema(&schema).map(|index| index.map(|index| index.options))
    };
    assert_eq!(read("maximum_node_connections", " +8").unwrap().unwrap().connections, 8);
    assert!(read("class_name", "Vector_Index").unwrap().is_some());
    assert_eq!(read("class_name", "org.example.Other"), Ok(None));
    for (name, value) in
        [("maximum_node_connections", "513"), ("search_beam_width", "0"), ("quantization", "f64")]
    {
        assert!(matches!(read(name, value), Err(DefinitionError::BadOption { .. })), "{name}");
    }
}

#[test]
fn a_score_is_finite_whatever_the_distance() {
    for (similarity, quantization) in Similarity::ALL.into_iter().zip(Quantization::ALL) {
        let options = IndexOptions { similarity, quantization, ..IndexOptions::new(4) };
        for distance in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, f32::MIN, -1.0, f32::MAX] {
            assert!(options.score(distance).is_finite(), "{similarity} at {distance}");
        }
    }
}
