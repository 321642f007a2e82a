//! Which of a graph's indexes may be built. One that cannot is held out for a while, so that the
//! others go on.

use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::{BoxFuture, select_all};
use pilotfish_merge::SETTLE;
use pilotfish_model::{ColumnId, IndexDefinition, Projection};
use pilotfish_store::Store;
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::memory_limit::{self, REESTIMATE_INTERVAL, ROOM_CHECK};
use crate::groups::{Member, Members};
use crate::table::handles::Table;

/// How often free memory is looked at while filter columns are added to a graph that serves.
const WATCH_PERIOD: Duration = Duration::from_millis(100);

/// How often nodes that disagree on the schema are asked again, and for how long.
const AGREEMENT_PERIOD: Duration = Duration::from_millis(200);
const AGREEMENT_PATIENCE: Duration = Duration::from_secs(30);

pub(super) struct Gate {
    table: Arc<Table>,
    store: Arc<Store>,
    /// The indexes that are held out, each with what it waits for.
    held: Vec<(Member, BoxFuture<'static, ()>)>,
    /// The indexes that need not wait for the nodes to agree on the schema.
    agreed: Members,
}

impl Gate {
    /// The `scanned` indexes come from a snapshot.
    pub(super) fn new(table: Arc<Table>, store: Arc<Store>, scanned: Members) -> Self {
        Self { table, store, held: Vec::new(), agreed: scanned }
    }

    /// Gives those of a graph's indexes that may be built now. The log must have their columns:
    /// once followed, a column that it lacks would fail the reads of every index of the table.
    pub(super) async fn admit(&mut self, members: &Members) -> Members {
        self.held.retain(|(member, _)| members.0.contains(member));
        self.hold_until_agreed(members).await;
        for member in self.not_held(members).0 {
            let log = &self.table.context.log;
            let Some(columns) = columns_to_try(&member.definition, &log.projection()) else {
                continue;
            };
            if log.try_columns(&columns).await.is_err() {
                let (context, report) = (self.table.context.clone(), member.handle.report.clone());
                let logged = async move {
                    let attempt = || context.log.try_columns(&columns);
                    report.problems.persist("read the log", attempt).await;
                };
                self.held.push((member, logged.boxed()));
            }
        }
        self.not_held(members)
    }

    /// Waits until [`Self::admit`] would give other indexes than `admitted`. `serving` tells which
    /// of them serve.
    pub(super) async fn changed(&mut self, admitted: &Members, serving: watch::Receiver<Members>) {
        let (table, room_before) = (self.table.clone(), self.table.context.service.budget.room());
        tokio::select! {
            biased;
            () = self.release_one() => {}
            joining = out_of_memory(&table, admitted, serving) => {
                joining.0.into_iter().for_each(|member| self.hold_for_memory(member, room_before));
            }
        }
    }

    /// A write's coordinator decides by its own schema whether to log it. So a scan must not begin
    /// while a node may not know of the index, or a write could miss both the scan and the log.
    async fn hold_until_agreed(&mut self, members: &Members) {
        let new = members.only(|member| !self.agreed.0.contains(member));
        if !new.0.is_empty() && !self.table.context.service.db.schema_is_agreed().await {
            for member in new.0 {
                let wait = agreement(self.table.clone(), member.clone());
                self.held.push((member, wait.boxed()));
            }
        }
        self.agreed = members.clone();
    }

    fn not_held(&self, members: &Members) -> Members {
        members.only(|member| self.held.iter().all(|(held, _)| held != member))
    }

    async fn release_one(&mut self) {
        if self.held.is_empty() {
            return std::future::pending().await;
        }
        let ((), position, _) = select_all(self.held.iter_mut().map(|(_, wait)| wait)).await;
        drop(self.held.remove(position));
    }

    /// Holds out an index whose filter columns have taken the free memory, which was `room_before`.
    fn hold_for_memory(&mut self, member: Member, room_before: u64) {
        let (budget, report) = (self.table.context.service.budget.clone(), &member.handle.report);
        // Other graphs may have taken some of it. This one has the columns twice: here, and merged.
        let taken =
            room_before.saturating_sub(budget.room()).min(2 * self.store.memory_bytes() as u64);
        let needed = (taken as f64 / report.status.lock().share_scanned()) as u64;
        let (name, limit) = (&member.definition.name, budget.limit);
        let (outcome, advice) =
            match member.definition.fields().last().filter(|_| member.host.is_some()) {
                Some(field) => ("serves", memory_limit::field_does_not_fit(field, limit)),
                None => ("cannot be built", memory_limit::filter_columns_do_not_fit(limit)),
            };
        tracing::warn!("the index {name} {outcome}: {advice}");
        let problem = report.problems.show(advice);
        member.handle.stop();
        let room = async move {
            let _shown = problem;
            let enough = async {
                sleep(ROOM_CHECK).await;
                while budget.room_beyond_headroom() <= needed {
                    sleep(ROOM_CHECK).await;
                }
            };
            _ = timeout(REESTIMATE_INTERVAL, enough).await;
        };
        self.held.push((member, room.boxed()));
    }
}

/// Waits until the nodes agree on the schema, and the writes that they took before have landed.
async fn agreement(table: Arc<Table>, member: Member) {
    let text = "the database's nodes do not agree on the schema yet";
    let _shown = member.handle.report.problems.show(text.to_owned());
    let agreed = async {
        sleep(AGREEMENT_PERIOD).await;
        while !table.context.service.db.schema_is_agreed().await {
            sleep(AGREEMENT_PERIOD).await;
        }
    };
    if timeout(AGREEMENT_PATIENCE, agreed).await.is_err() {
        tracing::warn!(
            "{text}; building {} all the same. Only reconciliation finds the writes of a node \
             that does not know of it",
            member.definition.name
        );
    }
    sleep(SETTLE).await;
}

/// An index's columns, unless the log is already read with them all.
fn columns_to_try(index: &IndexDefinition, followed: &Projection) -> Option<Projection> {
    let columns = || std::iter::once(index.target()).chain(index.value_columns.iter().cloned());
    let is_followed = |column| followed.columns.iter().any(|(_, it)| *it == column);
    (!columns().all(is_followed)).then(|| Projection {
        table: followed.table.clone(),
        columns: (0..).map(ColumnId).zip(columns()).collect(),
    })
}

/// Waits until memory runs short while indexes add filter columns to a graph that serves, and gives
/// those indexes. They add no rows, so the limit on rows does not stop them.
async fn out_of_memory(
    table: &Table,
    admitted: &Members,
    mut serving: watch::Receiver<Members>,
) -> Members {
    loop {
        let current = serving.borrow_and_update().clone();
        let kept: Vec<_> = current.definitions().flat_map(IndexDefinition::fields).collect();
        let joining = admitted.0.iter().filter(|member| {
            !current.0.is_empty() && !member.definition.fields().iter().all(|it| kept.contains(it))
        });
        let joining = Members(joining.cloned().collect());
        if joining.0.is_empty() {
            if serving.changed().await.is_err() {
                std::future::pending::<()>().await;
            }
        } else if table.context.service.budget.room_beyond_headroom() == 0 {
            return joining;
        } else {
            sleep(WATCH_PERIOD).await;
        }
    }
}
