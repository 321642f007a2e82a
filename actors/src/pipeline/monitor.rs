//! The actor that owns what is known of the rows, and passes the resulting edits to the writer.

use std::sync::Arc;
use std::time::Duration;

use pilotfish_merge::{Output, Rows};
use pilotfish_model::{Change, Edit, Moment, Now};
use pilotfish_read::Sink;
use pilotfish_store::Searcher;
use tokio::sync::{mpsc, oneshot, watch};

use super::meter::{Meter, Room};
use super::writer::Writer;
use super::{Ending, Stopped};
use crate::tick::next_tick;
use crate::{IndexHandle, RejectedRow};

const MAILBOX: usize = 4;

/// How late a row may leave the results after it expires.
const TICK: Duration = Duration::from_millis(250);

/// With this many rows waiting to be read again, whatever would add more waits too.
const MOST_DOUBTS: usize = 100_000;

const REJECTIONS_SHOWN: usize = 10;

/// Of a table full of bad vectors, the log gets only so many a tick.
const REJECTIONS_LOGGED: usize = 100;

type Work = Box<dyn FnOnce(&mut Rows, Now) + Send>;

enum Message {
    Work(Work),
    AtRest(Work),
    Flush(oneshot::Sender<()>),
}

pub(super) struct Monitor {
    mailbox: mpsc::Sender<Message>,
    doubted: watch::Receiver<usize>,
    room: watch::Sender<Room>,
    handle: Arc<IndexHandle>,
}

impl Monitor {
    pub(super) fn start(
        rows: Rows,
        searcher: Arc<Searcher>,
        writer: Writer,
        meter: Meter,
        handle: Arc<IndexHandle>,
    ) -> (Self, impl Future<Output = Ending>) {
        let (mailbox, inbox) = mpsc::channel(MAILBOX);
        let (doubted, room) = (watch::Sender::default(), watch::Sender::default());
        let monitor = Self {
            mailbox,
            doubted: doubted.subscribe(),
            room: room.clone(),
            handle: handle.clone(),
        };
        let actor = Actor {
            rows,
            searcher,
            writer,
            meter,
            handle,
            doubted,
            room,
            flushes: vec![],
            logged: 0,
        };
        (monitor, actor.run(inbox))
    }

    /// Runs `work` on the rows, after all that was sent before.
    pub(super) async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Rows, Now) -> T + Send + 'static,
    ) -> Result<T, Stopped> {
        let (reply, result) = oneshot::channel();
        self.send(Message::Work(Box::new(|rows, now| _ = reply.send(work(rows, now))))).await?;
        result.await.map_err(|_| Stopped)
    }

    /// Runs `work`, which may block, while the index holds just what the rows say. Changes wait.
    pub(super) async fn at_rest<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Rows) -> T + Send + 'static,
    ) -> Result<T, Stopped> {
        let (reply, result) = oneshot::channel();
        self.send(Message::AtRest(Box::new(|rows, _| _ = reply.send(work(rows))))).await?;
        result.await.map_err(|_| Stopped)
    }

    /// Waits until searches reflect all that was sent before, and the reads that it called for.
    pub(super) async fn flush(&self) -> Result<(), Stopped> {
        let (reply, done) = oneshot::channel();
        self.send(Message::Flush(reply)).await?;
        done.await.map_err(|_| Stopped)
    }

    /// How many rows wait for a read. It is marked as changed for as long as one is due.
    pub(super) fn doubted(&self) -> watch::Receiver<usize> {
        self.doubted.clone()
    }

    /// Waits while too many rows wait for a read.
    pub(super) async fn room_for_doubts(&self) {
        _ = self.doubted().wait_for(|&count| count < MOST_DOUBTS).await;
    }

    pub(super) fn room(&self) -> Room {
        *self.room.borrow()
    }

    /// Waits until a row has been turned away for want of memory.
    pub(super) async fn runs_short(&self) {
        _ = self.room.subscribe().wait_for(|room| room.is_short).await;
    }

    /// Forgets that, in the same instant as `want_scan` takes over the debt.
    pub(super) fn forgive_shortage(&self, want_scan: impl FnOnce()) {
        self.room.send_modify(|room| {
            want_scan();
            room.is_short = false;
        });
    }

    async fn send(&self, message: Message) -> Result<(), Stopped> {
        self.mailbox.send(message).await.map_err(|_| Stopped)
    }
}

