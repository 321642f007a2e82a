//! Decides which thread runs a search, and refuses searches beyond what may wait.
//!
//! A typical search takes less time than handing it to another thread, so by default it runs on
//! the worker that read it. Long ones always go to threads of their own, where they hold up neither
//! short searches nor status probes.

use std::io;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use pilotfish_model::Filter;
use rayon::{ThreadPool, ThreadPoolBuilder};
use tokio::sync::{OwnedSemaphorePermit, Semaphore, SemaphorePermit, oneshot};

use crate::answers::Answers;
use crate::config::Threads;
use crate::error::ApiError;
use crate::limits;

/// A filter with no more values than this costs little, and needs no permit.
const SMALL_FILTER: usize = 256;

/// The limits on searches in progress, and the threads that run them.
pub(crate) struct Scheduler {
    yield_first: bool,
    max_searches: usize,
    searches: Semaphore,
    /// Searches of this shard for peers. Counted with `searches`, they could find every permit on
    /// every node taken by searches that wait for them, and no search would succeed.
    parts: Semaphore,
    /// Shared, because a filter's permit goes with its search to another thread.
    filter_values: Arc<Semaphore>,
    pub(crate) answers: Answers,
    short: Option<Pool>,
    long: Pool,
}

impl Scheduler {
    pub(crate) fn new(threads: Threads) -> io::Result<Self> {
        let short = (threads.search_threads > 0)
            .then(|| Pool::new("search", threads.search_threads, threads.max_searches))
            .transpose()?;
        Ok(Self {
            yield_first: threads.yield_first,
            max_searches: threads.max_searches,
            searches: Semaphore::new(threads.max_searches),
            parts: Semaphore::new(threads.max_searches),
            filter_values: Arc::new(Semaphore::new(limits::ALL_FILTER_VALUES)),
            answers: Answers::new(),
            short,
            long: Pool::new(
                "long-search",
                threads.workers.get().div_ceil(2),
                threads.max_long_searches,
            )?,
        })
    }

    /// Admits a search, before any work is spent on it.
    pub(crate) async fn admit(&self) -> Result<SemaphorePermit<'_>, ApiError> {
        self.admit_to(&self.searches).await
    }

    /// Admits this shard's part of a search that a peer has admitted.
    pub(crate) async fn admit_part(&self) -> Result<SemaphorePermit<'_>, ApiError> {
        self.admit_to(&self.parts).await
    }

    async fn admit_to<'a>(&self, queue: &'a Semaphore) -> Result<SemaphorePermit<'a>, ApiError> {
        let permit = queue.try_acquire().or(Err(ApiError::Busy("searches")))?;
        if self.yield_first {
            // Serves connections in turn, makes their queue countable, and lets the connection
            // notice a caller that has gone.
            tokio::task::yield_now().await;
        }
        Ok(permit)
    }

    /// Counts a filter's values against the limit on all filters, for as long as the permit is
    /// held.
    pub(crate) fn admit_filter(
        &self,
        filter: &Filter,
    ) -> Result<Option<OwnedSemaphorePermit>, ApiError> {
        match filter.all().iter().map(|each| each.values().len()).sum::<usize>() {
            ..=SMALL_FILTER => Ok(None),
            values => {
                let values = u32::try_from(values).unwrap_or(u32::MAX);
                let permit = self.filter_values.clone().try_acquire_many_owned(values);
                permit.map(Some).or(Err(ApiError::Busy("large filters")))
            }
        }
    }

    /// Runs a search. If this future is dropped while the search waits, it never runs.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        long: bool,
        search: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, ApiError> {
        match &self.short {
            _ if long => self.long.run(search, "long searches").await,
            Some(short) => short.run(search, "searches").await,
            // A panic would cut the connection, and a coordinator would mark the whole node down.
            None => catch_unwind(AssertUnwindSafe(search)).map_err(|_| panicked()),
        }
    }

    /// The searches that run or wait, those for peers included.
    pub(crate) fn in_progress(&self) -> usize {
        2 * self.max_searches - self.searches.available_permits() - self.parts.available_permits()
    }
}

/// Threads for searches, with a bounded queue.
struct Pool {
    threads: ThreadPool,
    /// A permit for each job that runs or waits.
    jobs: Arc<Semaphore>,
}

impl Pool {
    fn new(name: &'static str, threads: usize, max_jobs: usize) -> io::Result<Self> {
        let threads = ThreadPoolBuilder::new()
            .num_threads(threads)
            .thread_name(move |_| name.to_owned())
            // Without a handler, rayon ends the process.
            .panic_handler(|_| tracing::error!("a search panicked"))
            .build()
            .map_err(io::Error::other)?;
        Ok(Self { threads, jobs: Arc::new(Semaphore::new(max_jobs)) })
    }

