//! `/metrics`. The series without a prefix keep the names that ScyllaDB's dashboards read.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use pilotfish_actors::{
    Distribution, IndexHandle, IndexState, IndexStatus, NodeStatus, ReaderStatus,
};
use prometheus::proto::MetricType::{self, COUNTER, GAUGE, HISTOGRAM};

use crate::app::{App, VERSION};
use crate::error::ApiError;
use crate::metrics::LATENCY_BOUNDS;
use crate::metrics::text::Exposition;

/// A name, a kind, a line of help, and the value if there is one yet.
type Series<T> = (&'static str, MetricType, &'static str, fn(&T) -> Option<f64>);

#[rustfmt::skip]
const OF_SERVICE: &[Series<App>] = &[
    ("pilotfish_serving", GAUGE, "1 while the service is SERVING.",
        |app| flag(app.status() == NodeStatus::Serving)),
    ("pilotfish_problem", GAUGE, "1 while the service cannot reach the database or read its schema.",
        |app| flag(app.directory.problem().is_some())),
    ("pilotfish_tasks", GAUGE, "Tasks that the actors are running.",
        |app| Some(app.directory.tasks() as f64)),
    ("pilotfish_searches_in_progress", GAUGE, "Searches that run or wait.",
        |app| Some(app.scheduler.in_progress() as f64)),
    ("pilotfish_cql_statements_total", COUNTER, "Statements sent to the database, one for each page.",
        |app| Some(app.directory.load().statements() as f64)),
    ("pilotfish_cdc_stream_reads_total", COUNTER, "Partitions of CDC logs that those statements named.",
        |app| Some(app.directory.load().stream_reads() as f64)),
    ("pilotfish_memory_limit_bytes", GAUGE, "The memory that all indexes may take.",
        |app| app.directory.memory_limit().map(|bytes| bytes as f64)),
    ("pilotfish_shards_missing", GAUGE, "Other shards of which no replica serves.",
        |app| Some(app.shards.as_ref()?.missing().count() as f64)),
    ("pilotfish_shard_searches_total", COUNTER, "Searches of this node's shard that it answered for peers.",
        |app| Some(app.shards.as_ref()?.parts_answered.load(Relaxed) as f64)),
    ("pilotfish_shard_hedges_total", COUNTER, "Calls that also went to another replica, because the first was slow.",
        |app| Some(app.shards.as_ref()?.hedges.load(Relaxed) as f64)),
    ("process_resident_memory_bytes", GAUGE, "The process's resident memory.",
        |_| resident_bytes()),
];

#[rustfmt::skip]
const OF_INDEX: &[Series<IndexStatus>] = &[
    ("index_size", GAUGE, "Rows in the index.",
        |index| Some(index.count as f64)),
    ("pilotfish_index_serving", GAUGE, "1 once the index answers searches.",
        |index| flag(index.state == IndexState::Serving)),
    ("pilotfish_index_refused", GAUGE, "1 if its definition cannot be served.",
        |index| flag(index.state == IndexState::Refused)),
    ("pilotfish_index_behind", GAUGE, "1 while it serves, but is known to differ from its table.",
        |index| flag(index.behind)),
    ("pilotfish_index_problem", GAUGE, "1 while `pilotfish status` shows a problem for it.",
        |index| flag(index.problem.is_some())),
    ("pilotfish_index_build_progress_ratio", GAUGE, "The share of the table that is scanned.",
        |index| Some(index.build_progress / 100.0)),
    ("pilotfish_index_lag_seconds", GAUGE, "The time since its log was last read to the end, or that a change has waited to be applied.",
        |index| index.lag.map(|lag| lag.as_secs_f64())),
    ("pilotfish_index_memory_bytes", GAUGE, "The memory that it takes.",
        |index| Some(index.memory_bytes as f64)),
    ("pilotfish_index_recall_ratio", GAUGE, "The share of true neighbours found by a sample of real searches.",
        |index| Some(index.recall?.mean)),
    ("pilotfish_index_recall_margin_ratio", GAUGE, "Half the width of that share's 95% confidence interval.",
        |index| index.recall?.margin()),
    ("pilotfish_index_recall_samples", GAUGE, "How many searches that share is the mean of.",
        |index| Some(index.recall.map_or(0, |recall| recall.samples) as f64)),
    ("pilotfish_index_search_beam", GAUGE, "The beam of searches that name none.",
        |index| index.search_beam.map(|beam| beam as f64)),
    ("pilotfish_index_target_recall_ratio", GAUGE, "The recall that it chooses that beam for.",
        |index| index.target_recall),
    ("pilotfish_index_rejected_rows", GAUGE, "Rows whose vectors cannot be indexed.",
        |index| Some(index.rejected as f64)),
    ("pilotfish_index_remembered_rows", GAUGE, "Rows and tombstones remembered.",
        |index| Some(index.remembered as f64)),
    ("pilotfish_index_malformed_log_rows_total", COUNTER, "Rows of its table's log that were skipped.",
        |index| Some(index.malformed_log_rows as f64)),
    ("pilotfish_index_reconciled_rows_total", COUNTER, "Rows that reconciliation found to differ, and mended.",
        |index| Some(index.reconciled as f64)),
    ("pilotfish_index_searches_skipping_keys_total", COUNTER, "Searches that passed over a row whose key has no JSON form.",
        |index| Some(index.searches_skipping_keys as f64)),
    ("pilotfish_index_restarts_total", COUNTER, "Times that it failed and was started again.",
        |index| Some(index.restarts as f64)),
];

