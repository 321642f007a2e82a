//! Changes that leave nothing in the log, or nothing that is read in time.

use crate::harness::{Items, NO_NEWS, Service, becomes, shared, stamp};

#[tokio::test]
async fn a_row_leaves_the_results_when_it_expires() {
    let cluster = shared().await;
    let items = Items::without_index(&cluster.db, "AND default_time_to_live = 6").await;
    items.put(1, "").await;
    items.create_index().await;
    cluster.service.index_serving(&items, "by_v").await;
    items.put(2, "").await;
    items.put(3, "USING TTL 4").await;
    items.put(4, &format!("USING TTL 7 AND TIMESTAMP {}", stamp(-30))).await;
    items.put(5, "USING TTL 3").await;
    items.put(5, "USING TTL 0").await;
    items
        .run("UPDATE ks.items USING TTL 3 SET f = 0, s = 1 WHERE p = 5 AND up = 0 AND down = 0")
        .await;
    // A backdated TTL counts from the write's arrival, not from its timestamp.
    becomes(true, async || items.found(&cluster.service, false).await.unwrap().contains(&4)).await;
    becomes(Ok(vec![5]), async || items.found(&cluster.service, false).await).await;
    assert_eq!(items.in_step(&cluster.service).await, 1);
}

#[tokio::test]
async fn a_truncate_removes_the_old_rows_and_spares_those_written_just_after() {
    let cluster = shared().await;
    let items = Items::served(&cluster.db, &cluster.service, "").await;
    items.fill(0..100).await;
    items.put(100, &format!("USING TIMESTAMP {}", stamp(4))).await;
    assert_eq!(items.in_step(&cluster.service).await, 101);
    items.run("TRUNCATE ks.items").await;
    items.fill(98..101).await;
    assert_eq!(items.in_step(&cluster.service).await, 3);

    // A service that starts now finds all the old writes still in the log.
    let restarted = Service::start(&cluster.db.address(), &[]).await;
    restarted.index_serving(&items, "by_v").await;
    assert_eq!(items.found(&restarted, true).await.unwrap(), [98, 99, 100]);
}

#[tokio::test]
async fn a_truncate_right_after_the_first_write_is_noticed() {
    let cluster = shared().await;
    let items = Items::served(&cluster.db, &cluster.service, "").await;
    items.put(1, "").await;
    items.run("TRUNCATE ks.items").await;
    items.put(2, "").await;
    becomes(Ok(vec![2]), async || items.found(&cluster.service, true).await).await;
}

#[tokio::test]
async fn a_large_table_that_is_truncated_is_indexed_anew_and_frees_its_memory() {
    let cluster = shared().await;
    let items = Items::without_index(&cluster.db, "").await;
    items.fill_wide(0..300).await;
    items.create_index().await;
    let full = cluster.service.index_when(&items, "by_v", |it| it.remembered == 2700).await;
    items.run("TRUNCATE ks.items").await;
    items.put(1, "").await;
    assert_eq!(items.in_step(&cluster.service).await, 1);
    cluster.service.index_when(&items, "by_v", |it| it.memory_bytes < full.memory_bytes / 10).await;
}

#[tokio::test]
async fn reconciliation_finds_what_is_stamped_beyond_the_horizon() {
    let db = &shared().await.db;

    let items = Items::without_index(db, "").await;
    let long_ago = stamp(-3600);
    for p in 0..3 {
        items.put(p, &format!("USING TIMESTAMP {long_ago}")).await;
    }
    items.create_index().await;
    let flags = [["--reconcile-interval", "1s"], ["--scan-parallelism", "1"], NO_NEWS].concat();
    let service = Service::start(&db.address(), &flags).await;
    service.index_serving(&items, "by_v").await;
    // The first row is the one that the watch for a TRUNCATE reads, and would mend sooner.
    let scanned = items.ints("SELECT p FROM ks.items").await.unwrap();
    let later = format!("USING TIMESTAMP {}", long_ago + 1);
    let row = |at: usize| format!("WHERE p = {} AND up = 0 AND down = 0", scanned[at]);
    items.run(format!("UPDATE ks.items {later} SET v = [9, 9] {}", row(1))).await;
    items.run(format!("DELETE FROM ks.items {later} {}", row(2))).await;
    items.put(7, &later).await;
    assert_eq!(items.in_step(&service).await, 3);
    service.index_when(&items, "by_v", |it| it.reconciled >= 3).await;
}

#[tokio::test]
async fn tombstones_are_forgotten_after_the_horizon() {
    let db = &shared().await.db;
    let service = Service::start(&db.address(), &["--late-horizon", "3s"]).await;
    let items = Items::served(db, &service, "").await;
    items.fill_wide(0..3).await;
    service.index_when(&items, "by_v", |it| it.remembered == 27).await;
    items.run("DELETE FROM ks.items WHERE p IN (0, 1, 5)").await;
    service.index_when(&items, "by_v", |it| (it.count, it.remembered) == (9, 9)).await;
}
