//! The routes that peers call. Each answers for this node alone, so no call can start another.

use std::sync::Arc;

use axum::Json;
use axum::body::Bytes;
use axum::extract::rejection::QueryRejection;
use axum::extract::{FromRequestParts, Query, State};
use axum::http::request::Parts;
use pilotfish_model::{IndexDefinition, excerpt};
use serde::Deserialize;
use utoipa::{IntoParams, IntoResponses};

use super::indexes::definition;
use super::operator::{self, Row};
use super::{App, Named, overview};
use crate::access::{NotAnOperator, Operator};
use crate::refusal::Refusal;
use crate::shards::{ShardReport, version};
use crate::wire::{Explanation, Overview, Verification, VerifyRequest};

/// What the calling peer takes this node to hold. It is checked on every call, since an address
/// can pass to another node at any time.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(crate) struct Part {
    /// `I/N`.
    shard: String,
    /// The index's version, as `/api/v1/shard` gives it.
    version: String,
    /// Makes a search fresh, whatever its body says.
    #[serde(default)]
    pub(crate) fresh: bool,
    /// Marks a search as an operator's: it is never fresh, and does not count towards live recall.
    #[serde(default)]
    pub(crate) inspect: bool,
}

#[derive(IntoResponses)]
#[expect(dead_code, reason = "it describes to OpenAPI how the peers' routes refuse")]
pub(crate) enum Misdirected {
    /// The request is malformed
    #[response(status = 400)]
    Malformed(String),
    /// This node holds another shard, or another version of the index
    #[response(status = 421)]
    Other(String),
}

impl FromRequestParts<Arc<App>> for Part {
    type Rejection = Refusal;

    async fn from_request_parts(head: &mut Parts, app: &Arc<App>) -> Result<Self, Refusal> {
        let Query(part) = Query::<Self>::try_from_uri(&head.uri).or(Err(Refusal::NoShard))?;
        let held = app.directory.shard();
        if part.shard.parse() == Ok(held) {
            Ok(part)
        } else {
            Err(Refusal::OtherShard { held, wanted: excerpt(&part.shard) })
        }
    }
}

impl Part {
    pub(crate) fn check(&self, index: &IndexDefinition) -> Result<(), Refusal> {
        let is_same = self.version == version(index);
        is_same.then_some(()).ok_or_else(|| Refusal::OtherVersion(index.name.clone()))
    }
}

/// Which shard this node holds, and how far it has built it
#[utoipa::path(get, path = "/api/v1/shard", tag = "peers", responses(
    (status = 200, description = "As of now", body = ShardReport),
))]
pub(super) async fn shard(State(app): State<Arc<App>>) -> Json<ShardReport> {
    Json(ShardReport::of(&app.directory, &app.id))
}

/// The overview of this node alone
#[utoipa::path(get, path = "/api/v1/shard/overview", tag = "peers", security((), ("token" = [])), responses(
    (status = 200, description = "As of now", body = Overview),
    NotAnOperator,
))]
pub(super) async fn shard_overview(_: Operator, State(app): State<Arc<App>>) -> Json<Overview> {
    Json(overview::of_this_node(&app))
}

/// Compare this node's shard with its part of the table
#[utoipa::path(
    post,
    path = "/api/v1/shard/indexes/{keyspace}/{index}/verify",
    tag = "peers",
    security((), ("token" = [])),
    params(Named, Part),
    request_body = Option<VerifyRequest>,
    responses((status = 200, description = "What differs", body = Verification), NotAnOperator, operator::Refused, Misdirected)
)]
pub(super) async fn shard_verify(
    _: Operator,
    State(app): State<Arc<App>>,
    named: Named,
    part: Part,
    body: Bytes,
) -> Result<Json<Verification>, Refusal> {
    let index = app.directory.index(&named.into())?;
    part.check(definition(&index)?)?;
    Ok(Json(operator::verify_here(&index, operator::wants_repair(&body)?).await?))
}

/// Say why a row of this node's shard is or is not found
#[utoipa::path(
    get,
    path = "/api/v1/shard/indexes/{keyspace}/{index}/explain",
    tag = "peers",
    security((), ("token" = [])),
    params(Named, Part, Row),
    responses((status = 200, description = "Why", body = Explanation), NotAnOperator, operator::Refused, Misdirected)
)]
pub(super) async fn shard_explain(
    _: Operator,
    State(app): State<Arc<App>>,
    named: Named,
    part: Part,
    row: Result<Query<Row>, QueryRejection>,
) -> Result<Json<Explanation>, Refusal> {
    let Query(Row { key }) = row.or(Err(Refusal::NoKey))?;
    let _place = app.scheduler.admit_part().await?;
    let index = app.directory.index(&named.into())?;
    let definition = definition(&index)?;
    part.check(definition)?;
    Ok(Json(operator::explain_here(&index, definition.key_from_text(&key)?).await?))
}
