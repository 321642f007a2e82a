//! The actor that fills one store, says when each index on it may serve, and has it catch up
//! whenever it falls behind its table.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use pilotfish_merge::{Interest, Lag, Need, SETTLE};
use pilotfish_model::{Backoff, Column, IndexDefinition, Moment, Projection};
use pilotfish_store::{Searcher, Store};
use tokio::sync::watch;
use tokio::time::Instant;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::build::Build;
use super::gate::Gate;
use super::memory_limit::{self, Shortfall};
use super::saver::Saver;
use super::stale;
use super::writer::Writer;
use crate::error::Stopped;
use crate::groups::{Member, Members};
use crate::memory::Share;
use crate::problems::{Problem, Problems};
use crate::table::handles::Table;
use crate::table::merger::{Feed, IndexPort, Standing, Subscription};
use crate::table::restore::Restored;
use crate::table::scanner::ScanRequest;
use crate::table::watchdog::rule_out_truncation;

/// Each attempt to catch up may scan the table, and a little room may again be too little.
const MEMORY_RETRIES: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_mins(5));

/// What a builder starts with.
pub(super) enum Origin {
    /// Nothing but a share of the memory.
    Empty(Share),
    Snapshot(Subscription, Box<Restored>),
}

/// Why a builder ended.
pub(super) enum Exit {
    /// The service is stopping.
    Stopping,
    /// The first build needs more memory than there is.
    DoesNotFit(Shortfall),
    /// A fault that retrying a read cannot cure.
    Failed(String),
}

pub(super) struct Builder {
    table: Arc<Table>,
    port: IndexPort,
    store: Arc<Store>,
    standing: watch::Receiver<Standing>,
    problems: Problems,
    began: Instant,
    /// The indexes that serve from this store.
    serving: watch::Sender<Members>,
    /// The indexes that do not serve from it yet.
    waiting: Members,
    /// Those that have had all their columns read, by a scan or from a snapshot.
    read_in_full: Members,
    /// When the store came from a snapshot, until a TRUNCATE since then has been looked for.
    loaded: Option<Moment>,
    /// While rows are left out for want of memory: the problem on show, and the pace of retries.
    shortage: Option<(Problem, Backoff)>,
}

impl Drop for Builder {
    fn drop(&mut self) {
        if !self.serving.borrow().0.is_empty() {
            stale::count_until_freed(&self.store, &self.table.context.service.budget);
        }
    }
}

impl Builder {
    pub(super) async fn run(
        table: Arc<Table>,
        members: &mut watch::Receiver<Members>,
        origin: Origin,
    ) -> Exit {
        let (service, first) = (table.context.service.clone(), members.borrow().clone());
        let index = first.0[0].definition.clone();
        let (subscription, store, memory, read_in_full, loaded) = match origin {
            Origin::Snapshot(subscription, restored) => {
                let Restored { store, memory, members, loaded, .. } = *restored;
                tracing::info!("loaded {} rows from a snapshot", store.count());
                if store.has_plain_signs() {
                    tracing::warn!(
                        "the snapshot holds b1 as plain signs; for better recall, stop the service \
                         and remove the file, or create the index again"
                    );
                }
                (subscription, store, memory, members, Some(loaded))
            }
            Origin::Empty(memory) => match Store::new(&index, service.config.backend) {
                Ok(store) => (table.merger.subscribe(), store, memory, Members::default(), None),
                Err(error) => return Exit::Failed(error.to_string()),
            },
        };
        let (port, store, problems) =
            (subscription.0.clone(), Arc::new(store), Problems::default());
        let report = port.clone();
        let (writer, writing) = Writer::new(
            (service.workers.clone(), service.budget.clone()),
            index.clone(),
            store.clone(),
            problems.clone(),
            move |progress| report.note(progress),
        );
        let mut writing = AbortOnDropHandle::new(tokio::spawn(writing.in_current_span()));
        let is_first_build =
            loaded.is_none() && first.0.iter().all(|it| it.handle.searcher().is_none());
        let (feed, standing) =
            Feed::new(&service, index, (store.clone(), memory), writer, is_first_build);
        port.attach(feed);

        let serving = watch::Sender::default();
        let saver = Saver::new(
            table.clone(),
            port.clone(),
            store.clone(),
            problems.clone(),
            read_in_full.clone(),
        );
        let mut gate = Gate::new(table.clone(), store.clone(), read_in_full.clone());
        let mut saving =
            AbortOnDropHandle::new(tokio::spawn(saver.run(serving.subscribe()).in_current_span()));
        let (began, waiting, shortage) = (Instant::now(), Members::default(), None);
        let mut builder = Self {
            table,
            port,
            store,
            standing,
            problems,
            began,
            serving,
            waiting,
            read_in_full,
            loaded,
            shortage,
        };
        let writers_end = loop {
            let current = members.borrow_and_update().clone();
            tokio::select! {
                biased;
                () = service.stopping.cancelled() => {
                    _ = saving.await;
                    return Exit::Stopping;
                }
                ended = &mut saving => return ended.map_or_else(|panic| Exit::Failed(panic.to_string()), |()| Exit::Stopping),
                Ok(()) = members.changed() => {}
                outcome = builder.serve_admitted(&mut gate, &current, is_first_build) => match outcome {
                    Ok(()) => {}
                    Err(Some(exit)) => return exit,
                    // A writer that fails also drops the flushes that wait for it, and knows why.
                    Err(None) => break writing.await,
                },
                ended = &mut writing => break ended,
            }
        };
        match writers_end.unwrap_or_else(|panic| Some(panic.to_string())) {
            Some(cause) => Exit::Failed(cause),
            // The table's actors have ended, and the follower is about to end this one too.
            None => std::future::pending().await,
        }
    }