#[rustfmt::skip]
const OF_READER: &[Series<ReaderStatus>] = &[
    ("cdc_reader_up", GAUGE, "1 if the reader's last read of the log succeeded.",
        |reader| flag(reader.up)),
    ("cdc_last_processed_timestamp_seconds", GAUGE, "The Unix time up to which it has read.",
        |reader| reader.read_until.map(|time| time.0 as f64 / 1e6)),
    ("cdc_handler_errors_total", COUNTER, "Its reads that failed.",
        |reader| Some(reader.errors as f64)),
    ("cdc_reader_restarts_total", COUNTER, "Times that it went on after failing.",
        |reader| Some(reader.restarts as f64)),
];

/// Metrics for Prometheus
#[utoipa::path(get, path = "/metrics", tag = "service", responses(
    (status = 200, description = "In the text format, version 0.0.4", body = String),
))]
pub(super) async fn metrics(State(app): State<Arc<App>>) -> Result<impl IntoResponse, ApiError> {
    let text = (collect(&app).encode())
        .map_err(|cause| ApiError::Failed(format!("the metrics cannot be written: {cause}")))?;
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text))
}

fn collect(app: &App) -> Exposition {
    let mut out = Exposition::default();
    add_table(&mut out, OF_SERVICE, &[(vec![], app)]);
    out.family("pilotfish_build_info", GAUGE, "Always 1; the labels say what is running.")
        .sample(&[("version", VERSION), ("engine", &app.backend)], 1.0);
    let mut refused = out.family(
        "pilotfish_refused_requests_total",
        COUNTER,
        "Requests refused, by HTTP status.",
    );
    for (status, count) in app.metrics.refusals() {
        refused.sample(&[("status", status.as_str())], count as f64);
    }
    add_indexes(&mut out, app, &app.directory.indexes());
    out
}

fn add_indexes(out: &mut Exposition, app: &App, handles: &[Arc<IndexHandle>]) {
    let statuses: Vec<_> = handles.iter().map(|handle| handle.status()).collect();
    let indexes: Vec<_> = handles.iter().map(|handle| labels(handle)).zip(&statuses).collect();
    add_table(out, OF_INDEX, &indexes);

    let mut latencies =
        out.family("request_latency_seconds", HISTOGRAM, "From a search's arrival to its answer.");
    for handle in handles {
        let latency = app.metrics.latency(handle);
        latencies.histogram(&labels(handle), &LATENCY_BOUNDS, &latency.counts, latency.seconds);
    }
    let mut lags =
        out.family("indexing_lag_seconds", HISTOGRAM, "From a write's timestamp to its merging.");
    for (labels, IndexStatus { indexing_lag: lag, .. }) in &indexes {
        lags.histogram(labels, &Distribution::BOUNDS, &lag.counts, lag.sum);
    }
    let mut modified = out.family("index_modified", COUNTER, "Rows added, changed and removed.");
    let mut readers = Vec::new();
    for (labels, index) in &indexes {
        let with = |label| [labels.as_slice(), &[label]].concat();
        modified.sample(&with(("operation", "insert")), index.inserts as f64);
        modified.sample(&with(("operation", "update")), index.updates as f64);
        modified.sample(&with(("operation", "remove")), index.removes as f64);
        // A refused index has no readers, and should not raise an alarm that they are down.
        if index.state != IndexState::Refused {
            readers.push((with(("reader", "fine")), &index.fine));
            readers.push((with(("reader", "wide")), &index.wide));
        }
    }
    add_table(out, OF_READER, &readers);
}

/// Adds a family for each line of the table, with a sample for each subject that has a value.
fn add_table<T>(out: &mut Exposition, table: &[Series<T>], subjects: &[(Vec<(&str, &str)>, &T)]) {
    for &(name, kind, help, value) in table {
        let mut family = out.family(name, kind, help);
        for (labels, subject) in subjects {
            value(subject).into_iter().for_each(|value| family.sample(labels, value));
        }
    }
}

fn labels(index: &IndexHandle) -> Vec<(&str, &str)> {
    vec![("keyspace", &index.name().keyspace), ("index_name", &index.name().index)]
}

fn flag(set: bool) -> Option<f64> {
    Some(f64::from(set))
}

/// Only Linux tells.
fn resident_bytes() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kilobytes =
        status.lines().find_map(|line| line.strip_prefix("VmRSS:")?.strip_suffix("kB"))?;
    Some(kilobytes.trim().parse::<f64>().ok()? * 1024.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A scrape shows only the metrics that have a value, so this reads the tables.
    #[test]
    fn every_metric_in_the_tables_is_documented() {
        let manual = include_str!("../../../docs/http-api.md");
        let names = (OF_SERVICE.iter().map(|series| series.0))
            .chain(OF_INDEX.iter().map(|series| series.0))
            .chain(OF_READER.iter().map(|series| series.0));
        for name in names {
            assert!(manual.contains(&format!("`{name}`")), "{name}");
        }
    }
}
