//! `WITH ann_options`, and what a trace says of a search.

use crate::harness::{Database, Keyspace, Proxy, eventually, shared_default};

const ANN: &str = "ORDER BY v ANN OF [3, 1] LIMIT 3";

async fn table() -> Keyspace {
    let ks = shared_default().await.db.keyspace().await;
    ks.run("CREATE TABLE ks.t (p text, id int, n int, v vector<float, 2>, PRIMARY KEY (p, id))")
        .await;
    let insert =
        |id| format!("INSERT INTO ks.t (p, id, n, v) VALUES ('{}', {id}, {id}, [{id}, 1])", id % 2);
    ks.run_all((0..20).map(insert)).await;
    ks.run("CREATE INDEX by_angle ON ks.t (v, n) USING 'vector_index'").await;
    ks
}

#[tokio::test]
async fn a_search_that_reads_no_rows_gives_the_keys_and_scores_of_one_that_does() {
    let ks = table().await;
    let search =
        format!("SELECT id, similarity_cosine(v, [3, 1]) AS score, p FROM ks.t WHERE n > 3 {ANN}");
    let rows = async |options| {
        ks.select::<(i32, f32, String)>(format!("{search} {options}")).await.unwrap()
    };
    let (read, unread) = (rows("").await, rows("WITH ann_options = {'read_rows': false}").await);
    assert_eq!(read.iter().map(|row| row.0).collect::<Vec<_>>(), [4, 5, 6]);
    assert_eq!(unread.len(), read.len());
    for ((id, score, p), other) in read.into_iter().zip(unread) {
        assert!((id, &p) == (other.0, &other.2) && (score - other.1).abs() < 1e-6, "{other:?}");
    }
}

#[tokio::test]
async fn a_fresh_search_that_reads_no_rows_shows_each_write() {
    let ks = table().await;
    let search = format!(
        "SELECT id FROM ks.t {ANN} WITH ann_options = {{'read_rows': 'false', 'fresh': true}}"
    );
    for (deleted, nearest) in [(3, 4), (4, 5), (5, 2)] {
        ks.run(format!("DELETE FROM ks.t WHERE p = '{}' AND id = {deleted}", deleted % 2)).await;
        let found = ks.by_engine(&search).await;
        assert!(!found.contains(&deleted) && found.contains(&nearest), "{found:?}");
    }
}

#[tokio::test]
async fn on_one_node_a_fresh_search_reads_the_log_only_after_a_write() {
    let db = Database::in_default_dialect(|_| {}).await;
    let (ks, proxy) = (db.keyspace().await, Proxy::to(&db).await);
    let service = db.serve_from(&proxy.address(), &[]).await;
    ks.run("CREATE TABLE ks.t (id int PRIMARY KEY, v vector<float, 2>)").await;
    ks.run("CREATE INDEX by_v ON ks.t (v) USING 'sai'").await;
    ks.run("INSERT INTO ks.t (id, v) VALUES (1, [1, 1])").await;
    service.index_serving(&ks, "by_v").await;
    let search = format!("SELECT id FROM ks.t {ANN} USING TIMEOUT 300ms");

    // A poll that follows the write too closely is not known to have followed it.
    eventually(async || {
        proxy.release();
        ks.ints(&search).await?;
        proxy.hold(&["scylla_cdc_log"]);
        ks.ints(&search).await
    })
    .await;
    ks.run("INSERT INTO ks.t (id, v) VALUES (2, [3, 1])").await;
    assert!(ks.ints(&search).await.unwrap_err().contains("aborted"));
    proxy.release();
    assert_eq!(ks.by_engine(&format!("SELECT id FROM ks.t {ANN}")).await, [2, 1]);
}

#[tokio::test]
async fn the_index_that_is_named_answers() {
    let ks = table().await;
    ks.run("CREATE INDEX by_length ON ks.t (v) USING 'vector_index' WITH OPTIONS = {'similarity_function': 'dot_product'}").await;
    for (index, nearest) in [("by_angle", 3), ("by_length", 19)] {
        let options =
            format!("{{'index': '{index}', 'exact': true, 'rerank_k': 5, 'use_pruning': false}}");
        let found =
            ks.by_engine(&format!("SELECT id FROM ks.t {ANN} WITH ann_options = {options}")).await;
        assert_eq!(found[0], nearest, "{index}");
    }
}

#[tokio::test]
async fn a_trace_shows_the_engine_the_index_what_was_pushed_down_and_the_time() {
    let (ks, service) = (table().await, &shared_default().await.service);
    let trace = ks
        .trace(&format!("SELECT id FROM ks.t WHERE n > 3 {ANN} WITH ann_options = {{'ef': 7}}"))
        .await;
    let expected = format!("Pilotfish at {} searched the index by_angle in ", service.url);
    for part in
        [&expected, " us, on a channel", r#""lhs":"n""#, r#""ef":7"#, "3 exist and pass WHERE"]
    {
        assert!(trace.contains(part), "{part} is not in:\n{trace}");
    }
}

#[tokio::test]
async fn a_key_that_has_no_json_form_is_found() {
    let ks = shared_default().await.db.keyspace().await;
    ks.run("CREATE TABLE ks.t (id int, c int, v vector<float, 2>, PRIMARY KEY (id, c))").await;
    ks.run("INSERT INTO ks.t (id, c, v) VALUES (1, blobAsInt(0x), [1, 1])").await;
    ks.run("CREATE INDEX ON ks.t (v) USING 'vector_index'").await;
    assert_eq!(ks.by_engine(&format!("SELECT id FROM ks.t {ANN}")).await, [1]);
}
