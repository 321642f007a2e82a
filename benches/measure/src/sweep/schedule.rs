//! When each search of a run falls due.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};
use std::{io, thread};

use tokio::sync::Semaphore;

use super::Load;

pub(super) struct Schedule {
    start: Instant,
    pub(super) counts_from: Instant,
    pub(super) end: Instant,
    rate: Option<u32>,
    sent: AtomicU64,
    /// A permit for each search that is due, if the rate is fixed.
    waiting: Semaphore,
}

impl Schedule {
    pub(super) fn start(load: Load) -> io::Result<Arc<Self>> {
        let start = Instant::now();
        let schedule = Arc::new(Self {
            start,
            counts_from: start + load.warm_up,
            end: start + load.warm_up + load.duration,
            rate: load.rate,
            sent: AtomicU64::new(0),
            waiting: Semaphore::new(0),
        });
        if load.rate.is_some() {
            // Tokio's timers tick once a millisecond, which is many searches' time.
            let schedule = Arc::downgrade(&schedule);
            thread::Builder::new().name("pacer".into()).spawn(move || Self::pace(&schedule))?;
        }
        Ok(schedule)
    }

    /// The next search's number and the time it fell due, or `None` once the run is over.
    pub(super) async fn next(&self) -> Option<(u64, Instant)> {
        if self.rate.is_some() {
            self.waiting.acquire().await.ok()?.forget();
        }
        let now = Instant::now();
        let number = (now < self.end).then(|| self.sent.fetch_add(1, Relaxed))?;
        Some((number, self.due(number).unwrap_or(now)))
    }

    /// How long each search that was never sent had waited when the run ended.
    pub(super) fn unsent(&self) -> impl Iterator<Item = Duration> {
        (self.sent.load(Relaxed)..).map_while(|number| Some(self.end - self.due(number)?))
    }

    fn due(&self, number: u64) -> Option<Instant> {
        let due = self.start + Duration::from_secs(number).checked_div(self.rate?)?;
        (due < self.end).then_some(due)
    }

    fn pace(schedule: &Weak<Self>) {
        for number in 0.. {
            let Some(schedule) = schedule.upgrade() else { return };
            let due = schedule.due(number);
            thread::sleep(due.unwrap_or(schedule.end).saturating_duration_since(Instant::now()));
            match due {
                Some(_) => schedule.waiting.add_permits(1),
                None => return schedule.waiting.close(),
            }
        }
    }
}
