//! Every way in which the log says that a row has changed.

use serde_json::json;

use crate::harness::{Items, shared, stamp};

async fn items(options: &str) -> Items {
    let cluster = shared().await;
    Items::served(&cluster.db, &cluster.service, options).await
}

/// Runs each statement, and checks that the index follows and how many rows are then left.
async fn follow<S: AsRef<str>>(items: &Items, steps: &[(S, usize)]) {
    for (cql, rows) in steps {
        items.run(cql).await;
        assert_eq!(items.in_step(&shared().await.service).await, *rows, "{}", cql.as_ref());
    }
}

async fn follow_deletes(items: &Items) {
    items.fill_wide(0..6).await;
    assert_eq!(items.in_step(&shared().await.service).await, 54);
    let steps = [
        ("DELETE FROM ks.items WHERE p = 0 AND up = 0 AND down = 0", 53),
        ("DELETE v FROM ks.items WHERE p = 0 AND up = 0 AND down = 1", 52),
        ("DELETE f FROM ks.items WHERE p = 0 AND up = 0 AND down = 2", 52),
        ("UPDATE ks.items SET v = null WHERE p = 0 AND up = 1 AND down = 0", 51),
        ("INSERT INTO ks.items (p, up, down, v) VALUES (0, 1, 1, null)", 50),
        ("DELETE FROM ks.items WHERE p = 1", 41),
        ("DELETE FROM ks.items WHERE p = 2 AND up = 1", 38),
        ("DELETE FROM ks.items WHERE p = 2 AND up < 2", 35),
        ("DELETE FROM ks.items WHERE p = 3 AND up >= 2", 32),
        ("DELETE FROM ks.items WHERE p = 3 AND up = 0 AND down > 1", 31),
        ("DELETE FROM ks.items WHERE p = 3 AND up = 1 AND down <= 1", 29),
        ("DELETE FROM ks.items WHERE p = 4 AND up = 1 AND down >= 0 AND down < 2", 27),
        ("DELETE FROM ks.items WHERE p = 5 AND (up, down) > (0, 1) AND (up, down) <= (2, 0)", 22),
        ("UPDATE ks.items SET v = [7, 7] WHERE p = 1 AND up = 0 AND down = 0", 23),
    ];
    follow(items, &steps).await;
}

#[tokio::test]
async fn every_kind_of_delete_is_followed() {
    follow_deletes(&items("").await).await;
}

#[tokio::test]
async fn a_log_that_keeps_only_keys_is_followed() {
    let items = items("AND cdc = {'enabled': true, 'delta': 'keys', 'postimage': true}").await;
    follow_deletes(&items).await;
    follow(&items, &[("UPDATE ks.items SET s = 2 WHERE p = 4", 23)]).await;
}

#[tokio::test]
async fn preimages_are_passed_over() {
    follow_deletes(&items("AND cdc = {'enabled': true, 'preimage': 'full'}").await).await;
}

#[tokio::test]
async fn a_row_that_expires_by_its_ttl_column_leaves_the_index() {
    let (cluster, vector) = (shared().await, "v vector<float, 2>");
    let ks = cluster.db.keyspace().await;
    // The first is logged as the expiry of a row, and the second as that of a partition.
    for (name, key) in [("rows", "p, c"), ("partitions", "p")] {
        ks.run(format!(
            "CREATE TABLE ks.{name} (p int, c int, ends int, {vector}, PRIMARY KEY ({key}))"
        ))
        .await;
        ks.run(format!("CREATE CUSTOM INDEX {name} ON ks.{name} (v) USING 'vector_index'")).await;
        ks.run_all(
            (0..3).map(|p| format!("INSERT INTO ks.{name} (p, c, v) VALUES ({p}, 0, [1, 1])")),
        )
        .await;
        ks.run(format!("INSERT INTO ks.{name} (p, c, ends) VALUES (1, 0, 1)")).await;
        cluster.service.index_when(&ks, name, |it| it.count == 3).await;
        ks.run(format!("ALTER TABLE ks.{name} TTL ends")).await;
        cluster.service.index_when(&ks, name, |it| it.count == 2).await;
    }
}

