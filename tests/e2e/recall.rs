//! Live recall, `target_recall` and `pilotfish tune`, against recall that the test works out itself.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use pilotfish_http_api::wire::IndexOverview;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use serde_json::json;

use crate::harness::{Keyspace, Service, Shell, eventually, shared_default};

const DIMENSIONS: usize = 48;
const LIMIT: usize = 5;

/// So that a few hundred samples take seconds.
const EAGER: [&str; 4] = ["--recall-budget", "1", "--recall-read-rate", "1000000"];

struct Points {
    rows: Vec<Vec<f32>>,
    queries: Vec<Vec<f32>>,
    asked: AtomicUsize,
}

impl Points {
    /// Fills `ks.t` with vectors whose components are from `low` to 1.
    async fn fill(ks: &Keyspace, rows: usize, low: f32) -> Self {
        let mut random = StdRng::seed_from_u64(1);
        let mut vector = |_| (0..DIMENSIONS).map(|_| random.random_range(low..1.0)).collect();
        let (rows, queries): (Vec<Vec<f32>>, _) =
            ((0..rows).map(&mut vector).collect(), (0..200).map(&mut vector).collect());
        ks.run(format!(
            "CREATE TABLE ks.t (id int PRIMARY KEY, n int, v vector<float, {DIMENSIONS}>)"
        ))
        .await;
        let insert = |(id, v)| format!("INSERT INTO ks.t (id, v) VALUES ({id}, {v:?})");
        ks.run_all(rows.iter().enumerate().map(insert)).await;
        Self { rows, queries, asked: AtomicUsize::new(0) }
    }

    /// Searches until the index's status passes a test.
    async fn search_until(
        &self,
        (service, ks, index): (&Service, &Keyspace, &str),
        limit: usize,
        passes: impl Fn(&IndexOverview) -> bool,
    ) -> IndexOverview {
        eventually(async || {
            for _ in 0..10 {
                let vector = &self.queries[self.asked.fetch_add(1, Relaxed) % self.queries.len()];
                let search = json!({"vector": vector, "limit": limit, "pinned": true});
                service.ann(ks, index, search).await?;
            }
            let status = service.index(ks, index).await;
            status.filter(&passes).ok_or("not yet".to_owned())
        })
        .await
    }

    /// The share of the true `LIMIT` nearest rows that are among the `limit` found.
    async fn recall(&self, (service, ks, index): (&Service, &Keyspace, &str), limit: usize) -> f64 {
        let mut right = 0;
        for query in &self.queries {
            let search = json!({"vector": query, "limit": limit, "pinned": true});
            let mut answer = service.ann(ks, index, search).await.unwrap();
            let found: Vec<usize> =
                serde_json::from_value(answer["primary_keys"]["id"].take()).unwrap();
            let distance =
                |row: &Vec<f32>| row.iter().zip(query).map(|(a, b)| (a - b) * (a - b)).sum();
            let mut all: Vec<(f32, usize)> = self.rows.iter().map(distance).zip(0..).collect();
            all.select_nth_unstable_by(LIMIT, |one, other| one.0.total_cmp(&other.0));
            right += all[..LIMIT].iter().filter(|(_, id)| found.contains(id)).count();
        }
        right as f64 / (LIMIT * self.queries.len()) as f64
    }
}

async fn create(ks: &Keyspace, index: &str, options: &str) {
    ks.run(format!(
        "CREATE INDEX {index} ON ks.t (v, n) USING 'vector_index' \
         WITH OPTIONS = {{'similarity_function': 'euclidean', {options}}}"
    ))
    .await;
}

#[tokio::test]
async fn live_recall_includes_what_quantization_loses_and_what_rescoring_wins_back() {
    let db = &shared_default().await.db;
    let service = Service::start(&db.address(), &EAGER).await;
    let cases = [
        (-1.0, "'target_recall': '0.9'", LIMIT, 0.15..0.5),
        (-1.0, "'rescoring': 'true', 'oversampling': '6'", 6 * LIMIT, 0.6..0.99),
        // Every code is the same.
        (0.0, "'rescoring': 'false'", LIMIT, 0.0..0.15),
    ];
    for (low, options, limit, plausible) in cases {
        let ks = db.keyspace().await;
        let (points, at) = (Points::fill(&ks, 100, low).await, (&service, &ks, "bits"));
        create(&ks, "bits", &format!("'quantization': 'b1', {options}")).await;
        service.index_when(&ks, "bits", |it| it.count == 100).await;
        let first = points.search_until(at, limit, |it| it.recall.is_some()).await;
        assert_eq!(first.recall_margin.is_some(), first.recall_samples >= 30);

        let status = points.search_until(at, limit, |it| it.recall_margin.is_some()).await;
        let (shown, margin) = (status.recall.unwrap(), status.recall_margin.unwrap());
        let truth = points.recall(at, limit).await;
        assert!(plausible.contains(&truth), "{options}: {truth}");
        // Twice the margin is four standard errors.
        assert!((shown - truth).abs() < 2.0 * margin, "{options}: {shown} ±{margin}, not {truth}");
        if status.target_recall.is_some() {
            let says_so = |it: &IndexOverview| it.problem.is_some();
            let problem = points.search_until(at, limit, says_so).await.problem.unwrap();
            assert!(problem.contains("0.9 is out of reach: quantization b1 gives 0."), "{problem}");
            let shown = String::from_utf8(service.command(&["status"]).await.stdout).unwrap();
            assert!(shown.contains(" ±0.") && shown.contains(", for 0.9"), "{shown}");
        }
    }
}

