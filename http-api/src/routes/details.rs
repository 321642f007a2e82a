//! One index's definition and last minutes, for the status page.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use pilotfish_model::{Column, ColumnKind, CreateIndex, Field, Folding, IndexDefinition, Part};
use serde_json::json;

use super::access::Operator;
use super::errors::{NotAnOperator, OperatorErrors};
use super::indexes::definition;
use super::params::IndexPath;
use crate::app::App;
use crate::error::ApiError;
use crate::metrics::history::{READINGS, STEP};
use crate::wire::{Details, FilterField, IndexColumn};

/// An index's columns, filters, options and CQL, and its last five minutes
#[utoipa::path(
    get,
    path = "/api/v1/indexes/{keyspace}/{index}/details",
    tag = "operators",
    security((), ("token" = [])),
    params(IndexPath),
    responses((status = 200, description = "As of now", body = Details), NotAnOperator, OperatorErrors)
)]
pub(super) async fn details(
    _: Operator,
    State(app): State<Arc<App>>,
    path: IndexPath,
) -> Result<Json<Details>, ApiError> {
    let handle = app.directory.index(&path.into())?;
    // A searcher's definition also has the fields that are adopted from SAI indexes.
    let searcher = handle.searcher();
    let index = searcher.as_ref().map_or_else(|| definition(&handle), |it| Ok(it.definition()))?;
    let typed = handle.declared().typed();
    let shaping = index.options_as_cql().into_iter().map(|(name, value)| (name.to_owned(), value));
    let fields = index.key_columns.iter().flat_map(Field::all_of).chain(index.fields());
    let target = index.target();
    Ok(Json(Details {
        cql: CreateIndex { options: typed.clone(), ..CreateIndex::like(index) }.to_string(),
        columns: index.columns().chain([&target]).map(|it| describe(index, it)).collect(),
        filters: fields.map(filter).collect(),
        options: typed.clone().into_iter().chain(shaping).collect(),
        step_seconds: STEP.as_secs_f64(),
        history_length: READINGS,
        history: app.history.of(&handle),
    }))
}

fn describe(index: &IndexDefinition, column: &Column) -> IndexColumn {
    let Column { name, cql_type, kind, is_multi_cell, .. } = column;
    let is_local = index.local_partition.contains(name);
    let role = match kind {
        ColumnKind::Partition => "partition key",
        ColumnKind::Clustering { .. } => "clustering key",
        _ if *name == index.vector_column => "indexed",
        _ if is_local || index.filtering.contains(name) => "filtering",
        _ if index.text.is_some() => "filtering, through another index",
        _ => "filtering, through its SAI index",
    };
    let role = format!("{role}{}", if is_local { "; a graph for each value" } else { "" });
    let frozen = cql_type.to_string();
    let thawed = frozen.strip_prefix("frozen<").and_then(|rest| rest.strip_suffix('>'));
    let declared = thawed.filter(|_| *is_multi_cell).unwrap_or(&frozen);
    IndexColumn { name: name.clone(), r#type: declared.to_owned(), role }
}

fn filter(field: Field) -> FilterField {
    let (column, view) = (&field.column().name, field.view());
    let (part, prefix) = match view.part {
        Part::Whole => ("whole", ""),
        Part::Values => ("values", "a value of "),
        Part::Keys => ("keys", "a key of "),
        Part::Entries => ("entries", "an entry of "),
        Part::Token => ("token", "the token of "),
    };
    let Folding { lowercase, nfc, ascii, ipv6 } = view.folding;
    let folding = json!({"lowercase": lowercase, "nfc": nfc, "ascii": ascii, "ipv6": ipv6});
    let suffix = if view.folding == Folding::default() { "" } else { ", folded" };
    FilterField {
        label: format!("{prefix}{column}{suffix}"),
        lhs: json!({"column": column, "part": part, "folding": folding}),
        r#type: field.term_type().to_string(),
        is_compound: !field.term_type().is_native(),
    }
}
