//! The actor that owns what is known of a table's rows, and passes each index its edits.
//!
//! It never waits for anything but its mailbox. That needs no bound, because whoever sends more
//! than a few bytes waits for the reply, and the merger holds replies back to slow the readers.

mod actor;
mod backlog;
mod feed;
mod flushes;
mod gaps;
mod message;
mod meter;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use pilotfish_merge::{Interest, Need, RowFacts, Rows, Subscriber};
use pilotfish_model::{
    Change, Column, Moment, Observation, PrimaryKey, Projection, RowId, Timestamp,
};
use pilotfish_read::Sink;
use tokio::sync::{mpsc, oneshot};

use self::actor::Actor;
pub(crate) use self::feed::{Feed, Standing};
use self::flushes::Flush;
use self::message::{Message, Request};
use super::actors::Actors;
use super::context::TableContext;
use super::pages::Page;
use crate::error::{FlushReply, RequestError, Stopped};
use crate::index::writer::Progress;
use crate::status::IndexReport;

/// A name that no other subscription of this process has.
pub(super) fn new_subscriber() -> Subscriber {
    static NEXT: AtomicU64 = AtomicU64::new(0);
    Subscriber(NEXT.fetch_add(1, Relaxed))
}

#[derive(Clone)]
pub(crate) struct Merger(mpsc::UnboundedSender<Message>);

impl Merger {
    pub(super) fn spawn(actors: &mut Actors, table: Arc<TableContext>, rows: Rows) -> Self {
        let (mailbox, inbox) = mpsc::unbounded_channel();
        actors.spawn(Actor::new(table, rows).run(inbox));
        Self(mailbox)
    }

    /// A new subscription, which wants nothing yet.
    pub(crate) fn subscribe(&self) -> Subscription {
        self.resume(new_subscriber())
    }

    /// Takes charge of a subscription that the rows were restored with.
    pub(super) fn resume(&self, id: Subscriber) -> Subscription {
        Subscription(IndexPort { merger: self.clone(), id })
    }

    /// Merges a page of a scan that is for these subscribers or, with `None`, of the reconciliation.
    /// It returns when there is room for the next.
    pub(super) async fn page(
        &self,
        of: Option<Vec<Subscriber>>,
        page: Page,
    ) -> Result<(), Stopped> {
        self.ask(|ack| Message::Page { of, page, ack }).await
    }

    /// Waits until there are partitions that a scan could not read, and gives their tokens.
    pub(super) async fn gaps(&self) -> Result<BTreeSet<i64>, Stopped> {
        self.ask(Message::Gaps).await
    }

    /// Notes that a scan that `began` then has read all of such a partition.
    pub(super) fn gap_read(&self, token: i64, began: Moment) {
        self.tell(Message::GapRead { token, began });
    }

    /// Merges the rows that were re-read, puts off the `unreadable` ones, and waits until more are due.
    pub(super) async fn next_rereads(
        &self,
        found: Vec<Observation>,
        unreadable: Vec<PrimaryKey>,
    ) -> Result<(Arc<Projection>, Vec<PrimaryKey>), Stopped> {
        self.ask(|reply| Message::Rereads { found, unreadable, reply }).await
    }

    /// Waits until every subscriber that needs a scan has begun its pass.
    pub(super) async fn gather_scans(&self) -> Result<(), Stopped> {
        self.ask(Message::GatherScans).await
    }

    /// Begins a reconciliation, and gives its columns unless every index waits for a scan anyway.
    pub(super) async fn begin_reconciliation(&self) -> Result<Option<Projection>, Stopped> {
        self.ask(Message::BeginReconciliation).await
    }

    pub(super) fn end_reconciliation(&self) {
        self.tell(Message::EndReconciliation);
    }

    /// Stops believing what is known, and has the table read again. The indexes serve meanwhile.
    pub(super) fn lose_track(&self, why: &str) {
        tracing::info!("{why}; scanning the table again");
        self.tell(Message::LoseTrack { of: None });
    }

    /// Like [`Self::lose_track`], but the table is read again for one subscriber alone.
    pub(super) fn lose_track_of(&self, subscriber: Subscriber, why: &str) {
        tracing::info!("{why}; scanning the table again");
        self.tell(Message::LoseTrack { of: Some(subscriber) });
    }

    /// The row that has been unchanged for longest, among one subscriber's or with `None` among
    /// all. After [`Self::lose_track`], a call with `None` waits until some subscriber is scanned.
    pub(super) async fn witness(
        &self,
        of: Option<Subscriber>,
    ) -> Result<Option<RowFacts>, Stopped> {
        self.ask(|reply| Message::Witness { of, reply }).await
    }

    /// The way to ask about one subscriber.
    pub(super) fn port(&self, id: Subscriber) -> IndexPort {
        IndexPort { merger: self.clone(), id }
    }

    /// If the actor has ended, the sender is about to be ended too.
    fn tell(&self, message: Message) {
        _ = self.0.send(message);
    }

