//! The actors that follow the log.
//!
//! One polls its end, quickly while there are writes and slowly while there are none. A write can
//! land behind that poll, so two more sweep what it has passed: one often, over the fresh window,
//! and one seldom, over the whole late horizon.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pilotfish_merge::SETTLE;
use pilotfish_model::{Moment, Now, Timestamp};
use pilotfish_read::{LogReader, ReadError};
use tokio::sync::watch;

use super::{Ending, Pipeline, Stopped};
use crate::tick::next_tick;

const BUSY_PERIOD: Duration = Duration::from_millis(10);
const IDLE_PERIOD: Duration = Duration::from_millis(250);

/// Nearly every write is in the log this soon after its timestamp.
const OVERLAP: Duration = Duration::from_millis(30);

/// Fewer rows than this are not worth a second statement to avoid fetching again.
const MANY_REPEATS: usize = 200;

/// A reader that is behind takes the log in steps, so that a failure costs it only one.
const CATCH_UP_STEP: Duration = Duration::from_secs(30);

/// Stream sets are also listed without a cue. ScyllaDB announces one about a minute ahead.
const STREAMS_INTERVAL: Duration = Duration::from_secs(10);

/// A sweep rests this many times as long as it took, to spare a busy database.
const SWEEP_REST: u32 = 20;

pub(super) struct Tail {
    log: LogReader,
    polled: watch::Sender<Polled>,
    /// Someone waits for a poll that begins after this.
    wanted: watch::Sender<Moment>,
    /// Entries stamped before this have been delivered, or are beyond the horizon.
    settled_until: Mutex<Timestamp>,
}

/// What the last poll covered.
#[derive(Clone, Copy)]
struct Polled {
    /// Where its window began. Earlier entries are left to the sweeps.
    from: Timestamp,
    /// Every entry from there on that was in the log at this moment has been delivered.
    complete_at: Moment,
}

/// The state of the actor that polls.
struct Poller {
    /// The time up to which the log has been read.
    cursor: Timestamp,
    streams_listed: Moment,
    /// When a poll last found a write.
    last_write: Moment,
    /// The latest timestamp among the writes found.
    latest: Timestamp,
    /// The window holds mostly delivered entries, as when writes are stamped ahead or all alike.
    /// Then only their names are read, and less often.
    is_repeating: bool,
}

impl Tail {
    pub(super) fn new(log: LogReader) -> Self {
        let polled = Polled { from: Timestamp::MIN, complete_at: Moment::default() };
        let (polled, settled_until) = (watch::Sender::new(polled), Mutex::new(Timestamp::MIN));
        Self { log, polled, wanted: watch::Sender::default(), settled_until }
    }

    pub(super) fn settled_until(&self) -> Timestamp {
        *self.settled_until.lock()
    }

    /// Goes on from an earlier [`settled_until`](Self::settled_until), which is the poll's cursor.
    pub(super) fn resume(&self, from: Timestamp) -> Timestamp {
        *self.settled_until.lock() = from;
        from
    }
}

impl Pipeline {
    /// Fixes the time from which the log is followed. A scan must begin after this returns.
    pub(super) async fn start_tail(&self) -> Result<Timestamp, Stopped> {
        let (log, problems) = (&self.tail.log, &self.handle.problems);
        let start = Timestamp::now();
        // The scan will show what these did, unless a TRUNCATE has undone it.
        let passed = start - self.handle.settings().horizon()..start - SETTLE;
        problems.persist("read the log", || log.skip(passed.clone())).await;
        // These may be truncated too, even if stamped ahead. Until the rows trust the log, each
        // only sends us to the table.
        let latest = passed.end..start + 2 * Timestamp::FUTURE_LIMIT;
        let read = || log.read(latest.clone(), &self.monitor);
        let found = problems.persist("read the log", read).await;
        let floor = found.latest.map_or(start, |latest| latest.max(start));
        self.monitor.with(move |rows, _| rows.trust_log_after(floor)).await?;
        self.tail.resume(passed.start);
        Ok(start)
    }

    /// Delivers every entry that is in the log by now and stamped from `since` on.
    pub(super) async fn read_log_since(&self, since: Timestamp) -> Result<(), ReadError> {
        let asked = Moment::now();
        self.tail.wanted.send_modify(|wanted| *wanted = asked.max(*wanted));
        let mut polled = self.tail.polled.subscribe();
        let from = polled.wait_for(|it| it.complete_at >= asked).await.map_or(since, |it| it.from);
        self.tail.log.sweep(since..from, &self.monitor).await.map(drop)
    }

