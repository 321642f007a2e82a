//! A load generator: searches from many connections at once, with their rate, recall and latency.
//!
//! In a closed loop each connection sends its next search when the last is answered. At a fixed
//! rate searches fall due on a schedule, and a latency counts from then, not from when a connection
//! was free to send it. So a stall shows in every search that it delayed, not just in the one that
//! met it.

mod cql;
mod http;
mod schedule;

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use pilotfish_model::TableName;
use serde::Serialize;
use tokio::task::JoinSet;
use tokio::time::timeout;

pub use self::cql::{CqlTable, CqlTarget};
pub use self::http::{HttpOptions, HttpTarget};
use self::schedule::Schedule;
use crate::{DatasetError, Queries};

/// How long after its end a run waits for the last answers.
const PATIENCE: Duration = Duration::from_secs(30);

/// Why a measurement could not be made.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum SweepError {
    #[error("the connection to the service failed; check that it is up, and its address")]
    Io(#[from] io::Error),
    #[error("the service answered {status}: {message}")]
    Refused { status: u16, message: String },
    #[error("the database answered: {0}")]
    Cql(Box<dyn std::error::Error + Send + Sync>),
    #[error("the answer is not one that Pilotfish gives; check the address")]
    Foreign,
    #[error("the table's key must be one integer column that holds each vector's row number")]
    Key,
    #[error("there is no table {0} with one key column and one vector column")]
    Table(TableName),
    #[error("a search got no answer within {PATIENCE:?}")]
    NoAnswer,
}

/// Something that answers a fixed set of queries.
pub trait Target: Send + Sync + 'static {
    /// What one simulated client holds.
    type Connection: Send + 'static;

    /// Opens a connection.
    fn connect(&self) -> impl Future<Output = Result<Self::Connection, SweepError>> + Send;

    /// The row numbers found for the query of this number, or `None` if it was shed as overload.
    fn search(
        &self,
        connection: &mut Self::Connection,
        query: usize,
    ) -> impl Future<Output = Result<Option<Vec<u32>>, SweepError>> + Send;
}

/// The rows that count as right for each query.
pub struct Truth {
    limit: usize,
    /// Sorted. Ties can make them more than `limit`.
    correct: Vec<Vec<u32>>,
}

impl Truth {
    /// For searches that ask for `limit` rows.
    pub fn of(queries: &Queries, limit: usize) -> Result<Self, DatasetError> {
        let mut correct = queries.correct(limit)?;
        correct.iter_mut().for_each(|rows| rows.sort_unstable());
        Ok(Self { limit, correct })
    }

    /// The share of the true neighbours that one answer has. A row counts once.
    pub fn recall(&self, query: usize, mut found: Vec<u32>) -> f64 {
        found.truncate(self.limit);
        found.sort_unstable();
        found.dedup();
        found.retain(|row| self.correct[query].binary_search(row).is_ok());
        found.len() as f64 / self.limit as f64
    }
}

/// The load of one run.
#[derive(Clone, Copy, Debug)]
pub struct Load {
    /// Connections, each with one search at a time.
    pub concurrency: usize,
    /// Searches a second; `None` for a closed loop.
    pub rate: Option<u32>,
    /// How long searches run before they count.
    pub warm_up: Duration,
    /// How long they count.
    pub duration: Duration,
}

/// What one run showed.
#[derive(Clone, Debug, Serialize)]
pub struct Point {
    /// Connections.
    pub concurrency: usize,
    /// The searches a second that were asked for, if the rate was fixed.
    pub rate: Option<u32>,
    /// The searches a second that were answered.
    pub qps: f64,
    /// The share of the true neighbours that they found.
    pub recall: f64,
    /// Searches refused as overload. They are in no other figure.
    pub shed: u64,
    /// Searches that fell due and were never sent. Their wait until the end counts as a latency.
    pub unsent: u64,
    /// The median latency.
    pub p50_ms: f64,
    /// The 90th percentile.
    pub p90_ms: f64,
    /// The 99th.
    pub p99_ms: f64,
    /// The 99.9th.
    pub p999_ms: f64,
    /// The longest.
    pub max_ms: f64,
}

