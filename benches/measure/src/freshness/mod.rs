//! How long a write takes from its acknowledgement to its showing in a search, and what following
//! a table costs.

mod cost;
mod peer;
mod table;
mod vectors;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::bail;
use async_trait::async_trait;
use hdrhistogram::Histogram;
use pilotfish_model::IndexName;
use serde::Serialize;
use tokio::task::JoinSet;
use tokio::time::{interval, sleep};

pub use self::cost::Cost;
use self::peer::Peer;
pub use self::table::BenchTable;
pub use self::vectors::Vectors;

/// Writes that are watched for, each second. Watching all would load the service more than they do.
const SAMPLES_PER_SECOND: u32 = 50;

/// More writes than this awaiting their answers means that the database cannot take the rate.
const MOST_IN_FLIGHT: usize = 2000;

/// Long enough for the polling to have slowed down all the way.
const QUIET: Duration = Duration::from_millis(1500);
const FIRST_WRITES: u32 = 10;

/// The running service that is measured.
#[async_trait]
pub trait Service: Send + Sync {
    /// Whether an index answers searches yet.
    async fn is_serving(&self, index: &IndexName) -> anyhow::Result<bool>;

    /// The answer to a search. `body` is the JSON of a request to `/ann`.
    async fn search(&self, index: &IndexName, body: &str) -> anyhow::Result<serde_json::Value>;

    /// What an index knows of a row, in words.
    async fn explain(&self, index: &IndexName, key: &str) -> anyhow::Result<String>;

    /// The text of `/metrics`.
    async fn metrics(&self) -> anyhow::Result<String>;
}

/// The writes to make, and whose CPU time to watch meanwhile.
pub struct Workload {
    /// Writes a second.
    pub rate: u32,
    /// How long writes run before they count.
    pub warm_up: Duration,
    /// How long writes count, and how long the idle table is watched.
    pub duration: Duration,
    /// Processes on this machine.
    pub pids: Vec<u32>,
}

/// What one run found. Each lag counts from a write's acknowledgement.
#[derive(Serialize)]
pub struct Report {
    /// The table's CDC streams.
    pub streams: u32,
    /// The rate of the steady writes.
    pub writes_per_second: u32,
    /// The lag to a search's finding the row.
    pub pilotfish: Lag,
    /// The lag to the `scylla-cdc` crate's handing the row to a consumer, which indexes nothing.
    pub scylla_cdc: Lag,
    /// The lag to a search's finding a row written after a quiet spell.
    pub first_write: Lag,
    /// The cost during the steady writes.
    pub busy: Cost,
    /// The cost while nothing is written.
    pub idle: Cost,
}

/// A distribution of delays.
#[derive(Serialize)]
#[expect(missing_docs, reason = "the names say it")]
pub struct Lag {
    pub samples: u64,
    pub p50_ms: f64,
    pub p99_ms: f64,
    pub max_ms: f64,
}

impl FromIterator<Duration> for Lag {
    fn from_iter<I: IntoIterator<Item = Duration>>(lags: I) -> Self {
        let mut micros = Histogram::<u64>::new(3).expect("3 digits is a valid precision");
        lags.into_iter().for_each(|lag| _ = micros.record(lag.as_micros() as u64));
        let at = |quantile| micros.value_at_quantile(quantile) as f64 / 1000.0;
        Self { samples: micros.len(), p50_ms: at(0.5), p99_ms: at(0.99), max_ms: at(1.0) }
    }
}

/// A write that was watched for.
struct Sample {
    id: i64,
    acknowledged: Instant,
    lag: Duration,
}

/// Writes to the table steadily, then now and then, and then not at all.
pub async fn measure(table: &Arc<BenchTable>, workload: &Workload) -> anyhow::Result<Report> {
    table.serving().await?;
    let peer = Peer::start(table).await?;
    write_steadily(table, workload.rate, workload.warm_up).await?;
    let writing = write_steadily(table, workload.rate, workload.duration);
    let (busy, samples) = Cost::of(table.service(), &workload.pids, writing).await?;
    let scylla_cdc = peer.lags(&samples).await?;

    let mut first_writes = Vec::new();
    for number in 0..FIRST_WRITES {
        // Each falls at another point between two polls.
        sleep(QUIET + Duration::from_millis(250) * number / FIRST_WRITES).await;
        first_writes.push(table.write_and_watch().await?.lag);
    }
    sleep(QUIET).await;
    let resting = async {
        sleep(workload.duration).await;
        Ok(())
    };
    Ok(Report {
        streams: table.streams,
        writes_per_second: workload.rate,
        pilotfish: samples.iter().map(|sample| sample.lag).collect(),
        scylla_cdc: scylla_cdc.into_iter().collect(),
        first_write: first_writes.into_iter().collect(),
        busy,
        idle: Cost::of(table.service(), &workload.pids, resting).await?.0,
    })
}

/// Writes fall due on a schedule, whether or not the earlier ones have been answered.
async fn write_steadily(
    table: &Arc<BenchTable>,
    rate: u32,
    time: Duration,
) -> anyhow::Result<Vec<Sample>> {
    let watched_share = (f64::from(SAMPLES_PER_SECOND) / f64::from(rate)).min(1.0);
    let mut schedule = interval(Duration::from_secs(1) / rate);
    let mut writes = JoinSet::new();
    let mut samples = Vec::new();
    for _ in 0..(time.as_secs_f64() * f64::from(rate)).ceil() as u64 {
        schedule.tick().await;
        // At random, since every twentieth would keep step with a poll.
        let (table, is_watched) = (table.clone(), rand::random_bool(watched_share));
        writes.spawn(async move {
            match is_watched {
                true => table.write_and_watch().await.map(Some),
                false => table.write().await.map(|_| None),
            }
        });
        while let Some(written) = writes.try_join_next() {
            samples.extend(written??);
        }
        if writes.len() > MOST_IN_FLIGHT {
            bail!("the database does not keep up with {rate} writes a second; lower --rate");
        }
    }
    while let Some(written) = writes.join_next().await {
        samples.extend(written??);
    }
    Ok(samples)
}
