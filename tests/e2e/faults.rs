//! What goes wrong between the service and the database.

use std::collections::BTreeSet;

use pilotfish_http_api::wire::IndexState;

use crate::harness::{
    Items, NO_RECONCILIATION, Proxy, Service, becomes, eventually, shared, stamp,
};

/// A table of 300 rows with no index yet, and a service that reaches it through a proxy.
async fn start(flags: &[&str]) -> (Items, Proxy, Service) {
    let db = &shared().await.db;
    let proxy = Proxy::to(db).await;
    let items = Items::without_index(db, "").await;
    items.fill(0..300).await;
    let service = proxy.serve(flags).await;
    service.serving().await;
    (items, proxy, service)
}

async fn hold_the_scan(items: &Items, proxy: &Proxy) {
    proxy.hold(&[&items.name, "token("]);
    items.create_index().await;
    becomes(true, async || proxy.holding() > 0).await;
}

#[tokio::test]
async fn writes_during_the_scan_win_over_the_older_pages() {
    let (items, proxy, service) = start(&["--scan-parallelism", "16"]).await;
    hold_the_scan(&items, &proxy).await;
    let refusal = items.found(&service, false).await.unwrap_err();
    assert!(refusal.starts_with("503") && refusal.contains("INDEX_BUILDING"), "{refusal}");

    items.run_all((0..100).map(|p| format!("DELETE FROM ks.items WHERE p = {p}"))).await;
    let update =
        |p| format!("UPDATE ks.items SET v = [{p}, 9] WHERE p = {p} AND up = 0 AND down = 0");
    items.run_all((100..200).chain(300..350).map(update)).await;
    service.index_when(&items, "by_v", |it| it.count == 150).await;
    proxy.release();
    service.index_serving(&items, "by_v").await;
    assert_eq!(items.compare(&service).await, Ok(250));
}

#[tokio::test]
async fn a_page_that_fails_is_shown_and_read_again() {
    let (items, proxy, service) = start(&["--scan-rate", "100", "--scan-parallelism", "1"]).await;
    proxy.fail(&[&items.name, "token("], 2, usize::MAX);
    items.create_index().await;
    let stuck = service.index_when(&items, "by_v", |it| it.problem.is_some()).await;
    assert!(stuck.problem.unwrap().contains("cannot scan the table"));
    assert_eq!(stuck.status, IndexState::Bootstrapping);

    proxy.fail(&[&items.name, "token("], 0, 3);
    assert_eq!(service.index_serving(&items, "by_v").await.count, 300);
    assert_eq!((items.compare(&service).await, proxy.failures_left()), (Ok(300), 0));
}

#[tokio::test]
async fn an_index_replaced_in_the_middle_of_its_scan_is_built_as_the_new_one() {
    let (items, proxy, service) = start(&[]).await;
    proxy.hold(&[&items.name, "token("]);
    items.run("CREATE CUSTOM INDEX by_v ON ks.items (v) USING 'vector_index'").await;
    becomes(true, async || proxy.holding() > 0).await;
    items.run("DROP INDEX ks.by_v").await;
    items.run("DELETE FROM ks.items WHERE p = 5").await;
    items.create_index().await;
    proxy.release();
    assert_eq!(items.in_step(&service).await, 299);
}

#[tokio::test]
async fn an_index_dropped_in_the_middle_of_its_scan_is_gone() {
    let (items, proxy, service) = start(&[]).await;
    hold_the_scan(&items, &proxy).await;
    items.run("DROP INDEX ks.by_v").await;
    becomes(true, async || items.found(&service, false).await.unwrap_err().starts_with("404"))
        .await;
}

#[tokio::test]
async fn a_cut_link_costs_no_write_not_even_a_late_one() {
    let (items, proxy, service) = start(&NO_RECONCILIATION).await;
    items.create_index().await;
    assert_eq!(items.in_step(&service).await, 300);
    proxy.cut(true);
    becomes(true, async || service.overview().await.problem.is_some()).await;
    items.fill(300..320).await;
    items.put(320, &format!("USING TIMESTAMP {}", stamp(-40))).await;
    items.run("DELETE FROM ks.items WHERE p = 0").await;
    assert_eq!(items.found(&service, false).await.unwrap().len(), 300);
    proxy.cut(false);
    assert_eq!(items.in_step(&service).await, 320);
}