/// Runs one load.
pub async fn run<T: Target>(
    target: &Arc<T>,
    truth: &Arc<Truth>,
    load: Load,
) -> Result<Point, SweepError> {
    let mut connections = Vec::new();
    for _ in 0..load.concurrency {
        connections.push(timeout(PATIENCE, target.connect()).await.or(Err(SweepError::NoAnswer))??);
    }
    let schedule = Schedule::start(load)?;
    let mut clients = JoinSet::new();
    for connection in connections {
        clients.spawn(client(target.clone(), connection, truth.clone(), schedule.clone()));
    }
    let tallies = timeout(load.warm_up + load.duration + PATIENCE, async {
        let mut all = Tally::new();
        while let Some(tally) = clients.join_next().await {
            all.add(&tally.map_err(io::Error::other)??);
        }
        Ok::<_, SweepError>(all)
    });
    let mut tally = tallies.await.or(Err(SweepError::NoAnswer))??;
    let unsent = schedule.unsent().map(|waited| tally.record(waited)).count();
    Ok(tally.point(load, unsent as u64))
}

async fn client<T: Target>(
    target: Arc<T>,
    mut connection: T::Connection,
    truth: Arc<Truth>,
    schedule: Arc<Schedule>,
) -> Result<Tally, SweepError> {
    let mut tally = Tally::new();
    while let Some((number, due)) = schedule.next().await {
        let query = (number % truth.correct.len() as u64) as usize;
        let found = target.search(&mut connection, query).await?;
        let now = Instant::now();
        match found {
            _ if now < schedule.counts_from => {}
            None => tally.shed += 1,
            Some(found) => {
                tally.record(now - due);
                tally.answered += u64::from(now <= schedule.end);
                tally.recalls += truth.recall(query, found);
            }
        }
    }
    Ok(tally)
}

struct Tally {
    microseconds: Histogram<u64>,
    answered: u64,
    shed: u64,
    /// The sum over the searches that were answered.
    recalls: f64,
}

impl Tally {
    fn new() -> Self {
        let microseconds = Histogram::new(3).expect("three significant figures are in range");
        Self { microseconds, answered: 0, shed: 0, recalls: 0.0 }
    }

    fn record(&mut self, latency: Duration) {
        // The histogram grows to fit, so neither this nor `add` can fail.
        _ = self.microseconds.record(latency.as_micros() as u64);
    }

    fn add(&mut self, other: &Self) {
        _ = self.microseconds.add(&other.microseconds);
        self.answered += other.answered;
        self.shed += other.shed;
        self.recalls += other.recalls;
    }

    fn point(&self, load: Load, unsent: u64) -> Point {
        let at = |quantile| self.microseconds.value_at_quantile(quantile) as f64 / 1e3;
        Point {
            concurrency: load.concurrency,
            rate: load.rate,
            qps: self.answered as f64 / load.duration.as_secs_f64(),
            recall: self.recalls / (self.microseconds.len() - unsent).max(1) as f64,
            shed: self.shed,
            unsent,
            p50_ms: at(0.5),
            p90_ms: at(0.9),
            p99_ms: at(0.99),
            p999_ms: at(0.999),
            max_ms: at(1.0),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Takes 20 ms to find one of two true neighbours.
    struct Slow;

    impl Target for Slow {
        type Connection = ();

        async fn connect(&self) -> Result<(), SweepError> {
            Ok(())
        }

        async fn search(&self, (): &mut (), _: usize) -> Result<Option<Vec<u32>>, SweepError> {
            tokio::time::sleep(Duration::from_millis(20)).await;
            Ok(Some(vec![1, 7]))
        }
    }

    async fn measure(rate: Option<u32>) -> Point {
        let duration = Duration::from_millis(500);
        let load = Load { concurrency: 1, rate, warm_up: Duration::ZERO, duration };
        run(&Arc::new(Slow), &Arc::new(Truth { limit: 2, correct: vec![vec![1, 2]] }), load)
            .await
            .unwrap()
    }

    #[tokio::test]
    async fn a_closed_loop_reports_the_targets_own_recall_and_latency() {
        let point = measure(None).await;
        assert_eq!((point.recall, point.unsent), (0.5, 0));
        assert!(point.p50_ms >= 20.0 && point.qps <= 50.0, "{point:?}");
    }

    #[tokio::test]
    async fn at_a_rate_beyond_the_target_the_queue_counts_as_latency() {
        let point = measure(Some(1000)).await;
        assert!(point.unsent >= 470 && point.p50_ms > 200.0, "{point:?}");
    }
}
