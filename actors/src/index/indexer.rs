//! The actor that keeps one graph alive: it runs a builder, and another when that one ends.
//!
//! Whatever a builder last published goes on serving until the next one has built its own.

use std::sync::Arc;

use pilotfish_model::Backoff;
use tokio::sync::watch;
use tokio::time::Instant;

use super::builder::{Builder, Exit, Origin};
use super::memory_limit::{REESTIMATE_INTERVAL, ROOM_CHECK};
use crate::groups::{Members, RESTARTS};
use crate::memory::Share;
use crate::table::handles::Table;
use crate::table::merger::Subscription;
use crate::table::restore::Restored;

pub(crate) struct Indexer {
    table: Arc<Table>,
    members: watch::Receiver<Members>,
    backoff: Backoff,
}

impl Indexer {
    pub(crate) fn new(table: Arc<Table>, members: watch::Receiver<Members>) -> Self {
        Self { table, members, backoff: RESTARTS }
    }

    /// Ends once the service is stopping and the graph has been saved.
    pub(crate) async fn run(mut self, restored: Option<(Subscription, Restored)>) {
        let service = self.table.context.service.clone();
        let mut origin = match restored {
            Some((subscription, restored)) => Origin::Snapshot(subscription, Box::new(restored)),
            None => Origin::Empty(service.budget.share()),
        };
        loop {
            let began = Instant::now();
            let exit = Builder::run(self.table.clone(), &mut self.members, origin).await;
            if matches!(exit, Exit::Stopping) {
                return;
            }
            let waiting = self.prepare_restart(exit, began);
            let Some(memory) = service.stopping.run_until_cancelled(waiting).await else { return };
            origin = Origin::Empty(memory);
        }
    }

    /// Waits until another builder may start, showing why the one that `began` then has ended.
    async fn prepare_restart(&mut self, exit: Exit, began: Instant) -> Share {
        let (members, budget) = (self.members.borrow().clone(), &self.table.context.service.budget);
        members.stop();
        match exit {
            Exit::Stopping => {}
            Exit::Failed(cause) => {
                members.pause_after_failure(&cause, began, &mut self.backoff).await
            }
            Exit::DoesNotFit(shortfall) => {
                tracing::warn!("the index cannot be built: {}", shortfall.advice);
                let _shown = members.problems().show(shortfall.advice);
                let given_up = Instant::now();
                // Other indexes on the graph mean other filter columns, and so another size.
                while given_up.elapsed() < REESTIMATE_INTERVAL && *self.members.borrow() == members
                {
                    tokio::time::sleep(ROOM_CHECK).await;
                    if let Some(share) = budget.reserve_for_first_build(shortfall.bytes) {
                        return share;
                    }
                }
            }
        }
        budget.share()
    }
}
