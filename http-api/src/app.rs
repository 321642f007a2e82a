//! The state that all requests share.

use std::sync::Arc;

use pilotfish_actors::{Directory, NodeStatus};

use crate::admission::Scheduler;
use crate::config::{ServerConfig, Token};
use crate::metrics::Metrics;
use crate::metrics::history::History;
use crate::serve_error::ServeError;
use crate::shards::Shards;

pub(crate) const VERSION: &str = env!("CARGO_PKG_VERSION");

/// What every handler can reach.
pub(crate) struct App {
    pub(crate) directory: Directory,
    /// Tells this process from its peers, by whatever address it is called.
    pub(crate) id: String,
    /// `None` on a node that holds every row and has no peers.
    pub(crate) shards: Option<Arc<Shards>>,
    pub(crate) scheduler: Scheduler,
    pub(crate) metrics: Metrics,
    pub(crate) history: History,
    pub(crate) token: Option<Token>,
    pub(crate) guards_searches: bool,
    pub(crate) closes_when_unready: bool,
    /// The name of the index back end.
    pub(crate) backend: String,
}

impl App {
    pub(crate) fn new(config: &ServerConfig, directory: Directory) -> Result<Self, ServeError> {
        let id = uuid::Uuid::new_v4().to_string();
        Ok(Self {
            shards: Shards::new(config, &directory, &id)?.map(Arc::new),
            directory,
            id,
            scheduler: Scheduler::new(config.threads).map_err(ServeError::Threads)?,
            metrics: Metrics::default(),
            history: History::default(),
            token: config.token.clone(),
            guards_searches: config.guards_searches,
            closes_when_unready: config.closes_when_unready,
            backend: config.engine.clone(),
        })
    }

    /// The state that coordinators and probes are told. A node with shards is not `Serving` until
    /// every shard has served.
    pub(crate) fn status(&self) -> NodeStatus {
        match self.directory.node_status() {
            NodeStatus::Serving if self.shards.as_ref().is_some_and(|it| !it.have_formed()) => {
                NodeStatus::Bootstrapping
            }
            status => status,
        }
    }
}
