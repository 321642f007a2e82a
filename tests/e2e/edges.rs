//! Ties, keys that are odd or equal only as numbers, rival indexes, and the advice in refusals.

use crate::harness::{Cluster, Keyspace, becomes, eventually, shared, shared_default};

const ANN: &str = "ORDER BY v ANN OF [1, 0]";

/// A keyspace with `t (COLUMNS, v, KEY)` and these rows, whose index `by_v` is serving.
async fn table(cluster: &Cluster, columns: &str, key: &str, rows: &[impl AsRef<str>]) -> Keyspace {
    let ks = cluster.db.keyspace().await;
    ks.run(format!("CREATE TABLE ks.t ({columns}, v vector<float, 2>, PRIMARY KEY ({key}))")).await;
    let names: Vec<_> = columns.split(", ").filter_map(|it| it.split(' ').next()).collect();
    let insert = format!("INSERT INTO ks.t ({}, v) VALUES", names.join(", "));
    ks.run_all(rows.iter().map(|row| format!("{insert} ({})", row.as_ref()))).await;
    ks.run("CREATE CUSTOM INDEX by_v ON ks.t (v) USING 'vector_index'").await;
    cluster.service.index_serving(&ks, "by_v").await;
    ks
}

#[tokio::test]
async fn a_key_with_no_json_form_fails_no_search() {
    let (time, int, inet, decimal) = ("'01:02:03'", "7", "'::1'", "2.5");
    let keys = [
        ["blobAsTime(0xffffffffffffffff)", int, inet, decimal],
        ["blobAsTime(0x00004e94914f0000)", int, inet, decimal],
        [time, "blobAsInt(0x)", inet, decimal],
        [time, int, "blobAsInet(0x)", decimal],
        [time, int, inet, "blobAsDecimal(0x8000000001)"],
        [time, int, inet, decimal],
        [time, int, inet, decimal],
    ];
    let row = |(id, key): (i32, [&str; 4])| format!("{id}, {}, [1, {id}]", key.join(", "));
    let rows: Vec<_> = (0..).zip(keys).map(row).collect();
    let columns = "id int, a time, b int, c inet, d decimal";
    let search = |limit| format!("SELECT id FROM ks.t {ANN} LIMIT {limit}");

    let ks = table(shared_default().await, columns, "id, a, b, c, d", &rows).await;
    assert_eq!(ks.by_engine(&search(9)).await, Vec::from_iter(0..7));

    let cluster = shared().await;
    let ks = table(cluster, columns, "id, a, b, c, d", &rows).await;
    assert_eq!(ks.by_engine(&search(2)).await, [5, 6]);
    cluster.service.logs(&[&ks.name, "0xffffffffffffffff", "no JSON form"]).await;
    let verified = cluster.service.command(&["verify", &ks.full("by_v")]).await;
    assert!(verified.status.success(), "{verified:?}");
}

#[tokio::test]
async fn decimal_partition_keys_match_as_in_a_plain_select() {
    let rows = ["1.0, 0, [1, 0]", "1.00, 1, [1, 1]", "1, 2, [1, 2]", "2.50, 3, [1, 3]"];
    let in_both = ["k = 1.0", "k = 1.00", "k = 1.000", "k >= 1.0 AND k < 2.5"];
    for (cluster, lists, options) in [
        (shared().await, &[][..], ""),
        (shared_default().await, &["k IN (1.00, 2.5)"], "WITH ann_options = {'read_rows': false}"),
    ] {
        let ks = table(cluster, "k decimal, id int", "k, id", &rows).await;
        for filter in in_both.iter().chain(lists) {
            let select = format!("SELECT id FROM ks.t WHERE {filter}");
            let mut plain = ks.ints(format!("{select} ALLOW FILTERING")).await.unwrap();
            plain.sort_unstable();
            let search = format!("{select} {ANN} LIMIT 9 ALLOW FILTERING {options}");
            assert_eq!(ks.by_engine(&search).await, plain, "{search}");
        }
    }
}

