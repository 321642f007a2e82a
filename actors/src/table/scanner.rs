//! The actor that reads the whole table for the indexes that need it.
//!
//! Those that ask together, as at a start or after a TRUNCATE, share one scan. One that asks later
//! gets a scan of its own columns beside it, so that neither waits for the other. A shared scan goes
//! at the pace of the fastest graph, so one that falls too far behind it is scanned for again.

use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use pilotfish_merge::Subscriber;
use pilotfish_model::{ColumnId, Projection};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::Instant;
use tracing::Instrument;

use super::actors::{Actors, Ending};
use super::context::TableContext;
use super::merger::Merger;
use super::pages::{Pace, Page, Pages};
use crate::config::IndexSettings;
use crate::error::Stopped;
use crate::problems::Problems;
use crate::status::IndexReport;

/// How long a scan waits at most for the other indexes that are known to need one.
const GATHERING: Duration = Duration::from_secs(2);

/// How long a request may take to arrive once its pass has begun.
const DELIVERY: Duration = Duration::from_millis(10);

const MAILBOX: usize = 64;

/// What one subscriber needs read.
pub(crate) struct ScanRequest {
    pub(crate) subscriber: Subscriber,
    pub(crate) projection: Projection,
    pub(crate) settings: IndexSettings,
    /// The indexes that wait for the scan, and show its progress and its failures.
    pub(crate) reports: Vec<Arc<IndexReport>>,
}

/// A request, and where to say that it is done.
type Message = (ScanRequest, oneshot::Sender<()>);

#[derive(Clone)]
pub(crate) struct Scanner(mpsc::Sender<Message>);

impl Scanner {
    pub(super) fn spawn(actors: &mut Actors, table: Arc<TableContext>, merger: Merger) -> Self {
        let (mailbox, inbox) = mpsc::channel(MAILBOX);
        actors.spawn(Actor { table, merger }.run(inbox));
        Self(mailbox)
    }

    /// Waits until the merger has had every row. Dropping the future withdraws the request.
    pub(crate) async fn scan(&self, request: ScanRequest) -> Result<(), Stopped> {
        let (reply, done) = oneshot::channel();
        self.0.send((request, reply)).await.map_err(|_| Stopped)?;
        Ok(done.await?)
    }
}

#[derive(Clone)]
struct Actor {
    table: Arc<TableContext>,
    merger: Merger,
}

impl Actor {
    async fn run(self, mut inbox: mpsc::Receiver<Message>) -> Ending {
        let mut scans = JoinSet::new();
        loop {
            tokio::select! {
                biased;
                Some(ended) = scans.join_next() => {
                    ended.unwrap_or_else(|error: tokio::task::JoinError| std::panic::resume_unwind(error.into_panic()))?;
                }
                first = inbox.recv() => {
                    let mut waiting = vec![first.ok_or(Stopped)?];
                    _ = tokio::time::timeout(GATHERING, self.merger.gather_scans()).await;
                    tokio::time::sleep(DELIVERY).await;
                    waiting.extend(std::iter::from_fn(|| inbox.try_recv().ok()));
                    scans.spawn(self.clone().scan(waiting).in_current_span());
                }
            }
        }
    }

    async fn scan(self, mut waiting: Vec<Message>) -> Result<(), Stopped> {
        let requests = || waiting.iter().map(|(request, _)| request);
        let is_wanted = |column| requests().any(|request| request.projection.contains(column));
        let projection = self.table.log.projection().only(is_wanted);
        let settings = requests().map(|it| it.settings.clone()).reduce(IndexSettings::shared_with);
        let reports = requests().flat_map(|request| &request.reports);
        let problems = Problems::of_all(reports.map(|report| &report.problems));
        let mut pages = Pages::start(
            &self.table,
            projection,
            Pace::full(&settings.unwrap_or_default()),
            &problems,
        );
        let mut progress = Progress { began: Instant::now(), share: 0.0 };
        loop {
            let page = tokio::select! {
                biased;
                _ = join_all(waiting.iter_mut().map(|(_, done)| done.closed())) => return Ok(()),
                // With endless patience, no read fails a scan.
                page = pages.next() => page.map_err(|_| Stopped)?,
            };
            let Some(page) = page else { break };
            waiting.retain(|(_, done)| !done.is_closed());
            progress.show(&page, waiting.iter().map(|(request, _)| request));
            let subscribers = waiting.iter().map(|(request, _)| request.subscriber).collect();
            self.merger.page(Some(subscribers), page).await?;
        }
        waiting.into_iter().for_each(|(_, done)| _ = done.send(()));
        Ok(())
    }
}

struct Progress {
    began: Instant,
    /// How much of the shard has been read, from 0 to 1.
    share: f64,
}

impl Progress {
    fn show<'a>(&mut self, page: &Page, requests: impl Iterator<Item = &'a ScanRequest>) {
        let is_first = self.share == 0.0;
        self.share = (self.share + page.share).min(1.0);
        let times_left = 1.0 / self.share - 1.0;
        for ScanRequest { projection, reports, .. } in requests {
            let target = projection.columns.iter().find(|(_, column)| column.is_digested());
            let with_vector =
                |&(id, _): &(ColumnId, _)| page.rows.iter().filter_map(|it| it.cell(id)).count();
            let rows = target.map_or(0, with_vector) as u64;
            for report in reports {
                let mut status = report.status.lock();
                status.build_progress = 100.0 * self.share;
                status.rows_scanned = rows + if is_first { 0 } else { status.rows_scanned };
                status.time_left =
                    (times_left < 1000.0).then(|| self.began.elapsed().mul_f64(times_left));
            }
        }
    }
}
