//! Heavy use on a real node: tombstones, a disk without room, and tenants at the memory limit.

use serde_json::json;

use crate::harness::{Database, Keyspace, Service, becomes};

async fn found(
    service: &Service,
    ks: &Keyspace,
    index: &str,
    dimensions: usize,
) -> Result<usize, String> {
    let body = json!({"vector": vec![1; dimensions], "limit": 10_000, "fresh": true});
    Ok(service.ann(ks, index, body).await?["distances"].as_array().unwrap().len())
}

fn vector(id: i32, dimensions: i32) -> String {
    format!("{:?}", Vec::from_iter((0..dimensions).map(|at| (id + 1) * (at + 1) % 997 - 498)))
}

/// One test, because each part needs a service that no other index shares.
#[tokio::test]
async fn tombstones_a_full_disk_and_passing_tenants_each_harm_only_themselves() {
    let threshold = ("tombstone_failure_threshold".to_owned(), "200".to_owned());
    let db = Database::start(|options| options.yaml.push(threshold)).await;
    tenants_that_delete_most_of_their_rows_leave_room_for_others(&db).await;
    an_index_without_room_on_disk_serves_on_and_recovers_once_its_rows_fit(&db).await;
    a_partition_with_too_many_tombstones_is_read_in_slices_or_else_named(&db).await;
}

async fn a_partition_with_too_many_tombstones_is_read_in_slices_or_else_named(db: &Database) {
    let ks = db.keyspace().await;
    let tables =
        [("by_time", "timestamp", "DESC"), ("by_name", "text", "ASC"), ("by_host", "inet", "ASC")];
    for (table, clustering, order) in tables {
        let columns = format!("p int, c {clustering}, v vector<float, 2>, PRIMARY KEY (p, c)");
        ks.run(format!("CREATE TABLE ks.{table} ({columns}) WITH CLUSTERING ORDER BY (c {order})"))
            .await;
        let c = |row: i32| match clustering {
            "timestamp" => (1_800_000_000_000 + i64::from(row)).to_string(),
            "text" => format!("'chunk {row:03}'"),
            _ => format!("'10.0.{}.{}'", row / 256, row % 256),
        };
        // Partition 7 has a live row at each end of its dead ones, and the others have one row each.
        let insert = |(p, row, v): (i32, i32, &str)| {
            format!("INSERT INTO ks.{table} (p, c, v) VALUES ({p}, {}, {v})", c(row))
        };
        ks.run_all((0..20).map(|p| (p, 0, "[1, 2]")).chain([(7, 301, "[2, 1]")]).map(insert)).await;
        ks.run_all(
            (1..=300).map(|row| format!("DELETE FROM ks.{table} WHERE p = 7 AND c = {}", c(row))),
        )
        .await;
        assert!(ks.try_run(format!("SELECT c FROM ks.{table} WHERE p = 7")).await.is_err());
        ks.run(format!("CREATE CUSTOM INDEX {table} ON ks.{table} (v) USING 'vector_index'")).await;
    }
    let service = db.serve(&[]).await;
    for table in ["by_time", "by_name"] {
        let index = service.index_serving(&ks, table).await;
        assert_eq!((index.count, index.problem), (21, None));
    }

    // Addresses cannot be sliced.
    let index = service.index_when(&ks, "by_host", |it| it.count == 19 && it.behind).await;
    let token = pilotfish_model::token([&7_i32.to_be_bytes()[..]]).to_string();
    assert!(index.problem.as_ref().is_some_and(|it| it.contains(&token)), "{index:?}");
    ks.run("INSERT INTO ks.by_host (p, c, v) VALUES (99, '10.0.0.1', [1, 1])").await;
    becomes(Ok(20), async || found(&service, &ks, "by_host", 2).await).await;
    ks.run("TRUNCATE ks.by_host").await;
    service.index_when(&ks, "by_host", |it| !it.behind && it.problem.is_none()).await;
}

async fn an_index_without_room_on_disk_serves_on_and_recovers_once_its_rows_fit(db: &Database) {
    const DIMENSIONS: i32 = 512;
    let dir = tempfile::tempdir().unwrap();
    let (ks, folder) = (db.keyspace().await, dir.path().join("data"));
    ks.run(format!("CREATE TABLE ks.items (id int PRIMARY KEY, v vector<float, {DIMENSIONS}>)"))
        .await;
    ks.run("CREATE CUSTOM INDEX by_v ON ks.items (v) USING 'vector_index'").await;
    let insert =
        |id| format!("INSERT INTO ks.items (id, v) VALUES ({id}, {})", vector(id, DIMENSIONS));
    ks.run_all((0..400).map(insert)).await;
    let flags = ["--vectors-on-disk", "--data-dir", folder.to_str().unwrap()];
    let service = Service::start(&db.address(), &flags).await;
    let count = async || found(&service, &ks, "by_v", DIMENSIONS as usize).await;
    becomes(Ok(400), count).await;

    // With the folder gone, the files that are open stay, and no other can be made. They hold 503 rows.
    std::fs::rename(&folder, dir.path().join("away")).unwrap();
    ks.run_all((400..600).map(insert)).await;
    let short = service.index_when(&ks, "by_v", |it| it.behind && it.problem.is_some()).await;
    assert!(short.count >= 400 && short.restarts == 0, "{short:?}");
    assert!(count().await.is_err());
    ks.run_all((0..100).map(|id| format!("DELETE FROM ks.items WHERE id = {id}"))).await;
    becomes(Ok(500), count).await;
    service.index_when(&ks, "by_v", |it| !it.behind).await;
}

async fn tenants_that_delete_most_of_their_rows_leave_room_for_others(db: &Database) {
    const DIMENSIONS: i32 = 256;
    let (ks, service) = (db.keyspace().await, db.serve(&["--memory-limit", "3MiB"]).await);
    ks.run(format!(
        "CREATE TABLE ks.items (p int, c int, v vector<float, {DIMENSIONS}>, PRIMARY KEY (p, c))"
    ))
    .await;
    ks.run("CREATE CUSTOM INDEX by_v ON ks.items ((p), v) USING 'vector_index'").await;
    service.index_serving(&ks, "by_v").await;
    for tenant in 0..5 {
        let insert = |c| {
            format!(
                "INSERT INTO ks.items (p, c, v) VALUES ({tenant}, {c}, {})",
                vector(c, DIMENSIONS)
            )
        };
        ks.run_all((0..600).map(insert)).await;
        service.index_when(&ks, "by_v", |it| it.count == 10 * tenant + 600).await;
        ks.run(format!("DELETE FROM ks.items WHERE p = {tenant} AND c >= 10")).await;
        service
            .index_when(&ks, "by_v", |it| it.count == 10 * tenant + 10 && it.memory_bytes < 1 << 20)
            .await;
    }
}
