//! `--memory-limit`.

use serde_json::json;

use crate::harness::{Database, Keyspace, Service, becomes};

/// A row takes about 5 kB.
const DIMENSIONS: usize = 1000;

async fn fill(ks: &Keyspace, table: &str, ids: std::ops::Range<i32>) {
    let vector = |id: i32| {
        (0..DIMENSIONS as i32).map(|at| (id + 1) * (at + 1) % 997 - 498).collect::<Vec<_>>()
    };
    let insert = |id| format!("INSERT INTO ks.{table} (id, v) VALUES ({id}, {:?})", vector(id));
    ks.run_all(ids.map(insert)).await;
}

/// One test, because the limit is on all the indexes of a node.
#[tokio::test]
async fn no_row_is_dropped_for_good_at_the_memory_limit() {
    let db = Database::start(|_| {}).await;
    let ks = db.keyspace().await;
    let create = async |table: &str, rows| {
        let columns = format!("id int PRIMARY KEY, v vector<float, {DIMENSIONS}>");
        ks.run(format!("CREATE TABLE ks.{table} ({columns})")).await;
        fill(&ks, table, 0..rows).await;
        ks.run(format!("CREATE CUSTOM INDEX {table} ON ks.{table} (v) USING 'vector_index'")).await;
    };
    create("large", 900).await;
    let service = db.serve(&["--memory-limit", "3MB"]).await;
    let search = async |index: &str, fresh: bool| {
        let body = json!({"vector": vec![1; DIMENSIONS], "limit": 1000, "fresh": fresh});
        Ok::<_, String>(service.ann(&ks, index, body).await?["distances"].as_array().unwrap().len())
    };

    // A first build that cannot fit says what would, and does not hold back the node.
    service.serving().await;
    let refusal = search("large", false).await.unwrap_err();
    for part in ["503", "INDEX_BUILDING", "needs about", "'quantization'"] {
        assert!(refusal.contains(part), "{refusal}");
    }

    // One that outgrows the limit serves on, and takes deletes.
    for table in ["other", "growing"] {
        create(table, 200).await;
        service.index_serving(&ks, table).await;
    }
    fill(&ks, "growing", 200..550).await;
    let short = service.index_when(&ks, "growing", |it| it.behind && it.problem.is_some()).await;
    assert!(short.problem.unwrap().contains("memory limit"));
    assert!(search("growing", true).await.unwrap_err().contains("memory"));
    assert!((200..550).contains(&search("growing", false).await.unwrap()));
    ks.run("DELETE FROM ks.growing WHERE id = 7").await;
    let has_7 =
        json!({"restrictions": [{"type": "==", "lhs": "id", "rhs": 7}], "allow_filtering": true});
    let body = json!({"vector": vec![1; DIMENSIONS], "limit": 1, "filter": has_7});
    let found =
        async || service.ann(&ks, "growing", body.clone()).await.unwrap()["distances"].clone();
    becomes(json!([]), found).await;

    ks.run("DROP INDEX ks.other").await;
    becomes(Ok(549), async || search("growing", true).await).await;
    service.index_when(&ks, "growing", |it| !it.behind && it.problem.is_none()).await;

    // With their vectors on disk, all of them fit.
    let dir = tempfile::tempdir().unwrap();
    let flags = ["--memory-limit", "3MB", "--vectors-on-disk", "--data-dir"];
    let flags = [&flags[..], &[dir.path().to_str().unwrap()]].concat();
    let mut sizes = Vec::new();
    for more in [&[][..], &["--lean"]] {
        let roomy = Service::start(&db.address(), &[&flags, more].concat()).await;
        let large = roomy.index_serving(&ks, "large").await;
        assert_eq!(large.count, 900);
        assert!(roomy.command(&["verify", &ks.full("large")]).await.status.success());
        sizes.push(large.memory_bytes);
        roomy.stop().await;
    }
    assert!(sizes[1] < sizes[0], "{sizes:?}");
}
