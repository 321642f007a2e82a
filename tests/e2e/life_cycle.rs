//! Indexes and tables that come and go.

use pilotfish_http_api::wire::IndexState;

use crate::harness::{Database, Items, becomes, eventually, shared};

#[tokio::test]
async fn a_table_created_again_under_its_old_name_starts_empty() {
    let cluster = shared().await;
    let items = Items::served(&cluster.db, &cluster.service, "").await;
    items.fill(0..20).await;
    assert_eq!(items.in_step(&cluster.service).await, 20);
    items.run("DROP TABLE ks.items").await;
    items.create_table("").await;
    items.create_index().await;
    items.fill(18..21).await;
    assert_eq!(items.in_step(&cluster.service).await, 3);
}

#[tokio::test]
async fn an_index_whose_column_is_dropped_is_refused_and_the_others_go_on() {
    let cluster = shared().await;
    let items = Items::served(&cluster.db, &cluster.service, "").await;
    items.run("CREATE CUSTOM INDEX plain ON ks.items (v) USING 'vector_index'").await;
    items.run("ALTER TABLE ks.items DROP f").await;
    let refused = cluster.service.index_when(&items, "by_v", |it| it.status == IndexState::Refused);
    assert!(refused.await.problem.unwrap().contains("no column \"f\""));
    items.run("INSERT INTO ks.items (p, up, down, v) VALUES (1, 0, 0, [1, 1])").await;
    let nearest = "SELECT p FROM ks.items ORDER BY v ANN OF [1, 0] LIMIT 9";
    assert!(items.ints(nearest).await.unwrap_err().contains("drop the index too"));
    items.run("DROP INDEX ks.by_v").await;
    becomes(Ok(vec![1]), async || items.ints(nearest).await).await;
}

#[tokio::test]
async fn a_hundred_indexes_created_and_dropped_leave_nothing_behind() {
    const BATCH: usize = 10;
    const SLACK_KIB: u64 = 30 << 10;
    let db = Database::start(|_| {}).await;
    let service = db.serve(&["--discovery-interval", "50ms"]).await;
    let ks = db.keyspace().await;
    // Each index takes about 2 MB, so a leak of them would far exceed what the allocator keeps.
    ks.run("CREATE TABLE ks.t (id int PRIMARY KEY, v vector<float, 4000>) WITH cdc = {'enabled': true}").await;
    let insert = |id| format!("INSERT INTO ks.t (id, v) VALUES ({id}, {:?})", vec![id; 4000]);
    ks.run_all((1..=100).map(insert)).await;
    let series = async || {
        let text = service.get("/metrics").await.1;
        let samples = text.lines().filter(|line| !line.starts_with('#'));
        samples.map(|line| line.rsplit_once(' ').unwrap().0.to_owned()).collect::<Vec<_>>()
    };
    service.serving().await;
    let (tasks, series_before) = (service.metric("pilotfish_tasks").await, series().await);

    let mut warm_kib = None;
    for _ in 0..100 / BATCH {
        for number in 0..BATCH {
            ks.run(format!("CREATE CUSTOM INDEX i{number} ON ks.t (v) USING 'vector_index'")).await;
        }
        for number in 0..BATCH {
            assert_eq!(service.index_serving(&ks, &format!("i{number}")).await.count, 100);
            ks.run(format!("DROP INDEX ks.i{number}")).await;
        }
        becomes(0, async || service.overview().await.indexes.len()).await;
        warm_kib.get_or_insert(service.resident_kib().await);
    }
    let has_no_more = |count| if count <= tasks { Ok(()) } else { Err((count, tasks)) };
    eventually(async || has_no_more(service.metric("pilotfish_tasks").await)).await;
    assert_eq!(series().await, series_before);
    let (warm, now) = (warm_kib.unwrap(), service.resident_kib().await);
    assert!(now < 2 * warm + SLACK_KIB, "{warm} KiB after the first ten, {now} KiB after all");
}
