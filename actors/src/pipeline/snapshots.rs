//! Going on from a snapshot, and the actor that writes them.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use pilotfish_merge::Rows;
use pilotfish_model::{IndexDefinition, Timestamp};
use pilotfish_store::Engine;
use tokio::task::block_in_place;

use super::{Context, Ending, Pipeline, Stopped, shortage};
use crate::IndexHandle;
use crate::memory::Share;
use crate::snapshot::{self, Folder, Snapshot, Unusable, Wanted};

/// An index that has not changed is saved this seldom, only to move its place in the log.
const UNCHANGED_INTERVAL: Duration = Duration::from_hours(1);

/// The index's snapshot, if it has one that is of use, and the memory set aside for it.
pub(super) fn load(
    context: &Context,
    handle: &IndexHandle,
    index: &Arc<IndexDefinition>,
) -> Option<(Snapshot, Share)> {
    let path = context.folder.as_ref()?.path_of(&index.name);
    let wanted = Wanted {
        index: index.clone(),
        shard: context.config.shard,
        engine: context.config.engine,
        keep_tombstones: handle.settings().horizon(),
        log_start: Timestamp::now() - handle.settings().safe_lag(),
    };
    let read = |file: io::Result<File>| {
        let file = file?;
        // A file is about as large as the index would be if it were all in memory.
        let per_row = |engine| shortage::bytes_per_row(index, engine);
        let rows = file.metadata()?.len() / per_row(Engine::Native).max(per_row(wanted.engine));
        let memory =
            context.budget.reserve(rows * per_row(wanted.engine)).ok_or(Unusable::TooLarge)?;
        Ok((snapshot::read(&wanted, file)?, memory))
    };
    match File::open(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => None,
        file => block_in_place(|| read(file))
            .inspect_err(|why: &Unusable| {
                tracing::warn!(
                    "building anew, and not from the snapshot {}: {why}",
                    path.display()
                );
            })
            .ok(),
    }
}

impl Pipeline {
    /// `is_saved` says that the index was loaded, and need not be saved at once.
    pub(super) async fn save_periodically(self: Arc<Self>, is_saved: bool) -> Ending {
        let edits = || {
            let status = self.handle.record();
            status.inserts + status.updates + status.removes
        };
        let mut saved = is_saved.then(|| (edits(), Instant::now()));
        let mut failure = None;
        loop {
            let edited = edits();
            if saved.is_none_or(|(then, at)| then != edited || at.elapsed() > UNCHANGED_INTERVAL) {
                match self.save().await? {
                    Ok(false) => {}
                    Ok(true) => (saved, failure) = (Some((edited, Instant::now())), None),
                    Err(text) => _ = failure.replace(self.handle.problems.show(text)),
                }
            }
            tokio::time::sleep(self.context.config.snapshot_interval).await;
        }
    }

    /// Returns whether a snapshot was written, or else the failure that was logged. An index that
    /// waits for a scan is not saved: its earlier snapshot is the better one.
    pub(super) async fn save(&self) -> Result<Result<bool, String>, Stopped> {
        let Some(folder) = &self.context.folder else { return Ok(Ok(false)) };
        let _turn = folder.turn.lock().await;
        Ok(self.write_snapshot(folder).await?.map_err(|error| {
            let path = folder.path_of(&self.index.name);
            let text = format!("cannot write the snapshot {}: {error}", path.display());
            tracing::warn!("{text}; searches are not affected, but a restart will take longer");
            text
        }))
    }

    async fn write_snapshot(&self, folder: &Folder) -> Result<io::Result<bool>, Stopped> {
        // Taken first, so that the rows hold at least what it promises.
        let log_from = self.tail.settled_until();
        if !self.is_in_step() {
            return Ok(Ok(false));
        }
        let (file, searcher) = (folder.begin(), self.searcher.clone());
        let shard = self.context.config.shard;
        let write = move |rows: &Rows| {
            let (file, began) = (file?, Instant::now());
            snapshot::write(rows, &searcher, shard, log_from, file.as_file())?;
            Ok((file, began.elapsed()))
        };
        let written: io::Result<_> = self.monitor.at_rest(write).await?;
        if !self.is_in_step() {
            return Ok(Ok(false));
        }
        Ok(written.and_then(|(file, paused)| {
            let size = ByteSize(file.as_file().metadata()?.len());
            block_in_place(|| folder.keep(file, &self.index.name))?;
            tracing::info!("wrote a snapshot of {size}; writes waited {paused:.1?}");
            Ok(true)
        }))
    }
}
