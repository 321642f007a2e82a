//! What a CQL application sees.

use serde_json::{Value, json};

use crate::harness::{Cluster, Items, Keyspace, Service, becomes, eventually, releases, shared};

const NEAREST: &str = "SELECT id FROM ks.t ORDER BY v ANN OF [1, 0] LIMIT 10";

async fn table(cluster: &Cluster) -> Keyspace {
    let ks = cluster.db.keyspace().await;
    ks.run("CREATE TABLE ks.t (id int PRIMARY KEY, v vector<float, 2>, note text)").await;
    ks
}

async fn index(ks: &Keyspace, similarity: &str) {
    ks.run(format!(
        "CREATE CUSTOM INDEX by_v ON ks.t (v) USING 'vector_index' \
         WITH OPTIONS = {{'similarity_function': '{similarity}'}}"
    ))
    .await;
}

/// Each similarity function ranks these differently.
async fn write_three(ks: &Keyspace) {
    for (id, v) in [(1, "[3, 0]"), (2, "[1, 0.5]"), (3, "[4, 4]")] {
        ks.run(format!("INSERT INTO ks.t (id, v) VALUES ({id}, {v})")).await;
    }
}

async fn finds(ks: &Keyspace, cql: &str, ids: &[i32]) {
    becomes(Ok(ids.to_vec()), async || ks.ints(cql).await).await;
}

#[tokio::test]
async fn inserts_updates_and_deletes_reach_an_index_created_first() {
    for cluster in releases().await {
        let ks = table(cluster).await;
        index(&ks, "cosine").await;
        finds(&ks, NEAREST, &[]).await;
        write_three(&ks).await;
        finds(&ks, NEAREST, &[1, 2, 3]).await;
        ks.run("UPDATE ks.t SET v = [-1, 0] WHERE id = 1").await;
        finds(&ks, NEAREST, &[2, 3, 1]).await;
        // The coordinator would hide a deleted row, but then it would return one too few.
        ks.run("DELETE FROM ks.t WHERE id = 2").await;
        finds(&ks, "SELECT id FROM ks.t ORDER BY v ANN OF [1, 0] LIMIT 2", &[3, 1]).await;
    }
}

#[tokio::test]
async fn an_index_created_after_the_data_can_be_replaced_by_another() {
    for cluster in releases().await {
        let ks = table(cluster).await;
        write_three(&ks).await;
        for (similarity, order) in
            [("cosine", [1, 2, 3]), ("euclidean", [2, 1, 3]), ("dot_product", [3, 1, 2])]
        {
            index(&ks, similarity).await;
            finds(&ks, NEAREST, &order).await;
            ks.run("DROP INDEX ks.by_v").await;
        }
        becomes(true, async || cluster.service.index(&ks, "by_v").await.is_none()).await;
    }
}

#[tokio::test]
async fn an_update_of_another_column_keeps_the_vector() {
    for cluster in releases().await {
        let ks = table(cluster).await;
        index(&ks, "cosine").await;
        write_three(&ks).await;
        ks.run("ALTER TABLE ks.t ADD price int").await;
        ks.run("UPDATE ks.t SET note = 'on sale', price = 5 WHERE id = 1").await;
        ks.run("INSERT INTO ks.t (id, note) VALUES (2, 'an upsert')").await;
        ks.run("INSERT INTO ks.t (id, v) VALUES (4, [0, 1])").await;
        finds(&ks, NEAREST, &[1, 2, 3, 4]).await;
    }
}

#[tokio::test]
async fn the_usearch_engine_follows_the_table_too() {
    let db = &shared().await.db;
    let service = Service::start(&db.address(), &["--engine", "usearch"]).await;
    let items = Items::without_index(db, "").await;
    items.fill(0..400).await;
    items.create_index().await;
    items.run("DELETE FROM ks.items WHERE p IN (1, 2, 3)").await;
    assert_eq!(items.in_step(&service).await, 397);
    assert!(service.get("/api/v1/info").await.1.contains("usearch"));
}

