//! Keyword and hybrid searches, highlights, and pages.

use serde_json::{Value, json};

use crate::channel::Channel;
use crate::support::{ANN, Api, Index};

pub(crate) const BM25: &str = "/api/v1/indexes/shop/words/bm25";
pub(crate) const HYBRID: &str = "/api/v1/indexes/shop/points/hybrid";
const HIGHLIGHT: &str = "/api/v1/indexes/shop/words/highlight";

/// Serves `shop.points`, and `shop.words` with the rows of ScyllaDB's conformance cases.
fn shop() -> Api {
    let texts = [
        "Red kettle with a steel lid",
        "The blue kettle, the blue teapot",
        "Red teapot of fine china",
        "Steel pan: non-stick, 28cm",
        "Kettle kettle KETTLE",
        "Café crème jug",
    ];
    let api = Api::start();
    api.add_points();
    api.serve(Index::of_texts("words", (1..).zip(texts.map(String::from))));
    api
}

pub(crate) fn only(restriction: Value) -> Value {
    json!({"restrictions": [restriction], "allow_filtering": true})
}

async fn ids(api: &Api, path: &str, body: Value) -> Value {
    let answer = api.post(path, &body).await;
    answer.assert(200, "");
    answer.json()["primary_keys"]["id"].take()
}

