//! The engine itself filters on what SAI indexes and on listed collections. The rows that pass here
//! lie beyond the coordinator's refilling, which would have to scan for them, and warn of it.

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::{
    Keyspace, NO_NEWS, NO_RECONCILIATION, Service, Shards, becomes, shared_default, stamp,
};

/// Rows that pass no filter, and are all nearer than any that does.
const CROWD: i32 = 100;

const COLUMNS: &str = "id int, c text, n int, name text, host inet, tags set<text>, sizes list<int>, \
    meta map<text, double>, path frozen<list<int>>, at frozen<place>, shared set<int> STATIC";

async fn crowded_table() -> Keyspace {
    let ks = shared_default().await.db.keyspace().await;
    ks.run("CREATE TYPE ks.place (city text)").await;
    ks.run(format!("CREATE TABLE ks.t ({COLUMNS}, v vector<float, 2>, PRIMARY KEY (id, c))")).await;
    let insert =
        |id| format!("INSERT INTO ks.t (id, c, tags, v) VALUES (-{id}, '', {{'x'}}, [9, {id}])");
    ks.run_all((1..=CROWD).map(insert)).await;
    ks
}

async fn set(ks: &Keyspace, id: i32, using: &str, assignments: &str) {
    let assignments = format!("{assignments}, v = [-{id}, 1]");
    ks.run(format!("UPDATE ks.t {using} SET {assignments} WHERE id = {id} AND c = 'Row'")).await;
}

async fn found(ks: &Keyspace, filter: &str) -> Vec<i32> {
    ks.by_engine(&format!("SELECT id FROM ks.t WHERE {filter} ORDER BY v ANN OF [1, 0] LIMIT 3"))
        .await
}

async fn filters_on(service: &Service, ks: &Keyspace, columns: usize) {
    service.index_when(ks, "by_v", |index| index.filter_columns.len() == columns).await;
}

/// What the engine says, with no coordinator to drop the rows that fail.
async fn tagged(service: &Service, ks: &Keyspace, tag: &str) -> Value {
    let contains = json!({"type": "==", "lhs": {"column": "tags", "part": "values"}, "rhs": tag});
    let filter = json!({"restrictions": [contains], "allow_filtering": true});
    let body = json!({"vector": [1, 0], "limit": 10, "filter": filter, "fresh": true});
    service.ann(ks, "by_v", body).await.unwrap()["primary_keys"]["id"].take()
}

async fn assert_verified(service: &Service, ks: &Keyspace) {
    let verify = service.command(&["verify", &ks.full("by_v")]).await;
    assert!(verify.status.success(), "{verify:?}");
}

#[tokio::test]
async fn every_kind_of_sai_index_filters_in_the_engine_whenever_it_was_created() {
    let (ks, service) = (crowded_table().await, &shared_default().await.service);
    let values = "n = 1, name = 'Łódź', host = '10.0.0.1', tags = {'a', 'b'}, sizes = [7, 7], \
        meta = {'k': Infinity}, path = [1, 2], at = {city: 'Brno'}, shared = {5}";
    let folding = "WITH OPTIONS = {'case_sensitive': false, 'normalize': true, 'ascii': true}";
    set(&ks, 1, "", values).await;
    for target in ["n", "tags", "KEYS(meta)", "FULL(path)"] {
        ks.run(format!("CREATE INDEX ON ks.t ({target}) USING 'sai'")).await;
    }
    ks.run("CREATE INDEX by_v ON ks.t (v) USING 'sai'").await;
    filters_on(service, &ks, 4).await;
    for target in ["ENTRIES(meta)", "VALUES(meta)", "host", "sizes", "at", "shared"] {
        ks.run(format!("CREATE INDEX ON ks.t ({target}) USING 'sai'")).await;
    }
    ks.run(format!("CREATE INDEX ON ks.t (name) USING 'sai' {folding}")).await;
    filters_on(service, &ks, 9).await;
    set(&ks, 2, "", values).await;
    for filter in [
        "n > 0",
        "name = 'LODZ'",
        "c = 'Row'",
        "host > '::2'",
        "tags CONTAINS 'a' AND tags CONTAINS 'b'",
        "sizes CONTAINS 7",
        "meta CONTAINS KEY 'k'",
        "meta CONTAINS Infinity",
        "meta['k'] = Infinity",
        "path = [1, 2]",
        "at = {city: 'Brno'}",
        "shared CONTAINS 5",
    ] {
        assert_eq!(found(&ks, filter).await, [1, 2], "{filter}");
    }
    assert_eq!(found(&ks, "token(id) = token(2)").await, [2]);
    assert_verified(service, &ks).await;
}

