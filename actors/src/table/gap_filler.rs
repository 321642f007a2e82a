//! The actor that tries again to read the partitions that a scan had to pass over.

use std::sync::Arc;
use std::time::Duration;

use pilotfish_model::Backoff;
use pilotfish_read::TokenRange;

use super::actors::{Actors, Ending};
use super::handles::Table;
use super::pages::{Pace, Pages};
use crate::error::Stopped;

/// An attempt that fails has the database walk the partition's tombstones many times.
const ATTEMPTS: Backoff = Backoff::new(Duration::from_secs(5), Duration::from_mins(5));

pub(super) struct GapFiller(Arc<Table>);

impl GapFiller {
    pub(super) fn spawn(actors: &mut Actors, table: Arc<Table>) {
        actors.spawn(Self(table).run());
    }

    async fn run(self) -> Ending {
        let mut backoff = ATTEMPTS;
        loop {
            self.0.merger.gaps().await?;
            tokio::time::sleep(backoff.pause()).await;
            let mut are_all_read = true;
            for token in self.0.merger.gaps().await? {
                are_all_read &= self.read(token).await?;
            }
            if are_all_read {
                backoff.reset();
            }
        }
    }

    /// Returns whether the whole partition could be read.
    async fn read(&self, token: i64) -> Result<bool, Stopped> {
        let Table { context, merger, .. } = &*self.0;
        let (began, pace) = (context.service.clock.moment(), Pace::full(&context.settings.load()));
        let (projection, range) =
            (context.log.projection(), TokenRange { first: token, last: token });
        let mut pages =
            Pages::of(context, range, (*projection).clone(), pace, &context.report.problems);
        let mut is_whole = true;
        // With endless patience, no read fails a scan.
        while let Some(page) = pages.next().await.map_err(|_| Stopped)? {
            is_whole &= page.unread.is_none();
            merger.page(None, page).await?;
        }
        if is_whole {
            merger.gap_read(token, began);
        }
        Ok(is_whole)
    }
}
