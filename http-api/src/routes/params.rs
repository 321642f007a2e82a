//! The parameters that routes take from a request's path and query.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Path, Query};
use axum::http::request::Parts;
use pilotfish_model::{IndexDefinition, IndexName, excerpt};
use serde::Deserialize;
use utoipa::IntoParams;

use crate::app::App;
use crate::error::ApiError;
use crate::shards::SearchCall;
use crate::wire::report::version;
use crate::wire::statistics;

/// The index that a path names.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Path)]
pub(super) struct IndexPath {
    /// The keyspace's name as stored: case-sensitive and unquoted.
    keyspace: String,
    /// The index's name as stored: case-sensitive and unquoted.
    index: String,
}

impl From<IndexPath> for IndexName {
    fn from(IndexPath { keyspace, index }: IndexPath) -> Self {
        Self { keyspace, index }
    }
}

impl<S: Send + Sync> FromRequestParts<S> for IndexPath {
    type Rejection = <Path<Self> as FromRequestParts<S>>::Rejection;

    async fn from_request_parts(head: &mut Parts, state: &S) -> Result<Self, Self::Rejection> {
        Ok(Path::from_request_parts(head, state).await?.0)
    }
}

/// The row that a query names.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct KeyQuery {
    /// The value of a one-column primary key, or a JSON array with one for each key column.
    pub(super) key: String,
}

/// What the calling peer takes this node to hold. It is checked on every call, since an address
/// can pass to another node at any time.
#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct ShardQuery {
    /// The shard that the caller wants, as `I/N`.
    shard: String,
    /// The index's version, as `/api/v1/shard` gives it.
    version: String,
    /// Makes a search fresh, whatever its body says.
    #[serde(default)]
    fresh: bool,
    /// Marks a search as an operator's: it is never fresh, and does not count towards live recall.
    #[serde(default)]
    inspect: bool,
    /// Has a search pass over the rows whose keys cannot be written as JSON.
    #[serde(default)]
    json_keys: bool,
    /// Which of a hybrid request's searches to run, from 0.
    leg: Option<usize>,
    /// The statistics of all the shards, for a keyword search to be scored by.
    statistics: Option<String>,
}

impl FromRequestParts<Arc<App>> for ShardQuery {
    type Rejection = ApiError;

    async fn from_request_parts(head: &mut Parts, app: &Arc<App>) -> Result<Self, ApiError> {
        let Query(part) = Query::<Self>::try_from_uri(&head.uri).or(Err(ApiError::NoShard))?;
        let held = app.directory.shard();
        if part.shard.parse() == Ok(held) {
            Ok(part)
        } else {
            Err(ApiError::OtherShard { held, wanted: excerpt(&part.shard) })
        }
    }
}

impl ShardQuery {
    /// What the peer adds to the body of a search.
    pub(super) fn call(&self) -> Result<SearchCall, ApiError> {
        let Self { fresh, inspect, json_keys, leg, .. } = *self;
        let read = |text: &String| statistics::read(text.as_bytes()).ok_or(ApiError::NoShard);
        let statistics = self.statistics.as_ref().map(read).transpose()?;
        Ok(SearchCall { fresh, inspect, json_keys, leg, statistics })
    }

    /// Fails unless this node has the version of the index that the caller wants.
    pub(super) fn check(&self, index: &IndexDefinition) -> Result<(), ApiError> {
        let is_same = self.version == version(index);
        is_same.then_some(()).ok_or_else(|| ApiError::OtherVersion(index.name.clone()))
    }
}
