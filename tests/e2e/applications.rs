//! What an application of Cassandra sees in the plugin's default dialect. No search here is repeated
//! until it is right: each must be right the first time.

use tokio::sync::watch;
use tokio::time::timeout;

use crate::harness::{DEADLINE, Database, Keyspace, shared_default, stamp};

const NEAREST: &str = "SELECT id FROM ks.t ORDER BY v ANN OF [1, 0] LIMIT 1";
const AS_SAI: &str = "CREATE INDEX by_v ON ks.t (v) USING 'sai'";

async fn table(db: &Database) -> Keyspace {
    let ks = db.keyspace().await;
    ks.run("CREATE TABLE ks.t (id int PRIMARY KEY, owner text, v vector<float, 2>)").await;
    ks
}

#[tokio::test]
async fn an_index_asked_for_as_sai_reads_its_own_writes_whatever_their_timestamps() {
    let ks = table(&shared_default().await.db).await;
    ks.run(AS_SAI).await;
    assert_eq!(ks.by_engine(NEAREST).await, [0; 0]);
    for (id, timestamp) in (1..).zip([stamp(0), 1, stamp(-4), stamp(3), stamp(86_400), -7]) {
        let values = format!("({id}, [{id}, 1]) USING TIMESTAMP {timestamp}");
        ks.run(format!("INSERT INTO ks.t (id, v) VALUES {values}")).await;
        assert_eq!(ks.by_engine(NEAREST).await, [id], "{values}");
    }
    ks.run("DELETE FROM ks.t WHERE id = 6").await;
    assert_eq!(ks.by_engine(NEAREST).await, [5]);
    ks.run("TRUNCATE ks.t").await;
    ks.run("INSERT INTO ks.t (id, v) VALUES (9, [0, 1])").await;
    assert_eq!(ks.by_engine(NEAREST).await, [9]);
}

#[tokio::test]
async fn a_row_that_changes_owner_is_never_shown_to_the_old_one() {
    let ks = table(&shared_default().await.db).await;
    ks.run("INSERT INTO ks.t (id, owner, v) VALUES (0, 'alice', [0, 1])").await;
    for id in 1..=8 {
        ks.run(format!("INSERT INTO ks.t (id, owner, v) VALUES ({id}, 'alice', [{id}, 1])")).await;
    }
    ks.run("CREATE INDEX ON ks.t ((owner), v) USING 'vector_index'").await;
    let of_alice = NEAREST.replace("ORDER", "WHERE owner = 'alice' ORDER");
    assert_eq!(ks.by_engine(&of_alice).await, [8]);
    for id in (1..=8).rev() {
        ks.run(format!("UPDATE ks.t SET owner = 'bob' WHERE id = {id}")).await;
        assert_eq!(ks.by_engine(&of_alice).await, [id - 1]);
    }
}

#[tokio::test]
async fn a_search_straight_after_a_table_is_replaced_or_its_key_renamed_is_of_the_new_one() {
    let ks = table(&shared_default().await.db).await;
    ks.run(AS_SAI).await;
    assert_eq!(ks.by_engine(NEAREST).await, [0; 0]);
    ks.run("DROP TABLE ks.t").await;
    ks.run("CREATE TABLE ks.t (id int PRIMARY KEY, v vector<float, 3>)").await;
    ks.run("INSERT INTO ks.t (id, v) VALUES (1, [0, 1, 0])").await;
    ks.run(AS_SAI).await;
    let nearest = NEAREST.replace("[1, 0]", "[1, 0, 0]");
    assert_eq!(ks.by_engine(&nearest).await, [1]);

    ks.run("INSERT INTO ks.t (id, v) VALUES (2, [1, 1, 0])").await;
    ks.run("ALTER TABLE ks.t RENAME id TO sku").await;
    let nearest = nearest.replace(" id ", " sku ");
    assert_eq!(ks.by_engine(&nearest).await, [2]);
    ks.run("INSERT INTO ks.t (sku, v) VALUES (3, [1, 0, 0])").await;
    assert_eq!(ks.by_engine(&nearest).await, [3]);
}

/// The steps of `docs/migrating.md`, there and back.
#[tokio::test]
async fn a_table_moves_from_sai_and_back_under_writes_and_no_search_fails() {
    const OLD: &str = "CREATE INDEX old ON ks.t (v) USING 'stock_sai'";
    const NEW: &str =
        "CREATE INDEX new ON ks.t (v) USING 'vector_index' WITH OPTIONS = {'like_sai': true}";
    let db = Database::in_default_dialect(|_| {}).await;
    let (ks, service) = (table(&db).await, db.serve(&[]).await);
    ks.run(OLD).await;
    ks.sai_built().await;

    let (answers, mut answered) = watch::channel(false);
    let writing = tokio::sync::Mutex::new(());
    let application = async {
        for id in 1.. {
            let _turn = writing.lock().await;
            ks.run(format!("INSERT INTO ks.t (id, v) VALUES ({id}, [{}, 50])", id % 40)).await;
            ks.run(format!("DELETE FROM ks.t WHERE id = {}", id - 1)).await;
            let result = ks.run(NEAREST).await;
            let warnings: String = result.warnings().collect();
            answers.send_replace(warnings.contains("answered this search"));
            let found = result.into_rows_result().unwrap().single_row::<(i32,)>().ok();
            assert_eq!(found, Some((id,)), "{warnings}");
        }
    };
    // SAI leaves a warning whenever it answers in place of the engine.
    let mut until_warned = async |wanted| {
        for _ in 0..3 {
            answered.changed().await.unwrap();
        }
        timeout(DEADLINE, answered.wait_for(|&warned| warned == wanted)).await.unwrap().unwrap();
    };
    let operator = async {
        ks.run(NEW).await;
        service.index_when(&ks, "new", |index| index.searches > 0).await;
        service.frozen_for(until_warned(true)).await;
        until_warned(false).await;
        service.kill().await;
        until_warned(true).await;
        let service = db.serve(&[]).await;
        until_warned(false).await;
        ks.run("DROP INDEX ks.old").await;
        until_warned(false).await;

        // Cassandra itself can fail an overwrite that meets the creation of a SAI vector index.
        let turn = writing.lock().await;
        ks.run(OLD).await;
        drop(turn);
        ks.sai_built().await;
        ks.run("DROP INDEX ks.new").await;
        service.kill().await;
        until_warned(false).await;
    };
    tokio::select! {
        () = application => {}
        () = operator => {}
    }
}
