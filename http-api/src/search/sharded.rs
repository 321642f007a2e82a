//! A search across shards, on the node that takes it.

use std::sync::Arc;

use bytes::Bytes;
use futures::TryFutureExt;
use futures::future::{ready, try_join, try_join_all};
use pilotfish_actors::{IndexHandle, Serving, Unavailable};
use pilotfish_model::{IndexDefinition, IndexName};
use pilotfish_store::{Hit, Searcher, route, sort_hits};

use super::local::{Purpose, Search};
use crate::app::App;
use crate::error::ApiError;
use crate::shards::{Operation, ShardRequest, Shards};
use crate::wire::hits;

/// Merging and writing this many rows takes about a millisecond, so it counts as long work.
const LONG_MERGE: usize = 5000;

/// Asks every shard that may hold a match for its nearest rows, and keeps the nearest of those.
pub(super) async fn find<T: Send + 'static>(
    app: &App,
    shards: &Shards,
    name: &IndexName,
    mut search: Search,
    body: Bytes,
    finish: impl FnOnce(&IndexDefinition, Vec<Hit>) -> Result<T, ApiError> + Send + 'static,
) -> Result<(Arc<IndexHandle>, T), ApiError> {
    let (handle, index, searcher) = choose(app, shards, name, &search)?;
    let (limit, fresh) = (search.body.limit, search.is_fresh(&handle));
    let is_quick = match &searcher {
        _ if fresh => false,
        Some(searcher) => !search.is_long(&handle, searcher)?,
        None => !search.body.exact,
    };

    let (mut owners, own_shard) = (shards.owners(&index, search.filter()), app.directory.shard());
    let searcher = searcher.filter(|_| owners.remove(&own_shard));
    let (inspect, json_keys) = (search.purpose == Purpose::Inspection, search.needs_json_keys);
    let operation = Operation::Search { body, inspect, fresh, json_keys, is_quick };
    let request = ShardRequest::new(&index, operation);
    let call = |&shard| shards.call(shard, &request).err_into();
    let hold = |answer| ready(app.scheduler.answers.hold(answer));
    let theirs = try_join_all(owners.iter().map(|shard| call(shard).and_then(hold)));
    let own = async {
        let Some(searcher) = searcher else { return Ok((Vec::new(), None)) };
        // Rows that are behind their table are searched only if no replica in step answers.
        if shards.own_replica_serves(&index)
            && handle.status().behind
            && let Ok(from_replica) = shards.call(own_shard, &request).await
        {
            return Ok((Vec::new(), Some(from_replica)));
        }
        if !owners.is_empty() {
            // Lets the calls go out before this thread is taken up with searching.
            tokio::task::yield_now().await;
        }
        search.run(app, &handle, searcher, |_, hits| Ok((hits, None))).await
    };
    let (mut theirs, (own, from_replica)) = try_join(theirs, own).await?;
    theirs.extend(from_replica);

    let long = limit.saturating_mul(theirs.len() + 1) > LONG_MERGE;
    let conclude = move || finish(&index, merge(&index, own, &theirs, limit)?);
    let found = app.scheduler.run(long, conclude).await??;
    Ok((handle, found))
}

type Choice = (Arc<IndexHandle>, Arc<IndexDefinition>, Option<Arc<Searcher>>);

/// The index that answers, and this node's part of it. There is no part while this node has not
/// built it and a replica has: the replica is then called, like any other shard.
fn choose(
    app: &App,
    shards: &Shards,
    name: &IndexName,
    search: &Search,
) -> Result<Choice, ApiError> {
    let (filter, is_allowed) = (search.filter(), |index: &_| search.allows(name, index));
    // An index takes over from another on its column only when every shard has built it.
    let routed = (app.directory)
        .route_among(name, filter, |index| is_allowed(index) && shards.others_serve(index))
        .or_else(|_| app.directory.route_among(name, filter, is_allowed));
    match routed {
        Ok(Serving { handle, searcher }) => {
            Ok((handle, searcher.definition().clone(), Some(searcher)))
        }
        Err(building @ Unavailable::Building { .. }) => {
            let handle = app.directory.index(name)?;
            let index = handle.definition().ok().filter(|index| shards.own_replica_serves(index));
            let index = index.ok_or(building)?.clone();
            route(&[&index], filter).map_err(Unavailable::from)?;
            Ok((handle, index, None))
        }
        Err(why) => Err(why.into()),
    }
}

/// The nearest of this node's hits and of those in the peers' answers. Shards share no row, so none
/// comes twice. Ties go by key, as on one node.
fn merge(
    index: &IndexDefinition,
    mut hits: Vec<Hit>,
    answers: &[Bytes],
    limit: usize,
) -> Result<Vec<Hit>, ApiError> {
    for answer in answers {
        hits::read(answer, index.key_columns.len(), &mut hits).ok_or_else(|| {
            ApiError::Failed("a peer's results are malformed; check what --peers names".into())
        })?;
    }
    sort_hits(&mut hits, &index.key_columns);
    hits.truncate(limit);
    Ok(hits)
}
