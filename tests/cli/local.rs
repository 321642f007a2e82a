//! `demo` and `dev`, each with a Cassandra of its own, and the commands that look at the latter.

use std::net::TcpListener;

use pilotfish_http_api::wire::SimilarRow;
use pilotfish_read::DbConfig;

use crate::support::{Sandbox, eventually};

const ROWS: i32 = 20;

#[tokio::test]
async fn the_demo_finds_its_own_write_ends_by_itself_and_leaves_nothing() {
    let mut sandbox = Sandbox::new();
    let dir = sandbox.dir.path().to_owned();
    sandbox.set("TMPDIR", dir.to_str().unwrap());
    let demo = sandbox.run("demo").await;
    demo.assert(0, "ORDER BY embedding ANN OF");
    demo.assert(0, "  owl ");
    let (by_meaning, by_words) = demo.out.split_once("fulltext_index").unwrap();
    let finds = |part: &str| part.matches("tobacco mosaic virus").count();
    assert_eq!((finds(by_meaning), finds(by_words)), (0, 2), "{}", demo.out);
    assert_eq!(demo.out.matches("1.000  kraken").count(), 1, "{}", demo.out);
    assert_eq!(dir.read_dir().unwrap().count(), 0);
}

#[tokio::test]
async fn dev_serves_the_commands_that_inspect_and_measure_and_stops_on_sigterm() {
    let mut sandbox = Sandbox::new();
    let db = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
    let mut dev =
        sandbox.start(&format!("dev --dir node --cql-port {} --listen 127.0.0.1:0", db.port()));
    let url = dev.announces("ready").await;
    sandbox.set("PILOTFISH_URL", &url);
    sandbox.set("PILOTFISH_DB", &db.to_string());
    fill(DbConfig { nodes: vec![db.to_string()], ..DbConfig::default() }).await;
    eventually(async || {
        let index = sandbox.run("status --json").await.json()["indexes"][0].take();
        index["status"] == "SERVING" && index["count"] == ROWS && index["rejected"] == 1
    })
    .await;

    sandbox.run("status").await.assert(0, "rejected -1: component 0 is not a finite number");
    sandbox.run("verify shop.near").await.assert(0, "shop.near equals its table");
    sandbox.run("verify shop.points").await.assert(0, "shop.near equals its table");
    sandbox.run("explain shop.points 3").await.assert(0, "indexed: ");
    sandbox.run("verify shop.far").await.assert(2, "no vector index shop.far");
    sandbox.run("explain shop.near 3").await.assert(0, "\n  indexed at 2");
    sandbox.run("explain shop.near -1").await.assert(0, "rejected: ");
    assert_eq!(sandbox.run("explain shop.near 99 --json").await.json()["verdict"], "absent");
    sandbox.run("explain shop.near three").await.assert(2, "not a valid int");
    assert_eq!(similar(&url, "0").await, (1..=10).map(|id| id.to_string()).collect::<Vec<_>>());

    write_dataset(&sandbox);
    let briefly = ". -k 2 --concurrency 1,2 --warm-up 500ms --duration 1s";
    for target in ["http --index shop.points", "cql --table shop.points"] {
        let report = sandbox.run(&format!("bench {target} {briefly} --json")).await.json();
        assert_eq!(report["points"][1]["recall"], 0.5, "{report}");
    }
    let paced =
        "bench http . --index shop.near -k 2 --concurrency 1 --rate 50 --duration 1s --warm-up 0s";
    sandbox.run(paced).await.assert(0, "P99 MS");
    sandbox.run(&format!("bench http --index shop.far {briefly}")).await.assert(2, "answered 404");
    sandbox
        .run(&format!("bench cql --table shop.none {briefly}"))
        .await
        .assert(2, "no table shop.none");

    dev.signal("TERM").await;
    assert_eq!(dev.exit_status().await, Some(0), "{}", sandbox.log());
    TcpListener::bind(db).expect("the database has let go of its port");
}

/// The keys that the status page lists for "Find similar rows".
async fn similar(url: &str, key: &str) -> Vec<String> {
    _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build().unwrap();
    let request = client.get(format!("{url}api/v1/indexes/shop/near/similar?key={key}"));
    let rows: Vec<SimilarRow> = request.send().await.unwrap().json().await.unwrap();
    rows.into_iter().map(|row| row.key).collect()
}

/// Points on a line, and one row that cannot be indexed.
async fn fill(db: DbConfig) {
    let session = db.connect().await.unwrap();
    for statement in [
        "CREATE KEYSPACE shop WITH replication = {'class': 'NetworkTopologyStrategy', 'replication_factor': 3}",
        "CREATE TABLE shop.points (id int PRIMARY KEY, v vector<float, 2>)",
        "CREATE INDEX near ON shop.points (v) USING 'vector_index' WITH OPTIONS = {'similarity_function': 'euclidean'}",
    ] {
        session.query_unpaged(statement, ()).await.unwrap();
    }
    for (id, x) in (0..ROWS).map(|id| (id, id as f32)).chain([(-1, f32::NAN)]) {
        let insert = "INSERT INTO shop.points (id, v) VALUES (?, ?)";
        session.query_unpaged(insert, (id, vec![x, 0.0])).await.unwrap();
    }
}

/// One query, whose second "true" neighbour is wrong on purpose.
fn write_dataset(sandbox: &Sandbox) {
    let npy = |kind: &str, pairs: Vec<[u8; 4]>| {
        let header = format!(
            "{{'descr': '{kind}', 'fortran_order': False, 'shape': ({}, 2)}}",
            pairs.len() / 2
        );
        [b"\x93NUMPY\x01\x00\x76\x00", format!("{header:117}\n").as_bytes(), &pairs.concat()]
            .concat()
    };
    let train = (0..ROWS).flat_map(|id| [id as f32, 0.0]).map(f32::to_le_bytes);
    sandbox.write("train.npy", npy("<f4", train.collect()));
    sandbox.write("test.npy", npy("<f4", [3.2, 0.0].map(f32::to_le_bytes).into()));
    sandbox.write("neighbors.npy", npy("<i4", [3, 9].map(i32::to_le_bytes).into()));
    sandbox.write("meta.json", r#"{"metric": "euclidean"}"#);
}