#[tokio::test]
async fn a_write_that_is_logged_again_revives_nothing() {
    let (items, using) = (items("").await, format!("USING TIMESTAMP {}", stamp(0)));
    let insert =
        |p| format!("INSERT INTO ks.items (p, up, down, v) VALUES ({p}, 0, 0, [1, 1]) {using}");
    let delete = "DELETE FROM ks.items WHERE p = 1".to_owned();
    follow(&items, &[(insert(1), 1), (insert(1), 1), (delete, 0), (insert(1), 0), (insert(2), 1)])
        .await;
}

#[tokio::test]
async fn batches_and_conditional_writes_are_followed() {
    let steps = [
        (
            "BEGIN BATCH INSERT INTO ks.items (p, up, down, v) VALUES (1, 0, 0, [1, 1]); \
             INSERT INTO ks.items (p, up, down, v) VALUES (1, 0, 1, [1, 2]); \
             INSERT INTO ks.items (p, up, down, v) VALUES (2, 0, 0, [2, 1]); APPLY BATCH",
            3,
        ),
        ("INSERT INTO ks.items (p, up, down, v) VALUES (1, 0, 0, [9, 9]) IF NOT EXISTS", 3),
        ("INSERT INTO ks.items (p, up, down, v) VALUES (3, 0, 0, [3, 1]) IF NOT EXISTS", 4),
        ("UPDATE ks.items SET v = [5, 5] WHERE p = 3 AND up = 0 AND down = 0 IF f = null", 4),
        ("DELETE FROM ks.items WHERE p = 2 AND up = 0 AND down = 0 IF EXISTS", 3),
        (
            "BEGIN BATCH DELETE FROM ks.items WHERE p = 1; \
             INSERT INTO ks.items (p, up, down, v) VALUES (1, 2, 2, [1, 9]); APPLY BATCH",
            1,
        ),
    ];
    follow(&items("").await, &steps).await;
}

#[tokio::test]
async fn timestamps_decide_and_not_the_order_of_arrival() {
    let items = items("").await;
    let row = |p| format!("WHERE p = {p} AND up = 0 AND down = 0");
    let set = |p, at, v| format!("UPDATE ks.items USING TIMESTAMP {at} SET v = {v} {}", row(p));
    let delete = |p, at| format!("DELETE FROM ks.items USING TIMESTAMP {at} {}", row(p));
    let (past, now, ahead) = (stamp(-20), stamp(0), stamp(4));
    let steps = [
        (set(1, ahead, "[1, 1]"), 1),
        (set(1, now, "[1, 2]"), 1),
        (delete(1, now), 1),
        (set(2, past, "[2, 1]"), 2),
        (delete(2, past - 1), 2),
        (delete(2, past), 1),
        (delete(3, now), 1),
        (set(3, now, "[3, 1]"), 1),
        (set(3, now + 1, "[3, 2]"), 2),
        (set(3, now + 1, "[3, 9]"), 2),
        (set(3, now + 1, "[3, 4]"), 2),
        (set(4, stamp(0), "[4, 1]"), 3),
    ];
    follow(&items, &steps).await;
}

#[tokio::test]
async fn a_static_column_filters_every_row_of_its_partition() {
    let items = items("").await;
    items.fill_wide(0..2).await;
    let steps = [
        ("UPDATE ks.items SET s = 1 WHERE p = 0", 18),
        ("INSERT INTO ks.items (p, s) VALUES (7, 2)", 18),
        ("INSERT INTO ks.items (p, up, down, v) VALUES (7, 0, 0, [7, 1])", 19),
        ("DELETE FROM ks.items WHERE p = 0 AND up >= 1", 13),
        ("DELETE s FROM ks.items WHERE p = 0", 13),
        ("DELETE FROM ks.items WHERE p = 7", 12),
        ("INSERT INTO ks.items (p, up, down, v) VALUES (7, 0, 0, [7, 1])", 13),
    ];
    follow(&items, &steps).await;
}

