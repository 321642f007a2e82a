//! The checks of each keyspace and index. They make the service's own reads, as its role.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use futures::TryStreamExt;
use pilotfish_actors::Polling;
use pilotfish_model::{ColumnId, IndexDefinition, Projection, TableName, quote};
use pilotfish_read::{Clock, Cql, Database, Detail, LogReader, ReadError, Scan, TokenRange};
use scylla::client::session::Session;
use scylla::cluster::metadata::Strategy;

use super::release::{Product, WHOLE_GRANT};
use super::report::Outcome::{Fail, Pass, Skip, Warn};
use super::report::{Finding, Report};
use crate::output::{seconds, thousands};

/// A stream that is polled less often than this makes searches noticeably stale.
const SLOW_POLLING: Duration = Duration::from_secs(1);

pub(super) struct Tables<'a> {
    pub(super) session: &'a Session,
    pub(super) db: Arc<Cql>,
    pub(super) product: Product,
    /// The role that is logged in, for the statements in advice.
    pub(super) role: &'a str,
    /// The only keyspace to look at.
    pub(super) keyspace: Option<&'a str>,
    pub(super) poll_budget: u32,
}

impl Tables<'_> {
    pub(super) async fn check(&self, report: &mut Report) {
        report.add(match self.db.history(1).await {
            Ok(_) => Pass.of("grants", "the role can read the cluster's history"),
            Err(error) => self.unreadable("the cluster's history", &error, "system.group0_history"),
        });
        if let Err(error) = self.check_schema(report).await {
            report.add(Fail.of("schema", format!("it cannot be read: {error:#}")));
        }
    }

    async fn check_schema(&self, report: &mut Report) -> anyhow::Result<()> {
        let mut tables = BTreeMap::<_, Vec<_>>::new();
        for index in self.db.indexes().await? {
            match IndexDefinition::from_schema(&index) {
                _ if !self.is_wanted(&index.name.keyspace) => {}
                Ok(found) => tables.entry(index.table.to_string()).or_default().extend(found),
                Err(why) => {
                    report.add(Warn.of("index", format!("{} is not served: {why}", index.name)))
                }
            }
        }
        tables.retain(|_, indexes| !indexes.is_empty());
        let mut keyspaces = self.keyspaces_with_vectors().await?;
        keyspaces.extend(tables.values().map(|indexes| indexes[0].table.keyspace.clone()));
        for keyspace in keyspaces {
            if matches!(self.product, Product::ScyllaDb(_)) {
                report.add(self.tablets(&keyspace).await?);
            }
            report.extend(self.replication(&keyspace));
        }
        if tables.is_empty() {
            let place =
                self.keyspace.map_or("the cluster".to_owned(), |it| format!("keyspace {it}"));
            report.add(
                Skip.of("index", format!("{place} has no index to check"))
                    .advise("--scratch-keyspace NAME tries everything on indexes of its own"),
            );
        }
        for indexes in tables.values() {
            report.extend(self.reads(indexes).await.unwrap_or_else(|failure| vec![failure]));
            report.add(self.search(indexes).await);
        }
        Ok(())
    }

    fn is_wanted(&self, keyspace: &str) -> bool {
        self.keyspace.is_none_or(|only| only == keyspace)
    }

    async fn keyspaces_with_vectors(&self) -> anyhow::Result<BTreeSet<String>> {
        let select = "SELECT keyspace_name, type FROM system_schema.columns";
        let columns =
            self.session.query_iter(select, ()).await?.rows_stream::<(String, String)>()?;
        let of_vector = |(keyspace, type_text): (String, String)| {
            let is_wanted = type_text.starts_with("vector<float") && self.is_wanted(&keyspace);
            std::future::ready(Ok(is_wanted.then_some(keyspace)))
        };
        Ok(columns.try_filter_map(of_vector).try_collect().await?)
    }

    async fn tablets(&self, keyspace: &str) -> anyhow::Result<Finding> {
        let select =
            "SELECT initial_tablets FROM system_schema.scylla_keyspaces WHERE keyspace_name = ?";
        let rows = self.session.query_unpaged(select, (keyspace,)).await?.into_rows_result()?;
        Ok(match rows.maybe_first_row::<(Option<i32>,)>()? {
            Some((Some(_),)) => Pass.of("tablets", format!("keyspace {keyspace} uses them")),
            _ => Warn
                .of(
                    "tablets",
                    format!("keyspace {keyspace} has no tablets, so its tables cannot be indexed"),
                )
                .advise("move those tables to a keyspace created WITH tablets = {'enabled': true}"),
        })
    }

    /// Only a keyspace that cannot be read from this datacenter gives a finding.
    fn replication(&self, keyspace: &str) -> Option<Finding> {
        let (cluster, local) = (self.session.get_cluster_state(), self.db.datacenter());
        let Strategy::NetworkTopologyStrategy { datacenter_repfactors } =
            &cluster.get_keyspace(keyspace)?.strategy
        else {
            return None;
        };
        datacenter_repfactors.get(local).is_none_or(|&replicas| replicas == 0).then(|| {
            Warn.of("datacenter", format!("keyspace {keyspace} has no replica in {local}"))
                .advise("replicate it there, or set --db-datacenter to one that has it")
        })
    }

    /// Reads a row of a table and of its log, and lists its streams.
    async fn reads(&self, indexes: &[IndexDefinition]) -> Result<Vec<Finding>, Finding> {
        let (index, clock) = (&indexes[0], Clock::system());
        let (table, log) = (&index.table, index.table.log());
        let columns = vec![(ColumnId(0), index.target())];
        let projection = Projection { table: index.table_schema().into(), columns };
        let (db, all) = (self.db.clone(), TokenRange::ALL);
        let mut scan =
            Scan::new(db.clone(), clock.clone(), projection.clone(), all, Detail::Values);
        scan.limit_pages(1);
        scan.next().await.map_err(|error| self.unreadable(table, &error, &table.quoted()))?;

        let reader = LogReader::new(db, clock.clone(), projection.clone(), all).await;
        let reader = reader.map_err(|error| {
            let tables = "system.cdc_timestamps and system.cdc_streams";
            self.unreadable(format!("the streams of {table}"), &error, tables)
        })?;
        let tried = reader.try_columns(&projection).await;
        tried.map_err(|error| self.unreadable(&log, &error, &log.quoted()))?;

        let streams =
            reader.streams(&(clock.wall()..clock.wall() + Duration::from_millis(1))).len();
        let granted = format!("the role can read {table}, its log and its streams");
        Ok(vec![Pass.of("grants", granted), polling(table, streams, self.poll_budget)])
    }

    /// `tables` are those on which SELECT would do.
    fn unreadable(&self, what: impl std::fmt::Display, error: &ReadError, tables: &str) -> Finding {
        let finding = Fail.of("grants", format!("cannot read {what}: {error}"));
        let role = quote(self.role);
        match self.product {
            _ if !error.to_string().contains("permission") => finding,
            Product::ScyllaDb(_) if !self.product.lacks(&WHOLE_GRANT) => finding.advise(format!(
                "GRANT VECTOR_SEARCH_INDEXING ON ALL KEYSPACES TO {role}, and TEXT_SEARCH_INDEXING for a \
                 full-text index; before 2025.4.3, also SELECT on {tables}"
            )),
            _ => finding.advise(format!(
                "give {role} SELECT on {tables}, and UNMASK on a table that has masked columns"
            )),
        }
    }

    /// Searches the table through the coordinator, which shows that it can reach Pilotfish.
    async fn search(&self, indexes: &[IndexDefinition]) -> Finding {
        let table = &indexes[0].table;
        let is_global = |it: &&IndexDefinition| it.text.is_none() && it.local_partition.is_empty();
        let Some(index) = indexes.iter().find(is_global) else {
            return Skip.of("search", format!("{table} has no global vector index"));
        };
        let (key, vector) = (quote(&index.key_columns[0].name), quote(&index.vector_column));
        let select =
            format!("SELECT {key} FROM {} ORDER BY {vector} ANN OF ? LIMIT 1", table.quoted());
        match self.session.query_unpaged(select, (vec![1_f32; index.options.dimensions],)).await {
            Ok(_) => Pass.of("search", format!("the coordinator gets answers for {table}")),
            Err(error) => Fail
                .of("search", format!("a search of {table} fails: {error}"))
                .advise(self.product.how_to_reach_pilotfish()),
        }
    }
}

fn polling(table: &TableName, streams: usize, budget: u32) -> Finding {
    let polling = Polling::new(streams, budget);
    let [busy, idle] = [polling.busy_period(), polling.idle_period()].map(|period| {
        let reads = thousands(polling.cost(period).round() as u64);
        format!(
            "{reads} reads a second, one of each stream every {}",
            seconds(period.as_secs_f64())
        )
    });
    let detail = format!(
        "{table} has {} streams; each Pilotfish replica makes {busy}, while it is written, and {idle}, while it is not",
        thousands(streams as u64)
    );
    if polling.busy_period() <= SLOW_POLLING {
        return Pass.of("polling", detail);
    }
    Warn.of("polling", detail).advise("raise --poll-budget, or writes will be slow to show")
}
