//! A search, from its body to its rows. It crosses no mailbox, and usually no thread.

mod local;
mod sharded;

use std::sync::Arc;

use bytes::Bytes;
use pilotfish_actors::{IndexHandle, Serving, Unavailable};
use pilotfish_model::{IndexDefinition, IndexName};
use pilotfish_store::{Hit, route};

pub(crate) use self::local::Purpose;
use self::local::Search;
use crate::app::App;
use crate::error::ApiError;
use crate::wire::hits;
use crate::wire::request::Body;

/// Searches the whole index. `finish` gets the rows on the thread that found them.
pub(crate) async fn find<T: Send + 'static>(
    app: &App,
    name: &IndexName,
    body: Body,
    purpose: Purpose,
    finish: impl FnOnce(&IndexDefinition, Vec<Hit>) -> Result<T, ApiError> + Send + 'static,
) -> Result<(Arc<IndexHandle>, T), ApiError> {
    let search = Search::read(app, &body, purpose).await?;
    if let Some(shards) = &app.shards {
        let body = body.into_json(&search.body);
        // Boxed, or every search of a node without shards would carry the state of calls to peers.
        return Box::pin(sharded::find(app, shards, name, search, body, finish)).await;
    }
    let Serving { handle, searcher } =
        app.directory.route_among(name, search.filter(), |it| search.allows(name, it))?;
    let found = search.run(app, &handle, searcher, finish).await?;
    Ok((handle, found))
}

/// Makes a `finish` that writes the rows out, within the memory that answers share.
pub(crate) fn written<W>(
    app: &App,
    write: W,
) -> impl FnOnce(&IndexDefinition, Vec<Hit>) -> Result<Bytes, ApiError> + use<W>
where
    W: FnOnce(&IndexDefinition, &[Hit]) -> Result<Vec<u8>, ApiError>,
{
    let answers = app.scheduler.answers.clone();
    move |index, hits| answers.write(&hits, || write(index, &hits))
}

/// Searches this node's shard for a peer, and returns the rows in their binary form. With `fresh`
/// the search is fresh whatever its body says, and with `json_keys` the peer will write JSON.
pub(crate) async fn find_part(
    app: &App,
    Serving { handle, searcher }: Serving,
    body: Bytes,
    purpose: Purpose,
    json_keys: bool,
    fresh: bool,
) -> Result<Bytes, ApiError> {
    let mut search = Search::read(app, &Body::Json(body), purpose).await?;
    search.needs_json_keys = json_keys;
    search.body.fresh |= fresh;
    route(&[searcher.definition()], search.filter()).map_err(Unavailable::from)?;
    search.run(app, &handle, searcher, written(app, |_, hits| Ok(hits::write(hits)))).await
}
