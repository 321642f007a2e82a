//! `/ann`: its answers, its refusals, and which index answers.

use pilotfish_http_api::{ServerConfig, Threads};
use serde_json::{Value, json};

use crate::support::{ANN, Answer, Api, Index};

fn equals(column: &str, value: Value, allow_filtering: bool) -> Value {
    let restrictions = json!([{"type": "==", "lhs": column, "rhs": value}]);
    json!({"vector": [1, 0], "limit": 9, "filter": {"restrictions": restrictions, "allow_filtering": allow_filtering}})
}

#[tokio::test]
async fn the_answer_is_column_major_and_best_first_under_every_thread_layout() {
    for (search_threads, yield_first) in [(0, true), (0, false), (2, true)] {
        let threads = Threads { search_threads, yield_first, ..Threads::default() };
        let api = Api::with(ServerConfig { threads, ..ServerConfig::default() });
        api.serve(
            Index::new("points", &[("Ten\"ant", "text"), ("id", "int")])
                .row(json!({"Ten\"ant": "zeta", "id": 7}), &[0.0, 1.0])
                .row(json!({"Ten\"ant": "acme", "id": 41}), &[2.0, 0.0]),
        );
        let answer = api.post(ANN, &json!({"vector": [1, 0], "limit": 100_000})).await;
        let expected = json!({
            "primary_keys": {"Ten\"ant": ["acme", "zeta"], "id": [41, 7]},
            "distances": [0.0, 1.0],
            "similarity_scores": [1.0, 0.5],
        });
        assert_eq!(answer.json(), expected);
    }
}

#[tokio::test]
async fn no_results_still_name_every_key_column() {
    let api = Api::start();
    api.add_points();
    let expected = json!({"primary_keys": {"id": []}, "distances": [], "similarity_scores": []});
    assert_eq!(api.post(ANN, &equals("id", json!(-1), true)).await.json(), expected);
}

#[tokio::test]
async fn the_limit_is_one_unless_given_and_the_extras_are_taken() {
    let api = Api::start();
    api.add_points();
    assert_eq!(api.ids(&json!({"vector": [1, 0], "later": [1]})).await, [0]);
    assert_eq!(api.ids(&json!({"vector": [1, 0], "limit": 3, "ef": 1})).await, [0, 1, 2]);
    assert_eq!(api.ids(&json!({"vector": [1, 0], "limit": 3, "exact": true})).await, [0, 1, 2]);
}

