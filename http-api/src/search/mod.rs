//! A search, from its body to its rows. It crosses no mailbox, and usually no thread.

mod hybrid;
mod local;
mod sharded;
mod words;

use std::sync::Arc;

use bytes::Bytes;
use pilotfish_actors::{IndexHandle, Serving, Unavailable};
use pilotfish_model::IndexName;
use pilotfish_store::{Statistics, route};

pub(crate) use self::local::Purpose;
use self::local::Search;
use crate::app::App;
use crate::error::ApiError;
use crate::shards::SearchCall;
use crate::wire::found::Found;
use crate::wire::hits;
use crate::wire::request::{Body, Route};

/// What is done with a search's rows, on the thread that found them.
pub(crate) trait Finish<T>: FnOnce(Found) -> Result<T, ApiError> + Send + 'static {}

impl<T, F: FnOnce(Found) -> Result<T, ApiError> + Send + 'static> Finish<T> for F {}

/// Searches the whole index.
pub(crate) async fn find<T: Send + 'static>(
    app: &App,
    name: &IndexName,
    body: Body,
    purpose: Purpose,
    finish: impl Finish<T>,
) -> Result<(Arc<IndexHandle>, T), ApiError> {
    let search = Search::read(app, &body, purpose).await?;
    if !search.body.fuse.is_empty() {
        return Box::pin(hybrid::find(app, name, search, &body, finish)).await;
    }
    let json = app.shards.as_ref().map(|_| body.to_json(&search.body));
    find_one(app, name, search, json, finish).await
}

/// Makes one ranking. `json` is the body for peers, if there are shards.
async fn find_one<T: Send + 'static>(
    app: &App,
    name: &IndexName,
    search: Search,
    json: Option<Bytes>,
    finish: impl Finish<T>,
) -> Result<(Arc<IndexHandle>, T), ApiError> {
    if let Some((shards, json)) = app.shards.as_ref().zip(json) {
        // Boxed, or every search of a node without shards would carry the state of calls to peers.
        return Box::pin(sharded::find(app, shards, name, search, json, finish)).await;
    }
    let serving = app.directory.route_among(name, search.filter(), |it| search.allows(name, it))?;
    Ok((serving.handle.clone(), search.run(app, serving, finish).await?))
}

/// Makes a `finish` that writes the rows out, within the memory that answers share.
pub(crate) fn written<W>(app: &App, write: W) -> impl Finish<Bytes> + use<W>
where
    W: FnOnce(&Found) -> Result<Vec<u8>, ApiError> + Send + 'static,
{
    let answers = app.scheduler.answers.clone();
    move |found: Found| answers.write(&found.hits, || write(&found))
}

/// Searches this node's shard for a peer, and returns the rows in their binary form.
pub(crate) async fn find_part(
    app: &App,
    serving: Serving,
    body: Bytes,
    call: SearchCall,
) -> Result<Bytes, ApiError> {
    let search = read_part(app, body, call).await?;
    route(&[serving.searcher.definition()], search.filter()).map_err(Unavailable::from)?;
    search.run(app, serving, written(app, |found| Ok(hits::write(&found.hits)))).await
}

/// What this node's shard adds to the statistics of a peer's keyword search.
pub(crate) async fn count_part(
    app: &App,
    serving: Serving,
    body: Bytes,
    call: SearchCall,
) -> Result<Statistics, ApiError> {
    read_part(app, body, call).await?.count(serving).await
}

async fn read_part(app: &App, body: Bytes, call: SearchCall) -> Result<Search, ApiError> {
    let purpose = if call.inspect { Purpose::Inspection } else { Purpose::Query };
    let mut search = Search::read(app, &Body::Json(Route::Shard, body), purpose).await?;
    if let Some(at) = call.leg {
        search = search.leg(at)?;
    }
    (search.needs_json_keys, search.statistics) = (call.json_keys, call.statistics);
    search.body.fresh |= call.fresh;
    Ok(search)
}
