//! The actor that starts a table's other actors, and one indexer for each of its graphs.

use std::convert::Infallible;
use std::sync::Arc;

use arc_swap::ArcSwap;
use pilotfish_model::IndexDefinition;
use pilotfish_read::LogReader;
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::actors::Actors;
use super::context::TableContext;
use super::gap_filler::GapFiller;
use super::handles::Table;
use super::merger::Merger;
use super::reconciler::Reconciler;
use super::refresher::Refresher;
use super::rereader::Rereader;
use super::restore::{self, Restored, Start};
use super::scanner::Scanner;
use super::tailer::Tailer;
use super::watchdog::Watchdog;
use crate::context::Context;
use crate::groups::{GroupTasks, Members, RESTARTS, group};
use crate::index::indexer::Indexer;
use crate::status::TableReport;

pub(crate) struct Follower {
    table: Arc<Table>,
    members: watch::Receiver<Members>,
    actors: Actors,
    indexers: GroupTasks,
}

impl Follower {
    /// Follows a table until the service stops, and starts again if an actor panics.
    pub(crate) async fn supervise(service: Arc<Context>, members: watch::Receiver<Members>) {
        let report = Arc::<TableReport>::default();
        let attempts = async {
            // A snapshot may be what made the last attempt end, so only the first tries them.
            let (mut backoff, mut uses_snapshots) = (RESTARTS, true);
            loop {
                let began = Instant::now();
                let attempt =
                    Self::run(service.clone(), report.clone(), members.clone(), uses_snapshots);
                let cause =
                    match AbortOnDropHandle::new(tokio::spawn(attempt.in_current_span())).await {
                        Ok(Ok(())) => return,
                        Ok(Err(cause)) => cause,
                        Err(panic) => panic.to_string(),
                    };
                uses_snapshots = false;
                let members = members.borrow().clone();
                members.stop();
                let pause = members.pause_after_failure(&cause, began, &mut backoff);
                service.stopping.run_until_cancelled(pause).await;
            }
        };
        tokio::select! {
            biased;
            never = share_report(members.clone(), &report) => match never {},
            () = attempts => {}
        }
    }

    async fn run(
        service: Arc<Context>,
        report: Arc<TableReport>,
        members: watch::Receiver<Members>,
        uses_snapshots: bool,
    ) -> Result<(), String> {
        let stopping = service.stopping.clone();
        let starting = Self::start(service, report, members, uses_snapshots);
        let Some(started) = stopping.run_until_cancelled(starting).await else { return Ok(()) };
        let (mut follower, mut restored) = started?;
        loop {
            follower.regroup(std::mem::take(&mut restored));
            tokio::select! {
                biased;
                () = stopping.cancelled() => break,
                panic = follower.indexers.panic() => return Err(panic.to_string()),
                panic = follower.actors.panic() => return Err(panic.to_string()),
                Ok(()) = follower.members.changed() => {}
            }
        }
        // The table's actors go on until the indexes are saved.
        follower.indexers.finish().await;
        Ok(())
    }

    async fn start(
        service: Arc<Context>,
        report: Arc<TableReport>,
        members: watch::Receiver<Members>,
        uses_snapshots: bool,
    ) -> Result<(Self, Vec<Restored>), String> {
        let first = members.borrow().clone();
        first.stop();
        let graphs = group(&first, IndexDefinition::shares_graph_with);
        let start =
            restore::start(&service, &first, if uses_snapshots { graphs } else { Vec::new() });
        let Start { rows, log_from, restored } = start.await?;
        let (range, projection) = (service.config.shard.range(), rows.projection());
        let open =
            || LogReader::new(service.db.clone(), service.clock.clone(), projection.clone(), range);
        let log = report.problems.persist("read the log", open).await;
        let settings = ArcSwap::from_pointee(first.settings());
        let context = Arc::new(TableContext { service, settings, report, log });

        let mut actors = Actors::default();
        let merger = Merger::spawn(&mut actors, context.clone(), rows);
        let reconciler = Reconciler::spawn(&mut actors, context.clone(), merger.clone());
        let tailer = Tailer::spawn(
            &mut actors,
            context.clone(),
            merger.clone(),
            reconciler.clone(),
            log_from,
        );
        let scanner = Scanner::spawn(&mut actors, context.clone(), merger.clone());
        let refresher = Refresher::spawn(&mut actors, merger.clone(), tailer.clone());
        Rereader::spawn(&mut actors, context.clone(), merger.clone());
        let table = Arc::new(Table { context, merger, tailer, scanner, reconciler, refresher });
        GapFiller::spawn(&mut actors, table.clone());
        Watchdog::spawn(&mut actors, table.clone());
        Ok((Self { table, members, actors, indexers: GroupTasks::default() }, restored))
    }

    /// Has one indexer run for each graph. A new one goes on from what was restored for it.
    fn regroup(&mut self, restored: Vec<Restored>) {
        let members = self.members.borrow_and_update().clone();
        self.table.context.settings.store(Arc::new(members.settings()));
        // One that is left over, because its indexes were dropped meanwhile, unsubscribes itself.
        let subscribe = |it: Restored| (self.table.merger.resume(it.subscriber), it);
        let mut restored: Vec<_> = restored.into_iter().map(subscribe).collect();
        self.indexers.update(group(&members, IndexDefinition::shares_graph_with), |members| {
            let graph = members.borrow().clone();
            let is_its =
                |(_, it): &mut (_, Restored)| it.members.0.iter().any(|it| graph.0.contains(it));
            let restored = restored.extract_if(.., is_its).next();
            let span =
                tracing::info_span!(parent: None, "index", name = %graph.0[0].definition.name);
            Indexer::new(self.table.clone(), members).run(restored).instrument(span)
        });
    }
}

/// Has every member, now and later, show the table's report as part of its status.
async fn share_report(
    mut members: watch::Receiver<Members>,
    report: &Arc<TableReport>,
) -> Infallible {
    loop {
        members
            .borrow_and_update()
            .0
            .iter()
            .for_each(|it| it.handle.set_table_report(report.clone()));
        if members.changed().await.is_err() {
            return std::future::pending().await;
        }
    }
}