#[tokio::test]
async fn rows_that_share_a_vector_come_in_key_order() {
    let rows: Vec<_> = (-100..100).map(|id| format!("0, {id}, [1, 1]")).collect();
    let ks = table(shared_default().await, "p int, id int", "(p, id)", &rows).await;
    for limit in [5, 20] {
        let least = Vec::from_iter(-100..limit - 100);
        for options in ["", "WITH ann_options = {'exact': true}"] {
            let search = format!("SELECT id FROM ks.t {ANN} LIMIT {limit} {options}");
            assert_eq!(ks.by_engine(&search).await, least, "{search}");
        }
    }
    // With only a local index, the coordinator compares the rows of the partitions that are named.
    ks.run("ALTER TABLE ks.t ADD shelf int").await;
    ks.run("CREATE CUSTOM INDEX ON ks.t ((shelf), v) USING 'vector_index'").await;
    ks.run("DROP INDEX ks.by_v").await;
    let named = "p = 0 AND id IN (9, 3, -4, 8, -70, 1)";
    let found = ks.ints(format!("SELECT id FROM ks.t WHERE {named} {ANN} LIMIT 4")).await;
    assert_eq!(found.unwrap(), [-70, -4, 1, 3]);
}

#[tokio::test]
async fn an_index_with_another_similarity_function_is_warned_of_and_stands_in_for_none() {
    const RIVAL: &str = "CREATE CUSTOM INDEX newer ON ks.t (v) USING 'vector_index' \
        WITH OPTIONS = {'similarity_function': 'euclidean'}";
    let rows = ["1, [9, 0]", "2, [1, 1]"];
    let cluster = shared().await;
    let ks = table(cluster, "id int", "id", &rows).await;
    ks.run(RIVAL).await;
    cluster.service.index_serving(&ks, "newer").await;
    cluster.service.logs(&[&ks.name, "different similarity functions"]).await;
    assert_eq!(ks.by_engine(&format!("SELECT id FROM ks.t {ANN} LIMIT 2")).await, [1, 2]);

    let ks = table(shared_default().await, "id int", "id", &rows).await;
    let created = ks.run(RIVAL).await;
    assert!(created.warnings().any(|it| it.contains("ranks v by cosine")), "{created:?}");
}

#[tokio::test]
async fn the_advice_in_a_refusal_works() {
    let columns = "id int, n int, path frozen<list<int>>, pair frozen<tuple<int,int>>";
    let rows = ["1, 1, [1], (1, 1), [1, 1]", "2, 2, [2], (2, 2), [1, 2]"];
    let search = |filter| format!("SELECT id FROM ks.t WHERE {filter} {ANN} LIMIT 2");

    let ks = table(shared_default().await, columns, "id", &rows).await;
    ks.run("CREATE TYPE ks.place (floor int)").await;
    ks.run("ALTER TABLE ks.t ADD at frozen<place>").await;
    ks.run("UPDATE ks.t SET at = {floor: 2} WHERE id = 2").await;
    for filter in ["path = [2]", "pair = (2, 2)", "at = {floor: 2}"] {
        let refusal = ks.ints(search(filter)).await.unwrap_err();
        ks.run(advice_in(&refusal)).await;
        becomes(Ok(vec![2]), async || ks.ints(search(filter)).await).await;
    }
    assert_eq!(ks.by_engine(&search("token(id) = token(2)")).await, [2]);

    let ks = table(shared().await, columns, "id", &rows).await;
    let refusal = async |filter| ks.ints(search(filter) + " ALLOW FILTERING").await;
    for filter in ["path = [2]", "pair = (2, 2)", "token(id) > 0"] {
        let refusal = refusal(filter).await.unwrap_err();
        assert!(!refusal.contains("CREATE"), "{refusal}");
    }
    ks.run(advice_in(&refusal("n = 2").await.unwrap_err())).await;
    assert_eq!(eventually(async || refusal("n = 2").await).await, [2]);
}

fn advice_in(refusal: &str) -> &str {
    let start = refusal.find("CREATE ").unwrap_or_else(|| panic!("no advice in {refusal}"));
    refusal[start..].lines().next().unwrap()
}
