//! The merger's loop.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use pilotfish_merge::{Need, RowFacts, Rows, SETTLE, Subscriber};
use pilotfish_model::Now;
use tokio::sync::{mpsc, oneshot};

use super::feed::Feed;
use super::flushes::Flushes;
use super::gaps::Gaps;
use super::message::{Message, Request, RereadsReply};
use crate::error::Stopped;
use crate::index::writer::Progress;
use crate::table::actors::Ending;
use crate::table::context::{READ_BATCH, TableContext};

/// How late a row may leave the results after it expires.
const TICK: Duration = Duration::from_millis(250);

/// With this many rows waiting to be read again, whatever would add more waits too.
const MOST_REREADS: usize = 100_000;

pub(super) struct Actor {
    table: Arc<TableContext>,
    rows: Rows,
    feeds: BTreeMap<Subscriber, Feed>,
    flushes: Flushes,
    gaps: Gaps,
    /// What the reader of the log took when it was last asked.
    log_bytes: usize,
    /// Readers that wait until a subscriber that they read for has room. `None` stands for all.
    readers: Vec<(Option<Vec<Subscriber>>, oneshot::Sender<()>)>,
    /// The re-reader, while no row is due.
    rereader: Option<RereadsReply>,
    /// The scanner, while a graph is about to ask for a scan.
    scanner: Option<oneshot::Sender<()>>,
    /// The watchdog, while there can be no witness.
    watchdog: Option<oneshot::Sender<Option<RowFacts>>>,
    /// The gap filler, while every partition can be read.
    gap_filler: Option<oneshot::Sender<BTreeSet<i64>>>,
}

impl Actor {
    pub(super) fn new(table: Arc<TableContext>, rows: Rows) -> Self {
        let (feeds, flushes, readers, rereader, scanner, watchdog, gap_filler) = Default::default();
        let gaps = Gaps::new(table.report.problems.clone());
        Self {
            table,
            rows,
            feeds,
            flushes,
            gaps,
            log_bytes: 0,
            readers,
            rereader,
            scanner,
            watchdog,
            gap_filler,
        }
    }

    pub(super) async fn run(mut self, mut inbox: mpsc::UnboundedReceiver<Message>) -> Ending {
        let service = self.table.service.clone();
        let mut tick = Box::pin(service.next_tick(TICK));
        loop {
            tokio::select! {
                biased;
                () = &mut tick => {
                    self.rows.tick(service.clock.now());
                    let is_compacting = self.rows.compact(service.clock.moment());
                    tick.set(service.next_tick(if is_compacting { TICK / 10 } else { TICK }));
                    self.pass_on_edits();
                    self.measure();
                }
                message = inbox.recv() => self.receive(message.ok_or(Stopped)?, service.clock.now()),
            }
            self.answer_those_that_wait(service.clock.now());
        }
    }

    fn receive(&mut self, message: Message, now: Now) {
        let rows = &mut self.rows;
        match message {
            Message::Changes { changes, ack } => {
                let mut status = self.table.report.status.lock();
                changes
                    .iter()
                    .for_each(|change| status.indexing_lag.record(now.wall.since(change.at)));
                drop(status);
                changes.into_iter().for_each(|change| rows.apply(change, now));
                self.readers.push((None, ack));
            }
            Message::Page { of, page, ack } => {
                if let Some(unread) = &page.unread {
                    self.gaps.open(unread, now.moment);
                }
                let differed =
                    page.rows.into_iter().map(|row| u64::from(rows.observe(row, now))).sum();
                self.table.report.status.lock().reconciled += of.as_ref().map_or(differed, |_| 0);
                self.readers.push((of, ack));
            }
            Message::Gaps(reply) => self.gap_filler = Some(reply),
            Message::GapRead { token, began } => self.gaps.close(token, began),
            Message::Rereads { found, unreadable, reply } => {
                unreadable.iter().for_each(|key| rows.postpone_reread(key, now.moment));
                found.into_iter().for_each(|row| _ = rows.observe(row, now));
                self.rereader = Some(reply);
            }
            Message::GatherScans(reply) => self.scanner = Some(reply),
            Message::BeginReconciliation(reply) => _ = reply.send(rows.begin_reconciliation(now)),
            Message::EndReconciliation => {
                let gone = self.end_pass(None, now);
                self.table.report.status.lock().reconciled += gone;
            }
            Message::LoseTrack { of } => {
                let is_affected = |id| of.is_none_or(|of| of == id);
                rows.lose_track_of(is_affected, now);
                self.pass_on_edits();
                for (_, feed) in self.feeds.iter_mut().filter(|(id, _)| is_affected(**id)) {
                    feed.is_scanning = false;
                    feed.standing.send_modify(|it| it.resets += 1);
                }
            }
            Message::Witness { of: None, reply } => self.watchdog = Some(reply),
            Message::Witness { of, reply } => _ = reply.send(rows.witness(of, now)),
            Message::Attach(id, feed) => _ = self.feeds.insert(id, *feed),
            Message::Unsubscribe(id) => self.unsubscribe(id, now),
            Message::Of(id, request) => self.receive_request(id, request, now),
        }
    }

