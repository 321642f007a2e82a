//! Types, values in JSON, and their order.

use std::collections::BTreeMap;

use pilotfish_model::{
    Column, ColumnKind, CqlType, IndexDefinition, PrimaryKey, TypeError, UserTypes, ValueError,
};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::Value;
use serde_json::value::RawValue;

use crate::cases;

/// For each type, groups of equal values in CQL's ascending order.
fn ladders() -> Vec<(CqlType, Vec<Vec<Box<RawValue>>>)> {
    let all: BTreeMap<String, _> = serde_json::from_str(include_str!("../order.json")).unwrap();
    all.into_iter().map(|(name, groups)| (name.parse().unwrap(), groups)).collect()
}

fn parse(cql_type: &CqlType, json: &str) -> Result<Option<Vec<u8>>, ValueError> {
    cql_type.parse_json(serde_json::from_str(json).unwrap())
}

fn emit(cql_type: &CqlType, wire: &[u8]) -> Result<String, ValueError> {
    let mut json = Vec::new();
    cql_type.write_json(wire, &mut json).map(|()| String::from_utf8(json).unwrap())
}

fn sort_key(cql_type: &CqlType, wire: &[u8]) -> Vec<u8> {
    let mut key = Vec::new();
    cql_type.write_sort_key(wire, &mut key).unwrap();
    key
}

#[test]
fn every_key_case_goes_out_and_comes_back_byte_for_byte() {
    for case in cases::of_kind("key", 32) {
        let id = &case["id"];
        let of = CqlType::parse(case["cql_type"].as_str().unwrap(), &cases::user_types()).unwrap();
        let hex = format!("0x{}", case["wire_hex"].as_str().unwrap());
        let wire = CqlType::Blob.parse_text(&hex).unwrap();
        let emitted: Value = serde_json::from_str(&emit(&of, &wire).unwrap()).unwrap();
        assert_eq!(emitted, case["response"], "{id}");

        let others = case["also_accepted"].as_array().into_iter().flatten();
        for json in others.chain([&case["response"], &case["filter"]]).filter(|it| !it.is_null()) {
            assert_eq!(parse(&of, &json.to_string()), Ok(Some(wire.clone())), "{id}: {json}");
        }
        if let Some(nested) = case.get("filter_nested") {
            let nested = parse(&of, &nested.to_string()).unwrap().unwrap();
            assert_eq!(sort_key(&of, &nested), sort_key(&of, &wire), "{id}");
        }
    }
}

#[test]
fn sort_keys_order_values_as_cql_does_and_none_begins_another() {
    for (of, groups) in ladders() {
        let key = |json: &RawValue| sort_key(&of, &of.parse_json(json).unwrap().unwrap());
        let ranked = groups.iter().enumerate();
        let ranked: Vec<_> =
            ranked.flat_map(|(rank, all)| all.iter().map(move |it| (rank, it))).collect();
        for (left_rank, left) in &ranked {
            for (right_rank, right) in &ranked {
                let order = left_rank.cmp(right_rank);
                assert_eq!(key(left).cmp(&key(right)), order, "{of}: {left} and {right}");
                assert_eq!(key(left).starts_with(&key(right)), order.is_eq(), "{of}: {left}");
            }
        }
    }
}

#[test]
fn extreme_and_empty_values_survive_the_trip_through_json() {
    for (of, groups) in ladders() {
        for json in groups.iter().flatten() {
            let wire = of.parse_json(json).unwrap().unwrap();
            assert_eq!(parse(&of, &emit(&of, &wire).unwrap()), Ok(Some(wire)), "{of}: {json}");
        }
    }
}

#[test]
fn damaged_bytes_and_text_give_errors_and_leave_the_output_alone() {
    let mut random = StdRng::seed_from_u64(5);
    for (of, groups) in ladders() {
        for json in groups.iter().flatten().cycle().take(300) {
            let (mut wire, mut text) = (of.parse_json(json).unwrap().unwrap(), json.to_string());
            wire.truncate(random.random_range(0..=2 * wire.len()));
            wire.insert(random.random_range(0..=wire.len()), random.random());
            for write in [CqlType::write_json, CqlType::write_sort_key] {
                let mut out = vec![7];
                assert_eq!(write(&of, &wire, &mut out).is_err(), out == [7], "{of}: {wire:?}");
            }
            let at = text.floor_char_boundary(random.random_range(0..text.len()));
            text.insert(at, ['9', '-', ':', 'e', '.', 'ż', ' '][random.random_range(0..7)]);
            if let Ok(wire) = of.parse_text(text.trim_matches('"')) {
                assert!(emit(&of, &wire).is_ok(), "{of}: {text}");
            }
        }
    }
}

