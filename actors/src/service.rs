//! Starting and stopping the actors.

use std::io;
use std::sync::Arc;

use pilotfish_read::{ConnectError, Db};
use pilotfish_store::Engine;
use tokio::runtime::Runtime;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::discovery::Discovery;
use crate::memory::Budget;
use crate::pipeline::{Context, Pool};
use crate::snapshot::{Folder, FolderError};
use crate::{Config, Directory, engine};

/// The actors only move batches between the database and the build threads.
const MOST_THREADS: usize = 4;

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
            let folder = config.data_dir.as_deref().filter(|_| config.engine == Engine::Native);
            let folder = folder.ok_or(StartError::VectorsOnDisk)?;
            config.engine = Engine::NativeOnDisk(Box::leak(folder.into()));
        }
        let folder = config.data_dir.as_deref().map(Folder::open).transpose()?;
        let pool = Pool::new(config.build_threads).map_err(StartError::Threads)?;
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(config.build_threads.clamp(2, MOST_THREADS))
            .thread_name("actors")
            .on_thread_start(crate::priority::behind_searches())
            .enable_all()
            .build()
            .map_err(StartError::Threads)?;
        let budget = Budget::new(config.memory_limit);
        let directory = Directory::of_service(runtime.handle().clone(), budget.limit, config.shard);
        let stopping = CancellationToken::new();
        let root =
            runtime.spawn(run(config, pool, folder, budget, directory.clone(), stopping.clone()));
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

async fn run(
    config: Config,
    pool: Pool,
    folder: Option<Folder>,
    budget: Arc<Budget>,
    directory: Directory,
    stopping: CancellationToken,
) {
    let connecting = connect(&config, &directory);
    let Some(db) = stopping.run_until_cancelled(connecting).await else { return };
    let (discovery, catalogs, cues) = Discovery::new(db.clone(), directory.problems().clone());
    let discovering = discovery.run(config.discovery_interval);
    let context = Arc::new(Context { config, db, pool, folder, budget, cues, stopping });
    tokio::select! {
        () = engine::run(context, &directory, catalogs) => {}
        never = discovering => match never {},
    }
}

async fn connect(config: &Config, directory: &Directory) -> Db {
    let nodes = config.db.nodes.join(", ");
    tracing::info!("waiting for the database at {nodes}");
    let attempt = || Db::connect(&config.db, directory.load().clone());
    let db = directory.problems().persist("start", attempt).await;
    tracing::info!("connected to the database at {nodes}");
    db
}
