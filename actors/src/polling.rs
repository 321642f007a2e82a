//! How the reads that following a log may cost are shared between its polls and its sweeps.

use std::time::Duration;

/// The time between polls of a table that is being written, and of one that is not.
pub(crate) const BUSY_PERIOD: Duration = Duration::from_millis(10);
pub(crate) const IDLE_PERIOD: Duration = Duration::from_millis(250);

/// Each sweep's usual period, and the share of the budget beyond which it is made less often.
const FRESH_SWEEP: (Duration, f64) = (Duration::from_secs(1), 0.2);
const HORIZON_SWEEP: (Duration, f64) = (Duration::from_secs(5), 0.05);

/// What following one table's log costs, in reads of its partitions, which are its streams.
#[derive(Clone, Copy, Debug)]
pub struct Polling {
    streams: f64,
    budget: f64,
}

impl Polling {
    /// For a log of this many streams, and a budget in reads a second.
    pub fn new(streams: usize, budget: u32) -> Self {
        Self { streams: streams.max(1) as f64, budget: budget.max(1).into() }
    }

    /// The time between two polls of a stream, while all are being written alike.
    pub fn busy_period(self) -> Duration {
        Duration::from_secs_f64(self.streams / self.poll_rate()).max(BUSY_PERIOD)
    }

    /// The time between two polls of a stream, while the table is not being written.
    pub fn idle_period(self) -> Duration {
        self.busy_period().max(IDLE_PERIOD)
    }

    /// Reads a second, sweeps included, while each stream is polled once in `period`.
    pub fn cost(self, period: Duration) -> f64 {
        self.rate(period) + self.sweep_rate()
    }

    pub(crate) fn fresh_sweep_period(self) -> Duration {
        self.sweep_period(FRESH_SWEEP)
    }

    pub(crate) fn horizon_sweep_period(self) -> Duration {
        self.sweep_period(HORIZON_SWEEP)
    }

    /// The reads a second that the sweeps leave to the polls.
    pub(crate) fn poll_rate(self) -> f64 {
        self.budget - self.sweep_rate()
    }

    /// A multiple of the usual period, so that the sweep still goes out with other periodic reads.
    fn sweep_period(self, (usual, share): (Duration, f64)) -> Duration {
        usual.mul_f64((self.rate(usual) / (share * self.budget)).ceil())
    }

    fn sweep_rate(self) -> f64 {
        self.rate(self.fresh_sweep_period()) + self.rate(self.horizon_sweep_period())
    }

    fn rate(self, period: Duration) -> f64 {
        self.streams / period.as_secs_f64()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_number_of_streams_costs_more_than_the_budget() {
        for (streams, budget) in [(16, 10_000), (1024, 10_000), (100_000, 10_000), (256, 1)] {
            let polling = Polling::new(streams, budget);
            assert!(polling.cost(polling.busy_period()) < 1.001 * f64::from(budget), "{polling:?}");
            assert!(polling.poll_rate() >= 0.75 * f64::from(budget), "{polling:?}");
        }
        assert_eq!(Polling::new(16, 10_000).busy_period(), BUSY_PERIOD);
        assert_eq!(Polling::new(1024, 10_000).fresh_sweep_period(), FRESH_SWEEP.0);
    }
}