#[tokio::test]
async fn range_bounds_on_different_pages_still_make_one_range() {
    // At this dimension a page has 16 rows, and the row delete puts a start bound 16th.
    let cluster = shared().await;
    let ks = cluster.db.keyspace().await;
    ks.run("CREATE TABLE ks.t (p int, c int, v vector<float, 16000>, PRIMARY KEY (p, c))").await;
    let vector = format!("{:?}", vec![1; 16_000]);
    ks.run_all((0..25).map(|c| format!("INSERT INTO ks.t (p, c, v) VALUES (1, {c}0, {vector})")))
        .await;
    ks.run("CREATE CUSTOM INDEX by_v ON ks.t (v) USING 'vector_index'").await;
    assert_eq!(cluster.service.index_serving(&ks, "by_v").await.count, 25);

    let range = |c: i32| format!("DELETE FROM ks.t WHERE p = 1 AND c >= {c}0 AND c < {c}5;");
    let ranges: String = (1..=20).map(range).collect();
    ks.run("DELETE FROM ks.t WHERE p = 1 AND c = 240").await;
    ks.run(format!("BEGIN BATCH {ranges} APPLY BATCH")).await;
    ks.run("DELETE FROM ks.t WHERE p = 1 AND c = 230").await;
    cluster.service.index_when(&ks, "by_v", |it| it.count == 3).await;
}

#[tokio::test]
async fn a_new_stream_set_loses_no_write_and_the_closed_one_is_still_read() {
    let items = items("").await;
    let before = stamp(0);
    for (round, tablets) in [(0, 128), (1, 4)] {
        let alter =
            format!("ALTER TABLE ks.items WITH tablets = {{'min_tablet_count': {tablets}}}");
        let first = 200 * round;
        tokio::join!(items.fill(first..first + 100), items.run(alter));
        items.fill(first + 100..first + 200).await;
    }
    items.put(999, &format!("USING TIMESTAMP {before}")).await;
    assert_eq!(items.in_step(&shared().await.service).await, 401);

    let list = "SELECT timestamp FROM system.cdc_timestamps WHERE keyspace_name = ? AND table_name = 'items'";
    let sets = items.session.query_unpaged(list, (&items.name,)).await.unwrap();
    assert_eq!(sets.into_rows_result().unwrap().rows_num(), 3);
}

#[tokio::test]
async fn a_vector_that_cannot_be_indexed_is_named_and_harms_no_other_row() {
    let cluster = shared().await;
    let (ks, service) = (cluster.db.keyspace().await, &cluster.service);
    ks.run("CREATE TABLE ks.t (id int PRIMARY KEY, v vector<float, 2>)").await;
    ks.run("INSERT INTO ks.t (id, v) VALUES (7001, [NaN, 1])").await;
    ks.run("CREATE CUSTOM INDEX by_v ON ks.t (v) USING 'vector_index'").await;
    for (id, v) in [(7002, "[1, Infinity]"), (7003, "[0, 0]"), (7004, "[1, 1]")] {
        ks.run(format!("INSERT INTO ks.t (id, v) VALUES ({id}, {v})")).await;
    }
    let status = service.index_when(&ks, "by_v", |it| (it.rejected, it.count) == (3, 1)).await;
    let mut named: Vec<_> = status.rejected_sample.iter().map(|row| &row.key).collect();
    named.sort();
    assert_eq!(named, ["7001", "7002", "7003"]);
    service.logs(&["row 7003 cannot be indexed: it is all zeros"]).await;
    service.index_serving(&ks, "by_v").await;

    ks.run("UPDATE ks.t SET v = [1, 0] WHERE id = 7001").await;
    ks.run("UPDATE ks.t SET v = [NaN, 0] WHERE id = 7004").await;
    let search = json!({"vector": [1, 0], "limit": 9, "fresh": true});
    assert_eq!(
        service.ann(&ks, "by_v", search).await.unwrap()["primary_keys"]["id"],
        json!([7001])
    );
    assert_eq!(service.log().matches("row 7003 cannot").count(), 1);
}