    /// Serves those of the indexes that the gate admits, until it would admit others.
    async fn serve_admitted(
        &mut self,
        gate: &mut Gate,
        members: &Members,
        is_first_build: bool,
    ) -> Result<(), Option<Exit>> {
        // An adoption waits for its host to serve, unless a snapshot had them both.
        let (mut serving, read_in_full) = (self.serving.subscribe(), self.read_in_full.clone());
        let due = |serving: &Members| {
            members.only(|it| serving.can_host(it) || read_in_full.0.contains(it))
        };
        let candidates = due(&serving.borrow());
        let admitted = gate.admit(&candidates).await;
        let admitted = admitted.only(|it| admitted.can_host(it));
        tokio::select! {
            biased;
            () = serving.wait_for(|now| due(now) != candidates).map(drop) => Ok(()),
            () = gate.changed(&admitted, self.serving.subscribe()) => Ok(()),
            exit = self.serve(&admitted, is_first_build) => exit.map(drop),
        }
    }

    /// Builds and follows for these indexes. It ends with `None` if the subscription has ended.
    async fn serve(
        &mut self,
        members: &Members,
        is_first_build: bool,
    ) -> Result<Infallible, Option<Exit>> {
        self.admit(members).await.map_err(|Stopped| None)?;
        let mut standing = self.standing.clone();
        loop {
            let resets = standing.borrow_and_update().resets;
            let may_give_up = is_first_build && self.read_in_full.0.is_empty();
            let is_full = move |now: &Standing| {
                may_give_up && now.lag == Some(Lag::OutOfMemory) && !now.is_disk_full
            };
            // What a scan read before rows vanished is of no use, so a reset starts it afresh.
            let interrupted = async {
                standing.wait_for(|now| now.resets != resets || is_full(now)).await.map(|now| *now)
            };
            tokio::select! {
                biased;
                now = interrupted => match now.map_err(|_| None)? {
                    now if is_full(&now) => return Err(Some(Exit::DoesNotFit(self.shortfall(members, now)))),
                    _ => self.shortage.iter_mut().for_each(|(_, backoff)| backoff.reset()),
                },
                step = self.step(members) => step.map_err(|Stopped| None)?,
            }
        }
    }

    /// Has the store and the merger keep the columns of just these indexes.
    async fn admit(&mut self, members: &Members) -> Result<(), Stopped> {
        let (kept, doubted) =
            (self.serving.borrow().only(|it| members.0.contains(it)), self.doubted(members));
        self.waiting = members.only(|it| !kept.0.contains(it));
        // One that leaves loses its columns, so it must be scanned again if it comes back.
        self.read_in_full = self.read_in_full.only(|it| members.0.contains(it));
        // First, so that no search looks at a field that is about to be dropped.
        self.set_serving(kept);
        if members.0.is_empty() {
            return std::future::pending().await;
        }

        let (index, values) =
            (&members.0[0].definition, self.store.keep_columns_of(members.definitions()));
        let wanted =
            self.port.want(Interest::new(index, values), doubted, members.indexes().reports());
        wanted.await?;
        for member in &self.waiting.0 {
            member.handle.begin(self.build(member.definition.clone()));
        }
        if !self.waiting.0.is_empty() {
            self.catch_up_with_log().await?;
        }
        if let Some(loaded) = self.loaded {
            rule_out_truncation(&self.table, self.port.id, loaded).await;
            self.table.reconciler.reconcile_soon();
            self.loaded = None;
        }
        Ok(())
    }

    /// The value columns that only new members have. The log leaves out a column while no index has
    /// it, so one that is still held for an index that has gone may have missed writes.
    fn doubted(&self, members: &Members) -> Vec<Column> {
        let serving = self.serving.borrow();
        let groups = [&*serving, &self.waiting, &self.read_in_full];
        let known = members.only(|member| groups.iter().any(|it| it.0.contains(member)));
        let is_new =
            |column: &&Column| known.definitions().all(|it| !it.value_columns.contains(column));
        members.definitions().flat_map(|it| &it.value_columns).filter(is_new).cloned().collect()
    }

    fn build(&self, definition: Arc<IndexDefinition>) -> Arc<Build> {
        Arc::new(Build {
            table: self.table.clone(),
            port: self.port.clone(),
            searcher: Arc::new(Searcher::on(self.store.clone(), definition)),
            standing: self.standing.clone(),
            problems: self.problems.clone(),
            runtime: tokio::runtime::Handle::current(),
            refreshed: None.into(),
        })
    }

