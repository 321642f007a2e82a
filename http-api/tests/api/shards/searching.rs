//! What a healthy set answers.

use pilotfish_http_api::Token;
use serde_json::json;

use super::*;
use crate::browser::Browser;
use crate::channel::Channel;

const THREE: [&str; 3] = ["0/3", "1/3", "2/3"];

#[tokio::test]
async fn every_node_answers_as_one_that_holds_all_rows() {
    let (set, whole) = (Set::serving(&THREE).await, Api::start());
    whole.serve(points());
    for search in [
        everything(),
        json!({"vector": [1, 0]}),
        json!({"limit": 7, "vector": [1, 3.3], "ef": 9}),
        json!({"vector": [1, 0], "limit": 100_000, "exact": true}),
        restricted(json!({"type": ">", "lhs": "id", "rhs": 11})),
        restricted(json!({"type": "IN", "lhs": "id", "rhs": [3, 4, null, 5, 99]})),
        restricted(json!({"type": "IN", "lhs": "id", "rhs": Vec::from_iter(9..900)})),
        restricted(json!({"type": "IN", "lhs": "id", "rhs": []})),
        restricted(json!({"type": "==", "lhs": "id", "rhs": "seven"})),
        restricted(json!({"type": "==", "lhs": "colour", "rhs": 1})),
        json!({"vector": [1, 0, 0]}),
        json!({"vector": [1, 0, 0], "filter": just(row_of("1/3"))["filter"]}),
    ] {
        let wanted = whole.post(ANN, &search).await;
        for node in &set.nodes {
            let found = node.post(ANN, &search).await;
            assert_eq!((found.status, &found.body), (wanted.status, &wanted.body), "{search}");
        }
    }
}

#[tokio::test]
async fn tied_rows_come_in_one_order_from_every_node() {
    let set = Set::serving(&THREE).await;
    let same = |index: Index, id| index.row(json!({"id": id}), &[1.0, 0.0]);
    set.serve(|| (0..ROWS).rev().fold(Index::new("points", &[("id", "int")]), same));
    for node in &set.nodes {
        assert_whole(node).await;
    }
    set.serve(|| (-9..ROWS).rev().fold(Index::new("points", &[("id", "int")]), same));
    for (node, limit) in set.nodes.iter().zip([1, 5, 20]) {
        let search = json!({"vector": [1, 0], "limit": limit, "exact": true});
        assert_eq!(node.ids(&search).await, Vec::from_iter(-9..limit - 9));
    }
}

#[tokio::test]
async fn a_search_is_one_call_to_each_other_shard_on_a_connection_that_is_kept() {
    let set = Set::serving(&THREE).await;
    for _ in 0..100 {
        assert_whole(&set.nodes[0]).await;
    }
    for (node, parts) in set.nodes.iter().zip([0, 100, 100]) {
        assert_eq!(parts_answered(node).await, parts);
    }
    // A probe may have the first connection just when a search wants one.
    assert!(set.links.iter().all(|link| link.search_connections() <= 5));
    assert_eq!(set.nodes[1].get("/api/v1/overview").await.json()["indexes"][0]["searches"], 100);
}

#[tokio::test]
async fn a_filter_that_fixes_the_partition_key_goes_to_one_shard() {
    let set = Set::serving(&THREE).await;
    let (own, other) = (row_of("0/3"), row_of("2/3"));
    let as_tuple = restricted(json!({"type": "()IN()", "lhs": ["id"], "rhs": [[other]]}));
    for (search, id) in [(just(own), own), (just(other), other), (as_tuple, other)] {
        assert_eq!(set.nodes[0].ids(&search).await, [i64::from(id)]);
    }
    assert_eq!([parts_answered(&set.nodes[1]).await, parts_answered(&set.nodes[2]).await], [0, 2]);
}

