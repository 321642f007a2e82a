//! The benchmark's own table: writing a row to it, and watching for that row in searches.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use pilotfish_model::{IndexName, Timestamp};
use scylla::client::session::Session;
use scylla::statement::prepared::PreparedStatement;
use serde_json::json;
use tokio::time::sleep;

use super::{Sample, Service, Vectors};

pub(super) const KEYSPACE: &str = "pilotfish_bench";
pub(super) const PATIENCE: Duration = Duration::from_secs(30);

/// Between two searches for a row. The timer's coarseness adds up to about as much again.
const SEARCH_PAUSE: Duration = Duration::from_millis(1);

/// An indexed table that exists for one run.
pub struct BenchTable {
    pub(super) session: Arc<Session>,
    /// The table's name, and its index's.
    pub(super) name: IndexName,
    pub(super) streams: u32,
    service: Box<dyn Service>,
    insert: PreparedStatement,
    vectors: Vectors,
    next_id: AtomicI64,
}

impl BenchTable {
    /// Creates the table and its index, under a name that no earlier run had.
    pub async fn create(
        session: Session,
        service: Box<dyn Service>,
        streams: u32,
        vectors: Vectors,
    ) -> anyhow::Result<Self> {
        let dimensions = vectors.dimensions();
        let table = format!("freshness_{}", Timestamp::now().0);
        for cql in [
            format!(
                "CREATE KEYSPACE IF NOT EXISTS {KEYSPACE} WITH replication = \
                 {{'class': 'NetworkTopologyStrategy', 'replication_factor': 1}}"
            ),
            format!(
                "CREATE TABLE {KEYSPACE}.{table} (id bigint PRIMARY KEY, v vector<float, \
                 {dimensions}>) WITH tablets = {{'min_tablet_count': {streams}}}"
            ),
            format!("CREATE CUSTOM INDEX {table} ON {KEYSPACE}.{table} (v) USING 'vector_index'"),
        ] {
            session.query_unpaged(&*cql, ()).await.with_context(|| format!("cannot run {cql}"))?;
        }
        let insert = format!("INSERT INTO {KEYSPACE}.{table} (id, v) VALUES (?, ?)");
        Ok(Self {
            insert: session.prepare(insert).await?,
            session: Arc::new(session),
            name: IndexName { keyspace: KEYSPACE.to_owned(), index: table },
            streams,
            service,
            vectors,
            next_id: AtomicI64::new(0),
        })
    }

    pub(super) fn service(&self) -> &dyn Service {
        &*self.service
    }

    pub(super) async fn serving(&self) -> anyhow::Result<()> {
        let began = Instant::now();
        while !self.service.is_serving(&self.name).await? {
            ensure!(
                began.elapsed() < PATIENCE,
                "{} is not served; see `pilotfish status`",
                self.name
            );
            sleep(Duration::from_millis(50)).await;
        }
        Ok(())
    }

    /// Writes a new row, and returns its id and vector. Like most drivers, it stamps the write.
    pub(super) async fn write(&self) -> anyhow::Result<(i64, Vec<f32>)> {
        let row = (self.next_id.fetch_add(1, Relaxed), self.vectors.draw());
        let mut insert = self.insert.clone();
        insert.set_timestamp(Some(Timestamp::now().0));
        self.session.execute_unpaged(&insert, &row).await.context("a write failed")?;
        Ok(row)
    }

    pub(super) async fn write_and_watch(&self) -> anyhow::Result<Sample> {
        let (id, vector) = self.write().await?;
        let acknowledged = Instant::now();
        // With the filter, a miss of the approximate search cannot pass for lag.
        let restrictions = [json!({"type": "==", "lhs": "id", "rhs": id})];
        let filter = json!({"restrictions": restrictions, "allow_filtering": true});
        let search = json!({"vector": vector, "limit": 1, "filter": filter}).to_string();
        while self.service.search(&self.name, &search).await?["primary_keys"]["id"] != json!([id]) {
            if acknowledged.elapsed() > PATIENCE {
                let why = self.service.explain(&self.name, &id.to_string()).await?;
                bail!("row {id} was not found within {PATIENCE:?}: {why}");
            }
            // Or a stall would pile up searches, and they would take the CPU that could end it.
            sleep(SEARCH_PAUSE.max(acknowledged.elapsed() / 10)).await;
        }
        Ok(Sample { id, acknowledged, lag: acknowledged.elapsed() })
    }

    /// Drops the table, and its index with it.
    pub async fn drop_it(&self) -> anyhow::Result<()> {
        let cql = format!("DROP TABLE {}", self.name);
        self.session.query_unpaged(&*cql, ()).await.with_context(|| format!("cannot run {cql}"))?;
        Ok(())
    }
}