#[tokio::test]
async fn an_index_with_a_target_chooses_its_own_beam() {
    let db = &shared_default().await.db;
    let ks = db.keyspace().await;
    let points = Points::fill(&ks, 2500, -1.0).await;
    // They share a graph. The second has the service's target, as on ScyllaDB.
    create(&ks, "by_option", "'search_beam_width': '5', 'target_recall': '0.95'").await;
    create(&ks, "by_setting", "'search_beam_width': '500'").await;
    let flags = [&EAGER[..], &["--target-recall", "0.8"]].concat();
    let service = Service::start(&db.address(), &flags).await;

    let settle = async |index, target: f64| {
        service.index_serving(&ks, index).await;
        let (at, before) =
            ((&service, &ks, index), points.recall((&service, &ks, index), LIMIT).await);
        points.search_until(at, LIMIT, |it| it.recall_samples >= 200).await;
        let after = points.recall(at, LIMIT).await;
        // Wide for so few samples; the benchmark shows the band that an index settles in.
        assert!((-0.06..0.09).contains(&(after - target)), "{index}: {before}, then {after}");
    };
    tokio::join!(settle("by_option", 0.95), settle("by_setting", 0.8));

    let bad =
        "CREATE INDEX ON ks.t (v) USING 'vector_index' WITH OPTIONS = {'target_recall': '95'}";
    assert!(ks.try_run(bad).await.unwrap_err().contains("a number from 0.5 to 0.999"));
}

#[tokio::test]
async fn tune_recommends_an_index_that_reaches_the_target_and_changes_nothing() {
    let cluster = shared_default().await;
    let shell = Shell::on(cluster).await;
    let (ks, points) = (&shell.ks, Points::fill(&shell.ks, 2500, -1.0).await);
    let sampled = shell.run("pilotfish tune ks.t --rows 600 --quantization i8,b1").await;
    let said = [
        "Building at i8",
        "a sample of 480 of about 2,",
        "120 held-out rows",
        "· target",
        "take i8",
    ];
    sampled.ends(0, &said);
    let indexes =
        format!("SELECT index_name FROM system_schema.indexes WHERE keyspace_name = '{}'", ks.name);
    assert_eq!(ks.select::<(String,)>(indexes).await.unwrap(), []);

    create(ks, "old", "'fresh': 'true'").await;
    let lines: Vec<_> =
        points.queries.iter().map(|v| json!({"embedding": v}).to_string()).collect();
    shell.write("queries.jsonl", lines.join("\n"));
    let tune = "pilotfish tune ks.t --queries queries.jsonl -k 5 --target-recall 0.9";
    let report =
        shell.run(&format!("{tune} --quantization f32,i8 --json")).await.ends(0, &[]).json();
    assert_eq!((&report["rows"], &report["sampled"]), (&json!(2500), &json!(false)));
    let (cql, promised) =
        (report["recommended"]["cql"].as_str().unwrap(), &report["recommended"]["recall"]);
    assert!(["(v, n)", "'euclidean'", "'fresh'"].iter().all(|it| cql.contains(it)), "{cql}");
    ks.run(cql).await;
    let index = cql.split(' ').nth(3).unwrap();
    cluster.service.index_serving(ks, index).await;
    let truth = points.recall((&cluster.service, ks, index), LIMIT).await;
    assert!((truth - promised.as_f64().unwrap()).abs() < 0.05, "{truth} against {report}");

    shell.run("pilotfish verify ks.t").await.ends(2, &["several indexes; name one of: ", ".old"]);
    shell
        .run(&format!("{tune} --quantization b1"))
        .await
        .ends(1, &["Nothing reached a recall of 0.9"]);
    shell.write("short.jsonl", r#"{"embedding": [0.5, 0.25]}"#);
    shell.run("pilotfish tune ks.t --queries short.jsonl").await.ends(2, &["has 2 dimensions"]);
    shell.run("pilotfish tune ks.t --vector-column n").await.ends(2, &["vector columns of"]);
    shell.run("pilotfish tune ks.none").await.ends(2, &["there is no table"]);
}
