//! The conformance cases of `tests/data/cases.json`, as the coordinator meets them over HTTP.

use std::collections::BTreeMap;

use pilotfish_model::PrimaryKey;
use serde_json::{Value, json};

use crate::support::{ANN, Api, Index};

/// The cases of one kind, less those that the coordinator refuses without calling us.
fn cases(kind: &str, expected: usize) -> Vec<Value> {
    let file: Value = serde_json::from_str(include_str!("../../../tests/data/cases.json")).unwrap();
    let sent = |case: &&Value| case["kind"] == kind && case["refused"] != true;
    let cases: Vec<_> = file["cases"].as_array().unwrap().iter().filter(sent).cloned().collect();
    assert_eq!(cases.len(), expected);
    cases
}

fn text<'a>(case: &'a Value, member: &str) -> &'a str {
    case[member].as_str().unwrap()
}

fn fixture() -> Index {
    let columns = [
        ("lang", "text"),
        ("price", "int"),
        ("weight", "decimal"),
        ("seen", "timestamp"),
        ("InStock", "boolean"),
        ("body", "text"),
        ("AltEmb", "vector<float, 2>"),
    ];
    let table = Index::new("points", &[("tenant", "text"), ("shelf", "int"), ("id", "bigint")]);
    columns.into_iter().fold(table.dimensions(4), |table, (name, kind)| table.column(name, kind))
}

#[tokio::test]
async fn every_key_is_emitted_as_the_case_says_and_found_by_its_filter_form() {
    let api = Api::start();
    for case in cases("key", 32) {
        let (id, hex) = (&case["id"], text(&case, "wire_hex"));
        let wire: Vec<u8> = (0..hex.len())
            .step_by(2)
            .map(|at| u8::from_str_radix(&hex[at..at + 2], 16).unwrap())
            .collect();
        let index = Index::new("points", &[("k", text(&case, "cql_type"))]);
        api.serve(index.put(PrimaryKey::new([wire.as_slice()]), vec![], &[1.0, 0.0]));

        let nested = case.get("filter_nested").unwrap_or(&case["filter"]);
        let (found, none) = (json!([case["response"]]), json!([]));
        let mut filters = vec![(json!([]), &found)];
        if !case["filter"].is_null() {
            let compare = |operator, rhs| json!([{"type": operator, "lhs": "k", "rhs": rhs}]);
            filters.push((compare("==", &case["filter"]), &found));
            filters.push((compare("<", &case["filter"]), &none));
            filters.push((compare(">", &case["filter"]), &none));
            filters.push((json!([{"type": "IN", "lhs": "k", "rhs": [nested]}]), &found));
        }
        for (restrictions, expected) in filters {
            let filter = json!({"restrictions": restrictions, "allow_filtering": true});
            let answer = api.post(ANN, &json!({"vector": [1, 0], "filter": filter})).await;
            assert_eq!(answer.json()["primary_keys"]["k"], *expected, "{id} {filter}");
        }
    }
}

