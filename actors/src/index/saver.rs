//! The actor that writes one graph's snapshots. Edits, expiry and searches all go on meanwhile.
//!
//! It saves the store while that changes, and then has the merger export the rows a few at a time.
//! Those that were edited in between are marked as dirty, and are read again after a restart.

use std::io::{self, Write};
use std::sync::Arc;
use std::time::Duration;

use bytesize::ByteSize;
use pilotfish_store::Store;
use tokio::sync::watch;
use tokio::time::Instant;

use crate::error::Stopped;
use crate::groups::Members;
use crate::problems::Problems;
use crate::snapshot::{self, Folder};
use crate::table::handles::Table;
use crate::table::merger::IndexPort;
use crate::workers::Work;

/// A graph that has not changed is saved this seldom, only to move its position in the log.
const UNCHANGED_INTERVAL: Duration = Duration::from_hours(1);

pub(super) struct Saver {
    table: Arc<Table>,
    port: IndexPort,
    store: Arc<Store>,
    problems: Problems,
    /// The indexes that the last snapshot was for, how many edits they had had, and its time.
    saved: (Members, u64, Instant),
}

/// Why no snapshot was written.
enum Unsaved {
    /// The graph lacks too much or has lost an index, so its earlier snapshot is the better one.
    Behind,
    Io(io::Error),
}

impl From<Stopped> for Unsaved {
    fn from(_: Stopped) -> Self {
        Self::Behind
    }
}

impl Saver {
    /// `restored` are the indexes that came from snapshots, and need not be saved at once.
    pub(super) fn new(
        table: Arc<Table>,
        port: IndexPort,
        store: Arc<Store>,
        problems: Problems,
        restored: Members,
    ) -> Self {
        Self { table, port, store, problems, saved: (restored, 0, Instant::now()) }
    }

    /// Saves the indexes that serve, as that is due. It ends with a last snapshot when the service
    /// is stopping.
    pub(super) async fn run(mut self, mut serving: watch::Receiver<Members>) {
        let service = self.table.context.service.clone();
        let Some(folder) = &service.folder else { return service.stopping.cancelled().await };
        let (mut _failure, mut is_first) = (None, true);
        while !service.stopping.is_cancelled() {
            tokio::select! {
                biased;
                () = service.stopping.cancelled() => {}
                Ok(()) = serving.changed() => {}
                () = tokio::time::sleep(service.config.snapshot_interval) => {}
            }
            let members = serving.borrow_and_update().clone();
            let Some(first) = members.indexes().0.into_iter().next() else { continue };
            let edits = {
                let status = first.handle.report.status.lock();
                status.inserts + status.updates + status.removes
            };
            let (saved, edits_then, at) = &mut self.saved;
            if std::mem::take(&mut is_first) {
                *edits_then = edits;
            }
            let is_current =
                *saved == members && *edits_then == edits && at.elapsed() < UNCHANGED_INTERVAL;
            if is_current && !service.stopping.is_cancelled() {
                continue;
            }
            match self.save(folder, &members, &serving).await {
                Ok(()) => (self.saved, _failure) = ((members, edits, Instant::now()), None),
                Err(Unsaved::Behind) => {}
                Err(Unsaved::Io(error)) => {
                    let path = folder.path_of(&first.definition.name);
                    let text = format!("cannot write the snapshot {}: {error}", path.display());
                    tracing::warn!(
                        "{text}; searches are not affected, but a restart will take longer"
                    );
                    _failure = Some(self.problems.show(text));
                }
            }
        }
    }

    async fn save(
        &self,
        folder: &Arc<Folder>,
        members: &Members,
        serving: &watch::Receiver<Members>,
    ) -> Result<(), Unsaved> {
        let _turn = folder.turn.lock().await;
        let (began, shard) = (Instant::now(), self.table.context.service.config.shard);
        // Taken first, so that the rows hold at least what it promises.
        let log_from = self.table.tailer.settled_until();
        let header = snapshot::Header::new(members.definitions(), shard, log_from);
        let first = self.port.begin_export(header.value_columns.clone(), log_from).await?;
        let (first, store, target) =
            (first.ok_or(Unsaved::Behind)?, self.store.clone(), folder.clone());
        let begin = move || {
            let mut file = header.write(target.begin()?)?;
            store.save(&mut file)?;
            file.write_all(&first).map(|()| file)
        };
        let (mut file, mut is_last) = (self.blocking(begin).await?, false);
        while !is_last {
            let bytes;
            (bytes, is_last) = self.port.export().await?.ok_or(Unsaved::Behind)?;
            file = self.blocking(move || file.write_all(&bytes).map(|()| file)).await?;
        }
        // The file of an index that has been dropped meanwhile would never be removed.
        let indexes = members.indexes();
        if !serving.borrow().0.contains(&indexes.0[0]) {
            return Err(Unsaved::Behind);
        }
        let (folder, names): (_, Vec<_>) =
            (folder.clone(), indexes.definitions().map(|it| it.name.clone()).collect());
        let keep = move || {
            let file = file.finish()?;
            let size = file.as_file().metadata()?.len();
            folder.keep(file, &names[0])?;
            names[1..].iter().for_each(|name| folder.remove(name));
            Ok(size)
        };
        let size = ByteSize(self.blocking(keep).await?);
        tracing::info!("wrote a snapshot of {size} in {:.1?}", began.elapsed());
        Ok(())
    }

    async fn blocking<T: Send + 'static>(
        &self,
        job: impl FnOnce() -> io::Result<T> + Send + 'static,
    ) -> Result<T, Unsaved> {
        let outcome = self.table.context.service.workers.run(Work::Blocking, job).await;
        outcome.unwrap_or_else(|panic| Err(io::Error::other(panic))).map_err(Unsaved::Io)
    }
}
