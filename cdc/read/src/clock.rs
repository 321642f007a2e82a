//! Reading the two clocks, which a test can pause.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use pilotfish_model::{Moment, Now, Timestamp};
use tokio::time::Instant;

/// A clock's first moment. It keeps [`Moment::default`] long past, even just after the start.
const FIRST: Moment = Moment(1 << 40);

/// The source of every [`Moment`] in a service. Clones read the same clock.
#[derive(Clone)]
pub struct Clock(Arc<Origin>);

struct Origin {
    instant: Instant,
    /// The wall time at that instant, if it is not the system's.
    wall: Option<Timestamp>,
    last_reading: AtomicU64,
}

impl Clock {
    /// The system's steady clock and wall clock.
    pub fn system() -> Self {
        Self::of(None)
    }

    /// A clock whose wall time starts at `wall`, and then passes only as Tokio's time does.
    pub fn starting_at(wall: Timestamp) -> Self {
        Self::of(Some(wall))
    }

    fn of(wall: Option<Timestamp>) -> Self {
        Self(Arc::new(Origin { instant: Instant::now(), wall, last_reading: AtomicU64::new(0) }))
    }

    /// The steady clock. No two readings are equal, so they order any two events.
    pub fn moment(&self) -> Moment {
        let reading = (FIRST + self.0.instant.elapsed()).0;
        let after = |last: u64| reading.max(last + 1);
        Moment(after(self.0.last_reading.update(Relaxed, Relaxed, after)))
    }

    /// The wall clock.
    pub fn wall(&self) -> Timestamp {
        self.0.wall.map_or_else(Timestamp::now, |wall| wall + self.0.instant.elapsed())
    }

    /// Both clocks.
    pub fn now(&self) -> Now {
        Now { wall: self.wall(), moment: self.moment() }
    }

    /// The time until the next multiple of `period`. A database spends more on waking up than on
    /// an idle poll, so all periodic reads, of all tables, go out together.
    pub fn until_tick(&self, period: Duration) -> Duration {
        let period = period.as_micros().max(1);
        Duration::from_micros((period - self.0.instant.elapsed().as_micros() % period) as u64)
    }
}