#[tokio::test]
async fn a_reader_behind_the_log_s_ttl_scans_again_and_serves_meanwhile() {
    let (items, proxy, service) = start(&["--log-retention", "4s"]).await;
    items.create_index().await;
    assert_eq!(items.in_step(&service).await, 300);
    proxy.fail(&[&items.name], 0, usize::MAX);
    service.index_when(&items, "by_v", |it| it.problem.is_some()).await;
    items.run("DELETE FROM ks.items WHERE p IN (1, 2)").await;
    items.put(300, "").await;
    // As its TTL would.
    items.run("TRUNCATE ks.items_scylla_cdc_log").await;
    service.logs(&[&items.name, "the log has expired before it could be read"]).await;
    service.index_when(&items, "by_v", |it| it.behind).await;
    assert_eq!(items.found(&service, false).await.unwrap().len(), 300);
    proxy.release();
    assert_eq!(items.in_step(&service).await, 299);
    service.index_when(&items, "by_v", |it| !it.behind).await;
}

#[tokio::test]
async fn malformed_log_rows_are_skipped_counted_and_made_up_for() {
    let (items, _proxy, service) = start(&[]).await;
    items.create_index().await;
    assert_eq!(items.in_step(&service).await, 300);
    let log = "FROM ks.items_scylla_cdc_log";
    let write_and_damage = async {
        items.fill(300..304).await;
        let rows = format!(r#"SELECT p, toJson("cdc$stream_id"), toJson("cdc$time") {log}"#);
        for (p, stream, time) in items.select::<(i32, String, String)>(rows).await.unwrap() {
            let Some(column) = ["p", "up", "down"].get((p - 300) as usize) else { continue };
            let (stream, time) = (stream.trim_matches('"'), time.trim_matches('"'));
            let entry = format!(r#""cdc$stream_id" = {stream} AND "cdc$time" = {time}"#);
            let row = format!(r#"{entry} AND "cdc$batch_seq_no" = 0"#);
            items
                .run(format!("DELETE {column} {log} USING TIMESTAMP {} WHERE {row}", stamp(3)))
                .await;
        }
    };
    service.frozen_for(write_and_damage).await;
    assert_eq!(items.in_step(&service).await, 304);
    items.put(304, "").await;
    assert_eq!(items.found(&service, true).await.unwrap().len(), 305);
    let labels = format!(r#"{{keyspace="{}",index_name="by_v"}}"#, items.name);
    let metric = format!("pilotfish_index_malformed_log_rows_total{labels}");
    becomes(3.0, async || service.metric(&metric).await).await;
    service.logs(&[&items.name, "skipped a row of the log"]).await;
}

#[tokio::test]
async fn every_statement_is_a_read_within_the_indexing_grant() {
    const LOCAL_QUORUM: u16 = 6;
    let (items, proxy, service) = start(&["--reconcile-interval", "100ms"]).await;
    items.create_index().await;
    service.index_serving(&items, "by_v").await;
    // A late write takes the paths that a prompt one does not: the sweep, and a read by key.
    items
        .run(format!("UPDATE ks.items USING TIMESTAMP {} SET s = 1 WHERE p = 1", stamp(-30)))
        .await;
    items.fill(300..302).await;
    items.in_step(&service).await;
    items.put(302, &format!("USING TIMESTAMP {}", stamp(-30))).await;
    items.in_step(&service).await;
    assert!(service.command(&["verify", &items.full("by_v")]).await.status.success());
    // Whether a stream is read alone or with others depends on how full the pages are.
    let of_items = || {
        let all = proxy.statements().into_iter().map(|(cql, _)| cql.replace(" IN ?", " = ?"));
        BTreeSet::from_iter(all.filter(|cql| cql.contains(&items.name)))
    };
    eventually(async || if of_items().len() == 7 { Ok(()) } else { Err(of_items()) }).await;

    let granted = ["local", "peers", "group0_history", "cdc_streams", "cdc_timestamps"];
    for (cql, level) in proxy.statements() {
        let words: Vec<_> = cql.split_whitespace().collect();
        assert!(words[0].eq_ignore_ascii_case("SELECT"), "{cql}");
        let from = words.iter().position(|word| word.eq_ignore_ascii_case("FROM")).unwrap();
        match words[from + 1].split_once('.').unwrap() {
            ("system_schema", _) => {}
            ("system", table) => assert!(granted.contains(&table), "{cql}"),
            // Other tests' indexed tables are read too, so only the keyspace can be checked for those.
            (keyspace, table) => {
                assert!(!keyspace.contains("system"), "{cql}");
                let is_indexed = ["\"items\"", "\"items_scylla_cdc_log\""].contains(&table);
                assert!(is_indexed || !keyspace.contains(&items.name), "{cql}");
                assert!(cql.ends_with("BYPASS CACHE") && level == LOCAL_QUORUM, "{cql} at {level}");
            }
        }
    }
}
