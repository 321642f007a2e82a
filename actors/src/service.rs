//! Starting and stopping the actors.

use std::io;
use std::sync::Arc;

use pilotfish_read::{Clock, ConnectError, Cql, Database};
use pilotfish_store::Backend;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::config::Config;
use crate::directory::Directory;
use crate::memory::Budget;
use crate::snapshot::{Folder, FolderError};
use crate::supervisor::{self, Resources};
use crate::workers::ThreadPool;

/// The running actors. They have threads of their own, so they never hold up a server's.
pub struct Service {
    directory: Directory,
    stopping: CancellationToken,
    root: JoinHandle<()>,
    runtime: Option<Runtime>,
}

/// Why the service cannot start.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum StartError {
    #[error(transparent)]
    Db(#[from] ConnectError),
    #[error(transparent)]
    Folder(#[from] FolderError),
    #[error("cannot start threads: {0}; check the limit on processes")]
    Threads(io::Error),
    #[error("--vectors-on-disk needs --data-dir and the native engine")]
    VectorsOnDisk,
}

impl Service {
    /// Starts the actors. They wait for a database that is not up yet.
    pub fn start(mut config: Config) -> Result<Self, StartError> {
        config.db.check()?;
        if config.vectors_on_disk {
            let folder = config.data_dir.as_deref().filter(|_| config.backend == Backend::Native);
            let folder = folder.ok_or(StartError::VectorsOnDisk)?;
            let on_disk = if config.lean { Backend::LeanOnDisk } else { Backend::NativeOnDisk };
            config.backend = on_disk(Box::leak(folder.into()));
        }
        let folder = config.data_dir.as_deref().map(Folder::open).transpose()?.map(Arc::new);
        let pool = ThreadPool::new(config.build_threads).map_err(StartError::Threads)?;
        // As many as build, since they decode what is built.
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(config.build_threads.max(2))
            .thread_name("actors")
            .on_thread_start(crate::priority::behind_searches())
            .enable_all()
            .build()
            .map_err(StartError::Threads)?;
        let budget = Budget::new(config.memory_limit);
        runtime.spawn(crate::trimmer::run(budget.clone()));
        let directory = Directory::of_service(runtime.handle().clone(), budget.limit, config.shard);
        let stopping = CancellationToken::new();
        let (workers, clock) = (Arc::new(pool), Clock::system());
        let resources = Resources { workers, clock, folder, budget, stopping: stopping.clone() };
        let root = runtime.spawn(run(config, resources, directory.clone()));
        Ok(Self { directory, stopping, root, runtime: Some(runtime) })
    }

    /// The indexes, and the service's state.
    pub fn directory(&self) -> &Directory {
        &self.directory
    }

    /// Stops the actors, once they have saved what they keep on disk.
    pub async fn stop(mut self) {
        self.stopping.cancel();
        _ = (&mut self.root).await;
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        // Dropping a runtime would block, which is not allowed inside another.
        if let Some(runtime) = self.runtime.take() {
            runtime.shutdown_background();
        }
    }
}

async fn run(config: Config, resources: Resources, directory: Directory) {
    if let Some(db) = resources.stopping.run_until_cancelled(connect(&config, &directory)).await {
        supervisor::run(config, db, resources, directory).await;
    }
}

async fn connect(config: &Config, directory: &Directory) -> Arc<dyn Database> {
    let nodes = config.db.nodes.join(", ");
    tracing::info!("waiting for the database at {nodes}");
    let attempt = || Cql::connect(&config.db, directory.load().clone());
    let db = directory.problems().persist("start", attempt).await;
    tracing::info!("connected to the database at {nodes}, in datacenter {}", db.datacenter());
    Arc::new(db)
}
