//! Sets of shards, each of which reads its own part of the ring. `make soak` runs these for long.

mod recall;
mod tokens;

use std::time::Duration;

use pilotfish_http_api::wire::{Explanation, SimilarRow};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

use crate::chaos::write;
use crate::harness::{
    Items, NO_NEWS, NO_RECONCILIATION, Proxy, Shards, becomes, eventually, shared, soak_rounds,
    soak_seed, stamp,
};
use crate::trust::verify;

#[tokio::test]
async fn after_random_writes_and_restarts_the_shards_add_up_to_the_table() {
    let mut random = StdRng::seed_from_u64(soak_seed());
    let db = &shared().await.db;
    let items = Items::without_index(db, "").await;
    items.create_index().await;
    items.fill(20..60).await;
    let mut set = Shards::start(&db.address(), 3, &NO_RECONCILIATION).await;

    for round in 0..soak_rounds() {
        println!("seed {}, round {round}", soak_seed());
        write(&items, &mut random).await;
        let node = random.random_range(0..3);
        match random.random() {
            true => set.take(node).kill().await,
            false => set.take(node).stop().await,
        }
        // With few streams, each takes the writes of several shards.
        let streams = 1 << random.random_range(0..6);
        items
            .run(format!("ALTER TABLE ks.items WITH tablets = {{'min_tablet_count': {streams}}}"))
            .await;
        write(&items, &mut random).await;
        set.start_node(node).await;
        assert!(items.in_step(&set[node]).await > 0);
        let (code, report) = verify(&set[node], &items, &[]).await;
        assert_eq!(code, Some(0), "{report:?}");

        items.run("TRUNCATE ks.items").await;
        items.fill(20..30).await;
        assert_eq!(items.in_step(&set[random.random_range(0..3)]).await, 10);
    }
}

#[tokio::test]
async fn status_verify_explain_and_fresh_cover_the_whole_index() {
    let db = &shared().await.db;
    let items = Items::without_index(db, "").await;
    items.create_index().await;
    items.fill(0..30).await;
    let proxy = Proxy::to(db).await;
    let set = Shards::start(&proxy.address(), 3, &NO_NEWS).await;
    let (node, index) = (&set[1], items.full("by_v"));

    assert_eq!(node.index_serving(&items, "by_v").await.count, 30);
    let status = String::from_utf8(node.command(&["status"]).await.stdout).unwrap();
    for text in ["0/3", &set[0].url, "1/3", "this node", "2/3", &set[2].url] {
        assert!(status.contains(text), "{status}");
    }
    let similar = format!("/api/v1/indexes/{}/by_v/similar?key=[0,0,0]", items.name);
    for node in set.nodes() {
        let rows: Vec<SimilarRow> = serde_json::from_str(&node.get(&similar).await.1).unwrap();
        assert!(rows.into_iter().map(|row| row.key).eq((1..=10).map(|p| format!("[{p},0,0]"))));
    }

    // Stamped beyond the horizon, these rows are missed by whichever shard should hold them.
    for p in 30..42 {
        items.put(p, &format!("USING TIMESTAMP {}", stamp(-3600))).await;
    }
    for p in (0..12).chain(30..42) {
        let output = node.command(&["explain", "--json", &index, &format!("[{p},0,0]")]).await;
        let found: Explanation = serde_json::from_slice(&output.stdout).unwrap();
        assert_eq!(found.verdict, if p < 30 { "indexed" } else { "not yet read" }, "{found:?}");
    }
    let (code, report) = verify(node, &items, &["--repair"]).await;
    assert_eq!((code, report.rows, report.missing.count, report.repaired), (Some(1), 42, 12, true));
    assert_eq!(items.compare(node).await, Ok(42));

    // So far from the database, no poll delivers a write before the search that follows it.
    proxy.delay(Duration::from_millis(30));
    for p in 42..54 {
        items.put(p, "").await;
        let fresh = eventually(async || items.found(node, true).await).await;
        assert_eq!(fresh, Vec::from_iter(0..=p));
    }
}

#[tokio::test]
async fn a_node_that_is_behind_asks_its_replica() {
    let db = &shared().await.db;
    let items = Items::without_index(db, "").await;
    items.create_index().await;
    let (replicas, proxy) = (Shards::start(&db.address(), 1, &[]).await, Proxy::to(db).await);
    let node = proxy.serve(&["--shard", "0/1", "--peers", &replicas[0].url]).await;
    node.index_serving(&items, "by_v").await;

    proxy.fail(&[&items.name], 0, usize::MAX);
    node.index_when(&items, "by_v", |it| it.problem.is_some()).await;
    items.put(1, "").await;
    becomes(Ok(vec![1]), async || items.found(&node, false).await).await;
    assert!(replicas[0].metric("pilotfish_shard_searches_total").await > 0.0);

    // Until a probe finds the replica frozen, it passes for the better choice.
    assert!(replicas[0].frozen_for(items.found(&node, false)).await.is_ok());
}

#[tokio::test]
async fn an_operator_can_look_for_similar_rows_while_no_shard_can_read_the_log() {
    let db = &shared().await.db;
    let items = Items::without_index(db, "").await;
    items.create_index().await;
    items.fill(0..30).await;
    let proxy = Proxy::to(db).await;
    let set = Shards::start(&proxy.address(), 2, &["--fresh"]).await;

    proxy.fail(&[&items.name, "cdc_log"], 0, usize::MAX);
    let similar = format!("/api/v1/indexes/{}/by_v/similar?key=[0,0,0]", items.name);
    let (status, rows) = set[0].get(&similar).await;
    assert_eq!(status, 200, "{rows}");
}

#[tokio::test]
async fn a_snapshot_serves_its_own_shard_and_no_other() {
    let db = &shared().await.db;
    let items = Items::without_index(db, "").await;
    items.create_index().await;
    items.fill(0..60).await;
    let mut set = Shards::start(&db.address(), 3, &[]).await;

    set.take(0).stop().await;
    set.start_node(0).await;
    set[0].logs(&[&items.name, "rows from a snapshot"]).await;
    assert_eq!(items.in_step(&set[0]).await, 60);

    for node in 0..3 {
        set.take(node).stop().await;
    }
    set.recut(2);
    for node in 0..2 {
        set.start_node(node).await;
        set[node].logs(&[&items.name, "building anew", "another shard"]).await;
    }
    becomes(true, async || items.found(&set[0], false).await.is_ok()).await;
    assert_eq!(items.compare(&set[0]).await, Ok(60));
}
