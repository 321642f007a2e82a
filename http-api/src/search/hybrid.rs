//! Several searches of one table, fused by their ranks.

use std::sync::Arc;

use futures::future::try_join_all;
use pilotfish_actors::IndexHandle;
use pilotfish_model::IndexName;
use pilotfish_store::fuse;

use super::local::Search;
use super::{Finish, find_one};
use crate::app::App;
use crate::error::ApiError;
use crate::wire::found::Found;
use crate::wire::request::Body;

/// Fusing and writing this many rows takes about a millisecond, so it counts as long work.
const LONG_FUSION: usize = 4000;

/// Each search is made whole, across shards too, before any is fused: ranks do not add up by shard.
pub(super) async fn find<T: Send + 'static>(
    app: &App,
    name: &IndexName,
    search: Search,
    body: &Body,
    finish: impl Finish<T>,
) -> Result<(Arc<IndexHandle>, T), ApiError> {
    let others =
        search.body.fuse.iter().map(|it| IndexName { index: it.index.clone(), ..name.clone() });
    let names: Vec<_> = [name.clone()].into_iter().chain(others).collect();
    let first = app.directory.index(name)?;
    for other in &names[1..] {
        if app.directory.index(other)?.table() != first.table() {
            return Err(ApiError::OtherTable(other.clone(), first.table().clone()));
        }
    }
    let json = app.shards.as_ref().map(|_| body.to_json(&search.body));
    let legs = names
        .iter()
        .enumerate()
        .map(async |(at, name)| find_one(app, name, search.leg(at)?, json.clone(), Ok).await);
    let (mut handles, found): (Vec<_>, Vec<Found>) = try_join_all(legs).await?.into_iter().unzip();

    let is_long = found.iter().map(|it| it.hits.len()).sum::<usize>() > LONG_FUSION;
    let conclude = move || {
        let index = found[0].index.clone();
        let mut hits = fuse(found.into_iter().map(|it| it.hits), &index.key_columns);
        search.body.selection().apply(&index, |distance| -distance, &mut hits);
        finish(Found::new(index, hits, &search.body))
    };
    Ok((handles.swap_remove(0), app.scheduler.run(is_long, conclude).await??))
}