#[tokio::test]
async fn a_type_that_grows_and_a_column_that_is_made_again_take_no_row_out() {
    let (ks, service) = (crowded_table().await, &shared_default().await.service);
    ks.run("CREATE INDEX by_v ON ks.t (v) USING 'sai'").await;
    for column in ["at", "n"] {
        ks.run(format!("CREATE INDEX by_{column} ON ks.t ({column}) USING 'sai'")).await;
    }
    set(&ks, 1, "", "n = 1, at = {city: 'Brno'}").await;
    filters_on(service, &ks, 2).await;
    for change in [
        "ALTER TYPE ks.place ADD floor int",
        "DROP INDEX ks.by_n",
        "ALTER TABLE ks.t DROP n",
        "ALTER TABLE ks.t ADD n int",
        "CREATE INDEX by_n ON ks.t (n) USING 'sai'",
    ] {
        ks.run(change).await;
    }
    set(&ks, 2, "", "n = 1, at = {city: 'Brno', floor: 2}").await;
    assert_eq!(found(&ks, "id IN (1, 2)").await, [1, 2]);
    let both = json!([
        {"type": "==", "lhs": "n", "rhs": 1},
        {"type": "IN", "lhs": "at", "rhs": [{"city": "Brno"}, {"city": "Brno", "floor": 2}]},
    ]);
    let body = json!({"vector": [1, 0], "limit": 9, "filter": {"restrictions": both, "allow_filtering": true}});
    let ids = async || {
        Ok::<_, String>(service.ann(&ks, "by_v", body.clone()).await?["primary_keys"]["id"].take())
    };
    becomes(Ok::<_, String>(json!([2])), ids).await;
    assert_verified(service, &ks).await;
}

#[tokio::test]
async fn the_elements_of_a_listed_collection_come_go_and_expire_one_by_one() {
    let ks = crowded_table().await;
    ks.run("CREATE INDEX by_v ON ks.t (v, tags) USING 'vector_index'").await;
    let service = Service::start(&shared_default().await.db.address(), &NO_RECONCILIATION).await;
    filters_on(&service, &ks, 1).await;
    let (past, soon) = (format!("USING TIMESTAMP {}", stamp(-3600)), "USING TTL 4");
    for (using, assignment, with_a, with_b) in [
        ("", "tags = {'a'}", [1].as_slice(), [].as_slice()),
        ("", "tags = tags + {'b'}", &[1], &[1]),
        ("", "tags = tags - {'a'}", &[], &[1]),
        (&past, "tags = {'a'}", &[], &[1]),
        ("", "tags = null", &[], &[]),
        ("USING TTL 3600", "tags = {'b'}", &[], &[1]),
    ] {
        set(&ks, 1, using, assignment).await;
        let found = [tagged(&service, &ks, "a").await, tagged(&service, &ks, "b").await];
        assert_eq!(found, [json!(with_a), json!(with_b)], "{assignment}");
    }
    set(&ks, 2, "", "tags = {'b'}").await;
    ks.run(format!("UPDATE ks.t {soon} SET tags = tags + {{'a'}} WHERE id = 2 AND c = 'Row'"))
        .await;
    becomes(json!([]), async || tagged(&service, &ks, "a").await).await;
    assert_eq!(tagged(&service, &ks, "b").await, json!([1, 2]));
    assert_verified(&service, &ks).await;
}

#[tokio::test]
async fn verify_and_explain_see_an_element_that_the_log_never_showed() {
    let (ks, folder) = (crowded_table().await, TempDir::new().unwrap());
    set(&ks, 1, "", "tags = {'a'}").await;
    ks.run("CREATE INDEX ON ks.t (tags) USING 'sai'").await;
    ks.run("CREATE INDEX by_v ON ks.t (v) USING 'vector_index'").await;
    let db = shared_default().await.db.address();
    let flags =
        [&NO_RECONCILIATION[..], &NO_NEWS, &["--data-dir", folder.path().to_str().unwrap()]]
            .concat();
    let service = Service::start(&db, &flags).await;
    filters_on(&service, &ks, 1).await;
    service.stop().await;

    ks.run("UPDATE ks.t SET tags = tags + {'b'} WHERE id = 1 AND c = 'Row'").await;
    ks.run("TRUNCATE ks.t_scylla_cdc_log").await;
    let service = Service::start(&db, &flags).await;
    service.index_serving(&ks, "by_v").await;
    assert_eq!(
        [tagged(&service, &ks, "a").await, tagged(&service, &ks, "b").await],
        [json!([1]), json!([])]
    );
    let explain = service.command(&["explain", &ks.full("by_v"), r#"[1,"Row"]"#]).await;
    assert!(String::from_utf8_lossy(&explain.stdout).contains("stale"), "{explain:?}");
    service.command(&["verify", "--repair", &ks.full("by_v")]).await;
    assert_eq!(tagged(&service, &ks, "b").await, json!([1]));
}

#[tokio::test]
async fn shards_filter_on_an_adopted_column() {
    let ks = crowded_table().await;
    ks.run("CREATE INDEX by_v ON ks.t (v) USING 'vector_index'").await;
    let shards = Shards::start(&shared_default().await.db.address(), 2, &[]).await;
    ks.run("CREATE INDEX ON ks.t (tags) USING 'sai'").await;
    filters_on(&shards[0], &ks, 1).await;
    for id in 1..=8 {
        set(&ks, id, "", "tags = tags + {'a'}").await;
    }
    assert_eq!(tagged(&shards[1], &ks, "a").await, json!([1, 2, 3, 4, 5, 6, 7, 8]));
    assert_verified(&shards[0], &ks).await;
}
