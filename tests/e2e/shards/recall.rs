//! Three shards beside one node that holds every row, on the sample's real embeddings.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::harness::{Database, Keyspace, Service, Shards, pilotfish, project_file, soak_rounds};

const LIMIT: usize = 10;
const VECTOR_BYTES: u64 = 384 * 4;

/// Narrow enough that one node misses some neighbours.
const BEAM: usize = 10;

async fn nearest(node: &Service, ks: &Keyspace, search: &Value) -> Vec<i64> {
    let mut answer = node.ann(ks, "by_v", search.clone()).await.unwrap();
    serde_json::from_value(answer["primary_keys"]["id"].take()).unwrap()
}

#[tokio::test]
async fn three_shards_give_the_keys_of_one_node_when_exact_and_no_lower_recall_otherwise() {
    // A node of its own, or the services of all other tests would index these rows too.
    let db = Database::start(|_| {}).await;
    let ks = db.keyspace().await;
    let mut load = pilotfish();
    load.arg("load")
        .args(["examples/sample/vectors.npy", "examples/sample/rows.jsonl"].map(project_file));
    load.args(["--db", &db.address(), "--table", &ks.full("words"), "--index-name", "by_v"]);
    let scratch = tempfile::tempdir().unwrap();
    load.current_dir(&scratch).env("XDG_STATE_HOME", scratch.path());
    let loaded = load.args(["--filter-columns", "category", "--no-wait"]).output().await.unwrap();
    assert!(loaded.status.success(), "{loaded:?}");
    let one = Service::start(&db.address(), &[]).await;
    let set = Shards::start(&db.address(), 3, &[]).await;
    one.index_serving(&ks, "by_v").await;
    // Memory is metered now and then, so the first figure may be from the middle of the build.
    let whole = one.index_when(&ks, "by_v", |it| it.memory_bytes > it.count * VECTOR_BYTES).await;

    for node in set[0].overview().await.nodes {
        let share = node.count.unwrap() as f64 / whole.count as f64;
        assert!((0.3..0.37).contains(&share), "{node:?}");
        assert!(node.memory_bytes.unwrap() < whole.memory_bytes * 6 / 10, "{node:?} of {whole:?}");
    }

    let select = format!("SELECT embedding FROM ks.words LIMIT {}", 60 * soak_rounds());
    let rows = ks.select::<(Vec<f32>,)>(select).await.unwrap();
    // Halfway between two rows, so that no query is itself in the index.
    let between =
        |pair: &[(Vec<f32>,)]| pair[0].0.iter().zip(&pair[1].0).map(|(a, b)| a + b).collect();
    let queries: Vec<Vec<f32>> = rows.windows(2).map(between).collect();
    for restrictions in [
        json!([]),
        json!([{"type": "==", "lhs": "category", "rhs": "food"}]),
        json!([{"type": ">=", "lhs": "id", "rhs": 400}]),
        json!([{"type": "IN", "lhs": "id", "rhs": Vec::from_iter((0..4000).step_by(97))}]),
    ] {
        let filter = json!({"restrictions": restrictions, "allow_filtering": true});
        let (mut of_one, mut of_three) = (0, 0);
        for (vector, node) in queries.iter().zip((0..3).cycle()) {
            let exact = json!({"vector": vector, "limit": LIMIT, "filter": filter, "exact": true});
            let truth = HashSet::<i64>::from_iter(nearest(&one, &ks, &exact).await);
            assert_eq!(truth.len(), LIMIT);
            assert_eq!(HashSet::from_iter(nearest(&set[node], &ks, &exact).await), truth);

            let search = json!({"vector": vector, "limit": LIMIT, "filter": filter, "ef": BEAM});
            let true_ones = |found: Vec<i64>| found.iter().filter(|id| truth.contains(id)).count();
            of_one += true_ones(nearest(&one, &ks, &search).await);
            of_three += true_ones(nearest(&set[node], &ks, &search).await);
        }
        println!("{of_one} on one node and {of_three} on three, of {}", LIMIT * queries.len());
        assert!(of_three >= of_one, "with {restrictions}");
    }
}
