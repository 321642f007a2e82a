//! The actor that polls the end of the log: quickly while there are writes, and slowly while there
//! are none. Where there are more streams than the budget can poll so often, a `Schedule` chooses
//! among them. A write can land behind the poll, so it also runs the sweepers.

use std::sync::Arc;
use std::time::Duration;

use futures::future::try_join_all;
use parking_lot::Mutex;
use pilotfish_merge::SETTLE;
use pilotfish_model::{Moment, Now, Timestamp};
use pilotfish_read::{Found, MalformedRows, ReadError, Span};
use tokio::sync::{mpsc, oneshot};

use super::actors::{Actors, Ending};
use super::context::TableContext;
use super::merger::Merger;
use super::reconciler::Reconciler;
use super::schedule::{Batch, Schedule};
use super::sweeper::{Position, Sweeper};
use crate::error::{RequestError, Stopped};
use crate::polling::{BUSY_PERIOD, IDLE_PERIOD, Polling};

/// Nearly every write is in the log this soon after its timestamp.
const OVERLAP: Duration = Duration::from_millis(30);

/// Fewer rows than this are not worth a second statement to avoid fetching again.
const MANY_REPEATS: usize = 200;

/// A reader that is behind takes the log in steps, so that a failure costs it only one. The budget
/// does not slow them.
const CATCH_UP_STEP: Duration = Duration::from_secs(30);

/// Stream sets are also listed without a cue. ScyllaDB announces one about a minute ahead.
const STREAMS_INTERVAL: Duration = Duration::from_secs(10);

const MAILBOX: usize = 64;

/// Asks for a poll of every stream to its end. The reply is where that poll's window began.
struct Poll(oneshot::Sender<Timestamp>);

#[derive(Clone)]
pub(crate) struct Tailer {
    mailbox: mpsc::Sender<Poll>,
    table: Arc<TableContext>,
    merger: Merger,
    position: Arc<Mutex<Position>>,
}

impl Tailer {
    /// It begins when it is first asked to read, from `log_from` if the rows come from snapshots.
    pub(super) fn spawn(
        actors: &mut Actors,
        table: Arc<TableContext>,
        merger: Merger,
        reconciler: Reconciler,
        log_from: Option<Timestamp>,
    ) -> Self {
        let (mailbox, inbox) = mpsc::channel(MAILBOX);
        let position = Position { polled_from: Timestamp::MIN, settled_until: Timestamp::MIN };
        let position = Arc::new(Mutex::new(position));
        let actor = Actor {
            table: table.clone(),
            merger: merger.clone(),
            reconciler,
            position: position.clone(),
            schedule: Schedule::new(Timestamp::MIN),
            latest: Timestamp::MIN,
            streams_listed: Moment::default(),
            last_write: Moment::default(),
            is_repeating: false,
        };
        actors.spawn(actor.run(inbox, log_from));
        Self { mailbox, table, merger, position }
    }

    /// Has the merger take every entry that is in the log by now and stamped from `since` on.
    pub(crate) async fn read_since(&self, since: Timestamp) -> Result<(), RequestError> {
        let (reply, polled) = oneshot::channel();
        self.mailbox.send(Poll(reply)).await.map_err(|_| Stopped)?;
        let from = polled.await.map_err(Stopped::from)?;
        self.table.log.sweep(since..from, &self.merger).await?;
        Ok(())
    }

    /// Entries stamped before this have been merged, or are beyond the horizon.
    pub(crate) fn settled_until(&self) -> Timestamp {
        self.position.lock().settled_until
    }
}

struct Actor {
    table: Arc<TableContext>,
    merger: Merger,
    reconciler: Reconciler,
    position: Arc<Mutex<Position>>,
    schedule: Schedule,
    /// The latest timestamp among the writes found.
    latest: Timestamp,
    streams_listed: Moment,
    /// When a poll last found a write.
    last_write: Moment,
    /// The window holds mostly delivered entries, as when writes are stamped ahead or all alike.
    /// Then only their names are read, and less often.
    is_repeating: bool,
}

impl Actor {
    async fn run(mut self, mut inbox: mpsc::Receiver<Poll>, log_from: Option<Timestamp>) -> Ending {
        let first = inbox.recv().await.ok_or(Stopped)?;
        let mut sweepers = self.begin(log_from).await;
        tokio::select! {
            biased;
            panic = sweepers.panic() => std::panic::resume_unwind(panic.into_panic()),
            ending = self.keep_polling(inbox, vec![first]) => ending,
        }
    }

    /// Fixes the time from which the log is followed, and starts the sweepers.
    async fn begin(&mut self, log_from: Option<Timestamp>) -> Actors {
        let TableContext { service, settings, report, log } = &*self.table;
        let (now, settings) = (service.clock.now(), settings.load_full());
        let settled_until = log_from.unwrap_or(now.wall - settings.horizon());
        if log_from.is_none() {
            // The first scan will show what these did, unless a TRUNCATE has undone it.
            report
                .problems
                .persist("read the log", || log.skip(settled_until..now.wall - SETTLE))
                .await;
        }
        self.position.lock().settled_until = settled_until;
        (self.latest, self.last_write) = (log_from.unwrap_or(now.wall), now.moment);
        self.schedule.move_to(self.latest);
        let sweeper = |from| {
            let (table, merger) = (self.table.clone(), self.merger.clone());
            Sweeper { table, merger, position: self.position.clone(), from }
        };
        let mut sweepers = Actors::default();
        sweepers.spawn(sweeper(now.wall - settings.fresh_window).sweep_fresh_window());
        sweepers.spawn(sweeper(settled_until).sweep_horizon());
        sweepers
    }

