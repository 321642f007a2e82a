//! The threads that do the heavy work on indexes, behind searches in priority.

use std::io;
use std::sync::Arc;

use tokio::sync::oneshot;

use crate::priority::behind_searches;

/// Shared by all indexes.
#[derive(Clone)]
pub(crate) struct Pool(Arc<rayon::ThreadPool>);

/// The work panicked, and the panic has been printed.
#[derive(Debug, thiserror::Error)]
#[error("a build thread panicked; this is a bug in Pilotfish, so please report it")]
pub(crate) struct Panicked;

impl Pool {
    pub(crate) fn new(threads: usize) -> io::Result<Self> {
        let step_back = behind_searches();
        let builder = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .thread_name(|number| format!("build-{number}"))
            .start_handler(move |_| step_back())
            .panic_handler(drop);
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
