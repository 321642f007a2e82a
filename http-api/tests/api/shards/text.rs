//! Keyword and hybrid searches across shards give what one node gives, to the last bit.

use serde_json::json;

use super::{ROWS, Set, points};
use crate::channel::Channel;
use crate::support::{ANN, Api, Index};
use crate::text::{BM25, HYBRID, only, pages};

fn words() -> Index {
    let text = |id: i32| {
        format!("{}{}pan", "kettle ".repeat(id as usize % 3), "red ".repeat((id % 7 == 0).into()))
    };
    Index::of_texts("words", (0..ROWS).map(|id| (id, text(id))))
}

#[tokio::test]
async fn scores_ranks_and_pages_are_those_of_the_whole_index() {
    let (set, whole) = (Set::serving(&["0/3", "1/3", "2/3"]).await, Api::start());
    set.serve(words);
    [points(), words()].into_iter().for_each(|index| whole.serve(index));
    let fuse =
        json!([{"index": "words", "query": "red kettle"}, {"index": "points", "vector": [0, 1]}]);
    for (path, body) in [
        (BM25, json!({"query": "red kettle", "limit": 7})),
        (
            BM25,
            json!({"query": "red kettle", "filter": only(json!({"type": "==", "lhs": "id", "rhs": 7}))}),
        ),
        (HYBRID, json!({"vector": [1, 0], "limit": 4, "depth": 12, "fuse": fuse})),
        (
            ANN,
            json!({"vector": [1, 0], "limit": 2, "filter": only(json!({"type": ":", "lhs": "body", "rhs": "red"}))}),
        ),
    ] {
        let expected = whole.post(path, &body).await;
        expected.assert(200, "");
        for node in &set.nodes {
            assert_eq!(node.post(path, &body).await.body, expected.body, "{body}");
        }
        let alone = pages(std::slice::from_ref(&whole), path, body.clone()).await;
        assert_eq!(pages(&set.nodes, path, body).await, alone);
    }

    for (index, vector, members) in [
        ("words", &[][..], json!({"query": "kettle", "limit": 9})),
        ("points", &[1.0, 0.0], json!({"limit": 9, "fuse": fuse})),
    ] {
        let rows = async |api| {
            Channel::open(api, "").await.unwrap().rows(index, vector, members.clone()).await
        };
        assert_eq!(rows(&set.nodes[1]).await, rows(&whole).await);
    }
}
