//! A search across shards, on the node that takes it.

use std::sync::Arc;

use bytes::Bytes;
use futures::TryFutureExt;
use futures::future::{ready, try_join, try_join_all};
use pilotfish_actors::{IndexHandle, Serving, Unavailable};
use pilotfish_model::{Filter, IndexDefinition, IndexName};
use pilotfish_store::{Hit, SearchError, Searcher, Statistics, route, sort_hits};

use super::Finish;
use super::local::{Purpose, Search};
use crate::app::App;
use crate::error::ApiError;
use crate::shards::{Operation, SearchCall, ShardRequest, Shards};
use crate::wire::found::Found;
use crate::wire::{hits, statistics};

/// Merging and writing this many rows takes about a millisecond, so it counts as long work.
const LONG_MERGE: usize = 5000;

/// Asks every shard that may hold a match for its nearest rows, and keeps the nearest of those.
pub(super) async fn find<T: Send + 'static>(
    app: &App,
    shards: &Shards,
    name: &IndexName,
    mut search: Search,
    body: Bytes,
    finish: impl Finish<T>,
) -> Result<(Arc<IndexHandle>, T), ApiError> {
    let (handle, index, searcher) = choose(app, shards, name, &search)?;
    if index.text.is_some() != search.body.has_keywords() {
        return Err(SearchError::other_kind(&index).into());
    }
    let serving = searcher.map(|searcher| Serving { handle: handle.clone(), searcher });
    let mut call = SearchCall {
        inspect: search.purpose == Purpose::Inspection,
        fresh: search.is_fresh(&handle),
        json_keys: search.needs_json_keys,
        leg: search.leg,
        statistics: None,
    };
    if index.text.is_some() && search.statistics.is_none() {
        let request = ShardRequest::new(
            &index,
            Operation::Statistics { body: body.clone(), call: call.clone() },
        );
        let all = gather_statistics(app, shards, (&index, &request), &search, serving.clone());
        search.statistics = Some(all.await?);
    }
    call.statistics.clone_from(&search.statistics);
    let statistics = search.statistics.clone();
    let is_quick = match &serving {
        _ if call.fresh => false,
        Some(serving) => !search.is_long(serving)?,
        None => !search.body.exact,
    };

    let (mut owners, own_shard) = (shards.owners(&index, search.filter()), app.directory.shard());
    let serving = serving.filter(|_| owners.remove(&own_shard));
    let (wanted, operation) = (search.body.clone(), Operation::Search { body, call, is_quick });
    let request = ShardRequest::new(&index, operation);
    let call = |&shard| shards.call(shard, &request).err_into();
    let hold = |answer| ready(app.scheduler.answers.hold(answer));
    let theirs = try_join_all(owners.iter().map(|shard| call(shard).and_then(hold)));
    let own = async {
        let Some(serving) = serving else { return Ok((Vec::new(), None)) };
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
        search.run(app, serving, |found: Found| Ok((found.hits, None))).await
    };
    let (mut theirs, (own, from_replica)) = try_join(theirs, own).await?;
    theirs.extend(from_replica);

    let is_long = wanted.limit.saturating_mul(theirs.len() + 1) > LONG_MERGE;
    let conclude = move || {
        let mut hits = merge(&index, own, &theirs)?;
        wanted.selection().apply(&index, |distance| index.score(distance), &mut hits);
        finish(Found::new(index, hits, &wanted, statistics))
    };
    Ok((handle, app.scheduler.run(is_long, conclude).await??))
}

/// The statistics of every shard together, whichever of them hold a match. Scores from each shard's
/// own could not be merged.
async fn gather_statistics(
    app: &App,
    shards: &Shards,
    (index, request): (&IndexDefinition, &ShardRequest<'_>),
    search: &Search,
    serving: Option<Serving>,
) -> Result<Statistics, ApiError> {
    let mut others = shards.owners(index, Filter::NONE);
    let serving = serving.filter(|_| others.remove(&app.directory.shard()));
    let own = async {
        let Some(serving) = serving else { return Ok(Statistics::default()) };
        search.count(serving).await
    };
    let theirs = try_join_all(others.iter().map(|&shard| shards.call(shard, request)));
    let (mut all, theirs) = try_join(own, theirs).await?;
    for answer in theirs {
        all.add(&statistics::read(&answer).ok_or_else(malformed)?);
    }
    Ok(all)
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

/// This node's hits and those in the peers' answers, in the order that one node gives. Shards share
/// no row, so none comes twice.
fn merge(
    index: &IndexDefinition,
    mut hits: Vec<Hit>,
    answers: &[Bytes],
) -> Result<Vec<Hit>, ApiError> {
    for answer in answers {
        hits::read(answer, index.key_columns.len(), &mut hits).ok_or_else(malformed)?;
    }
    sort_hits(&mut hits, &index.key_columns);
    Ok(hits)
}

fn malformed() -> ApiError {
    ApiError::Failed("a peer's results are malformed; check what --peers names".into())
}
