//! Congestion control: a window of writes that grows additively and is halved at each failure.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use pilotfish_model::Backoff;
use tokio::time::{Instant, sleep};

use crate::db::DbError;

const RETRIES: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(5));

/// How long a request is retried: long enough for a node to restart.
pub(super) const RETRY_TIMEOUT: Duration = Duration::from_secs(120);

/// Successes for each step by which the window grows.
const STEP: usize = 16;

pub(super) struct Throttle {
    most: usize,
    /// The window, in sixteenths of a write.
    credit: AtomicUsize,
}

impl Throttle {
    pub(super) fn new(most: usize) -> Self {
        Self { most: most.max(1), credit: AtomicUsize::new(most.max(1) * STEP) }
    }

    /// How many writes may be under way.
    pub(super) fn window(&self) -> usize {
        self.credit.load(Relaxed) / STEP
    }

    /// Runs an idempotent request until it succeeds, fails for good, or [`RETRY_TIMEOUT`] passes.
    pub(super) async fn retry<T>(
        &self,
        request: impl AsyncFn() -> Result<T, DbError>,
    ) -> Result<T, DbError> {
        let (deadline, mut backoff) = (Instant::now() + RETRY_TIMEOUT, RETRIES);
        loop {
            let outcome = request().await;
            let credit = self.credit.load(Relaxed);
            if !matches!(outcome, Err(DbError::Transient(_))) || Instant::now() >= deadline {
                self.credit.store((credit + 1).min(self.most * STEP), Relaxed);
                return outcome;
            }
            self.credit.store((credit / 2).max(STEP), Relaxed);
            // Writes that failed together should not all come back together.
            sleep(backoff.pause().mul_f64(rand::random_range(0.5..1.0))).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    /// Fails `failures` times, and gives the number of attempts and the outcome.
    async fn attempt(
        throttle: &Throttle,
        failures: usize,
        error: fn(String) -> DbError,
    ) -> (usize, bool) {
        let attempts = Cell::new(0);
        let request = async || {
            attempts.set(attempts.get() + 1);
            if attempts.get() > failures { Ok(()) } else { Err(error("busy".into())) }
        };
        let is_ok = throttle.retry(request).await.is_ok();
        (attempts.get(), is_ok)
    }

    #[tokio::test(start_paused = true)]
    async fn a_busy_database_gets_fewer_writes_until_it_recovers() {
        let throttle = Throttle::new(64);
        assert_eq!(attempt(&throttle, 3, DbError::Transient).await, (4, true));
        assert_eq!(throttle.window(), 8);
        for _ in 0..1000 {
            attempt(&throttle, 0, DbError::Transient).await;
        }
        assert_eq!(throttle.window(), 64);
    }

    #[tokio::test(start_paused = true)]
    async fn retries_slow_down_and_end() {
        let throttle = Throttle::new(64);
        let (attempts, is_ok) = attempt(&throttle, usize::MAX, DbError::Transient).await;
        assert!(!is_ok && (24..60).contains(&attempts), "{attempts}");
        assert_eq!(attempt(&throttle, usize::MAX, DbError::Invalid).await, (1, false));
    }
}
