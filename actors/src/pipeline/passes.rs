//! The actor that compares the whole table with what is known of it, one pass at a time.
//!
//! A full pass builds the index, and mends it when the log cannot: after a TRUNCATE, or once the
//! log has expired unread. In between, a slow pass over keys and write times finds what nothing
//! else can, such as heavily backdated writes and restored files.

use std::sync::Arc;
use std::time::Instant;

use pilotfish_cdc::Detail;
use pilotfish_model::Observation;
use pilotfish_rows::Rows;
use tokio::sync::{Notify, watch};

use super::scan::Plan;
use super::{Ending, Exit, Pipeline, Stopped};

/// Fewer rows than this are quickly removed one by one.
const MANY_ROWS: u64 = 2000;

pub(super) struct Passes {
    full: watch::Sender<FullPasses>,
    reconcile: Notify,
}

#[derive(Clone, Copy)]
struct FullPasses {
    wanted: u64,
    done: u64,
}

impl Default for Passes {
    fn default() -> Self {
        Self {
            full: watch::Sender::new(FullPasses { wanted: 1, done: 0 }),
            reconcile: Notify::new(),
        }
    }
}

impl Passes {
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
        self.passes.full.send_modify(|full| full.wanted += 1);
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
                outcome = pass => outcome?,
                _ = requests.changed() => continue,
            };
            match outcome {
                Outcome::Emptied => return Ok(Exit::Emptied),
                Outcome::Merged => self.passes.full.send_modify(|full| full.done = wanted),
            }
        }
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
        let take = |page, share: f64| async move {
            let differed = self.merge(page).await?;
            let mut status = self.handle.record();
            if plan.detail == Detail::Timestamps {
                status.reconciled += differed;
            } else {
                status.build_progress = (status.build_progress + 100.0 * share).min(100.0);
                let times_left = 100.0 / status.build_progress - 1.0;
                status.time_left =
                    (times_left < 1000.0).then(|| began.elapsed().mul_f64(times_left));
            }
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
        if plan.detail == Detail::Timestamps {
            self.handle.record().reconciled += gone;
        }
        Ok(if is_emptied { Outcome::Emptied } else { Outcome::Merged })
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
