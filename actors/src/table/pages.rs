//! Reading the whole table: in parallel, at a set pace, and through failures.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pilotfish_model::{Observation, Projection};
use pilotfish_read::{Detail, ReadError, Scan, TokenRange, Unread};
use tokio::sync::mpsc;
use tokio::task::JoinSet;
use tokio::time::Instant;
use tracing::Instrument;

use super::context::TableContext;
use crate::config::IndexSettings;
use crate::problems::Problems;

/// More ranges than readers, so that all readers stay busy until near the end.
const RANGES_PER_READER: usize = 4;

/// A throttled scan reads in steps at least this frequent, so that its load is even.
const PAGES_PER_SECOND: u32 = 10;

/// How to scan.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    detail: Detail,
    readers: usize,
    rows_per_second: Option<u32>,
    /// How long one page may keep failing.
    pub(crate) patience: Duration,
}

impl Pace {
    pub(crate) fn full(settings: &IndexSettings) -> Self {
        let (readers, rows_per_second) = (settings.scan_parallelism.max(1), settings.scan_rate);
        Self { detail: Detail::Values, readers, rows_per_second, patience: Duration::MAX }
    }

    pub(super) fn background(settings: &IndexSettings) -> Self {
        let rows_per_second = Some(settings.reconcile_rate);
        Self { detail: Detail::Timestamps, readers: 1, rows_per_second, patience: Duration::MAX }
    }
}

/// Some rows of a scan.
pub(crate) struct Page {
    pub(crate) rows: Vec<Observation>,
    /// The share of this node's shard that they stand for, from 0 to 1.
    pub(crate) share: f64,
    /// A partition that the scan has just passed over, in whole or in part.
    pub(crate) unread: Option<Unread>,
}

/// A scan that gives every row of this node's shard at least once, or names its partition as
/// unread. Dropping it ends the scan.
///
/// Each reader is a task of its own, so pages are decoded in parallel.
pub(crate) struct Pages {
    pages: mpsc::Receiver<Result<Page, ReadError>>,
    readers: JoinSet<()>,
}

impl Pages {
    pub(crate) fn start(
        table: &Arc<TableContext>,
        projection: Projection,
        pace: Pace,
        problems: &Problems,
    ) -> Self {
        Self::of(table, table.service.config.shard.range(), projection, pace, problems)
    }

    /// A scan of just part of the shard.
    pub(super) fn of(
        table: &Arc<TableContext>,
        range: TokenRange,
        projection: Projection,
        pace: Pace,
        problems: &Problems,
    ) -> Self {
        let mut ranges = range.split(pace.readers * RANGES_PER_READER);
        ranges.reverse();
        let (sender, pages) = mpsc::channel(1);
        let reader = Arc::new(Reader {
            table: table.clone(),
            projection,
            pace,
            problems: problems.clone(),
            ranges: Mutex::new(ranges),
            next_page_at: Mutex::new(Instant::now()),
            pages: sender,
        });
        let readers = (0..pace.readers).map(|_| reader.clone().run().in_current_span()).collect();
        Self { pages, readers }
    }

    /// The next page, or `None` once every range has been read to its end.
    pub(crate) async fn next(&mut self) -> Result<Option<Page>, ReadError> {
        let page = self.pages.recv().await.transpose()?;
        if page.is_none() {
            // A reader that panicked has left a range unread, so this passes its panic on.
            std::mem::take(&mut self.readers).join_all().await;
        }
        Ok(page)
    }
}

/// What the readers of one scan share.
struct Reader {
    table: Arc<TableContext>,
    projection: Projection,
    pace: Pace,
    problems: Problems,
    /// The token ranges that no reader has begun.
    ranges: Mutex<Vec<TokenRange>>,
    next_page_at: Mutex<Instant>,
    pages: mpsc::Sender<Result<Page, ReadError>>,
}

impl Reader {
    async fn run(self: Arc<Self>) {
        let next_range = || self.ranges.lock().pop();
        while let Some(range) = next_range() {
            if let Err(error) = self.read(range).await {
                _ = self.pages.send(Err(error)).await;
                return;
            }
        }
    }

    async fn read(&self, range: TokenRange) -> Result<(), ReadError> {
        let (service, Pace { detail, rows_per_second, patience, .. }) =
            (&self.table.service, self.pace);
        let mut scan = Scan::new(
            service.db.clone(),
            service.clock.clone(),
            self.projection.clone(),
            range,
            detail,
        );
        if let Some(rate) = rows_per_second {
            scan.limit_pages(rate / PAGES_PER_SECOND);
        }
        let mut retry = self.problems.retry("scan the table");
        loop {
            scan.narrow_to(&self.table.log.projection());
            let left = scan.share_left();
            let rows = match scan.next().await {
                Ok(Some(rows)) => rows,
                Ok(None) => return Ok(()),
                Err(error) if retry.failing_for() > patience => return Err(error),
                Err(error) => {
                    retry.failed(error).await;
                    continue;
                }
            };
            retry.succeeded();
            let cost =
                rows_per_second.map(|rate| Duration::from_secs(rows.len() as u64) / rate.max(1));
            let share = (left - scan.share_left()) / service.config.shard.range().share();
            _ = self.pages.send(Ok(Page { rows, share, unread: scan.take_unread() })).await;
            if let Some(cost) = cost {
                tokio::time::sleep_until(self.spend(cost)).await;
            }
        }
    }

    /// Time saved up is not kept for long, or a pause would be followed by a burst.
    fn spend(&self, cost: Duration) -> Instant {
        let mut at = self.next_page_at.lock();
        *at = (*at + cost).max(Instant::now());
        *at
    }
}
