//! The memory that large answers share, from when their rows are found until they have been sent.

use std::sync::Arc;

use bytes::Bytes;
use pilotfish_store::Hit;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::error::ApiError;
use crate::limits::ALL_ANSWERS_BYTES;

/// An answer this small goes straight into its socket's buffer, so it is never refused.
const SMALL: usize = 16 << 10;

/// A permit for each byte of the large answers that are held.
#[derive(Clone)]
pub(crate) struct Answers(Arc<Semaphore>);

struct Held {
    bytes: Bytes,
    _permit: OwnedSemaphorePermit,
}

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

impl Answers {
    pub(crate) fn new() -> Self {
        Self(Arc::new(Semaphore::new(ALL_ANSWERS_BYTES)))
    }

    /// The answer that `write` makes of these rows. If even their keys do not fit, it is not called.
    pub(crate) fn write(
        &self,
        hits: &[Hit],
        write: impl FnOnce() -> Result<Vec<u8>, ApiError>,
    ) -> Result<Bytes, ApiError> {
        let reserved = self.reserve(hits.iter().map(|hit| hit.key.packed().len()).sum())?;
        let mut answer = write()?;
        if answer.len() > SMALL {
            answer.shrink_to_fit();
        }
        drop(reserved);
        self.hold(answer.into())
    }

    /// The same bytes, which count as held until their last clone is dropped.
    pub(crate) fn hold(&self, bytes: Bytes) -> Result<Bytes, ApiError> {
        Ok(match self.reserve(bytes.len())? {
            Some(_permit) => Bytes::from_owner(Held { bytes, _permit }),
            None => bytes,
        })
    }

    /// One that is larger than all the memory takes all of it, and so goes out alone.
    fn reserve(&self, bytes: usize) -> Result<Option<OwnedSemaphorePermit>, ApiError> {
        let take = || self.0.clone().try_acquire_many_owned(bytes.min(ALL_ANSWERS_BYTES) as u32);
        (bytes > SMALL).then(take).transpose().or(Err(ApiError::Busy("large answers")))
    }
}