#[tokio::test]
async fn a_bad_request_is_told_its_cause() {
    let (ks, service) = (table(shared().await).await, &shared().await.service);
    index(&ks, "cosine").await;
    service.index_serving(&ks, "by_v").await;
    for (index, body, status, cause) in [
        ("by_v", r#"{"vector":[1,2,3],"limit":1}"#, 400, "dimension"),
        ("by_v", r#"{"vector":[1,nan],"limit":1}"#, 400, "finite"),
        ("by_v", r#"{"vector":[1,2],"limit":0}"#, 400, "limit"),
        ("by_v", r#"{"vector":[1,2"#, 400, "JSON"),
        ("other", r#"{"vector":[1,2],"limit":1}"#, 404, "no vector index"),
    ] {
        let answer = service.post_ann(&ks, index, body.into()).await;
        assert!(answer.0 == status && answer.1.contains(cause), "{body}: {answer:?}");
    }
    for (ending, cause) in [
        ("ORDER BY v ANN OF [1, 2, 3] LIMIT 1", "vector<float, 2>"),
        ("ORDER BY v ANN OF [1, NaN] LIMIT 1", "finite"),
        ("ORDER BY v ANN OF [1, 2] LIMIT 0", "LIMIT must be"),
        ("WHERE id > 1 ORDER BY v ANN OF [1, 2] LIMIT 1", "ALLOW FILTERING"),
        (
            "WHERE note = 'a' ORDER BY v ANN OF [1, 2] LIMIT 1 ALLOW FILTERING",
            "CREATE CUSTOM INDEX",
        ),
    ] {
        let message = ks.try_run(format!("SELECT id FROM ks.t {ending}")).await.unwrap_err();
        assert!(message.contains(cause), "{message}");
    }
}

#[tokio::test]
async fn a_filter_is_routed_to_the_index_that_can_take_it() {
    let ks = shared().await.db.keyspace().await;
    ks.run("CREATE TABLE ks.t (id int PRIMARY KEY, shop text, price int, v vector<float, 2>)")
        .await;
    ks.run("CREATE CUSTOM INDEX a_global ON ks.t (v, price) USING 'vector_index'").await;
    ks.run("CREATE CUSTOM INDEX b_local ON ks.t ((shop), v) USING 'vector_index'").await;
    for (id, shop) in (1..).zip(["north", "south", "north", "east"]) {
        let values = format!("{id}, '{shop}', {id}0, [1, {id}]");
        ks.run(format!("INSERT INTO ks.t (id, shop, price, v) VALUES ({values})")).await;
    }
    let search = |filter: &str, allow: &str| {
        format!("SELECT id FROM ks.t WHERE {filter} ORDER BY v ANN OF [1, 0] LIMIT 9 {allow}")
    };
    let (north, cheap) = (search("shop = 'north'", ""), search("price < 25", "ALLOW FILTERING"));
    finds(&ks, &north, &[1, 3]).await;
    finds(&ks, &search("shop IN ('east', 'south')", ""), &[2, 4]).await;
    finds(&ks, &cheap, &[1, 2]).await;

    ks.run("UPDATE ks.t SET shop = 'north', price = 99 WHERE id = 2").await;
    ks.run("UPDATE ks.t SET shop = null WHERE id = 1").await;
    finds(&ks, &north, &[2, 3]).await;
    finds(&ks, &cheap, &[1]).await;
    ks.run("UPDATE ks.t SET shop = 'north' WHERE id = 1").await;
    finds(&ks, &north, &[1, 2, 3]).await;
}

#[tokio::test]
async fn keys_of_every_type_come_back_from_the_scan_and_from_the_log() {
    let columns = [
        ("ascii", "'a'"),
        ("text", "'zażółć \"''\\ 🐟'"),
        ("blob", "0x00ff"),
        ("boolean", "true"),
        ("tinyint", "-128"),
        ("smallint", "32767"),
        ("bigint", "-9223372036854775807"),
        ("varint", "123456789012345678901234567890"),
        ("decimal", "2.500"),
        ("float", "0.1"),
        ("double", "0.30000000000000004"),
        ("uuid", "5f1e0b1c-7c7e-4a55-9d0a-2f6b8c1d3e4f"),
        ("timeuuid", "e3a1f7a0-4c2d-11ee-be56-0242ac120002"),
        ("inet", "'2001:db8::9'"),
        ("timestamp", "-99999999999999"),
        ("date", "'0900-02-03'"),
        ("time", "'05:06:07.000000089'"),
        ("frozen<tuple<int, text>>", "(1, 'x')"),
        ("frozen<list<double>>", "[1.5, -2]"),
        ("frozen<set<text>>", "{'b', 'a'}"),
        ("frozen<map<int, text>>", "{2: 'b', -1: 'a'}"),
        ("frozen<\"Place\">", "{\"Name\": 'x', rank: 4}"),
    ];
    let list = |item: &dyn Fn(usize) -> String| {
        (0..columns.len()).map(item).collect::<Vec<_>>().join(", ")
    };
    let (partition, clustering) = (list(&|at| format!("\"P {at}\"")), list(&|at| format!("c{at}")));
    let types = list(&|at| format!("\"P {at}\" {0}, c{at} {0}", columns[at].0));
    let values = list(&|at| columns[at].1.to_owned());

    for cluster in releases().await {
        let ks = cluster.db.keyspace().await;
        ks.run("CREATE TYPE ks.\"Place\" (\"Name\" text, rank int)").await;
        ks.run(format!(
            "CREATE TABLE ks.\"Odd\" ({types}, id int, \"The \"\"V\" vector<float, 2>, \
         PRIMARY KEY (({partition}), {clustering}, id))"
        ))
        .await;
        let insert = |id: i32| {
            format!(
                "INSERT INTO ks.\"Odd\" ({partition}, {clustering}, id, \"The \"\"V\") \
             VALUES ({values}, {values}, {id}, [1, {id}])"
            )
        };
        let nearest = "SELECT id FROM ks.\"Odd\" ORDER BY \"The \"\"V\" ANN OF [1, 0] LIMIT 9";
        ks.run(insert(1)).await;
        ks.run("CREATE CUSTOM INDEX \"ByV\" ON ks.\"Odd\" (\"The \"\"V\") USING 'vector_index'")
            .await;
        finds(&ks, nearest, &[1]).await;
        ks.run(insert(2)).await;
        finds(&ks, nearest, &[1, 2]).await;
        let verified = cluster.service.command(&["verify", &ks.full("ByV")]).await;
        assert!(verified.status.success(), "{verified:?}");
    }
}

#[tokio::test]
async fn live_recall_is_measured_on_real_searches() {
    let cluster = shared().await;
    let items = Items::served(&cluster.db, &cluster.service, "").await;
    items.fill(0..50).await;
    assert_eq!(cluster.service.index_serving(&items, "by_v").await.recall, None);
    let recall = eventually(async || {
        let _: Value =
            cluster.service.ann(&items, "by_v", json!({"vector": [7, 1], "limit": 5})).await?;
        cluster.service.index_serving(&items, "by_v").await.recall.ok_or("none yet".to_owned())
    });
    assert_eq!(recall.await, 1.0);
    let labels = format!(r#"{{keyspace="{}",index_name="by_v"}}"#, items.name);
    assert!(cluster.service.metric(&format!("pilotfish_index_recall_samples{labels}")).await > 0.0);
}
