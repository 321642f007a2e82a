//! Reading one's own writes.

use std::time::Duration;

use futures::future::join_all;

use crate::harness::{Items, Proxy, Service, shared, stamp};

#[tokio::test]
async fn a_fresh_search_sees_every_write_acknowledged_before_it() {
    let cluster = shared().await;
    let items = Items::served(&cluster.db, &cluster.service, "").await;
    let client = async |number: i32| {
        for p in (0..10).map(|round| 10 * number + round) {
            // Late enough to land behind the poll, and yet within the fresh window.
            items.put(p, &format!("USING TIMESTAMP {}", stamp(-i64::from(p % 2)))).await;
            assert!(items.found(&cluster.service, true).await.unwrap().contains(&p));
            items.run(format!("DELETE FROM ks.items WHERE p = {p}")).await;
            assert!(!items.found(&cluster.service, true).await.unwrap().contains(&p));
        }
    };
    join_all((0..4).map(client)).await;
}

#[tokio::test]
async fn the_setting_makes_plain_searches_fresh_even_when_the_log_has_no_values() {
    let db = &shared().await.db;
    let items =
        Items::without_index(db, "AND cdc = {'enabled': true, 'delta': 'keys', 'postimage': true}")
            .await;
    items.create_index().await;
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, format!("[index.\"{}\"]\nfresh = true\n", items.full("by_v"))).unwrap();
    let service = Service::start(&db.address(), &["--config", file.path().to_str().unwrap()]).await;
    service.index_serving(&items, "by_v").await;
    for p in 0..10 {
        items.put(p, "").await;
        assert_eq!(items.compare(&service).await, Ok(p as usize + 1));
    }
}

#[tokio::test]
async fn a_fresh_search_fails_rather_than_answer_stale() {
    let db = &shared().await.db;
    let proxy = Proxy::to(db).await;
    let service = proxy.serve(&[]).await;
    let items = Items::served(db, &service, "").await;
    proxy.fail(&[&items.name], 0, usize::MAX);
    service.index_when(&items, "by_v", |it| it.problem.is_some()).await;
    items.put(1, "").await;

    let refusal = items.found(&service, true).await.unwrap_err();
    assert!(refusal.starts_with("503") && refusal.contains("injected by the test"), "{refusal}");
    assert_eq!(items.found(&service, false).await, Ok(vec![]));
    service.index_when(&items, "by_v", |it| it.behind).await;

    proxy.release();
    service.index_when(&items, "by_v", |it| !it.behind && it.problem.is_none()).await;
    assert_eq!(items.found(&service, true).await, Ok(vec![1]));
}

#[tokio::test]
async fn an_operator_can_look_for_similar_rows_while_the_log_cannot_be_read() {
    let db = &shared().await.db;
    let proxy = Proxy::to(db).await;
    let service = proxy.serve(&["--fresh"]).await;
    let items = Items::served(db, &service, "").await;
    items.fill(0..2).await;
    assert_eq!(items.in_step(&service).await, 2);
    proxy.fail(&[&items.name, "cdc_log"], 0, usize::MAX);
    service.index_when(&items, "by_v", |it| it.problem.is_some()).await;

    let similar = format!("/api/v1/indexes/{}/by_v/similar?key=[0,0,0]", items.name);
    let (status, rows) = service.get(&similar).await;
    assert!(status == 200 && rows.contains("[1,0,0]"), "{rows}");
}

#[tokio::test]
async fn fresh_searches_that_wait_together_share_one_poll() {
    let db = &shared().await.db;
    let proxy = Proxy::to(db).await;
    let service = proxy.serve(&["--fresh-timeout", "30s"]).await;
    let items = Items::served(db, &service, "").await;
    // Each poll for fresh searches lists the table's streams, which otherwise is seldom done.
    let polls = || proxy.count(&["cdc_timestamps", &items.name]);
    let before = polls();
    proxy.delay(Duration::from_millis(50));
    let answers = join_all((0..100).map(|_| items.found(&service, true))).await;
    assert!(answers.iter().all(Result::is_ok), "{answers:?}");
    assert!((1..50).contains(&(polls() - before)), "{} polls for 100 searches", polls() - before);
}
