//! Waking on a shared beat.

use std::time::Duration;

use pilotfish_model::Moment;

/// Sleeps until the next multiple of `period`. A database spends more on waking up than on an
/// idle poll, so all periodic reads, of all indexes, go out together.
pub(crate) async fn next_tick(period: Duration) {
    let period = (period.as_micros() as u64).max(1);
    tokio::time::sleep(Duration::from_micros(period - Moment::now().0 % period)).await;
}
