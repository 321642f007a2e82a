//! Why a request to the actors fails.

use std::time::Duration;

use pilotfish_read::{ReadError, Unread};
use tokio::sync::oneshot;

/// Why an index cannot do what was asked of it.
#[derive(Clone, Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum RequestError {
    #[error(
        "the index could not catch up with its table within {waited:?} ({cause}); try again, or search without waiting for fresh results"
    )]
    NotFresh { waited: Duration, cause: String },
    #[error("the index is starting or being built; `pilotfish status` shows its progress")]
    NotReady,
    #[error("the index is already being verified; try again when that has ended")]
    Busy,
    #[error("cannot read from the database: {0}")]
    Read(#[from] ReadError),
    #[error("{0}")]
    Unread(Unread),
    #[error(
        "over {0} rows differ from the table or were written meanwhile; verify at a quieter time, or create the index again"
    )]
    TooManyFaults(usize),
    #[error("the log has not been read for {0:?}; `pilotfish status` says why")]
    LogStalled(Duration),
    #[error(
        "the index has left out rows for want of memory or disk; raise --memory-limit, or see `pilotfish status`"
    )]
    ShortOfMemory,
}

/// The actor that was addressed has ended, or no longer feeds the index that was named.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Stopped;

impl From<oneshot::error::RecvError> for Stopped {
    fn from(_: oneshot::error::RecvError) -> Self {
        Self
    }
}

impl From<Stopped> for RequestError {
    fn from(_: Stopped) -> Self {
        Self::NotReady
    }
}

/// Where a request that waits for the index to catch up is answered.
pub(crate) type FlushReply = oneshot::Sender<Result<(), RequestError>>;
