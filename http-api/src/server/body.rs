//! Reads request bodies within limits on their size, their time and their total memory.

use std::time::Duration;

use axum::body::Bytes;
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::error::ApiError;
use crate::limits;

/// A body this small costs no more than its connection's buffer, so it is never kept waiting by
/// large ones.
const SMALL: usize = limits::HEADER_BYTES;

pub(super) struct BodyReader {
    timeout: Duration,
    /// A permit for each byte of the large bodies that are held.
    memory: Semaphore,
}

/// A large body's share of the memory, to be held for as long as the body is.
pub(super) type Permit<'a> = Option<SemaphorePermit<'a>>;

impl BodyReader {
    pub(super) fn new(timeout: Duration) -> Self {
        Self { timeout, memory: Semaphore::new(limits::ALL_BODIES_BYTES) }
    }

    /// Reads the body of a request to this path.
    pub(super) async fn read(
        &self,
        path: &str,
        body: Incoming,
    ) -> Result<(Bytes, Permit<'_>), ApiError> {
        let most =
            if path.ends_with("/highlight") { limits::HIGHLIGHT_BYTES } else { limits::BODY_BYTES };
        if body.size_hint().lower() > most as u64 {
            return Err(ApiError::BodyTooLarge(most));
        }
        tokio::time::timeout(self.timeout, self.collect(body, most))
            .await
            .map_err(|_| ApiError::TooSlow { part: "body", limit: self.timeout })?
    }

    /// Waits until a frame of this length may be held.
    pub(super) async fn reserve(&self, length: usize) -> Permit<'_> {
        if length <= SMALL { None } else { self.memory.acquire_many(length as u32).await.ok() }
    }

    async fn collect(
        &self,
        mut body: Incoming,
        most: usize,
    ) -> Result<(Bytes, Permit<'_>), ApiError> {
        let mut collected = Vec::new();
        let mut permit: Permit<'_> = None;
        while let Some(frame) = body.frame().await {
            let Ok(piece) = frame.map_err(ApiError::BrokenBody)?.into_data() else { continue };
            if collected.is_empty() && body.is_end_stream() {
                return Ok((piece, None));
            }
            let length = collected.len() + piece.len();
            if length > most {
                return Err(ApiError::BodyTooLarge(most));
            }
            // Charged as it arrives, so that promising a large body reserves nothing.
            if length > SMALL {
                let more = self.memory.try_acquire_many(piece.len() as u32);
                let more = more.map_err(|_| ApiError::Busy("large requests"))?;
                match &mut permit {
                    Some(permit) => permit.merge(more),
                    None => permit = Some(more),
                }
            }
            collected.extend_from_slice(&piece);
        }
        Ok((collected.into(), permit))
    }
}
