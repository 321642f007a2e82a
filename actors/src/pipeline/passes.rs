//! The actor that compares the whole table with what is known of it, one pass at a time.
//!
//! A full pass builds the index, and mends it when the log cannot: after a TRUNCATE, or once the
//! log has expired unread. In between, a slow pass over keys and write times finds what nothing
//! else can, such as heavily backdated writes and restored files.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Instant;

use pilotfish_merge::Rows;
use pilotfish_model::Observation;
use pilotfish_read::Detail;
use tokio::sync::{Notify, watch};

use super::scan::Plan;
use super::{Ending, Exit, Pipeline, Stopped};

/// Fewer rows than this are quickly removed one by one.
const MANY_ROWS: u64 = 2000;

pub(super) struct Passes {
    full: watch::Sender<FullPasses>,
    reconcile: Notify,
    /// By the pass under way.
    rows_read: AtomicU64,
}

#[derive(Clone, Copy)]
struct FullPasses {
    wanted: u64,
    done: u64,
}

impl Passes {
    /// Unless the index `is_built` already, the first full pass is due at once.
    pub(super) fn new(is_built: bool) -> Self {
        let full = watch::Sender::new(FullPasses { wanted: 1, done: is_built.into() });
        Self { full, reconcile: Notify::new(), rows_read: AtomicU64::new(0) }
    }

    pub(super) fn want_full(&self) {
        self.full.send_modify(|full| full.wanted += 1);
    }

    /// Whether no full pass is due or under way.
    pub(super) fn are_finished(&self) -> bool {
        let full = self.full.borrow();
        full.done == full.wanted
    }

    /// Waits for that.
    pub(super) async fn finished(&self) {
        _ = self.full.subscribe().wait_for(|full| full.done == full.wanted).await;
    }

    /// Has the next slow pass start without waiting for its time.
    pub(super) fn reconcile_soon(&self) {
        self.reconcile.notify_one();
    }
}

impl Pipeline {
    /// Stops believing what is known, and has the table read again. The index serves meanwhile.
    pub(super) async fn rescan(&self, why: &str) -> Result<(), Stopped> {
        tracing::info!("{why}; scanning the table again");
        self.monitor.with(|rows, now| rows.lose_track(now)).await?;
        self.passes.want_full();
        Ok(())
    }

    pub(super) async fn run_passes(self: Arc<Self>) -> Ending {
        let mut requests = self.passes.full.subscribe();
        loop {
            let FullPasses { wanted, done } = *requests.borrow_and_update();
            let pass = async {
                if done == wanted { self.reconcile().await } else { self.read_in_full().await }
            };
            // What a pass read before rows vanished is of no use, so a request starts it afresh.
            let outcome = tokio::select! {
                biased;
                () = self.monitor.runs_short(), if self.handle.searcher().is_none() && done == 0 => {
                    return Ok(self.does_not_fit(self.estimate_rows()));
                }
                outcome = pass => outcome?,
                _ = requests.changed() => continue,
            };
            match outcome {
                Outcome::Emptied => return Ok(Exit::Emptied),
                Outcome::Merged => self.passes.full.send_modify(|full| full.done = wanted),
            }
        }
    }

    /// Tokens are spread evenly, so what a pass has read is a fair sample.
    fn estimate_rows(&self) -> u64 {
        let share_read = self.handle.record().build_progress / 100.0;
        let rows_read = self.passes.rows_read.load(Relaxed);
        if share_read > 0.0 { (rows_read as f64 / share_read) as u64 } else { rows_read }
    }

    async fn read_in_full(&self) -> Result<Outcome, Stopped> {
        self.handle.record().build_progress = 0.0;
        self.pass(Plan::full(self.handle.settings())).await
    }

    async fn reconcile(&self) -> Result<Outcome, Stopped> {
        let settings = self.handle.settings();
        _ = tokio::time::timeout(settings.reconcile_interval, self.passes.reconcile.notified())
            .await;
        self.pass(Plan::background(settings)).await
    }

    async fn pass(&self, plan: Plan) -> Result<Outcome, Stopped> {
        let began = Instant::now();
        self.monitor.with(|rows, now| rows.begin_pass(now.moment)).await?;
        self.passes.rows_read.store(0, Relaxed);
        let take = |page: Vec<Observation>, share: f64| async move {
            self.note_progress(plan, began, &page, share);
            let differed = self.merge(page).await?;
            self.note_drift(plan, differed);
            Ok(())
        };
        // With endless patience, only the monitor's end fails a scan.
        self.scan(plan, take).await.map_err(|_| Stopped)?;

        let indexed = self.searcher.count() as u64;
        let end = move |rows: &mut Rows, now| {
            let gone = tokio::task::block_in_place(|| rows.end_pass(now));
            let is_emptied = gone >= MANY_ROWS && gone > indexed / 4 * 3;
            if is_emptied {
                rows.take_output();
            }
            (gone, is_emptied)
        };
        let (gone, is_emptied) = self.monitor.with(end).await?;
        self.note_drift(plan, gone);
        Ok(if is_emptied { Outcome::Emptied } else { Outcome::Merged })
    }

    fn note_progress(&self, plan: Plan, began: Instant, page: &[Observation], share: f64) {
        if plan.detail == Detail::Vectors {
            let rows = page.iter().filter(|row| row.vector.is_some()).count();
            self.passes.rows_read.fetch_add(rows as u64, Relaxed);
            let mut status = self.handle.record();
            status.build_progress = (status.build_progress + 100.0 * share).min(100.0);
            let times_left = 100.0 / status.build_progress - 1.0;
            status.time_left = (times_left < 1000.0).then(|| began.elapsed().mul_f64(times_left));
        }
    }

    fn note_drift(&self, plan: Plan, rows: u64) {
        if plan.detail == Detail::Timestamps {
            self.handle.record().reconciled += rows;
        }
    }

    /// Returns how many rows differed from what was known.
    async fn merge(&self, page: Vec<Observation>) -> Result<u64, Stopped> {
        self.monitor.room_for_doubts().await;
        let merge = |rows: &mut Rows, now| {
            page.into_iter().map(|row| u64::from(rows.observe(row, now))).sum()
        };
        self.monitor.with(merge).await
    }
}

enum Outcome {
    Merged,
    Emptied,
}
