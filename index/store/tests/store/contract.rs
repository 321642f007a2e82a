//! The conformance cases that need an index: filters, and distances with their scores.

use pilotfish_model::{Edit, Filter, IndexOptions, PrimaryKey, Put, RowId};
use pilotfish_store::Searcher;
use serde_json::{Value, json};

use crate::fixture::{self, Request, at};

fn cases(kind: &str) -> Vec<Value> {
    let all: Value =
        serde_json::from_str(include_str!("../../../../tests/data/cases.json")).unwrap();
    all["cases"].as_array().unwrap().iter().filter(|case| case["kind"] == kind).cloned().collect()
}

/// Five rows of the cases' table. Row `n` is at `n` on the first axis.
fn items(local: &[&str]) -> Searcher {
    let keys = ["tenant text", "shelf int", "id bigint"];
    let values = ["lang text", "price int", "weight decimal", "seen timestamp", "InStock boolean"];
    let searcher = fixture::searcher(fixture::definition(&keys, &values, local));
    let rows = json!([
        ["acme", 3, 899, "pl", 15, "2.5", "2031-03-04T05:06:07Z", true],
        ["acme", 3, 900, "en", 80, "7.00", "2031-03-04T05:06:07.001Z", false],
        ["acme", 8, 17, "pl", 79, "2.51", null, null],
        ["zeta", 6, 900, "pl", null, null, "2040-01-01T00:00:00Z", true],
        ["other", 2, 1, null, 14, "2.500", 0, false],
    ]);
    for (number, row) in (0..).zip(rows.as_array().unwrap()) {
        let cells = searcher.definition().columns().zip(row.as_array().unwrap());
        let mut wires = cells.map(|(column, json)| {
            column.cql_type.parse_json(&serde_json::value::to_raw_value(json).unwrap()).unwrap()
        });
        let key: Vec<_> = wires.by_ref().take(3).flatten().collect();
        let edit = Edit {
            row: RowId(number),
            key: PrimaryKey::new(key.iter().map(Vec::as_slice)),
            put: Some(Put {
                values: wires.map(|wire| wire.map(|wire| wire[..].into())).collect(),
                vector: Some(at(number as f32).into()),
            }),
        };
        fixture::apply(&searcher, vec![edit]).unwrap();
    }
    searcher
}

#[test]
fn every_filter_case_selects_the_rows_that_its_where_clause_does() {
    let expected = json!({
        "filter-none": [0, 1, 2, 3, 4], "filter-allow-only": [0, 1, 2, 3, 4],
        "filter-partition": [0, 1, 2], "filter-in": [0, 1, 2, 3],
        "filter-half-open": [0, 2], "filter-other-half-open": [0, 1, 3], "filter-reordered": [0],
        "filter-tuple-eq": [1], "filter-tuple-lt": [0], "filter-tuple-le": [0, 1],
        "filter-tuple-gt": [2], "filter-tuple-ge": [1, 2], "filter-tuple-in": [1, 2],
        "filter-quoted-name": [0, 3], "filter-timestamp": [1, 3],
        "filter-decimal-scalar": [0, 4], "filter-decimal-in": [0, 1, 4],
    });
    let (searchers, origin) = ([items(&[]), items(&["tenant"])], at(0.0));
    let definitions = searchers.each_ref().map(|searcher| &**searcher.definition());
    let mut selected = json!({});
    for case in cases("filter").iter().filter(|case| case["refused"] != true) {
        let filter: Option<Filter> = serde_json::from_str(&case["filter"].to_string()).unwrap();
        let filter = filter.unwrap_or_default();
        let searcher = &searchers[pilotfish_store::route(&definitions, &filter).unwrap()];
        let request = Request { filter: &filter, ..Request::new(&origin, 10) };
        let hits = fixture::search(searcher, &request);
        let rows = hits.iter().map(|hit| hit.distance.sqrt().round() as u32);
        selected[case["id"].as_str().unwrap()] = rows.collect();
    }
    assert_eq!(selected, expected);
}

#[test]
fn every_score_case_gives_its_distance_and_score() {
    let cases = cases("score");
    assert_eq!(cases.len(), 10);
    for case in cases {
        let [query, stored]: [Vec<f32>; 2] =
            ["query", "stored"].map(|name| serde_json::from_value(case[name].clone()).unwrap());
        let mut definition = fixture::definition(&["id int"], &["shelf int", "price int"], &[]);
        let options = IndexOptions {
            similarity: case["similarity_function"].as_str().unwrap().parse().unwrap(),
            quantization: case["quantization"].as_str().unwrap().parse().unwrap(),
            ..IndexOptions::new(query.len())
        };
        definition.options = options;
        let searcher = fixture::searcher(definition);
        fixture::apply(&searcher, vec![fixture::put(0, 0, [None; 2], Some(stored))]).unwrap();
        let distance = fixture::search(&searcher, &Request::new(&query, 1))[0].distance;
        for (name, found) in [("distance", distance), ("similarity_score", options.score(distance))]
        {
            let error = f64::from(found) - case[name].as_f64().unwrap();
            assert!(error.abs() < 1e-5, "{}: {name} is {found}", case["id"]);
        }
    }
}
