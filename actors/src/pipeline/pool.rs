//! The threads that do the heavy work on indexes, behind searches in priority.

use std::io;
use std::sync::Arc;

use tokio::sync::oneshot;

/// Enough to put searches first, but not to starve indexing on a busy machine.
#[cfg(target_os = "linux")]
const NICENESS: i32 = 5;

/// Shared by all indexes.
#[derive(Clone)]
pub(crate) struct Pool(Arc<rayon::ThreadPool>);

/// The work panicked, and the panic has been printed.
#[derive(Debug, thiserror::Error)]
#[error("a build thread panicked; this is a bug in Pilotfish, so please report it")]
pub(crate) struct Panicked;

impl Pool {
    pub(crate) fn new(threads: usize) -> io::Result<Self> {
        let builder = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .thread_name(|number| format!("build-{number}"))
            .panic_handler(drop);
        // Elsewhere niceness is the whole process's.
        #[cfg(target_os = "linux")]
        let builder = builder.start_handler(|_| _ = rustix::process::nice(NICENESS));
        Ok(Self(Arc::new(builder.build().map_err(io::Error::other)?)))
    }

    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Panicked> {
        let (reply, result) = oneshot::channel();
        self.0.spawn(move || _ = reply.send(work()));
        result.await.map_err(|_| Panicked)
    }
}
