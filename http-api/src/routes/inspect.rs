//! An operator's searches. They neither wait for the log nor count towards live recall.

use std::sync::Arc;
use std::time::Instant;

use axum::Json;
use axum::body::Bytes;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, State};
use pilotfish_actors::IndexHandle;
use pilotfish_model::{IndexDefinition, PrimaryKey};
use pilotfish_store::{Hit, Request, SearchError, TextRequest};
use serde::Serialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::access::Operator;
use super::errors::{NotAnOperator, OperatorErrors};
use super::indexes::definition;
use super::operator::{explain_anywhere, look_up};
use super::params::{IndexPath, KeyQuery};
use crate::app::App;
use crate::error::ApiError;
use crate::search::{self, Purpose};
use crate::wire::found::Found;
use crate::wire::request::{BadRequest, Body, Route};
use crate::wire::{InspectRequest, Inspection, SimilarRow};

const ROWS: usize = 10;

/// Find the ten rows nearest to a row
///
/// A local index must be partitioned by key columns, and is searched within the row's partition.
#[utoipa::path(
    get,
    path = "/api/v1/indexes/{keyspace}/{index}/similar",
    tag = "operators",
    security((), ("token" = [])),
    params(IndexPath, KeyQuery),
    responses((status = 200, description = "Nearest first", body = Vec<SimilarRow>), NotAnOperator, OperatorErrors)
)]
pub(super) async fn similar(
    _: Operator,
    State(app): State<Arc<App>>,
    path: IndexPath,
    row: Result<Query<KeyQuery>, QueryRejection>,
) -> Result<Json<Vec<SimilarRow>>, ApiError> {
    let (_permit, index, key) = look_up(&app, path, row).await?;
    let search = Search::near_row(&app, &index, key, Vec::new()).await?;
    Ok(Json(find(&app, &index, search.body()?, search.row).await?))
}

/// Search near a row or a vector with a filter, and say how it went
///
/// Only the named index answers. Unless the filter names a partition of a local index, the row's
/// own is searched.
#[utoipa::path(
    post,
    path = "/api/v1/indexes/{keyspace}/{index}/inspect",
    tag = "operators",
    security((), ("token" = [])),
    params(IndexPath),
    request_body = InspectRequest,
    responses((status = 200, description = "The rows, the plan and the time", body = Inspection), NotAnOperator, OperatorErrors)
)]
pub(super) async fn inspect(
    _: Operator,
    State(app): State<Arc<App>>,
    path: IndexPath,
    body: Bytes,
) -> Result<Json<Inspection>, ApiError> {
    let _permit = app.scheduler.admit().await?;
    let index = app.directory.index(&path.into())?;
    let read = move || serde_json::from_slice(&body).map_err(|error| BadRequest::of(&body, &error));
    let InspectRequest { key, vector, query, restrictions } =
        app.scheduler.run(true, read).await??;
    let search = match (key, vector, query) {
        (Some(key), None, None) => {
            let key = definition(&index)?.key_from_text(&key)?;
            Search::near_row(&app, &index, key, restrictions).await?
        }
        (None, Some(vector), None) => Search::near(vector, restrictions),
        (None, None, query @ Some(_)) => Search { query, ..Search::near(Vec::new(), restrictions) },
        _ => {
            return Err(
                BadRequest::Shape("give either a key or a vector, or a query".to_owned()).into()
            );
        }
    };
    let search = Search { pinned: true, ..search };
    let (body, began) = (search.body()?, Instant::now());
    let rows = find(&app, &index, body.clone(), search.row).await?;
    let seconds = began.elapsed().as_secs_f64();
    let plan = app.scheduler.run(true, move || plan(&index, &body)).await?;
    Ok(Json(Inspection { rows, plan, seconds }))
}

/// The body of a search, as a coordinator would send it.
#[derive(Serialize)]
struct Search {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    vector: Vec<f32>,
    query: Option<String>,
    limit: usize,
    filter: Filter,
    pinned: bool,
    /// The row that the vector is of, which is left out of the answer.
    #[serde(skip)]
    row: Option<PrimaryKey>,
}

