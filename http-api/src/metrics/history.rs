//! Each index's last minutes, so that the status page opens on charts that are already drawn.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use pilotfish_actors::{Directory, IndexHandle};
use tokio::time::{Instant, MissedTickBehavior};

use super::{LATENCY_BOUNDS, Latency, Metrics, address};
use crate::wire::Reading;

/// The time between two readings.
pub(crate) const STEP: Duration = Duration::from_secs(2);

/// Five minutes.
pub(crate) const READINGS: usize = 150;

#[derive(Default)]
pub(crate) struct History(Mutex<HashMap<usize, Series>>);

#[derive(Default)]
struct Series {
    /// Keeps the address that is the series' key from passing to another index.
    _index: Weak<IndexHandle>,
    latency: Latency,
    readings: VecDeque<Reading>,
}

impl History {
    /// Takes readings for as long as it is polled.
    pub(crate) async fn record(&self, directory: &Directory, metrics: &Metrics) {
        let (mut last, mut ticks) = (Instant::now(), tokio::time::interval(STEP));
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        ticks.reset();
        loop {
            ticks.tick().await;
            let seconds = std::mem::replace(&mut last, Instant::now()).elapsed().as_secs_f64();
            let mut all = self.0.lock();
            let mut earlier = std::mem::take(&mut *all);
            for index in directory.indexes() {
                let new = || Series { _index: Arc::downgrade(&index), ..Series::default() };
                let mut series = earlier.remove(&address(&index)).unwrap_or_else(new);
                series.add(&index, metrics.latency(&index), seconds);
                all.insert(address(&index), series);
            }
        }
    }

    /// An index's readings, the latest last.
    pub(crate) fn of(&self, index: &Arc<IndexHandle>) -> Vec<Reading> {
        let all = self.0.lock();
        all.get(&address(index)).iter().flat_map(|series| &series.readings).copied().collect()
    }
}

impl Series {
    fn add(&mut self, index: &IndexHandle, latency: Latency, seconds: f64) {
        let (status, before) = (index.status(), self.latency.counts);
        let counts: Vec<_> =
            latency.counts.iter().zip(before).map(|(now, was)| now - was).collect();
        self.latency = latency;
        self.readings.drain(..self.readings.len().saturating_sub(READINGS - 1));
        self.readings.push_back(Reading {
            searches_per_second: counts.iter().sum::<u64>() as f64 / seconds,
            p99_seconds: p99(&counts),
            lag_seconds: status.lag.map(|lag| lag.as_secs_f64()),
            recall: status.recall.filter(|it| it.margin().is_some()).map(|it| it.mean),
        });
    }
}

/// The 99th percentile of a histogram, with the searches of a bucket spread evenly over it.
fn p99(counts: &[u64]) -> Option<f64> {
    let (mut rank, mut low) = (0.99 * counts.iter().sum::<u64>() as f64, 0.0);
    for (bucket, count) in counts.iter().map(|&count| count as f64).enumerate() {
        let high = LATENCY_BOUNDS.get(bucket).copied().unwrap_or(low);
        if count > 0.0 && rank <= count {
            return Some(low + (high - low) * rank / count);
        }
        (rank, low) = (rank - count, high);
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_percentile_lies_in_the_bucket_of_the_99th_search_in_a_hundred() {
        assert_eq!(p99(&[0, 0, 0]), None);
        assert!((p99(&[98, 0, 2]).unwrap() - 7.5e-5).abs() < 1e-12);
        assert_eq!(p99(&[[0; 18].as_slice(), &[1]].concat()), Some(10.0));
    }
}
