//! What is going wrong right now, so that no failure is only logged, and the pace of retries.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const FIRST_PAUSE: Duration = Duration::from_millis(50);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

/// Reads of a table that has just been dropped fail until discovery notices. That is no news.
const WORTH_LOGGING: Duration = Duration::from_secs(1);

/// The present problems of an index, or of the service.
#[derive(Clone, Default)]
pub(crate) struct Problems(Arc<Mutex<List>>);

#[derive(Default)]
struct List {
    oldest_first: BTreeMap<u64, (Instant, String)>,
    next_id: u64,
    /// One outage fails every reader at once, and is logged once.
    logged: bool,
}

impl Problems {
    /// The one that has lasted longest, and for how long.
    pub(crate) fn oldest(&self) -> Option<(Duration, String)> {
        let list = self.0.lock();
        list.oldest_first.values().next().map(|(since, text)| (since.elapsed(), text.clone()))
    }

    /// Shows a problem for as long as the result is kept.
    pub(crate) fn show(&self, text: String) -> Problem {
        let mut list = self.0.lock();
        let id = list.next_id;
        list.next_id += 1;
        list.oldest_first.insert(id, (Instant::now(), text));
        Problem { problems: self.clone(), id, since: Instant::now() }
    }

    /// Begins a series of attempts. `doing` completes "cannot ...".
    pub(crate) fn retry(&self, doing: &'static str) -> Retry {
        Retry { problems: self.clone(), doing, problem: None, pause: FIRST_PAUSE }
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

impl Drop for Problem {
    fn drop(&mut self) {
        self.problems.0.lock().oldest_first.remove(&self.id);
    }
}

/// A series of attempts at one thing. Its failure is on show until it succeeds or is given up.
pub(crate) struct Retry {
    problems: Problems,
    doing: &'static str,
    problem: Option<Problem>,
    pause: Duration,
}

impl Retry {
    /// Shows the failure, and waits a little longer each time.
    pub(crate) fn failed<E: Display>(&mut self, error: E) -> tokio::time::Sleep {
        let text = format!("cannot {}: {error}", self.doing);
        let problem = self.problem.get_or_insert_with(|| self.problems.show(String::new()));
        let mut list = self.problems.0.lock();
        if problem.since.elapsed() >= WORTH_LOGGING && !std::mem::replace(&mut list.logged, true) {
            tracing::warn!("{text}; trying again");
        }
        list.oldest_first.insert(problem.id, (problem.since, text));
        let pause = self.pause;
        self.pause = (2 * pause).min(LONGEST_PAUSE);
        tokio::time::sleep(pause)
    }

    /// Returns whether the attempt before had failed.
    pub(crate) fn succeeded(&mut self) -> bool {
        self.pause = FIRST_PAUSE;
        let had_failed = self.problem.take().is_some();
        if had_failed && std::mem::take(&mut self.problems.0.lock().logged) {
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