#[derive(Serialize)]
struct Filter {
    restrictions: Vec<Box<RawValue>>,
    allow_filtering: bool,
}

impl Search {
    fn near(vector: Vec<f32>, restrictions: Vec<Box<RawValue>>) -> Self {
        let filter = Filter { restrictions, allow_filtering: true };
        Self { vector, query: None, limit: ROWS, filter, pinned: false, row: None }
    }

    async fn near_row(
        app: &App,
        index: &IndexHandle,
        key: PrimaryKey,
        mut restrictions: Vec<Box<RawValue>>,
    ) -> Result<Self, ApiError> {
        if definition(index)?.text.is_some() {
            return Err(SearchError::other_kind(definition(index)?).into());
        }
        // The vector comes from the table, which any shard can read.
        let Some(vector) = index.explain(key.clone()).await?.vector else {
            return Err(ApiError::NotIndexed(explain_anywhere(app, index, &key).await?.detail));
        };
        let partition = partition_of(definition(index)?, &key, &restrictions);
        restrictions.extend(partition);
        Ok(Self { limit: ROWS + 1, row: Some(key), ..Self::near(vector, restrictions) })
    }

    fn body(&self) -> Result<Body, ApiError> {
        let json = serde_json::to_vec(self).map_err(|cause| ApiError::Failed(cause.to_string()))?;
        Ok(Body::Json(if self.query.is_some() { Route::Bm25 } else { Route::Ann }, json.into()))
    }
}

async fn find(
    app: &App,
    index: &IndexHandle,
    body: Body,
    left_out: Option<PrimaryKey>,
) -> Result<Vec<SimilarRow>, ApiError> {
    let describe = move |Found { index, hits, .. }| {
        let describe = |Hit { key, distance }| SimilarRow {
            key: index.key_to_text(&key),
            distance,
            similarity_score: index.score(distance),
        };
        let others = hits.into_iter().filter(|hit| Some(&hit.key) != left_out.as_ref());
        Ok(others.take(ROWS).map(describe).collect())
    };
    Ok(search::find(app, index.name(), body, Purpose::Inspection, describe).await?.1)
}

/// How this node answers a search that is known to be valid.
fn plan(index: &IndexHandle, body: &Body) -> Option<String> {
    let (searcher, body) = (index.searcher()?, body.parse().ok()?);
    let predicate = &body.filter.as_ref()?.bind(searcher.definition()).ok()?;
    if let Some(options) = searcher.definition().text {
        let query = &body.keywords(options).ok()?;
        let request = TextRequest { query, statistics: None, limit: body.limit, predicate };
        return Some(searcher.prepare_text(&request).ok()?.describe());
    }
    let request = Request { predicate, ..Request::new(body.vector(), body.limit) };
    Some(searcher.prepare_with_beam(&request, index.search_beam()).ok()?.describe())
}

/// The equalities that a key gives on those partition columns of a local index that have none.
fn partition_of(
    index: &IndexDefinition,
    key: &PrimaryKey,
    given: &[Box<RawValue>],
) -> Vec<Box<RawValue>> {
    let restrictions = given.iter().flat_map(|it| serde_json::from_str(it.get())).collect();
    let given = pilotfish_model::Filter { restrictions, allow_filtering: true };
    let open = index.key_columns.iter().zip(key.values()).filter(|(column, _)| {
        index.local_partition.contains(&column.name) && !given.has_equality(&column.name)
    });
    let equalities = open.filter_map(|(column, wire)| {
        let mut value = Vec::new();
        column.cql_type.write_json(wire, &mut value).ok()?;
        let (lhs, rhs) = (json!(column.name), String::from_utf8(value).ok()?);
        RawValue::from_string(format!(r#"{{"type":"==","lhs":{lhs},"rhs":{rhs}}}"#)).ok()
    });
    equalities.collect()
}
