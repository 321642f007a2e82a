//! A search across shards: the node that takes it, and the peers that each answer a part.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use axum::body::Bytes;
use axum::extract::State;
use futures::future::{try_join, try_join_all};
use pilotfish_actors::{IndexHandle, Serving};
use pilotfish_model::{IndexDefinition, IndexName};
use pilotfish_search::Hit;

use super::Search;
use super::request::AnnRequest;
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
    // An index takes over from another on its column only when every shard has built it.
    let Serving { handle, searcher } = (app.directory)
        .route_among(name, request.filter, |index| shards.others_serve(index))
        .or_else(|_| app.directory.route(name, request.filter))?;
    let (index, limit) = (searcher.definition().clone(), request.limit);
    let mut owners = shards.owners(&index, request.filter);
    let is_owner = owners.remove(&app.directory.shard());

    let fresh = search.is_fresh(&handle);
    let is_quick = !fresh && !searcher.is_long(&request);
    let question = Question::new(&index, Call::Search { body, fresh, is_quick });
    let theirs = try_join_all(owners.iter().map(|&shard| shards.ask(shard, &question)));
    let own = async {
        if !is_owner {
            return Ok(Vec::new());
        }
        if !owners.is_empty() {
            // Lets the calls go out before this thread is taken up with searching.
            tokio::task::yield_now().await;
        }
        search.run(app, &handle, searcher, |_, hits| Ok(hits)).await
    };
    let (theirs, own) = try_join(theirs, own).await?;

    let long = limit.saturating_mul(theirs.len() + 1) > LONG_MERGE;
    let merge = move || finish(&index, hits::merge(&index, own, &theirs, limit)?);
    let found = app.scheduler.run(long, merge).await??;
    Ok((handle, found))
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
    let mut search = Search::read(&app, &body).await?;
    search.request.fresh |= part.fresh;
    let answer = search.run(&app, &handle, searcher, |_, hits| Ok(hits::write(&hits))).await?;
    if let Some(shards) = &app.shards {
        shards.parts_answered.fetch_add(1, Relaxed);
    }
    Ok(answer)
}
