//! What an earlier release stored, opened by this one.

#[path = "../data/version-1/table.rs"]
mod table;

use std::process::Stdio;

use pilotfish_read::DbConfig;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, BufReader};
use tokio::process::Command;

use self::table::cosine;
use crate::harness::{
    Keyspace, NO_RECONCILIATION, becomes, eventually, free_port, pilotfish, project_file,
};

/// As in `make.py`.
const DIMENSIONS: usize = 16;
const WRITTEN: i32 = 340;

#[tokio::test]
async fn a_dev_folder_of_layout_1_serves_its_rows_and_follows_new_writes() {
    let dir = TempDir::with_prefix("pilotfish-e2e-").unwrap();
    let archive = project_file("tests/data/version-1/dev.tar.gz");
    let unpacked = Command::new("tar").arg("-xzf").arg(archive).current_dir(&dir).status().await;
    assert!(unpacked.unwrap().success());

    let (port, mut dev) = (free_port().to_string(), pilotfish());
    dev.args(["dev", "--cql-port", &port, "--listen", &format!("127.0.0.1:{}", free_port())]);
    // Reconciliation would find a new write even if the log were not read.
    dev.args(NO_RECONCILIATION).arg("--dir").arg(dir.path());
    let mut dev = dev.stdout(Stdio::piped()).spawn().unwrap();
    let ready = BufReader::new(dev.stdout.take().unwrap()).lines().next_line().await.unwrap();
    assert!(ready.is_some_and(|line| line.starts_with("ready")));
    let db = DbConfig { nodes: vec![format!("127.0.0.1:{port}")], ..DbConfig::default() };
    let ks = Keyspace { name: "shop".into(), session: db.connect().await.unwrap().into() };

    // Only this log's entries never expire. Those that have no id are of the static column.
    let entries = "SELECT id, TTL(price) FROM ks.audited_scylla_cdc_log";
    let log: Vec<(Option<i32>, Option<i32>)> = ks.select(entries).await.unwrap();
    assert!(log.iter().all(|(_, ttl)| ttl.is_none()));
    let mut logged: Vec<_> = log.iter().filter_map(|(id, _)| *id).collect();
    logged.sort_unstable();
    let mut written: Vec<_> = (0..WRITTEN).chain((3..WRITTEN).step_by(10)).collect();
    written.sort_unstable();
    assert_eq!(logged, written, "an entry for each insert and each delete");

    for name in ["items", "audited"] {
        finds_the_old_rows(&ks, name).await;
        let vector = table::vector(WRITTEN, DIMENSIONS);
        ks.run(format!("INSERT INTO ks.{name} (tenant, id, embedding) VALUES (1, -1, {vector:?})"))
            .await;
        let nearest =
            format!("SELECT id FROM ks.{name} ORDER BY embedding ANN OF {vector:?} LIMIT 1");
        becomes(Ok::<_, String>(vec![-1]), async || ks.ints(&nearest).await).await;
    }
}

async fn finds_the_old_rows(ks: &Keyspace, name: &str) {
    let rows = table::rows(WRITTEN, DIMENSIONS);
    let cheap: Vec<_> = rows.iter().filter(|row| row.get("price").as_i64() < Some(50)).collect();
    for (rows, filter) in [(rows.iter().collect(), ""), (cheap, "WHERE price < 50")] {
        let mut recall = 0.0;
        for number in 0..10 {
            let query = table::vector(5000 + number, DIMENSIONS);
            let search = format!(
                "SELECT id FROM ks.{name} {filter} ORDER BY embedding ANN OF {query:?} LIMIT 10 \
                 ALLOW FILTERING"
            );
            let found = eventually(async || ks.ints(&search).await).await;
            recall += table::recall(&found, &rows, 10, |vector| cosine(&query, vector)) / 10.0;
        }
        assert!(recall >= 0.95, "recall {recall} in {name} {filter}");
    }
}