    pub(super) async fn poll_log(self: Arc<Self>, cursor: Timestamp) -> Ending {
        let mut poller = Poller {
            cursor,
            streams_listed: Moment::default(),
            last_write: Moment::now(),
            latest: cursor,
            is_repeating: false,
        };
        let mut wanted = self.tail.wanted.subscribe();
        let mut changes = self.context.cues.change.clone();
        let mut retry = self.handle.problems.retry("read the log");
        loop {
            let is_wanted = *wanted.borrow_and_update() > poller.streams_listed;
            let now = Now::read();
            if now.wall.since(poller.cursor) > self.handle.settings().safe_lag() {
                self.rescan("the log has expired before it could be read").await?;
                poller.cursor = now.wall;
            }
            let list_streams = is_wanted
                || changes.borrow_and_update().has_changed()
                || now.moment.since(poller.streams_listed) > STREAMS_INTERVAL;
            if let Err(error) = self.poll(&mut poller, now, list_streams).await {
                poller.streams_listed = Moment::default();
                self.handle.record().fine.failed();
                retry.failed(error).await;
                continue;
            }
            self.handle.record().fine.reached(poller.cursor);
            if retry.succeeded() {
                // A database that crashed may have lost writes that we had already seen.
                self.passes.reconcile_soon();
            }
            if poller.cursor == now.wall {
                tokio::select! {
                    () = poller.rest(now.moment) => {}
                    _ = wanted.changed() => {}
                }
            }
        }
    }

    async fn poll(
        &self,
        poller: &mut Poller,
        now: Now,
        list_streams: bool,
    ) -> Result<(), ReadError> {
        let horizon = self.handle.settings().horizon();
        if list_streams {
            if let Some(opened) = self.tail.log.refresh_streams().await? {
                poller.cursor = opened.clamp(poller.cursor - horizon, poller.cursor);
            }
            poller.streams_listed = now.moment;
        }
        // Looking back as far as the latest write costs nothing, since no row lies in between.
        let is_idle = poller.period(now.moment) >= IDLE_PERIOD;
        let from = if is_idle {
            poller.latest + Duration::from_micros(1)
        } else {
            poller.latest - OVERLAP
        };
        let from = from.max(poller.cursor - horizon).min(poller.cursor - OVERLAP);
        let until = now.wall.min(poller.cursor + CATCH_UP_STEP);
        // Writes stamped ahead are already in the table, so the last step has no end.
        let end = if until == now.wall { Timestamp::MAX } else { until };
        let found = match poller.is_repeating {
            true => self.tail.log.sweep(from..end, &self.monitor).await?,
            false => self.tail.log.read(from..end, &self.monitor).await?,
        };
        poller.is_repeating = found.known > MANY_REPEATS.max(8 * found.new);
        if let Some(latest) = found.latest {
            (poller.last_write, poller.latest) = (Moment::now(), latest.max(poller.latest));
        }
        poller.cursor = until;
        self.tail.polled.send_modify(|polled| {
            polled.from = from;
            if end == Timestamp::MAX {
                polled.complete_at = poller.streams_listed;
            }
        });
        Ok(())
    }

    pub(super) async fn sweep_fresh_window(self: Arc<Self>) -> Ending {
        let reach = self.handle.settings().fresh_window;
        let mut sweep =
            Sweep { reach, from: Timestamp::now() - reach, period: Duration::from_secs(1) };
        loop {
            self.sweep(&mut sweep).await;
        }
    }

    pub(super) async fn sweep_horizon(self: Arc<Self>) -> Ending {
        let reach = self.handle.settings().horizon();
        let mut sweep =
            Sweep { reach, from: self.tail.settled_until(), period: Duration::from_secs(5) };
        loop {
            let until = self.sweep(&mut sweep).await;
            self.handle.record().wide.reached(until);
            self.tail.log.forget_before(sweep.from);
            *self.tail.settled_until.lock() = sweep.from;
        }
    }

    /// Sweeps once, rests, and returns the time up to which it read.
    async fn sweep(&self, sweep: &mut Sweep) -> Timestamp {
        next_tick(sweep.period).await;
        let mut retry = self.handle.problems.retry("read the log");
        loop {
            let now = Now::read();
            let until = self.tail.polled.borrow().from.max(sweep.from);
            match self.tail.log.sweep(sweep.from..until, &self.monitor).await {
                Ok(_) => {
                    retry.succeeded();
                    // Whatever arrives from now on is stamped within reach, or is yet to be polled.
                    sweep.from = until.min(now.wall - sweep.reach);
                    let took = Moment::now().since(now.moment);
                    let rest = (took * SWEEP_REST).min(sweep.reach).saturating_sub(sweep.period);
                    tokio::time::sleep(rest).await;
                    return until;
                }
                Err(error) => {
                    self.handle.record().wide.failed();
                    retry.failed(error).await;
                }
            }
        }
    }
}

struct Sweep {
    /// It finds writes that arrive up to this long after their timestamps.
    reach: Duration,
    from: Timestamp,
    period: Duration,
}

impl Poller {
    /// The longer the log has been quiet, the longer the time between polls.
    fn period(&self, now: Moment) -> Duration {
        (now.since(self.last_write) / 4).max(BUSY_PERIOD)
    }

    async fn rest(&self, poll_began: Moment) {
        let now = Moment::now();
        if self.period(now) >= IDLE_PERIOD {
            return next_tick(IDLE_PERIOD).await;
        }
        let took = now.since(poll_began);
        let least = if self.is_repeating { took.min(IDLE_PERIOD) } else { BUSY_PERIOD / 2 };
        tokio::time::sleep(self.period(now).saturating_sub(took).max(least)).await;
    }
}
