//! Worker threads as tasks on paused time. Jobs end in any order, and can be slow or fail.

use std::time::Duration;

use parking_lot::Mutex;
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};
use tokio::task::JoinSet;

use crate::workers::{Work, Workers};

/// What is wrong with the jobs.
#[derive(Clone, Copy, Default)]
pub(super) struct Troubles {
    /// Each job of edits to a graph of this column takes so long.
    pub(super) slow: Option<(&'static str, Duration)>,
    /// Each job of edits to a graph of this column panics.
    pub(super) failing: Option<&'static str>,
    /// Each job that waits for a disk takes so long.
    pub(super) disk: Duration,
}

pub(super) struct Tasks {
    pub(super) troubles: Mutex<Troubles>,
    random: Mutex<StdRng>,
    running: Mutex<JoinSet<()>>,
}

impl Tasks {
    pub(super) fn new(seed: u64) -> Self {
        let random = Mutex::new(StdRng::seed_from_u64(seed));
        Self { troubles: Mutex::default(), random, running: Mutex::default() }
    }

    /// Ends the jobs that have yet to run, as the end of the process would.
    pub(super) fn kill(&self) {
        self.running.lock().abort_all();
    }
}

impl Workers for Tasks {
    fn threads(&self) -> usize {
        2
    }

    fn spawn(&self, work: Work<'_>, job: Box<dyn FnOnce() + Send>) {
        let troubles = *self.troubles.lock();
        let extra = match work {
            Work::Edits(index) if troubles.failing == Some(&index.vector_column) => return,
            Work::Edits(index) => {
                troubles.slow.filter(|(it, _)| *it == index.vector_column).map(|(_, time)| time)
            }
            Work::Blocking => Some(troubles.disk),
        };
        let time = extra.unwrap_or_default()
            + Duration::from_millis(self.random.lock().random_range(0..5));
        let mut running = self.running.lock();
        while let Some(ended) = running.try_join_next() {
            assert!(!ended.is_err_and(|error| error.is_panic()), "a job panicked");
        }
        running.spawn(async move {
            tokio::time::sleep(time).await;
            job();
        });
    }
}