#[tokio::test]
async fn a_decimal_key_is_found_on_whichever_shard_its_spelling_leads_to() {
    let set = Set::serving(&THREE).await;
    let spellings = (0..9).map(|zeros| json!({"id": format!("2.5{}", "0".repeat(zeros))}));
    let index = || Index::new("points", &[("id", "decimal")]);
    set.serve(|| spellings.clone().fold(index(), |index, row| index.row(row, &[1.0, 0.0])));
    let found = async |rhs: &Value| {
        let search = restricted(json!({"type": "==", "lhs": "id", "rhs": rhs}));
        set.nodes[0].post(ANN, &search).await.json()["primary_keys"]["id"].take()
    };
    for row in spellings {
        assert_eq!(found(&row["id"]).await, json!([row["id"]]));
    }
    assert_eq!(found(&json!(2.5)).await.as_array().unwrap().len(), 9, "a number has no scale");
}

#[tokio::test]
async fn a_newer_index_takes_over_only_when_every_shard_has_built_it() {
    let set = Set::serving(&["0/2", "1/2"]).await;
    let newer = || {
        let index = Index::new("newer", &[("id", "int")]).option("quantization", "b1");
        filled(index.option("index_version", "e3a1f7a0-4c2d-11ee-be56-0242ac120002"))
    };
    let furthest = async || {
        let answer = set.nodes[0].post(ANN, &everything()).await.json();
        answer["distances"][ROWS as usize - 1].as_f64().unwrap()
    };
    set.nodes[0].serve(newer());
    set.nodes[1].discover(&newer());
    assert!(furthest().await < 1.0, "a cosine distance");
    set.nodes[1].serve(newer());
    eventually(async || furthest().await == 1.0).await;
}

#[tokio::test]
async fn status_counts_each_shard_once_and_names_every_node() {
    let set = Set::serving(&["0/2", "1/2", "0/2", "1/2"]).await;
    let node = &set.nodes[1];
    let status = node.get("/api/v1/indexes/shop/points/status").await.json();
    assert_eq!(status, json!({"status": "SERVING", "count": ROWS, "build_progress": 100.0}));
    let overview = node.get("/api/v1/overview").await.json();
    assert_eq!(overview["indexes"][0]["count"], ROWS);
    let nodes = overview["nodes"].as_array().unwrap().iter();
    let nodes: Vec<_> =
        nodes.map(|it| (it["shard"].as_str().unwrap(), it["url"].is_null())).collect();
    assert_eq!(nodes, [("0/2", false), ("0/2", false), ("1/2", true), ("1/2", false)]);

    let browser = Browser::open(&node.url("/")).await;
    browser.wait_for_text("this node\t1/2\tSERVING").await;
    set.links[2].lead_to(None);
    browser.wait_for_text(&format!("{}: it cannot be reached", set.links[2].address)).await;
    assert_eq!(json!(browser.errors().await), json!([]));
    browser.close().await;
}

#[tokio::test]
async fn a_channel_to_one_of_guarded_shards_searches_them_all() {
    const SECRET: &str = "0123456789abcdef";
    let token = || Token::new(SECRET).ok();
    let config = |_| ServerConfig { token: token(), guards_searches: true, ..Default::default() };
    let set = Set::with(&["0/2", "1/2"], config).await;
    set.form().await;
    let login = format!("authorization: Bearer {SECRET}\r\n");
    let mut channel = Channel::open(&set.nodes[0], &login).await.unwrap();
    assert_eq!(channel.ids(json!({"limit": 1000})).await, Vec::from_iter(0..ROWS));
    assert_eq!(channel.ids(json!({})).await, [0]);
}

#[tokio::test]
async fn no_shard_offers_a_key_that_has_no_json_form() {
    let set = Set::serving(&["0/2", "1/2"]).await;
    set.serve(crate::support::with_unwritable_keys);
    for node in &set.nodes {
        let found = node.ids(&json!({"vector": [1, 0], "limit": 8})).await;
        assert_eq!(found, [1, 3, 5, 7, 9, 11, 13, 15]);
    }
}
