//! What all the actors of a service share.

use std::sync::Arc;
use std::time::Duration;

use pilotfish_read::{Clock, Database};
use tokio_util::sync::CancellationToken;

use crate::config::Config;
use crate::discovery::Cues;
use crate::memory::Budget;
use crate::snapshot::Folder;
use crate::workers::Workers;

/// Everything by which the actors reach the world. A simulation gives its own.
pub(crate) struct Context {
    pub(crate) config: Config,
    pub(crate) db: Arc<dyn Database>,
    pub(crate) clock: Clock,
    pub(crate) workers: Arc<dyn Workers>,
    pub(crate) folder: Option<Arc<Folder>>,
    pub(crate) budget: Arc<Budget>,
    pub(crate) cues: Cues,
    pub(crate) stopping: CancellationToken,
}

impl Context {
    /// Sleeps until the next multiple of `period`, when the other periodic reads go out too.
    pub(crate) fn next_tick(&self, period: Duration) -> tokio::time::Sleep {
        tokio::time::sleep(self.clock.until_tick(period))
    }
}
