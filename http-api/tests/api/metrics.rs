//! `/metrics`.

use serde_json::json;

use crate::support::{ANN, Api};

const POINTS: &str = r#"keyspace="shop",index_name="points""#;

#[tokio::test]
async fn the_series_that_scylladbs_dashboards_read_keep_their_names() {
    let api = Api::start();
    api.add_points();
    api.post(ANN, &json!({"vector": [1, 0]})).await.assert(200, "");
    let metrics = api.get("/metrics").await;
    for (name, labels, value) in [
        ("request_latency_seconds_count", "", "1"),
        ("request_latency_seconds_bucket", r#",le="0.0001""#, ""),
        ("request_latency_seconds_bucket", r#",le="10""#, "1"),
        ("index_size", "", "10"),
        ("index_modified", r#",operation="remove""#, "0"),
        ("indexing_lag_seconds_bucket", r#",le="0.05""#, "0"),
        ("cdc_reader_up", r#",reader="wide""#, "0"),
        ("cdc_handler_errors_total", r#",reader="fine""#, "0"),
        ("cdc_reader_restarts_total", r#",reader="fine""#, "0"),
    ] {
        metrics.assert(200, &format!("\n{name}{{{POINTS}{labels}}} {value}"));
    }
}

#[tokio::test]
async fn the_series_of_a_dropped_index_vanish_and_start_afresh_with_a_new_one() {
    let api = Api::start();
    api.add_points();
    api.post(ANN, &json!({"vector": [1, 0]})).await.assert(200, "");
    api.directory.remove(api.directory.indexes()[0].name());
    assert!(!api.get("/metrics").await.body.contains(POINTS));
    api.add_points();
    api.get("/metrics").await.assert(200, &format!("request_latency_seconds_count{{{POINTS}}} 0"));
}

#[tokio::test]
async fn every_metric_is_documented() {
    let manual = include_str!("../../../docs/http-api.md");
    let api = Api::start();
    api.add_points();
    api.post(ANN, &json!({})).await.assert(400, "no vector");
    let metrics = api.get("/metrics").await.body;
    let names: Vec<_> = metrics
        .lines()
        .filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next())
        .collect();
    for name in ["pilotfish_tasks", "pilotfish_refused_requests_total", "index_modified"] {
        assert!(names.contains(&name), "{name}");
    }
    for name in names {
        assert!(manual.contains(&format!("`{name}`")), "{name}");
    }
}
