//! What is going wrong right now, so that no failure is only logged, and the pace of retries.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use pilotfish_model::Backoff;
use tokio::time::Instant;

const RETRIES: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(2));

/// Reads of a table that has just been dropped fail until discovery notices. That is no news.
const WORTH_LOGGING: Duration = Duration::from_secs(1);

/// The present problems of an index, a table or the service; or of several indexes at once.
#[derive(Clone)]
pub(crate) struct Problems(Vec<Arc<Mutex<List>>>);

#[derive(Default)]
struct List {
    oldest_first: BTreeMap<u64, (Instant, String)>,
    /// One outage fails every reader at once, and is logged once.
    logged: bool,
}

impl Default for Problems {
    fn default() -> Self {
        Self(vec![Arc::default()])
    }
}

impl Problems {
    /// Shows each problem in all of these, and finds the oldest in any of them.
    pub(crate) fn of_all<'a>(all: impl IntoIterator<Item = &'a Self>) -> Self {
        Self(all.into_iter().flat_map(|problems| problems.0.iter().cloned()).collect())
    }

    /// The problem that has lasted longest, and for how long.
    pub(crate) fn oldest(&self) -> Option<(Duration, String)> {
        let firsts =
            self.0.iter().filter_map(|list| list.lock().oldest_first.values().next().cloned());
        firsts.min().map(|(since, text)| (since.elapsed(), text))
    }

    /// Shows a problem for as long as the result is kept.
    pub(crate) fn show(&self, text: String) -> Problem {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let problem = Problem {
            problems: self.clone(),
            id: NEXT_ID.fetch_add(1, Relaxed),
            since: Instant::now(),
        };
        problem.set_text(text);
        problem
    }

    /// Begins a series of attempts. `doing` completes "cannot ...".
    pub(crate) fn retry(&self, doing: &'static str) -> Retry {
        Retry { problems: self.clone(), doing, problem: None, backoff: RETRIES }
    }

    /// Notes whether an outage has been logged, and returns whether that is news.
    fn set_logged(&self, logged: bool) -> bool {
        let was = self.0.iter().map(|list| std::mem::replace(&mut list.lock().logged, logged));
        was.filter(|&was| was != logged).count() > 0
    }

    /// Repeats an attempt until it succeeds.
    pub(crate) async fn persist<T, E: Display, F: Future<Output = Result<T, E>>>(
        &self,
        doing: &'static str,
        mut attempt: impl FnMut() -> F,
    ) -> T {
        let mut retry = self.retry(doing);
        loop {
            match attempt().await {
                Ok(value) => {
                    retry.succeeded();
                    return value;
                }
                Err(error) => retry.failed(error).await,
            }
        }
    }
}

/// A problem on show.
pub(crate) struct Problem {
    problems: Problems,
    id: u64,
    since: Instant,
}

impl Problem {
    pub(crate) fn set_text(&self, text: String) {
        for list in &self.problems.0 {
            list.lock().oldest_first.insert(self.id, (self.since, text.clone()));
        }
    }
}

impl Drop for Problem {
    fn drop(&mut self) {
        self.problems.0.iter().for_each(|list| _ = list.lock().oldest_first.remove(&self.id));
    }
}

/// A series of attempts at one thing. Its failure is on show until it succeeds or is given up.
pub(crate) struct Retry {
    problems: Problems,
    doing: &'static str,
    problem: Option<Problem>,
    backoff: Backoff,
}

impl Retry {
    /// Shows the failure, and waits a little longer each time.
    pub(crate) fn failed<E: Display>(&mut self, error: E) -> tokio::time::Sleep {
        let text = format!("cannot {}: {error}", self.doing);
        let problem = self.problem.get_or_insert_with(|| self.problems.show(text.clone()));
        if problem.since.elapsed() >= WORTH_LOGGING && self.problems.set_logged(true) {
            tracing::warn!("{text}; trying again");
        }
        problem.set_text(text);
        tokio::time::sleep(self.backoff.pause())
    }

    /// Ends the failure on show. Returns whether the attempt before had failed.
    pub(crate) fn succeeded(&mut self) -> bool {
        self.backoff.reset();
        let had_failed = self.problem.take().is_some();
        if had_failed && self.problems.set_logged(false) {
            tracing::info!("can {} again", self.doing);
        }
        had_failed
    }

    /// How long the attempts have been failing.
    pub(crate) fn failing_for(&self) -> Duration {
        self.problem.as_ref().map_or(Duration::ZERO, |problem| problem.since.elapsed())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_failure_is_shown_until_it_is_over() {
        let problems = Problems::default();
        let shown = || problems.oldest().map(|(_, text)| text);
        let (mut log, mut table) = (problems.retry("read the log"), problems.retry("scan"));
        drop((log.failed("timeout"), table.failed("timeout"), log.failed("refused")));
        assert_eq!(shown().unwrap(), "cannot read the log: refused");
        assert!(log.succeeded() && !log.succeeded());
        assert_eq!(shown().unwrap(), "cannot scan: timeout");
        drop(table);
        assert_eq!(shown(), None);
    }
}
