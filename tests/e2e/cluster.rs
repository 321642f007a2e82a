//! Three nodes with random tokens, at two and at three replicas.

use std::ops::Range;
use std::time::Duration;

use futures::future::join_all;
use pilotfish_devdb::{Member, Node, Options, Profile};
use scylla::statement::{Consistency, Statement};
use tempfile::TempDir;

use crate::harness::{Database, Items, Service, Shards, eventually, free_port, soak_rounds};

/// Between rounds of writes while a node joins.
const PAUSE: Duration = Duration::from_millis(300);

/// How long a scan is made to last.
const SCAN_SECONDS: usize = 5;

/// A node besides the first, which is the harness's own.
struct Peer {
    options: Options,
    _dir: TempDir,
}

impl Peer {
    fn new(db: &Database, number: u8, storage_port: u16) -> Self {
        let dir = TempDir::with_prefix("pilotfish-e2e-").unwrap();
        let mut options = Options { profile: Profile::Test, ..Options::new(dir.path(), db.port()) };
        join(&mut options, number, storage_port);
        Self { options, _dir: dir }
    }

    async fn start(&self) -> Node {
        Node::start(&self.options).await.unwrap()
    }
}

fn join(options: &mut Options, number: u8, storage_port: u16) {
    options.member = Some(Member { number, storage_port });
    // Searches go straight to the services, so no coordinator needs one.
    options.engine_uris.clear();
    options.properties.push(("pilotfish.stream_set_delay_ms".into(), "3000".into()));
    options.yaml.push(("hints_flush_period".into(), "100ms".into()));
    options.yaml.push(("write_request_timeout".into(), "10s".into()));
}

/// Call this while there is one node: a statement on a second could undo one it has not heard of.
async fn replicated(db: &Database, replicas: u8) -> Items {
    let items = Items::without_index(db, "").await;
    let replication = format!("{{'class': 'NetworkTopologyStrategy', 'datacenter1': {replicas}}}");
    items.run(format!("ALTER KEYSPACE {} WITH replication = {replication}", items.name)).await;
    items.create_index().await;
    items
}

/// Writes that one replica is enough for, so that the others may get them as hints.
async fn write_to_any_replica(items: &Items, statements: impl IntoIterator<Item = String>) {
    for cql in statements {
        let mut statement = Statement::new(cql.replace("ks.", &items.full("")));
        statement.set_consistency(Consistency::One);
        eventually(async || items.session.query_unpaged(statement.clone(), ()).await).await;
    }
}

fn insert(p: i32) -> String {
    format!("INSERT INTO ks.items (p, up, down, v) VALUES ({p}, 0, 0, [{p}, 1])")
}

/// Adds these rows, and deletes the row a hundred before each even one.
fn churn(partitions: Range<i32>) -> impl Iterator<Item = String> {
    let delete = |p| format!("DELETE FROM ks.items WHERE p = {}", p - 100);
    partitions.clone().map(insert).chain(partitions.step_by(2).map(delete))
}

async fn assert_verified(items: &Items, service: &Service, rows: usize) {
    eventually(async || match items.compare(service).await {
        Ok(found) if found == rows => Ok(()),
        other => Err(other),
    })
    .await;
    let verify = service.command(&["verify", &items.full("by_v")]).await;
    assert!(verify.status.success(), "{verify:?}");
}

/// Waits until a scan is beyond this percentage, and gives its progress. It must still be under way.
async fn scan_passes(items: &Items, service: &Service, percent: f64) -> f64 {
    let index = service.index_when(items, "by_v", |it| it.build_progress > percent).await;
    assert!(index.build_progress < 100.0, "{index:?}");
    index.build_progress
}

#[tokio::test]
async fn the_index_follows_a_cluster_through_a_join_an_outage_and_late_hints() {
    let storage_port = free_port();
    let db = Database::start(|options| join(options, 1, storage_port)).await;
    let [second, third] = [2, 3].map(|number| Peer::new(&db, number, storage_port));
    let tables = [replicated(&db, 2).await, replicated(&db, 3).await];
    let _second = second.start().await;
    let tailing = db.serve(&[]).await;
    let shards = Shards::start(&db.address(), 2, &[]).await;
    for items in &tables {
        write_to_any_replica(items, (0..100).map(insert)).await;
        tailing.index_serving(items, "by_v").await;
    }

    let mut written = 100;
    let mut write_more = async || {
        for items in &tables {
            write_to_any_replica(items, churn(written..written + 10)).await;
        }
        written += 10;
        // Of each ten rows added, five earlier ones went.
        100 + (written as usize - 100) / 2
    };
    let mut joining = std::pin::pin!(third.start());
    let mut node = loop {
        write_more().await;
        if let Ok(node) = tokio::time::timeout(PAUSE, &mut joining).await {
            break node;
        }
    };
    let mut rows = write_more().await;
    for items in &tables {
        assert_verified(items, &tailing, rows).await;
        assert_verified(items, &shards[0], rows).await;
    }

    // Each of these starts a Java process, so the long form has fewer than other tests.
    for _ in 0..soak_rounds().div_ceil(5) {
        // The node takes far longer to stop and start than a scan takes, so the scan is slowed,
        // and is frozen meanwhile.
        let rate = (rows / SCAN_SECONDS).to_string();
        let scanning = Service::start(&db.address(), &["--scan-rate", &rate]).await;
        scan_passes(&tables[1], &scanning, 0.0).await;
        scanning.frozen_for(node.stop()).await.unwrap();
        let reached = scan_passes(&tables[1], &scanning, 0.0).await;
        scan_passes(&tables[1], &scanning, reached).await;

        let outage = async {
            // With two replicas there is now no quorum for part of the ring, so a scan has to wait.
            let late = Service::start(&db.address(), &[]).await;
            let lenient = Service::start(&db.address(), &["--db-consistency", "LOCAL_ONE"]).await;
            write_more().await;
            rows = write_more().await;
            late.index_serving(&tables[1], "by_v").await;
            assert_verified(&tables[1], &tailing, rows).await;
            assert!(tables[0].found(&late, false).await.unwrap_err().starts_with("503"));
            lenient.index_serving(&tables[0], "by_v").await;
            (third.start().await, late)
        };
        let late;
        (node, late) = scanning.frozen_for(outage).await;
        for items in &tables {
            // Neither scan had ended when the node came back.
            scan_passes(items, &scanning, -1.0).await;
        }
        for service in [&tailing, &late, &scanning, &shards[1]] {
            join_all(tables.iter().map(|items| assert_verified(items, service, rows))).await;
        }
    }
}
