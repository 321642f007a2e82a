//! What an application of Cassandra sees in the plugin's default dialect. No search here is repeated
//! until it is right: each must be right the first time.

use crate::harness::{Database, Keyspace, becomes, shared_default, stamp};

const NEAREST: &str = "SELECT id FROM ks.t ORDER BY v ANN OF [1, 0] LIMIT 1";
const AS_SAI: &str = "CREATE INDEX by_v ON ks.t (v) USING 'sai'";

async fn table(db: &Database) -> Keyspace {
    let ks = db.keyspace().await;
    ks.run("CREATE TABLE ks.t (id int PRIMARY KEY, owner text, v vector<float, 2>)").await;
    ks
}

/// The rows of a search, which the engine must have answered: the other ways leave a warning.
async fn from_engine(ks: &Keyspace, search: &str) -> Vec<i32> {
    let result = ks.run(search).await;
    assert_eq!(result.warnings().collect::<Vec<_>>(), [""; 0], "{search}");
    let rows = result.into_rows_result().unwrap();
    rows.rows::<(i32,)>().unwrap().map(|row| row.unwrap().0).collect()
}

#[tokio::test]
async fn an_index_asked_for_as_sai_reads_its_own_writes_whatever_their_timestamps() {
    let ks = table(&shared_default().await.db).await;
    ks.run(AS_SAI).await;
    assert_eq!(from_engine(&ks, NEAREST).await, [0; 0]);
    for (id, timestamp) in (1..).zip([stamp(0), 1, stamp(-4), stamp(3), stamp(86_400), -7]) {
        let values = format!("({id}, [{id}, 1]) USING TIMESTAMP {timestamp}");
        ks.run(format!("INSERT INTO ks.t (id, v) VALUES {values}")).await;
        assert_eq!(from_engine(&ks, NEAREST).await, [id], "{values}");
    }
    ks.run("DELETE FROM ks.t WHERE id = 6").await;
    assert_eq!(from_engine(&ks, NEAREST).await, [5]);
    ks.run("TRUNCATE ks.t").await;
    ks.run("INSERT INTO ks.t (id, v) VALUES (9, [0, 1])").await;
    assert_eq!(from_engine(&ks, NEAREST).await, [9]);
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
    assert_eq!(from_engine(&ks, &of_alice).await, [8]);
    for id in (1..=8).rev() {
        ks.run(format!("UPDATE ks.t SET owner = 'bob' WHERE id = {id}")).await;
        assert_eq!(from_engine(&ks, &of_alice).await, [id - 1]);
    }
}

#[tokio::test]
async fn a_search_straight_after_a_table_is_replaced_or_its_key_renamed_is_of_the_new_one() {
    let ks = table(&shared_default().await.db).await;
    ks.run(AS_SAI).await;
    assert_eq!(from_engine(&ks, NEAREST).await, [0; 0]);
    ks.run("DROP TABLE ks.t").await;
    ks.run("CREATE TABLE ks.t (id int PRIMARY KEY, v vector<float, 3>)").await;
    ks.run("INSERT INTO ks.t (id, v) VALUES (1, [0, 1, 0])").await;
    ks.run(AS_SAI).await;
    let nearest = NEAREST.replace("[1, 0]", "[1, 0, 0]");
    assert_eq!(from_engine(&ks, &nearest).await, [1]);

    ks.run("INSERT INTO ks.t (id, v) VALUES (2, [1, 1, 0])").await;
    ks.run("ALTER TABLE ks.t RENAME id TO sku").await;
    let nearest = nearest.replace(" id ", " sku ");
    assert_eq!(from_engine(&ks, &nearest).await, [2]);
    ks.run("INSERT INTO ks.t (sku, v) VALUES (3, [1, 0, 0])").await;
    assert_eq!(from_engine(&ks, &nearest).await, [3]);
}

/// The steps of `docs/migrating.md`.
#[tokio::test]
async fn a_table_moves_from_sai_under_writes_and_no_search_fails() {
    let ks = table(&shared_default().await.db).await;
    ks.run("CREATE INDEX old ON ks.t (v) USING 'stock_sai'").await;
    ks.sai_built().await;
    let mut id = 0;
    // Says whether the engine answered.
    let mut write_and_find = async || {
        id += 1;
        ks.run(format!("INSERT INTO ks.t (id, v) VALUES ({id}, [{id}, 50])")).await;
        let result = ks.run(NEAREST).await;
        let by_engine = result.warnings().next().is_none();
        assert_eq!(result.into_rows_result().unwrap().single_row::<(i32,)>().unwrap(), (id,));
        by_engine
    };
    write_and_find().await;
    ks.run("CREATE INDEX new ON ks.t (v) USING 'vector_index' WITH OPTIONS = {'like_sai': true}")
        .await;
    becomes(true, async || write_and_find().await).await;
    ks.run("DROP INDEX ks.old").await;
    assert!(write_and_find().await);
}