impl Sink for Monitor {
    async fn deliver(&self, changes: Vec<Change>) {
        self.room_for_doubts().await;
        let handle = self.handle.clone();
        let merge = move |rows: &mut Rows, now: Now| {
            let mut status = handle.record();
            changes.iter().for_each(|change| status.indexing_lag.record(now.wall.since(change.at)));
            drop(status);
            changes.into_iter().for_each(|change| rows.apply(change, now));
        };
        // If the actor has ended, the reader is about to be aborted, and its cursor with it.
        _ = self.send(Message::Work(Box::new(merge))).await;
    }
}

struct Actor {
    rows: Rows,
    searcher: Arc<Searcher>,
    writer: Writer,
    meter: Meter,
    handle: Arc<IndexHandle>,
    doubted: watch::Sender<usize>,
    room: watch::Sender<Room>,
    flushes: Vec<oneshot::Sender<()>>,
    /// Rejections logged in this tick.
    logged: usize,
}

impl Actor {
    async fn run(mut self, mut inbox: mpsc::Receiver<Message>) -> Ending {
        let mut tick = Box::pin(next_tick(TICK));
        self.measure();
        self.pass_on().await?;
        loop {
            tokio::select! {
                message = inbox.recv() => self.receive(message.ok_or(Stopped)?).await?,
                () = &mut tick => {
                    tick.set(next_tick(TICK));
                    self.rows.tick(Now::read());
                    self.logged = 0;
                    self.measure();
                }
            }
            self.pass_on().await?;
        }
    }

    async fn receive(&mut self, message: Message) -> Result<(), Stopped> {
        let now = Now::read();
        match message {
            Message::Work(work) => work(&mut self.rows, now),
            Message::AtRest(work) => {
                let (reply, flushed) = oneshot::channel();
                self.writer.flush(vec![reply]).await?;
                flushed.await.map_err(|_| Stopped)?;
                tokio::task::block_in_place(|| work(&mut self.rows, now));
            }
            Message::Flush(reply) => {
                self.rows.tick(now);
                self.rows.call_in_doubts(now.moment);
                self.flushes.retain(|earlier| !earlier.is_closed());
                self.flushes.push(reply);
            }
        }
        Ok(())
    }

    async fn pass_on(&mut self) -> Result<(), Stopped> {
        let output = self.rows.take_output();
        self.show(&output);
        self.room.send_modify(|room| {
            *room = self.meter.room(&self.rows, room.is_short || output.turned_away)
        });
        self.rows.set_room(self.room.borrow().rows);
        let doubted = self.rows.doubted();
        let is_due = !self.rows.due_for_reading(Moment::now(), 1).is_empty();
        self.doubted
            .send_if_modified(|known| std::mem::replace(known, doubted) != doubted || is_due);
        self.writer.apply(output.edits).await?;
        if !self.flushes.is_empty() && !self.rows.owes_reads() {
            self.writer.flush(std::mem::take(&mut self.flushes)).await?;
        }
        Ok(())
    }

    fn show(&mut self, output: &Output) {
        let index = self.searcher.definition();
        for (key, why) in output.rejections.iter().take(REJECTIONS_LOGGED - self.logged) {
            tracing::warn!("the vector of row {} cannot be indexed: {why}", index.key_to_text(key));
            self.logged += 1;
        }

        let removes = output.edits.iter().filter(|edit| matches!(edit, Edit::Remove { .. }));
        let removes = removes.count() as u64;
        let mut status = self.handle.record();
        status.inserts += output.inserts;
        status.removes += removes;
        status.updates += output.edits.len() as u64 - removes - output.inserts;
        let rejected = self.rows.rejected();
        if status.rejected != rejected.len() as u64 || !output.rejections.is_empty() {
            status.rejected = rejected.len() as u64;
            status.rejected_sample = (rejected.take(REJECTIONS_SHOWN))
                .map(|(key, why)| RejectedRow {
                    key: index.key_to_text(key),
                    reason: why.to_string(),
                })
                .collect();
        }
    }

    fn measure(&mut self) {
        let bytes = (self.rows.memory_bytes() + self.searcher.memory_bytes()) as u64;
        self.meter.measured(&self.rows, bytes);
        let mut status = self.handle.record();
        status.count = self.searcher.count() as u64;
        status.remembered = self.rows.remembered() as u64;
        status.memory_bytes = bytes;
    }
}