#[tokio::test]
async fn a_bad_request_is_a_400_that_names_the_cause() {
    let api = Api::start();
    api.add_points();
    let too_long = format!(r#"{{"vector":[{}1]}}"#, "1,".repeat(16_000));
    let too_deep = format!(r#"{{"vector":[1,0],"filter":{}}}"#, "[".repeat(100_000));
    let term = r#"{"type":"==","lhs":"id","rhs":1}"#;
    let too_many =
        format!(r#"{{"vector":[1,0],"filter":{{"restrictions":[{}]}}}}"#, [term; 513].join(","));
    let huge_string = format!(r#"{{"vector":"{}"}}"#, "x".repeat(100_000));
    for (body, cause) in [
        (r#"{"vector":[1,0,0]}"#, "has 3 dimensions, but the index has 2"),
        (r#"{"vector":[1,nan]}"#, "nan, which is not a finite"),
        (r#"{"vector":[1,"NaN"]}"#, "NaN"),
        (r#"{"vector":[1,0],"limit":0}"#, "limit to be a whole number from 1 to 100000"),
        (r#"{"vector":[1,0],"limit":-1}"#, "limit to be"),
        (r#"{"vector":[1,0],"limit":100001}"#, "limit to be"),
        (r#"{"vector":[1,0],"ef":0}"#, "ef to be"),
        (r#"{"vector":[1,0],"vector":[0,1]}"#, "duplicate field"),
        (r#"{"vector":[1,0],}"#, "not valid JSON"),
        (r#"{"vector":[1,0"#, "not valid JSON"),
        ("", "not valid JSON"),
        (r#"{"limit":1}"#, "has no vector"),
        (r#"{"vector":[]}"#, "1 to 16000 numbers"),
        (&too_long, "1 to 16000 numbers"),
        (&too_deep, "more than 64 deep"),
        (&too_many, "at most 512 restrictions"),
        (&huge_string, "invalid type: string"),
        (&equals("id", json!(1), false).to_string(), "ALLOW FILTERING"),
        (&equals("id", json!("one"), true).to_string(), "not a valid int"),
        (&equals("colour", json!("red"), true).to_string(), "CREATE"),
    ] {
        let answer = Answer::to(api.client.post(api.url(ANN)).body(body.to_owned())).await;
        answer.assert(400, cause);
        assert!(answer.body.len() < 1000, "{cause}");
    }
}

#[tokio::test]
async fn names_in_the_path_are_case_sensitive_and_may_hold_anything() {
    let api = Api::start();
    api.serve(Index::new("By look/v2.ż", &[("id", "int")]).row(json!({"id": 1}), &[1.0, 0.0]));
    let search = json!({"vector": [1, 0]});
    api.post("/api/v1/indexes/shop/By%20look%2Fv2.ż/ann", &search).await.assert(200, "[1]");
    api.post("/api/v1/indexes/shop/by%20look%2Fv2.ż/ann", &search)
        .await
        .assert(404, "shop.by look/v2.ż");
}

#[tokio::test]
async fn a_search_goes_to_the_index_on_the_column_that_suits_its_filter() {
    let api = Api::start();
    api.add_points();
    let local = Index::new("by_lang", &[("id", "int")])
        .column("lang", "text")
        .option("target", r#"{"tc":"emb","pk":["lang"]}"#)
        .row(json!({"id": 8, "lang": "pl"}), &[0.0, 1.0])
        .row(json!({"id": 9, "lang": "en"}), &[1.0, 0.0]);
    api.serve(local);
    assert_eq!(api.ids(&equals("lang", json!("pl"), false)).await, [8]);
    assert_eq!(api.ids(&equals("lang", json!("xx"), false)).await, [0; 0]);
    let unfiltered = api.post("/api/v1/indexes/shop/by_lang/ann", &json!({"vector": [1, 0]})).await;
    assert_eq!(unfiltered.json()["primary_keys"]["id"], json!([0]));
}

#[tokio::test]
async fn a_selective_filter_is_answered_while_the_queue_of_long_searches_is_full() {
    let threads = Threads { max_long_searches: 0, ..Threads::default() };
    let api = Api::with(ServerConfig { threads, ..ServerConfig::default() });
    api.add_points();
    let mut long = equals("id", json!(Vec::from_iter(0..5000)), true);
    long["filter"]["restrictions"][0]["type"] = json!("IN");
    api.post(ANN, &long).await.assert(429, "too many long searches");
    assert_eq!(api.ids(&equals("id", json!(4), true)).await, [4]);
}

#[tokio::test]
async fn a_fresh_search_is_refused_rather_than_answered_stale() {
    let api = Api::start();
    api.add_points();
    let answer = api.post(ANN, &json!({"vector": [1, 0], "fresh": true})).await;
    answer.assert(503, "INDEX_BEHIND");
}

#[tokio::test]
async fn an_index_set_to_fresh_makes_every_search_fresh() {
    let api = Api::start();
    let mut index = Index::new("points", &[("id", "int")]);
    index.settings.fresh = true;
    api.serve(index);
    api.post(ANN, &json!({"vector": [1, 0], "fresh": false}))
        .await
        .assert(503, "could not catch up");
}

#[tokio::test]
async fn the_answer_is_compact_json_with_the_key_columns_in_the_tables_order() {
    let api = Api::start();
    api.serve(
        Index::new("points", &[("tenant", "text"), ("id", "int")])
            .row(json!({"tenant": "a\"b", "id": 41}), &[1.0, 0.0])
            .row(json!({"tenant": "zeta", "id": 7}), &[0.0, 1.0]),
    );
    assert_eq!(
        api.post(ANN, &json!({"vector": [1, 0], "limit": 2})).await.body,
        concat!(
            r#"{"primary_keys":{"tenant":["a\"b","zeta"],"id":[41,7]},"#,
            r#""distances":[0.0,1.0],"similarity_scores":[1.0,0.5]}"#,
        )
    );
}

#[tokio::test]
async fn a_pinned_search_is_answered_by_no_other_index() {
    let api = Api::start();
    api.add_points();
    api.discover(&Index::new("later", &[("id", "int")]));
    let search = async |pinned: bool| {
        api.post("/api/v1/indexes/shop/later/ann", &json!({"vector": [1, 0], "pinned": pinned}))
            .await
    };
    search(false).await.assert(200, "distances");
    search(true).await.assert(503, "INDEX_BUILDING");
}

#[tokio::test]
async fn no_index_answers_for_one_with_another_similarity_function() {
    let api = Api::start();
    api.add_points();
    let euclidean = || {
        Index::new("euclidean", &[("id", "int")])
            .column("lang", "text")
            .option("target", r#"{"tc":"emb","fc":["lang"]}"#)
            .option("similarity_function", "euclidean")
            .option("index_version", "e3a1f7a0-4c2d-11ee-be56-0242ac120002")
    };
    let (search, path) = (json!({"vector": [1, 0]}), "/api/v1/indexes/shop/euclidean/ann");
    api.discover(&euclidean());
    api.post(path, &search).await.assert(503, "INDEX_BUILDING");
    api.serve(euclidean().row(json!({"id": 77, "lang": "pl"}), &[1.0, 0.0]));
    api.post(path, &search).await.assert(200, "[77]");
    assert_eq!(api.ids(&search).await, [0]);
    api.post(ANN, &equals("lang", json!("pl"), true)).await.assert(400, "cannot filter");
}

#[tokio::test]
async fn a_filter_that_needs_an_index_which_is_building_is_told_so() {
    let api = Api::start();
    api.add_points();
    let by_lang = Index::new("by_lang", &[("id", "int")]).column("lang", "text");
    api.discover(&by_lang.option("target", r#"{"tc":"emb","fc":["lang"]}"#));
    api.post(ANN, &equals("lang", json!("pl"), true)).await.assert(503, "by_lang is 0.0% built");
    api.post(ANN, &equals("colour", json!("red"), true)).await.assert(400, "CREATE");
}

#[tokio::test]
async fn rows_whose_keys_have_no_json_form_make_way_for_the_next_nearest() {
    let api = Api::start();
    api.serve(crate::support::with_unwritable_keys());
    assert_eq!(api.ids(&json!({"vector": [1, 0], "limit": 3})).await, [1, 3, 5]);
    assert_eq!(api.ids(&json!({"vector": [1, 0], "limit": 99, "exact": true})).await.len(), 15);
    let counted = r#"skipping_keys_total{keyspace="shop",index_name="points"} 2"#;
    api.get("/metrics").await.assert(200, counted);
}