    /// Has just these members serve, each index with the fields of the adoptions among them.
    fn set_serving(&self, members: Members) {
        if *self.serving.borrow() != members {
            members
                .0
                .iter()
                .for_each(|it| it.handle.serve(self.build(members.widen(&it.definition))));
            self.serving.send_replace(members);
        }
    }

    async fn catch_up_with_log(&self) -> Result<(), Stopped> {
        let context = &self.table.context;
        let since =
            context.service.clock.wall() - context.settings.load().fresh_window.max(2 * SETTLE);
        let read = || self.table.tailer.read_since(since);
        self.waiting.problems().persist("catch up with the log", read).await;
        self.port.flush().await
    }

    /// Takes the next step towards the table, or waits until one is needed.
    async fn step(&mut self, members: &Members) -> Result<(), Stopped> {
        if self.standing.borrow().lag == Some(Lag::OutOfMemory) {
            let read_in_full = self.read_in_full.clone();
            self.publish(self.waiting.only(|it| read_in_full.0.contains(it)), true).await?;
            self.pause_for_memory().await;
        }
        let need = self.port.catch_up().await?;
        if need != Need::Memory {
            self.shortage.iter_mut().for_each(|(_, backoff)| _ = backoff.pause());
        }
        match need {
            Need::Memory => {}
            Need::Rereads => self.port.flush().await?,
            Need::Scan(projection) => self.scan(projection, members).await?,
            Need::Nothing if !self.waiting.0.is_empty() => {
                self.publish(self.waiting.clone(), false).await?
            }
            Need::Nothing => {
                if self.shortage.take().is_some() {
                    tracing::info!("the rows that were left out for want of memory are indexed");
                }
                self.standing.wait_for(|now| now.lag.is_some()).await.map_err(|_| Stopped)?;
            }
        }
        Ok(())
    }

    async fn scan(&mut self, projection: Projection, members: &Members) -> Result<(), Stopped> {
        let needs_it = |index: &IndexDefinition| {
            let mut names =
                index.value_columns.iter().map(|it| &it.name).chain([&index.vector_column]);
            names.any(|name| projection.find(|column| column.name == *name).is_some())
        };
        self.publish(self.waiting.only(|it| !needs_it(&it.definition)), false).await?;
        let of = members.only(|it| needs_it(&it.definition));
        let names: Vec<_> = projection.columns.iter().map(|(_, column)| &*column.name).collect();
        tracing::info!("scanning {} for {}", projection.table.name, names.join(", "));
        let (subscriber, settings, reports) = (self.port.id, of.settings(), of.reports());
        self.table.scanner.scan(ScanRequest { subscriber, projection, settings, reports }).await?;
        self.port.end_pass().await?;
        self.read_in_full = members.clone();
        Ok(())
    }

    /// Lets these indexes serve once they have caught up with the log, unless the graph lags then.
    async fn publish(&mut self, ready: Members, may_lag: bool) -> Result<(), Stopped> {
        if ready.0.is_empty() {
            return Ok(());
        }
        self.catch_up_with_log().await?;
        self.port.measure().await?;
        if may_lag || self.standing.borrow().lag.is_none() {
            self.waiting = self.waiting.only(|it| !ready.0.contains(it));
            let earlier = self.serving.borrow().clone();
            self.set_serving(Members([earlier.0, ready.0.clone()].concat()));
            ready.0.iter().for_each(|member| self.announce(member));
        }
        Ok(())
    }

    fn announce(&self, Member { definition, host, .. }: &Member) {
        let (name, rows) = (&definition.name, self.store.count());
        match definition.fields().last().filter(|_| host.is_some()) {
            Some(field) => tracing::info!("{name} filters on column {}", field.column().name),
            None => {
                tracing::info!("serving {rows} rows of {name}, after {:.1?}", self.began.elapsed())
            }
        }
    }

    async fn pause_for_memory(&mut self) {
        let text = match self.standing.borrow().is_disk_full {
            true => memory_limit::DISK_IS_FULL.to_owned(),
            false => memory_limit::limit_is_reached(self.table.context.service.budget.limit),
        };
        let (problem, backoff) = self.shortage.get_or_insert_with(|| {
            tracing::warn!("{text}");
            (self.problems.show(text.clone()), MEMORY_RETRIES)
        });
        problem.set_text(text);
        self.port.free_memory();
        tokio::time::sleep(backoff.peek()).await;
    }

    fn shortfall(&self, members: &Members, standing: Standing) -> Shortfall {
        let (service, member) = (&self.table.context.service, &members.0[0]);
        let status = member.handle.report.status.lock();
        let rows = (status.rows_scanned as f64 / status.share_scanned()) as u64;
        let room = service.budget.limit.min(service.budget.room() + standing.used_bytes);
        Shortfall::of(&member.definition, service.config.backend, rows, standing.used_bytes, room)
    }
}
