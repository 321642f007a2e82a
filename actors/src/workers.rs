//! The threads that do the work that would hold up an actor.

use std::io;

use pilotfish_model::IndexDefinition;
use tokio::sync::oneshot;

use crate::priority::behind_searches;

/// The kind of a job, which decides where it runs.
#[derive(Clone, Copy)]
pub(crate) enum Work<'a> {
    /// A few milliseconds of edits to the graph of this index.
    Edits(
        #[cfg_attr(not(test), expect(dead_code, reason = "for simulations"))] &'a IndexDefinition,
    ),
    /// Work that waits for a disk or takes long, and would hold up the edits of every index.
    Blocking,
}

/// Runs jobs away from the actors.
pub(crate) trait Workers: Send + Sync {
    /// How many jobs of edits can run at once.
    fn threads(&self) -> usize;

    /// Starts a job. Jobs of edits start in the order in which they are given.
    fn spawn(&self, work: Work<'_>, job: Box<dyn FnOnce() + Send>);
}

/// The job panicked, and the panic has been printed.
#[derive(Debug, thiserror::Error)]
#[error("a worker thread panicked; this is a bug in Pilotfish, so please report it")]
pub(crate) struct Panicked;

impl dyn Workers {
    /// Starts a job at once, and gives its result when it has ended.
    pub(crate) fn run<T, F>(
        &self,
        work: Work<'_>,
        job: F,
    ) -> impl Future<Output = Result<T, Panicked>> + use<T, F>
    where
        T: Send + 'static,
        F: FnOnce() -> T + Send + 'static,
    {
        let (reply, result) = oneshot::channel();
        self.spawn(work, Box::new(move || _ = reply.send(job())));
        async { result.await.map_err(|_| Panicked) }
    }
}

/// The build threads, which all indexes share and which run behind searches in priority.
pub(crate) struct ThreadPool(rayon::ThreadPool);

impl ThreadPool {
    pub(crate) fn new(threads: usize) -> io::Result<Self> {
        let step_back = behind_searches();
        let builder = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .thread_name(|number| format!("build-{number}"))
            .start_handler(move |_| step_back())
            .panic_handler(drop);
        Ok(Self(builder.build().map_err(io::Error::other)?))
    }
}

impl Workers for ThreadPool {
    fn threads(&self) -> usize {
        self.0.current_num_threads()
    }

    fn spawn(&self, work: Work<'_>, job: Box<dyn FnOnce() + Send>) {
        match work {
            Work::Edits(_) => self.0.spawn(job),
            Work::Blocking => drop(tokio::task::spawn_blocking(job)),
        }
    }
}
