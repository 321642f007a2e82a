//! All that `pilotfish status` and the status page show, in one answer.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use pilotfish_actors::IndexHandle;

use super::access::Operator;
use super::errors::NotAnOperator;
use crate::app::{App, VERSION};
use crate::metrics::LATENCY_BOUNDS;
use crate::wire::{IndexOverview, Overview, RejectedRow};

/// The state and health of the service and of every index
#[utoipa::path(get, path = "/api/v1/overview", tag = "operators", security((), ("token" = [])), responses(
    (status = 200, description = "As of now", body = Overview),
    NotAnOperator,
))]
pub(super) async fn overview(_: Operator, State(app): State<Arc<App>>) -> Json<Overview> {
    let own = of_this_node(&app);
    Json(match &app.shards {
        Some(shards) => Overview { status: app.status().into(), ..shards.overview(own).await },
        None => own,
    })
}

pub(super) fn of_this_node(app: &App) -> Overview {
    Overview {
        version: VERSION.to_owned(),
        engine: app.backend.clone(),
        status: app.directory.node_status().into(),
        problem: app.directory.problem(),
        latency_bounds: LATENCY_BOUNDS.to_vec(),
        indexes: app.directory.indexes().iter().map(|index| describe(app, index)).collect(),
        nodes: Vec::new(),
    }
}

fn describe(app: &App, index: &Arc<IndexHandle>) -> IndexOverview {
    let (status, definition) = (index.status(), index.definition().ok());
    let key_columns = definition.iter().flat_map(|definition| &definition.key_columns);
    let searcher = index.searcher();
    let filter_columns = searcher.iter().flat_map(|it| &it.definition().value_columns);
    let latency_counts = app.metrics.latency(index).counts;
    let rejected = status.rejected_sample.into_iter();
    IndexOverview {
        keyspace: index.name().keyspace.clone(),
        index: index.name().index.clone(),
        table: index.table().table.clone(),
        key_columns: key_columns.map(|column| column.name.clone()).collect(),
        filter_columns: filter_columns.map(|column| column.name.clone()).collect(),
        options: definition.map(|definition| (&**definition).into()),
        status: status.state.into(),
        problem: status.problem,
        count: status.count,
        build_progress: status.build_progress,
        seconds_left: status.time_left.map(|left| left.as_secs_f64()),
        lag_seconds: status.lag.map(|lag| lag.as_secs_f64()),
        behind: status.behind,
        memory_bytes: status.memory_bytes,
        recall: status.recall.map(|recall| recall.mean),
        recall_margin: status.recall.and_then(|recall| recall.margin()),
        recall_samples: status.recall.map_or(0, |recall| recall.samples),
        search_beam: status.search_beam,
        target_recall: status.target_recall,
        searches: latency_counts.iter().sum(),
        latency_counts: latency_counts.to_vec(),
        rejected: status.rejected,
        rejected_sample: rejected
            .map(|row| RejectedRow { key: row.key, reason: row.reason })
            .collect(),
        restarts: status.restarts,
        reconciled: status.reconciled,
        remembered: status.remembered,
    }
}