    /// A request of a subscriber that has gone is dropped, and its reply with it.
    fn receive_request(&mut self, id: Subscriber, request: Request, now: Now) {
        let (rows, Some(feed)) = (&mut self.rows, self.feeds.get_mut(&id)) else { return };
        match request {
            Request::Want { interest, doubted, reports, done } => {
                rows.subscribe(id, &interest, now);
                rows.doubt(id, &doubted, now);
                feed.reports = reports;
                self.table.log.follow(rows.projection(), now.wall - SETTLE);
                self.measure();
                self.pass_on_edits();
                _ = done.send(());
            }
            Request::Progress(Progress::Applied(edits)) => {
                feed.backlog.applied(edits);
                self.measure_memory();
            }
            Request::Progress(Progress::Refused { keys, cause, noted }) => {
                keys.iter().for_each(|key| rows.leave_out(id, key));
                if feed.refusal.replace(cause.clone()).is_none() {
                    tracing::warn!("{cause}");
                }
                self.pass_on_edits();
                _ = noted.send(());
            }
            Request::FreeMemory => feed.writer.free_memory(),
            Request::Measure(done) => {
                self.measure();
                _ = done.send(());
            }
            Request::CatchUp(reply) => {
                // Only another attempt can tell whether the system has room by now.
                if feed.refusal.take().is_some() {
                    feed.update(rows, id, true);
                }
                let need = rows.catch_up(id, now);
                feed.is_scanning = matches!(need, Need::Scan(_));
                self.pass_on_edits();
                _ = reply.send(need);
            }
            Request::EndPass(done) => {
                self.end_pass(Some(id), now);
                _ = done.send(());
            }
            Request::Flush(flush) => self.flushes.push(flush),
            Request::Facts { keys, reply } => {
                _ = reply.send(keys.iter().map(|key| rows.facts(id, key)).collect());
            }
            Request::Repair { keys, orphans } => {
                rows.disown(id, orphans);
                keys.iter().for_each(|key| rows.repair(id, key, now));
            }
            Request::BeginExport { value_columns, log_from, flushed, reply } => {
                _ = reply.send(rows.begin_export(id, &value_columns, log_from));
                feed.writer.flush(flushed);
            }
            Request::Export(reply) => _ = reply.send(rows.export(id, now.moment)),
        }
    }

    fn unsubscribe(&mut self, id: Subscriber, now: Now) {
        self.feeds.remove(&id);
        self.rows.unsubscribe(id, now);
        self.table.log.follow(self.rows.projection(), now.wall - SETTLE);
        self.measure();
    }

    /// Returns how many rows the pass showed to be gone.
    fn end_pass(&mut self, owner: Option<Subscriber>, now: Now) -> u64 {
        let gone = self.rows.end_pass_without(&self.gaps.tokens(), owner, now);
        self.pass_on_edits();
        self.measure();
        gone
    }

    fn pass_on_edits(&mut self) {
        for (&id, feed) in &mut self.feeds {
            feed.send(self.rows.take_output(id), &self.rows, id);
        }
        let least = self.feeds.values().map(|feed| feed.backlog.len()).min();
        for (&id, feed) in &mut self.feeds {
            feed.update(&mut self.rows, id, Some(feed.backlog.len()) == least);
        }
    }

    /// It is done whenever edits have been applied, since a row can take far more than is estimated.
    fn measure_memory(&mut self) {
        let shared_bytes = (self.rows.memory_bytes() + self.log_bytes) / self.feeds.len().max(1);
        self.feeds.values_mut().for_each(|feed| feed.measure(shared_bytes));
    }

    fn measure(&mut self) {
        self.log_bytes = self.table.log.memory_bytes();
        self.measure_memory();
        self.gaps.update(&self.rows);
        let (has_gaps, now) = (!self.gaps.is_empty(), self.table.service.clock.moment());
        self.feeds.values_mut().for_each(|feed| feed.report(&self.rows, has_gaps, now));
    }

    fn answer_those_that_wait(&mut self, now: Now) {
        loop {
            self.flushes.begin_batch(&mut self.rows, now);
            self.pass_on_edits();
            let Some(flushes) = self.flushes.end_batch(&self.rows) else { break };
            for flush in flushes {
                if let Some(feed) = self.feeds.get(&flush.subscriber) {
                    feed.writer.flush(flush.reply);
                }
            }
        }
        if self.rows.queued_rereads() < MOST_REREADS {
            let may_go_on = |(of, _): &mut (Option<Vec<Subscriber>>, _)| {
                let is_for = |id| of.as_ref().is_none_or(|of| of.contains(id));
                let mut feeds = self.feeds.iter().filter(|(id, _)| is_for(*id)).peekable();
                feeds.peek().is_none() || feeds.any(|(_, feed)| feed.backlog.has_room())
            };
            self.readers.extract_if(.., may_go_on).for_each(|(_, ack)| _ = ack.send(()));
        }
        if let Some(rereader) =
            self.rereader.take_if(|_| !self.rows.due_for_reading(now.moment, 1).is_empty())
        {
            _ = rereader.send((
                self.table.log.projection(),
                self.rows.due_for_reading(now.moment, READ_BATCH),
            ));
        }
        if let Some(scanner) =
            self.scanner.take_if(|_| !self.feeds.values().any(Feed::is_due_for_scan))
        {
            _ = scanner.send(());
        }
        if let Some(gap_filler) = self.gap_filler.take_if(|_| self.gaps.has_partitions()) {
            _ = gap_filler.send(self.gaps.tokens());
        }
        if let Some(watchdog) = self.watchdog.take_if(|_| !self.rows.has_lost_track()) {
            _ = watchdog.send(self.rows.witness(None, now));
        }
    }
}
