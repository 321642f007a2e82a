//! The actor that slowly compares the table's keys and write times with what is known of them.
//!
//! It finds what nothing else can, such as heavily backdated writes and restored files.

use std::sync::Arc;

use tokio::sync::Notify;

use super::actors::{Actors, Ending};
use super::context::TableContext;
use super::merger::Merger;
use super::pages::{Pace, Pages};
use crate::error::Stopped;

#[derive(Clone, Default)]
pub(crate) struct Reconciler(Arc<Notify>);

impl Reconciler {
    pub(super) fn spawn(actors: &mut Actors, table: Arc<TableContext>, merger: Merger) -> Self {
        let handle = Self::default();
        actors.spawn(Actor { table, merger, wanted: handle.0.clone() }.run());
        handle
    }

    /// Has the next pass start without waiting for its time.
    pub(crate) fn reconcile_soon(&self) {
        self.0.notify_one();
    }
}

struct Actor {
    table: Arc<TableContext>,
    merger: Merger,
    wanted: Arc<Notify>,
}

impl Actor {
    async fn run(self) -> Ending {
        loop {
            let interval = self.table.settings.load().reconcile_interval;
            _ = tokio::time::timeout(interval, self.wanted.notified()).await;
            let Some(projection) = self.merger.begin_reconciliation().await? else { continue };
            let pace = Pace::background(&self.table.settings.load());
            let mut pages =
                Pages::start(&self.table, projection, pace, &self.table.report.problems);
            // With endless patience, no read fails a scan.
            while let Some(page) = pages.next().await.map_err(|_| Stopped)? {
                self.merger.page(None, page).await?;
            }
            self.merger.end_reconciliation();
        }
    }
}