#[test]
fn a_value_that_does_not_fit_its_type_is_refused() {
    for (of, json) in [
        ("tinyint", "128"),
        ("int", "7300.5"),
        ("int", "1e999999999"),
        ("varint", "1e999999999"),
        ("float", "1e39"),
        ("boolean", "0"),
        ("text", "5"),
        ("ascii", "\"SKÜ\""),
        ("blob", "\"00c0\""),
        ("date", "\"2031-02-29\""),
        ("time", "\"24:00:00\""),
        ("timestamp", "\"2031-03-04T05:06:07.0891Z\""),
        ("frozen<tuple<int>>", "[1, 2]"),
        ("frozen<set<int>>", "[null]"),
        ("frozen<list<int>>", "[[[[1]]]]"),
    ] {
        let parsed = parse(&of.parse().unwrap(), json);
        assert!(matches!(parsed, Err(ValueError::Invalid { .. })), "{of}: {json}");
    }
}

#[test]
fn types_are_read_as_they_are_printed_and_endless_ones_are_refused() {
    for (of, _) in ladders() {
        assert_eq!(of.to_string().parse(), Ok(of));
    }
    let holds_itself = UserTypes::from([("a".into(), vec![("next".into(), "frozen<a>".into())])]);
    assert_eq!(CqlType::parse("a", &holds_itself), Err(TypeError::TooComplex));
    assert_eq!("list<".repeat(100_000).parse::<CqlType>(), Err(TypeError::TooComplex));
    assert!(matches!("map<int>".parse::<CqlType>(), Err(TypeError::Malformed(_))));
    assert_eq!("\"int\"".parse::<CqlType>(), Err(TypeError::Unknown("int".into())));
}

#[test]
fn a_key_is_typed_as_it_is_shown_or_by_column_name() {
    let index = cases::definition();
    let key = PrimaryKey::new([&b"acme"[..], &3_i32.to_be_bytes(), &900_i64.to_be_bytes()]);
    assert_eq!(index.key_to_text(&key), r#"["acme",3,900]"#);
    for text in [r#"["acme",3,900]"#, r#"{"id": 900, "tenant": "acme", "shelf": 3}"#] {
        assert_eq!(index.key_from_text(text).as_ref(), Ok(&key));
    }
    let error = index.key_from_text(r#"["acme",3]"#).unwrap_err();
    assert!(error.to_string().ends_with("tenant, shelf, id"), "{error}");
}

#[test]
fn a_key_with_no_json_form_is_known_for_it_and_is_typed_as_its_bytes() {
    const NOWHERE: [bool; 2] = [false, false];
    const CLUSTERING_ONLY: [bool; 2] = [false, true];
    const ANYWHERE: [bool; 2] = [true, true];
    for (of, hex, wanted) in [
        ("time", "ffffffffffffffff", NOWHERE),
        ("time", "00004e94914f0000", NOWHERE),
        ("time", "00004e94914effff", ANYWHERE),
        ("int", "", NOWHERE),
        ("inet", "", NOWHERE),
        ("boolean", "", NOWHERE),
        ("uuid", "", ANYWHERE),
        ("decimal", "8000000001", NOWHERE),
        ("decimal", "800000010a", NOWHERE),
        ("decimal", "8000000101", ANYWHERE),
        ("frozen<tuple<int, int>>", "ffffffff0000000400000001", NOWHERE),
        ("frozen<tuple<int, int>>", "0000000400000001", ANYWHERE),
        ("frozen<list<int>>", "0000000100000000", NOWHERE),
        ("frozen<list<int>>", "", NOWHERE),
        ("varint", "0001", CLUSTERING_ONLY),
        ("boolean", "02", CLUSTERING_ONLY),
        ("float", "ffc00001", CLUSTERING_ONLY),
        ("float", "7fc00000", ANYWHERE),
    ] {
        let wire = CqlType::Blob.parse_text(&format!("0x{hex}")).unwrap();
        let kinds = [ColumnKind::Partition, ColumnKind::Clustering { descending: false }];
        for (kind, wanted) in kinds.into_iter().zip(wanted) {
            for count in [1, 2] {
                let key_columns = vec![Column::new("k", of.parse().unwrap(), kind); count];
                let key = PrimaryKey::new(vec![&wire[..]; count]);
                assert_eq!(key.has_json_form(&key_columns), wanted, "{of} {hex} as {kind:?}");
                let index = IndexDefinition { key_columns, ..cases::definition() };
                let typed = index.key_from_text(&index.key_to_text(&key)).unwrap();
                assert!(typed == key || (wanted && kind != ColumnKind::Partition), "{of} {hex}");
            }
        }
    }
}
