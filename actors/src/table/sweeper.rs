//! The actors that read the log again behind the tailer's poll, for writes that landed late.
//!
//! One sweeps the fresh window often, and the other the whole late horizon seldom.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pilotfish_model::Timestamp;

use super::actors::Ending;
use super::context::TableContext;
use super::merger::Merger;
use crate::polling::Polling;

/// A sweep rests this many times as long as it took, to spare a busy database.
const REST: u32 = 20;

/// How far the log has been read.
pub(super) struct Position {
    /// The earliest time at which a stream's last poll began. Earlier entries are left to the sweeps.
    pub(super) polled_from: Timestamp,
    /// Entries stamped before this have been delivered, or are beyond the horizon.
    pub(super) settled_until: Timestamp,
}

pub(super) struct Sweeper {
    pub(super) table: Arc<TableContext>,
    pub(super) merger: Merger,
    pub(super) position: Arc<Mutex<Position>>,
    /// Where the next sweep begins.
    pub(super) from: Timestamp,
}

impl Sweeper {
    pub(super) async fn sweep_fresh_window(mut self) -> Ending {
        loop {
            let reach = self.table.settings.load().fresh_window;
            self.sweep(reach, self.polling().fresh_sweep_period()).await;
        }
    }

    pub(super) async fn sweep_horizon(mut self) -> Ending {
        loop {
            let reach = self.table.settings.load().horizon();
            let until = self.sweep(reach, self.polling().horizon_sweep_period()).await;
            self.table.report.status.lock().wide.reached(until);
            self.table.log.forget_before(self.from);
            self.position.lock().settled_until = self.from;
        }
    }

    fn polling(&self) -> Polling {
        let streams = self.table.log.streams(&(self.from..Timestamp::MAX));
        Polling::new(streams.len(), self.table.settings.load().poll_budget)
    }

    /// Sweeps once for writes that arrive up to `reach` after their timestamps, and rests. Returns
    /// the time up to which it read.
    async fn sweep(&mut self, reach: Duration, period: Duration) -> Timestamp {
        let TableContext { service, report, log, .. } = &*self.table;
        service.next_tick(period).await;
        let mut retry = report.problems.retry("read the log");
        loop {
            let now = service.clock.now();
            let until = self.position.lock().polled_from.max(self.from);
            match log.sweep(self.from..until, &self.merger).await {
                Ok(_) => {
                    retry.succeeded();
                    // Whatever arrives from now on is stamped within reach, or is yet to be polled.
                    self.from = until.min(now.wall - reach);
                    let took = service.clock.moment().since(now.moment);
                    tokio::time::sleep((took * REST).min(reach).saturating_sub(period)).await;
                    return until;
                }
                Err(error) => {
                    report.status.lock().wide.failed();
                    retry.failed(error).await;
                }
            }
        }
    }
}
