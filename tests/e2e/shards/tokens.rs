//! The scan goes by the database's tokens, and the log and the filters by our own. They must agree.

use pilotfish_http_api::wire::Overview;
use serde_json::{Value, json};

use crate::harness::{Keyspace, NO_NEWS, Service, Shards, becomes, shared};

const ROWS: i32 = 45;

/// A table's name, its partition key's columns with their types, and the key of each row.
type Table = (&'static str, &'static [(&'static str, &'static str)], fn(i32) -> Vec<Value>);

/// Keys of every length around the hash's block, and with bytes that Java takes for negative.
const TABLES: [Table; 3] = [
    ("whole", &[("a", "bigint")], |n| vec![json!(i64::from(n - 20) * 999_999_937)]),
    ("words", &[("a", "text")], |n| {
        vec![json!("é".repeat(n as usize / 2) + ["x", "ÿ"][n as usize % 2])]
    }),
    ("composite", &[("a", "text"), ("b", "int"), ("c", "uuid")], |n| {
        let uuid = format!("f0e1d2c3-b4a5-4697-8879-6a5b4c3d2e{n:02x}");
        vec![json!("ü".repeat(n as usize)), json!(-n), json!(uuid)]
    }),
];

fn names((_, columns, _): &Table) -> String {
    columns.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
}

fn insert((table, columns, key): &Table, n: i32) -> String {
    let mut row = json!({"n": n, "v": [n, 1]});
    columns.iter().zip(key(n)).for_each(|((name, _), value)| row[name] = value);
    format!("INSERT INTO ks.{table} JSON '{row}'")
}

async fn held(node: &Service, ks: &Keyspace, index: &str) -> usize {
    let own: Overview = serde_json::from_str(&node.get("/api/v1/shard/overview").await.1).unwrap();
    let index = own.indexes.iter().find(|it| it.keyspace == ks.name && it.index == index);
    index.unwrap().count as usize
}

async fn parts_answered(set: &Shards) -> Vec<f64> {
    let counts = set.nodes().map(|node| node.metric("pilotfish_shard_searches_total"));
    futures::future::join_all(counts).await
}

#[tokio::test]
async fn each_row_is_held_and_sought_on_the_shard_of_its_token() {
    let db = &shared().await.db;
    let ks = db.keyspace().await;
    for table @ (name, columns, _) in &TABLES {
        let columns: String = columns.iter().map(|(name, of)| format!("{name} {of}, ")).collect();
        let key = names(table);
        ks.run(format!(
            "CREATE TABLE ks.{name} ({columns} n int, v vector<float, 2>, PRIMARY KEY (({key}), n))"
        ))
        .await;
        ks.run(format!(
            "CREATE CUSTOM INDEX {name} ON ks.{name} (({key}), v) USING 'vector_index'"
        ))
        .await;
        ks.run_all((0..ROWS).step_by(3).map(|n| insert(table, n))).await;
    }
    let set = Shards::start(&db.address(), 3, &NO_NEWS).await;

    for table @ (name, columns, key) in &TABLES {
        ks.run_all((0..ROWS).filter(|n| n % 3 != 0).map(|n| insert(table, n))).await;
        let select = format!("SELECT n, token({}) FROM ks.{name}", names(table));
        let third = |token: i64| (((i128::from(token) - i128::from(i64::MIN)) * 3) >> 64) as usize;
        let rows = ks.select::<(i32, i64)>(select).await.unwrap();
        for (shard, node) in set.nodes().enumerate() {
            let wanted = rows.iter().filter(|(_, token)| third(*token) == shard).count();
            becomes(wanted, async || held(node, &ks, name).await).await;
        }

        let mut wanted = parts_answered(&set).await;
        for (n, token) in rows {
            let equal = |((name, _), value): (&(&str, &str), Value)| json!({"type": "==", "lhs": name, "rhs": value});
            let restrictions: Vec<_> = columns.iter().zip(key(n)).map(equal).collect();
            let search = json!({"vector": [0, 1], "filter": {"restrictions": restrictions}});
            let found = set[0].ann(&ks, name, search).await.unwrap();
            assert_eq!(found["primary_keys"]["n"], json!([n]), "{name}");
            wanted[third(token)] += f64::from(third(token) != 0);
        }
        assert_eq!(parts_answered(&set).await, wanted, "{name}");
    }
}