    fn ask<T, F>(&self, message: F) -> impl Future<Output = Result<T, Stopped>> + use<T, F>
    where
        F: FnOnce(oneshot::Sender<T>) -> Message,
    {
        let (reply, answer) = oneshot::channel();
        self.tell(message(reply));
        async { Ok(answer.await?) }
    }
}

impl Sink for Merger {
    async fn deliver(&self, changes: Vec<Change>) {
        _ = self.ask(|ack| Message::Changes { changes, ack }).await;
    }
}

/// One graph's subscription to the table's rows. Dropping it unsubscribes.
pub(crate) struct Subscription(pub(crate) IndexPort);

impl Drop for Subscription {
    fn drop(&mut self) {
        self.0.merger.tell(Message::Unsubscribe(self.0.id));
    }
}

/// The way to the merger for whatever concerns one subscriber. Each request is sent at once, and
/// fails with [`Stopped`] after the subscription has ended.
#[derive(Clone)]
pub(crate) struct IndexPort {
    merger: Merger,
    pub(crate) id: Subscriber,
}

impl IndexPort {
    /// Says where the subscriber's edits go. It must come before any other request.
    pub(crate) fn attach(&self, feed: Feed) {
        self.merger.tell(Message::Attach(self.id, Box::new(feed)));
    }

    /// Says which columns the subscriber wants, and which indexes show its figures. Once this has
    /// ended, the log is read with those columns.
    pub(crate) fn want(
        &self,
        interest: Interest,
        doubted: Vec<Column>,
        reports: Vec<Arc<IndexReport>>,
    ) -> impl Future<Output = Result<(), Stopped>> {
        self.ask(|done| Request::Want { interest, doubted, reports, done })
    }

    /// Notes what the subscriber's writer has done.
    pub(crate) fn note(&self, progress: Progress) {
        self.tell(Request::Progress(progress));
    }

    /// Has the subscriber's store give back what memory it can.
    pub(crate) fn free_memory(&self) {
        self.tell(Request::FreeMemory);
    }

    /// Brings the memory in the indexes' status up to date, which otherwise waits for a tick.
    pub(crate) async fn measure(&self) -> Result<(), Stopped> {
        self.ask(Request::Measure).await
    }

    /// Begins the next step by which the subscriber catches up with the table.
    pub(crate) async fn catch_up(&self) -> Result<Need, Stopped> {
        self.ask(Request::CatchUp).await
    }

    /// Ends the pass that [`catch_up`](Self::catch_up) began, which has read the whole table.
    pub(crate) async fn end_pass(&self) -> Result<(), Stopped> {
        self.ask(Request::EndPass).await
    }

    /// Waits until searches reflect all that was merged before, and the re-reads that it called for.
    pub(crate) async fn flush(&self) -> Result<(), Stopped> {
        let flushed: Result<(), RequestError> =
            self.ask(|reply| Request::Flush(Flush::of(self.id, reply))).await?;
        flushed.map_err(|_| Stopped)
    }

    /// Like [`flush`](Self::flush), but `reply` also waits until the subscriber lacks nothing else.
    pub(super) fn flush_in_step(&self, reply: FlushReply) {
        self.tell(Request::Flush(Flush { must_be_in_step: true, ..Flush::of(self.id, reply) }));
    }

    pub(crate) async fn facts(
        &self,
        keys: Vec<PrimaryKey>,
    ) -> Result<Vec<Option<RowFacts>>, Stopped> {
        self.ask(|reply| Request::Facts { keys, reply }).await
    }

    /// Has these rows read afresh, and these entries removed unless a row accounts for them.
    pub(crate) fn repair(&self, keys: Vec<PrimaryKey>, orphans: Vec<(RowId, PrimaryKey)>) {
        self.tell(Request::Repair { keys, orphans });
    }

    /// Begins to export the rows for a snapshot, and waits until the store may be saved. Gives the
    /// first bytes of the rows, or `None` if the subscriber lacks too much to be worth saving.
    pub(crate) async fn begin_export(
        &self,
        value_columns: Vec<String>,
        log_from: Timestamp,
    ) -> Result<Option<Vec<u8>>, Stopped> {
        let (flushed, applied) = oneshot::channel();
        let first = self
            .ask(|reply| Request::BeginExport { value_columns, log_from, flushed, reply })
            .await?;
        applied.await?.map_err(|_| Stopped)?;
        Ok(first)
    }

    /// The next bytes of the rows and whether they are the last, or `None` to give the snapshot up.
    pub(crate) async fn export(&self) -> Result<Option<(Vec<u8>, bool)>, Stopped> {
        self.ask(Request::Export).await
    }

    fn tell(&self, request: Request) {
        self.merger.tell(Message::Of(self.id, request));
    }

    fn ask<T, F>(&self, request: F) -> impl Future<Output = Result<T, Stopped>> + use<T, F>
    where
        F: FnOnce(oneshot::Sender<T>) -> Request,
    {
        let (reply, answer) = oneshot::channel();
        self.tell(request(reply));
        async { Ok(answer.await?) }
    }
}
