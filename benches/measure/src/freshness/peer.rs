//! The `scylla-cdc` crate reading the same log, set up as ScyllaDB's users set it up for speed.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use futures::future::RemoteHandle;
use scylla_cdc::consumer::{CDCRow, Consumer, ConsumerFactory};
use scylla_cdc::log_reader::{CDCLogReader, CDCLogReaderBuilder};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::Sample;
use super::table::{BenchTable, KEYSPACE};

const SAFETY_INTERVAL: Duration = Duration::from_millis(100);
const SLEEP_INTERVAL: Duration = Duration::from_millis(500);

/// By then it has read the last write, unless it has lost it.
const LAST_READ: Duration = Duration::from_secs(2);

pub(super) struct Peer {
    reader: CDCLogReader,
    running: RemoteHandle<anyhow::Result<()>>,
    arrivals: mpsc::UnboundedReceiver<(i64, Instant)>,
}

#[derive(Clone)]
struct Stopwatch(mpsc::UnboundedSender<(i64, Instant)>);

#[async_trait]
impl Consumer for Stopwatch {
    async fn consume_cdc(&mut self, row: CDCRow<'_>) -> anyhow::Result<()> {
        if let Some(id) = row.get_value("id").as_ref().and_then(|id| id.as_bigint()) {
            _ = self.0.send((id, Instant::now()));
        }
        Ok(())
    }
}

#[async_trait]
impl ConsumerFactory for Stopwatch {
    async fn new_consumer(&self) -> Box<dyn Consumer> {
        Box::new(self.clone())
    }
}

impl Peer {
    pub(super) async fn start(table: &BenchTable) -> anyhow::Result<Self> {
        let (sender, arrivals) = mpsc::unbounded_channel();
        let (reader, running) = CDCLogReaderBuilder::new()
            .session(table.session.clone())
            .keyspace(KEYSPACE)
            .table_name(&table.name.index)
            .safety_interval(SAFETY_INTERVAL)
            .sleep_interval(SLEEP_INTERVAL)
            .consumer_factory(Arc::new(Stopwatch(sender)))
            .build()
            .await?;
        Ok(Self { reader, running, arrivals })
    }

    /// Stops it, and gives its lag for each sample that it read. It never reads a write that
    /// lands later than its safety interval.
    pub(super) async fn lags(mut self, samples: &[Sample]) -> anyhow::Result<Vec<Duration>> {
        let mut arrived = HashMap::new();
        while let Ok(Some((id, at))) = timeout(LAST_READ, self.arrivals.recv()).await {
            arrived.insert(id, at);
        }
        self.reader.stop();
        self.running.await?;
        let lag =
            |it: &Sample| Some(arrived.get(&it.id)?.saturating_duration_since(it.acknowledged));
        Ok(samples.iter().filter_map(lag).collect())
    }
}
