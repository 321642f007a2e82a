//! Reading the whole table: in parallel, at a set pace, and through failures.

use std::time::Duration;

use futures::{StreamExt, TryStreamExt, stream};
use parking_lot::Mutex;
use pilotfish_model::Observation;
use pilotfish_read::{Detail, TokenRange};
use tokio::time::Instant;

use super::Pipeline;
use crate::{IndexSettings, RequestError};

/// More ranges than readers, so that all readers stay busy until near the end.
const RANGES_PER_READER: usize = 4;

/// A throttled scan reads in steps at least this frequent, so that its load is even.
const PAGES_PER_SECOND: u32 = 10;

/// How to scan.
#[derive(Clone, Copy)]
pub(super) struct Plan {
    pub(super) detail: Detail,
    readers: usize,
    rows_per_second: Option<u32>,
    /// How long one page may keep failing.
    pub(super) patience: Duration,
}

impl Plan {
    pub(super) fn full(settings: &IndexSettings) -> Self {
        Self {
            detail: Detail::Vectors,
            readers: settings.scan_parallelism.max(1),
            rows_per_second: settings.scan_rate,
            patience: Duration::MAX,
        }
    }

    pub(super) fn background(settings: &IndexSettings) -> Self {
        Self {
            detail: Detail::Timestamps,
            readers: 1,
            rows_per_second: Some(settings.reconcile_rate),
            patience: Duration::MAX,
        }
    }
}

impl Pipeline {
    /// Gives `take` every row of this node's shard at least once, a page at a time, each with the
    /// share of the shard that it stands for.
    pub(super) async fn scan<F: Future<Output = Result<(), RequestError>>>(
        &self,
        plan: Plan,
        take: impl Fn(Vec<Observation>, f64) -> F,
    ) -> Result<(), RequestError> {
        let next_page_at = Mutex::new(Instant::now());
        let ranges = self.context.config.shard.range().split(plan.readers * RANGES_PER_READER);
        let scans =
            stream::iter(ranges).map(|range| self.scan_range(range, plan, &next_page_at, &take));
        scans.buffer_unordered(plan.readers).try_collect().await
    }

    async fn scan_range<F: Future<Output = Result<(), RequestError>>>(
        &self,
        range: TokenRange,
        plan: Plan,
        next_page_at: &Mutex<Instant>,
        take: &impl Fn(Vec<Observation>, f64) -> F,
    ) -> Result<(), RequestError> {
        let mut scan = self.table.scan(range, plan.detail);
        if let Some(rate) = plan.rows_per_second {
            scan.limit_pages(rate / PAGES_PER_SECOND);
        }
        let mut retry = self.handle.problems.retry("scan the table");
        loop {
            let left = scan.share_left();
            let rows = match scan.next().await {
                Ok(Some(rows)) => rows,
                Ok(None) => return Ok(()),
                Err(error) if retry.failing_for() > plan.patience => return Err(error.into()),
                Err(error) => {
                    retry.failed(error).await;
                    continue;
                }
            };
            retry.succeeded();
            let cost = plan
                .rows_per_second
                .map(|rate| Duration::from_secs(rows.len() as u64) / rate.max(1));
            let whole = self.context.config.shard.range().share();
            take(rows, (left - scan.share_left()) / whole).await?;
            if let Some(cost) = cost {
                tokio::time::sleep_until(spend(next_page_at, cost)).await;
            }
        }
    }
}

/// Time saved up is not kept for long, or a pause would be followed by a burst.
fn spend(next_page_at: &Mutex<Instant>, cost: Duration) -> Instant {
    let mut at = next_page_at.lock();
    *at = (*at + cost).max(Instant::now());
    *at
}
