//! Tasks that run until they are ended together.

use std::convert::Infallible;

use tokio::task::{JoinError, JoinSet};
use tracing::Instrument;

use crate::error::Stopped;

/// An actor of a table ends only because another has.
pub(super) type Ending = Result<Infallible, Stopped>;

/// Dropping it ends them all.
#[derive(Default)]
pub(crate) struct Actors(JoinSet<Ending>);

impl Actors {
    pub(super) fn spawn(&mut self, actor: impl Future<Output = Ending> + Send + 'static) {
        self.0.spawn(actor.in_current_span());
    }

    /// Waits until an actor panics, which is the only way in which the first of them ends.
    pub(super) async fn panic(&mut self) -> JoinError {
        while let Some(ended) = self.0.join_next().await {
            if let Err(panic) = ended {
                return panic;
            }
        }
        std::future::pending().await
    }
}
