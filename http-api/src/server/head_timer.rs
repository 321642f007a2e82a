//! Limits the time that a request's header takes to arrive, without limiting idleness.
//!
//! Coordinators keep thousands of connections idle and may mark the node down when one is closed.
//! So the clock starts with a request's first byte, and a header that comes in one piece, as nearly
//! all do, never touches a timer.

use std::io::{self, IoSlice};
use std::pin::Pin;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::time::{Sleep, sleep};

const IDLE: u8 = 0;
const READING_HEAD: u8 = 1;
const ANSWERING: u8 = 2;

/// Where a connection is in its cycle. Atomic only so that its one task may change threads.
#[derive(Default)]
pub(super) struct Phase(AtomicU8);

impl Phase {
    /// The header is complete. The connection is idle again when the guard drops.
    pub(super) fn answering(&self) -> Answering<'_> {
        self.0.store(ANSWERING, Relaxed);
        Answering(self)
    }
}

pub(super) struct Answering<'a>(&'a Phase);

impl Drop for Answering<'_> {
    fn drop(&mut self) {
        self.0.0.store(IDLE, Relaxed);
    }
}

/// A stream whose reads fail once a header has taken too long.
pub(super) struct HeadTimer<'a, S> {
    stream: S,
    phase: &'a Phase,
    limit: Duration,
    deadline: Option<Pin<Box<Sleep>>>,
    timed_out: bool,
}

impl<'a, S> HeadTimer<'a, S> {
    pub(super) fn new(stream: S, phase: &'a Phase, limit: Duration) -> Self {
        Self { stream, phase, limit, deadline: None, timed_out: false }
    }

    pub(super) fn timed_out(&self) -> bool {
        self.timed_out
    }

    pub(super) fn into_inner(self) -> S {
        self.stream
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for HeadTimer<'_, S> {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let this = self.get_mut();
        let read = Pin::new(&mut this.stream).poll_read(context, buffer);
        match (this.phase.0.load(Relaxed), &read) {
            (IDLE, Poll::Ready(_)) => {
                this.phase.0.store(READING_HEAD, Relaxed);
                this.deadline = None;
            }
            (READING_HEAD, Poll::Pending) => {
                let deadline = this.deadline.get_or_insert_with(|| Box::pin(sleep(this.limit)));
                ready!(deadline.as_mut().poll(context));
                this.timed_out = true;
                return Poll::Ready(Err(io::ErrorKind::TimedOut.into()));
            }
            _ => {}
        }
        read
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for HeadTimer<'_, S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write(context, bytes)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.stream).poll_write_vectored(context, slices)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_flush(context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