#[tokio::test]
async fn every_filter_selects_the_rows_that_its_where_clause_does() {
    let rows = [
        ("acme", 2, 5, "pl", 14, "2.5", "2031-03-04T05:06:07.000Z", true),
        ("acme", 3, 899, "en", 15, "7.00", "2031-03-04T05:06:07.001Z", false),
        ("acme", 3, 900, "pl", 79, "2.51", "1969-01-01T00:00:00.000Z", true),
        ("acme", 8, 17, "de", 80, "0", "2040-01-01T00:00:00.000Z", false),
        ("zeta", 6, 1, "pl", 50, "2.500", "2031-03-04T05:06:06.999Z", false),
        ("other", 3, 2, "pl", 99, "-7", "2000-01-01T00:00:00.000Z", true),
    ];
    let expected: BTreeMap<&str, &[i64]> = BTreeMap::from([
        ("filter-none", &[1, 2, 5, 17, 899, 900][..]),
        ("filter-allow-only", &[1, 2, 5, 17, 899, 900]),
        ("filter-partition", &[5, 17, 899, 900]),
        ("filter-in", &[1, 5, 17, 899, 900]),
        ("filter-half-open", &[1, 899, 900]),
        ("filter-other-half-open", &[1, 2, 899, 900]),
        ("filter-reordered", &[900]),
        ("filter-tuple-eq", &[900]),
        ("filter-tuple-lt", &[5, 899]),
        ("filter-tuple-le", &[5, 899, 900]),
        ("filter-tuple-gt", &[17]),
        ("filter-tuple-ge", &[17, 900]),
        ("filter-tuple-in", &[17, 900]),
        ("filter-quoted-name", &[2, 5, 900]),
        ("filter-timestamp", &[17, 899]),
        ("filter-decimal-scalar", &[1, 5]),
        ("filter-decimal-in", &[1, 5, 899]),
    ]);

    let api = Api::start();
    let filtering = ["lang", "price", "weight", "seen", "InStock"];
    for (name, partition) in [("points", &[][..]), ("local", &["tenant"])] {
        let target = json!({"tc": "emb", "pk": partition, "fc": filtering}).to_string();
        let mut index = fixture().named("shop", name).option("target", &target);
        for (tenant, shelf, id, lang, price, weight, seen, in_stock) in rows {
            let row = json!({"tenant": tenant, "shelf": shelf, "id": id, "lang": lang, "price": price,
                             "weight": weight, "seen": seen, "InStock": in_stock});
            index = index.row(row, &[1.0, id as f32, 0.0, 0.0]);
        }
        api.serve(index);
    }
    for case in cases("filter", expected.len()) {
        let mut found =
            api.ids(&json!({"vector": [1, 0, 0, 0], "limit": 9, "filter": case["filter"]})).await;
        found.sort_unstable();
        assert_eq!(found, expected[text(&case, "id")], "{}", case["where"]);
    }
}

#[tokio::test]
async fn every_index_definition_is_described_as_parsed_or_clearly_refused() {
    let api = Api::start();
    for case in cases("index", 11) {
        let (id, parsed) = (text(&case, "id"), &case["parsed"]);
        let keyspace = case["keyspace"].as_str().unwrap_or("shop");
        let options =
            case["options"].as_object().unwrap().iter().filter(|(_, value)| *value != "<uuid>");
        let index = fixture().named(keyspace, id);
        api.serve(
            options.fold(index, |index, (name, value)| index.option(name, value.as_str().unwrap())),
        );

        let path = format!("/api/v1/indexes/{keyspace}/{id}");
        let search =
            async |route| api.post(&format!("{path}/{route}"), &json!({"vector": [1]})).await;
        match id {
            "index-alternator" => search("ann").await.assert(501, "Alternator"),
            _ => {
                let mut expected = parsed.as_object().unwrap().clone();
                expected.retain(|name, _| !name.contains("column"));
                let expected = json!({"keyspace": keyspace, "index": id, "options": expected});
                assert_eq!(api.get(&path).await.json(), expected);
            }
        }
    }
}

#[tokio::test]
async fn every_distance_and_score_is_as_the_case_says() {
    let api = Api::start();
    for case in cases("score", 10) {
        let stored: Vec<f32> = serde_json::from_value(case["stored"].clone()).unwrap();
        let index = Index::new("points", &[("id", "int")])
            .dimensions(stored.len())
            .option("similarity_function", text(&case, "similarity_function"))
            .option("quantization", text(&case, "quantization"));
        api.serve(index.row(json!({"id": 1}), &stored));
        let answer = api.post(ANN, &json!({"vector": case["query"]})).await.json();
        for (array, member) in
            [("distances", "distance"), ("similarity_scores", "similarity_score")]
        {
            let error = answer[array][0].as_f64().unwrap() - case[member].as_f64().unwrap();
            assert!(error.abs() < 1e-5, "{}: {answer}", case["id"]);
        }
    }
}