    async fn run<T: Send + 'static>(
        &self,
        search: impl FnOnce() -> T + Send + 'static,
        kind: &'static str,
    ) -> Result<T, ApiError> {
        // The job holds the permit, so that abandoned jobs cannot pile up in the queue.
        let permit = self.jobs.clone().try_acquire_owned().or(Err(ApiError::Busy(kind)))?;
        let (reply, answer) = oneshot::channel();
        self.threads.spawn(move || {
            if !reply.is_closed() {
                let found = search();
                drop(permit);
                _ = reply.send(found);
            }
        });
        answer.await.map_err(|_| panicked())
    }
}

fn panicked() -> ApiError {
    ApiError::Failed("the search failed; see the service's log".into())
}

#[cfg(test)]
mod tests {
    use std::num::NonZeroUsize;
    use std::pin::Pin;
    use std::sync::atomic::AtomicBool;
    use std::sync::atomic::Ordering::Relaxed;
    use std::sync::mpsc;
    use std::task::{Context, Waker};

    use super::*;

    /// Has one thread for long searches.
    fn scheduler(search_threads: usize) -> Scheduler {
        let threads = Threads {
            workers: NonZeroUsize::MIN,
            search_threads,
            max_searches: 2,
            max_long_searches: 3,
            ..Threads::default()
        };
        Scheduler::new(threads).unwrap()
    }

    /// Queues a long search without waiting for it.
    fn start<'a>(
        scheduler: &'a Scheduler,
        search: impl FnOnce() + Send + 'static,
    ) -> Pin<Box<impl Future<Output = Result<(), ApiError>> + 'a>> {
        let mut running = Box::pin(scheduler.run(true, search));
        assert!(running.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        running
    }

    fn thread_name() -> Option<String> {
        std::thread::current().name().map(str::to_owned)
    }

    #[tokio::test]
    async fn each_search_runs_on_the_thread_that_the_layout_names() {
        assert_eq!(scheduler(0).run(false, thread_name).await.unwrap(), thread_name());
        assert_eq!(scheduler(1).run(false, thread_name).await.unwrap().unwrap(), "search");
        assert_eq!(scheduler(0).run(true, thread_name).await.unwrap().unwrap(), "long-search");
    }

    #[tokio::test]
    async fn a_full_long_queue_refuses_long_searches_and_holds_up_no_short_one() {
        let scheduler = scheduler(1);
        let (release, held) = mpsc::channel::<()>();
        let first = start(&scheduler, move || _ = held.recv());
        let waiting = [(); 2].map(|()| start(&scheduler, || ()));

        assert!(matches!(scheduler.run(true, || ()).await, Err(ApiError::Busy(_))));
        assert_eq!(scheduler.run(false, || 7).await.unwrap(), 7);

        drop(release);
        first.await.unwrap();
        for search in waiting {
            search.await.unwrap();
        }
        scheduler.run(true, || ()).await.unwrap();
    }

    #[tokio::test]
    async fn a_waiting_search_whose_caller_has_gone_never_runs() {
        static RAN: AtomicBool = AtomicBool::new(false);
        let scheduler = scheduler(0);
        let (release, held) = mpsc::channel::<()>();
        let first = start(&scheduler, move || _ = held.recv());
        drop(start(&scheduler, || RAN.store(true, Relaxed)));

        drop(release);
        first.await.unwrap();
        scheduler.run(true, || ()).await.unwrap();
        assert!(!RAN.load(Relaxed));
    }

    #[tokio::test]
    async fn a_permit_comes_back_when_its_search_ends() {
        let scheduler = scheduler(0);
        let permits = (scheduler.admit().await.unwrap(), scheduler.admit().await.unwrap());
        assert!(matches!(scheduler.admit().await, Err(ApiError::Busy(_))));
        assert_eq!(scheduler.in_progress(), 2);
        drop(permits);
        assert_eq!(scheduler.in_progress(), 0);
    }

    #[test]
    fn only_so_many_large_filters_are_held_at_once() {
        let values = vec![0; Filter::MAX_VALUES];
        let json = format!(r#"{{"restrictions":[{{"type":"IN","lhs":"id","rhs":{values:?}}}]}}"#);
        let (scheduler, large) = (scheduler(0), serde_json::from_str(&json).unwrap());
        let held: Vec<_> = (0..99).map_while(|_| scheduler.admit_filter(&large).ok()).collect();
        assert_eq!(held.len(), limits::ALL_FILTER_VALUES / Filter::MAX_VALUES);
        drop(held);
        assert!(scheduler.admit_filter(&large).is_ok());
    }

    #[tokio::test]
    async fn a_search_that_panics_fails_alone() {
        let scheduler = scheduler(0);
        for long in [false, true] {
            let failed = scheduler.run(long, || panic!("on purpose")).await;
            assert!(matches!(failed, Err(ApiError::Failed(_))));
            assert_eq!(scheduler.run(long, || 7).await.unwrap(), 7);
        }
    }
}
