//! Several searches of one table, fused by their ranks.

use std::sync::Arc;

use futures::future::try_join_all;
use pilotfish_actors::IndexHandle;
use pilotfish_model::IndexName;
use pilotfish_store::{Cursor, Hit, Selection, fuse};

use super::local::Search;
use super::{Finish, find_one};
use crate::app::App;
use crate::error::ApiError;
use crate::wire::found::Found;
use crate::wire::request::Body;

/// Fusing and writing this many rows takes about a millisecond, so it counts as long work.
const LONG_FUSION: usize = 4000;

/// Writes that move a row by a few ranks change its fused score by less than this share of it.
const SHIFT: f32 = 0.1;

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
        let selection = search.body.selection();
        let after = selection.after.map(|cursor| follow(cursor, &hits));
        Selection { after: after.as_ref(), ..selection }.apply(
            &index,
            |distance| -distance,
            &mut hits,
        );
        finish(Found::new(index, hits, &search.body, None))
    };
    Ok((handles.swap_remove(0), app.scheduler.run(is_long, conclude).await??))
}

/// A write moves all the rows that rank below it, so the cursor moves with its own row. One that has
/// moved far was itself rewritten, and is not followed.
fn follow(cursor: &Cursor, hits: &[Hit]) -> Cursor {
    let now = hits.iter().find(|hit| hit.key == cursor.key).map(|hit| -hit.distance);
    let near = now.filter(|now| (now - cursor.score).abs() <= SHIFT * cursor.score);
    Cursor { score: near.unwrap_or(cursor.score), ..cursor.clone() }
}
