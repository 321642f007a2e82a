//! A search across shards: the node that takes it, and the peers that each answer a part.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use axum::body::Bytes;
use axum::extract::State;
use futures::future::{try_join, try_join_all};
use pilotfish_actors::{IndexHandle, Serving, Unavailable};
use pilotfish_model::{Filter, IndexDefinition, IndexName};
use pilotfish_store::{Hit, Searcher, route};

use super::request::AnnRequest;
use super::{Purpose, Search};
use crate::access::Client;
use crate::refusal::Refusal;
use crate::routes::{App, Misdirected, Named, Part};
use crate::shards::{Call, Question, Shards, hits};
use crate::wire;

/// Merging and writing this many rows takes about a millisecond, so it counts as long work.
const LONG_MERGE: usize = 5000;

/// Asks every shard that may hold a match for its nearest rows, and keeps the nearest of those.
pub(super) async fn find<T: Send + 'static>(
    app: &App,
    shards: &Shards,
    name: &IndexName,
    search: Search,
    body: Bytes,
    finish: impl FnOnce(&IndexDefinition, Vec<Hit>) -> Result<T, Refusal> + Send + 'static,
) -> Result<(Arc<IndexHandle>, T), Refusal> {
    let request = search.request.search();
    let (handle, index, searcher) = choose(app, shards, name, request.filter)?;
    let (limit, fresh) = (request.limit, search.is_fresh(&handle));
    let is_long = searcher.as_ref().map_or(request.exact, |it| it.is_long(&request));
    let is_quick = !fresh && !is_long;

    let (mut owners, own_shard) = (shards.owners(&index, request.filter), app.directory.shard());
    let searcher = searcher.filter(|_| owners.remove(&own_shard));
    let call = Call::Search { body, purpose: search.purpose, fresh, is_quick };
    let question = Question::new(&index, call);
    let theirs = try_join_all(owners.iter().map(|&shard| shards.ask(shard, &question)));
    let own = async {
        let Some(searcher) = searcher else { return Ok((Vec::new(), None)) };
        // Rows that are behind their table are only a reserve for those of a twin that is not.
        if shards.twin_serves(&index)
            && handle.status().behind
            && let Ok(twins) = shards.ask(own_shard, &question).await
        {
            return Ok((Vec::new(), Some(twins)));
        }
        if !owners.is_empty() {
            // Lets the calls go out before this thread is taken up with searching.
            tokio::task::yield_now().await;
        }
        search.run(app, &handle, searcher, |_, hits| Ok((hits, None))).await
    };
    let (mut theirs, (own, twins)) = try_join(theirs, own).await?;
    theirs.extend(twins);

    let long = limit.saturating_mul(theirs.len() + 1) > LONG_MERGE;
    let merge = move || finish(&index, hits::merge(&index, own, &theirs, limit)?);
    let found = app.scheduler.run(long, merge).await??;
    Ok((handle, found))
}

type Choice = (Arc<IndexHandle>, Arc<IndexDefinition>, Option<Arc<Searcher>>);

/// The index that answers, and this node's part of it. There is no part if that is unbuilt while a
/// twin's is not: the twin is then asked, like any other shard.
fn choose(
    app: &App,
    shards: &Shards,
    name: &IndexName,
    filter: &Filter,
) -> Result<Choice, Refusal> {
    // An index takes over from another on its column only when every shard has built it.
    let routed = (app.directory)
        .route_among(name, filter, |index| shards.others_serve(index))
        .or_else(|_| app.directory.route(name, filter));
    match routed {
        Ok(Serving { handle, searcher }) => {
            Ok((handle, searcher.definition().clone(), Some(searcher)))
        }
        Err(building @ Unavailable::Building { .. }) => {
            let handle = app.directory.index(name)?;
            let index = handle.definition().ok().filter(|index| shards.twin_serves(index));
            let index = index.ok_or(building)?.clone();
            route(&[&index], filter).map_err(Unavailable::from)?;
            Ok((handle, index, None))
        }
        Err(why) => Err(why.into()),
    }
}

/// Search this node's shard alone
#[utoipa::path(
    post,
    path = "/api/v1/shard/indexes/{keyspace}/{index}/ann",
    tag = "peers",
    params(Named, Part),
    request_body = AnnRequest,
    responses(
        (status = 200, description = "Distances and packed keys", content_type = "application/octet-stream"),
        (status = 403, description = "In clear text beside TLS, or from a foreign web page", body = String),
        (status = 404, description = "There is no such index", body = String),
        (status = 429, description = "Too many searches are waiting", body = String),
        (status = 503, description = "Not just now", body = wire::Unavailable),
        Misdirected,
    )
)]
pub(crate) async fn shard_ann(
    _: Client,
    State(app): State<Arc<App>>,
    named: Named,
    part: Part,
    body: Bytes,
) -> Result<Vec<u8>, Refusal> {
    let _place = app.scheduler.admit_part().await?;
    let Serving { handle, searcher } = app.directory.serving(&named.into())?;
    part.check(searcher.definition())?;
    let purpose = if part.inspect { Purpose::Inspection } else { Purpose::Query };
    let mut search = Search::read(&app, &body, purpose).await?;
    search.request.fresh |= part.fresh;
    let answer = search.run(&app, &handle, searcher, |_, hits| Ok(hits::write(&hits))).await?;
    if let Some(shards) = &app.shards {
        shards.parts_answered.fetch_add(1, Relaxed);
    }
    Ok(answer)
}