#[tokio::test]
async fn bm25_and_highlight_answer_as_scylladb_expects() {
    let api = shop();
    let mut answer = api.post(BM25, &json!({"query": "red kettle", "limit": 2})).await.json();
    let round = |score: &mut Value| *score = json!((score.as_f64().unwrap() * 1e4).round() / 1e4);
    answer["scores"].as_array_mut().unwrap().iter_mut().for_each(round);
    assert_eq!(answer, json!({"primary_keys": {"id": [1, 5]}, "scores": [1.6927, 1.1425]}));
    for query in ["the", "!!!", ""] {
        let answer = api.post(BM25, &json!({"query": query, "limit": 4000})).await;
        assert_eq!(answer.body, r#"{"primary_keys":{"id":[]},"scores":[]}"#);
    }

    let documents = json!(["Red kettle with a steel lid", "Red teapot", null, "x".repeat(5 << 20)]);
    let answer = api.post(HIGHLIGHT, &json!({"query": "kettle", "documents": documents})).await;
    assert_eq!(
        answer.json(),
        json!({"highlights": ["Red <b>kettle</b> with a steel lid", null, null, null]})
    );
}

#[tokio::test]
async fn a_search_that_does_not_suit_its_index_is_told_why() {
    let api = shop();
    api.serve(Index::of_texts("elsewhere", []).on("others"));
    let (words, points) = ("/api/v1/indexes/shop/words/ann", "/api/v1/indexes/shop/points/bm25");
    let fused = |search: Value| json!({"vector": [1, 0], "fuse": [search]});
    let filtered = |restriction| json!({"query": "red", "filter": only(restriction)});
    let many = vec![json!({"type": ":", "lhs": "body", "rhs": "red"}); 17];
    for (path, body, status, cause) in [
        (BM25, json!({"query": "(red"}), 400, "bracket"),
        (BM25, json!({"query": "red ".repeat(5000)}), 400, "16 KiB"),
        (BM25, json!({"vector": [1, 0]}), 400, "needs a query"),
        (BM25, json!({"query": "red", "after": "00"}), 400, "`cursor`"),
        (BM25, filtered(json!({"type": "==", "lhs": "lang", "rhs": 1})), 400, "SAI index"),
        (BM25, filtered(json!({"type": ":", "lhs": "lang", "rhs": "x"})), 400, "fulltext_index"),
        (BM25, filtered(json!({"type": "OR", "any": [[]]})), 400, "none is empty"),
        (BM25, filtered(json!({"type": "OR", "any": [many]})), 400, "at most 16"),
        (points, json!({"query": "red"}), 404, "is a vector index"),
        (words, json!({"vector": [1, 0]}), 404, "is a full-text index"),
        (HIGHLIGHT, json!({"query": "\"red", "documents": []}), 400, "quote"),
        (HYBRID, json!({"vector": [1, 0]}), 400, "from 1 to 7"),
        (HYBRID, fused(json!({"index": "words"})), 400, "a vector or a query"),
        (HYBRID, fused(json!({"index": "elsewhere", "query": "red"})), 400, "not on table"),
    ] {
        api.post(path, &body).await.assert(status, cause);
    }
}

#[tokio::test]
async fn words_filter_any_search_and_need_no_allow_filtering() {
    let api = shop();
    let has = |words| json!({"type": ":", "lhs": "body", "rhs": words});
    let near = |filter| json!({"vector": [1, 0], "limit": 9, "filter": filter});
    assert_eq!(
        ids(&api, ANN, near(json!({"restrictions": [has("Kettle")]}))).await,
        json!([1, 2, 5])
    );
    let either = json!({"type": "OR", "any": [[has("teapot red")], [{"type": "==", "lhs": "id", "rhs": 8}]]});
    assert_eq!(ids(&api, ANN, near(only(either))).await, json!([3, 8]));
    let body = json!({"query": "kettle", "limit": 9, "filter": only(has("steel"))});
    assert_eq!(ids(&api, BM25, body).await, json!([1]));
}

#[tokio::test]
async fn a_hybrid_search_fuses_its_filtered_rankings_in_json_and_in_a_frame() {
    let api = shop();
    let filter = only(json!({"type": "!=", "lhs": "id", "rhs": 2}));
    let mut body =
        json!({"limit": 3, "filter": filter, "fuse": [{"index": "words", "query": "kettle"}]});
    let mut channel = Channel::open(&api, "").await.unwrap();
    let rank = |rank: u8| 1.0 / (60.0 + f64::from(rank));
    let expected = [(rank(2) + rank(2), 1), (rank(5) + rank(1), 5), (rank(1), 0)];
    assert_eq!(
        channel.rows("points", &[1.0, 0.0], body.clone()).await,
        expected.map(|(it, id)| (it as f32, id))
    );
    assert_eq!(channel.rows("words", &[], json!({"query": "kettle"})).await[0].1, 5);

    body["vector"] = json!([1, 0]);
    assert_eq!(ids(&api, HYBRID, body.clone()).await, json!([1, 5, 0]));
    body["min_score"] = json!(0.02);
    assert_eq!(ids(&api, HYBRID, body).await, json!([1, 5]));
}

/// The ids in all the pages of a search, whose requests go to each node in turn.
pub(crate) async fn pages(nodes: &[Api], path: &str, mut body: Value) -> Vec<Value> {
    let mut all = Vec::new();
    body["paged"] = true.into();
    for node in nodes.iter().cycle() {
        let mut answer = node.post(path, &body).await.json();
        all.append(answer["primary_keys"]["id"].as_array_mut().unwrap());
        body["after"] = answer["cursor"].take();
        if body["after"].is_null() {
            break;
        }
    }
    all
}

#[tokio::test]
async fn the_pages_of_any_search_make_up_its_whole_answer() {
    let nodes = [shop(), shop()];
    let fuse = json!([{"index": "words", "query": "kettle"}]);
    for (path, mut body) in [
        (ANN, json!({"vector": [1, 0], "min_score": 0.6})),
        (BM25, json!({"query": "kettle red jug"})),
        (HYBRID, json!({"vector": [1, 0], "fuse": fuse, "depth": 8})),
    ] {
        body["limit"] = 99.into();
        let whole = ids(&nodes[0], path, body.clone()).await;
        body["limit"] = 2.into();
        assert!(whole.as_array().unwrap().len() > 4);
        assert_eq!(json!(pages(&nodes, path, body).await), whole);
    }
}

#[tokio::test]
async fn writes_between_pages_neither_repeat_nor_lose_the_rows_that_stay() {
    // Each node holds one more row than the last, which changes the statistics and moves the ranks.
    for added in ["kettle", "teapot"] {
        let nodes = [0, 1, 2, 3, 4, 5].map(|writes| {
            let api = Api::start();
            let kept = (10..20).map(|id| (id, "kettle".to_owned()));
            api.serve(Index::of_texts(
                "words",
                kept.chain((0..writes).map(|id| (id, added.into()))),
            ));
            api
        });
        let fuse = json!([{"index": "words", "query": "jug"}]);
        for (path, body) in [
            (BM25, json!({"query": "kettle", "limit": 3})),
            (
                "/api/v1/indexes/shop/words/hybrid",
                json!({"query": "kettle", "fuse": fuse, "depth": 99, "limit": 3}),
            ),
        ] {
            let found = pages(&nodes, path, body).await;
            assert_eq!(json!(found), json!(Vec::from_iter(10..20)), "{path}, {added}");
        }
    }
}