    async fn keep_polling(
        &mut self,
        mut inbox: mpsc::Receiver<Poll>,
        mut waiting: Vec<Poll>,
    ) -> Ending {
        let table = self.table.clone();
        let mut changes = table.service.cues.change.clone();
        let mut retry = table.report.problems.retry("read the log");
        loop {
            waiting.extend(std::iter::from_fn(|| inbox.try_recv().ok()));
            waiting.retain(|Poll(reply)| !reply.is_closed());
            let now = table.service.clock.now();
            if now.wall.since(self.schedule.cursor()) > table.settings.load().safe_lag() {
                self.merger.lose_track("the log has expired before it could be read");
                self.schedule.move_to(now.wall);
            }
            let list_streams = !waiting.is_empty()
                || changes.borrow_and_update().has_changed()
                || now.moment.since(self.streams_listed) > STREAMS_INTERVAL;
            let from = match self.poll(now, list_streams, !waiting.is_empty()).await {
                Ok(from) => from,
                Err(error) => {
                    self.streams_listed = Moment::default();
                    table.report.status.lock().fine.failed();
                    retry.failed(error).await;
                    continue;
                }
            };
            table.report.status.lock().fine.reached(self.schedule.cursor());
            if retry.succeeded() {
                // A database that crashed may have lost writes that we had already seen.
                self.reconciler.reconcile_soon();
            }
            if let Some(skipped) = table.log.take_malformed() {
                self.make_up_for(skipped);
            }
            if let Some(from) = from {
                waiting.drain(..).for_each(|Poll(reply)| _ = reply.send(from));
                tokio::select! {
                    biased;
                    poll = inbox.recv() => waiting.push(poll.ok_or(Stopped)?),
                    () = self.rest(now.moment) => {}
                }
            }
        }
    }

    /// Reads one step of the log, in every stream or in those that are due. Returns where the step
    /// began, unless it fell short of the present.
    async fn poll(
        &mut self,
        now: Now,
        list_streams: bool,
        every_stream: bool,
    ) -> Result<Option<Timestamp>, ReadError> {
        let (log, settings) = (&self.table.log, self.table.settings.load_full());
        if list_streams {
            if let Some(opened) = log.refresh_streams().await? {
                let cursor = self.schedule.cursor();
                self.schedule.move_to(opened.clamp(cursor - settings.horizon(), cursor));
            }
            self.streams_listed = now.moment;
        }
        // Looking back as far as the latest write costs nothing, since no row lies in between.
        let is_idle = self.period(now.moment) >= IDLE_PERIOD;
        let latest =
            if is_idle { self.latest + Duration::from_micros(1) } else { self.latest - OVERLAP };
        let start = |cursor| latest.max(cursor - settings.horizon()).min(cursor - OVERLAP);
        let from = start(self.schedule.cursor());
        let until = now.wall.min(self.schedule.cursor() + CATCH_UP_STEP);
        // Writes stamped ahead are already in the table, so the last step has no end.
        let is_last = until == now.wall;
        let end = if is_last { Timestamp::MAX } else { until };

        let streams = log.streams(&(from..end));
        let rate = Polling::new(streams.len(), settings.poll_budget).poll_rate();
        self.schedule.update(streams, rate, now);
        let is_budgeted = is_last && !every_stream;
        let batches = if is_budgeted { self.schedule.due(now) } else { vec![self.schedule.all()] };
        let (merger, is_repeating) = (&self.merger, self.is_repeating);
        let reads = batches.iter().map(|Batch { streams, cursor }| {
            let span =
                Span { streams: streams.clone(), window: start(*cursor)..end, read_until: *cursor };
            async move {
                match is_repeating {
                    true => log.read_names(span, merger).await,
                    false => log.read(span, merger).await,
                }
            }
        });
        let outcomes = try_join_all(reads).await?;

        let mut found = Found::default();
        for (batch, more) in batches.iter().zip(outcomes) {
            self.schedule.polled(&batch.streams, start(batch.cursor), until, &more);
            found += more;
        }
        self.schedule.spend(if is_budgeted { found.reads } else { 0 });
        self.is_repeating = found.known > MANY_REPEATS.max(8 * found.delivered());
        if let Some(latest) = found.latest {
            (self.last_write, self.latest) =
                (self.table.service.clock.moment(), latest.max(self.latest));
        }
        self.position.lock().polled_from = self.schedule.polled_from();
        Ok(is_last.then_some(from))
    }

    /// Only the table can tell what a skipped row stood for. A reconciliation keeps its own pace
    /// however many there are, and holds up no fresh search.
    fn make_up_for(&self, MalformedRows { count, cause }: MalformedRows) {
        self.reconciler.reconcile_soon();
        let mut status = self.table.report.status.lock();
        if status.malformed_log_rows == 0 {
            tracing::warn!("skipped a row of the log, and will compare the table instead: {cause}");
        }
        status.malformed_log_rows += count;
    }

    /// The longer the log has been quiet, the longer the time between polls.
    fn period(&self, now: Moment) -> Duration {
        (now.since(self.last_write) / 4).max(BUSY_PERIOD)
    }

    async fn rest(&self, poll_began: Moment) {
        let now = self.table.service.clock.moment();
        if self.period(now) >= IDLE_PERIOD {
            return self.table.service.next_tick(IDLE_PERIOD).await;
        }
        let took = now.since(poll_began);
        let least = if self.is_repeating { took.min(IDLE_PERIOD) } else { BUSY_PERIOD / 2 };
        tokio::time::sleep(self.period(now).saturating_sub(took).max(least)).await;
    }
}
