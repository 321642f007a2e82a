//! Limits the time that a request's header takes to arrive, and an answer to be taken, without
//! limiting idleness.
//!
//! Coordinators keep thousands of connections idle and may mark the node down when one is closed.
//! So the clock starts with a request's first byte, and a header that comes in one piece, as nearly
//! all do, never touches a timer. Nor does an answer that fits the socket's buffer.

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

/// A stream whose reads fail once a header has taken too long, and whose writes once an answer has.
pub(super) struct HeadTimer<'a, S> {
    stream: S,
    phase: &'a Phase,
    limit: Duration,
    deadline: Option<Pin<Box<Sleep>>>,
    timed_out: bool,
    /// Set when a write has to wait, until all that was written has been flushed.
    write_deadline: Option<Pin<Box<Sleep>>>,
}

impl<'a, S> HeadTimer<'a, S> {
    pub(super) fn new(stream: S, phase: &'a Phase, limit: Duration) -> Self {
        Self { stream, phase, limit, deadline: None, timed_out: false, write_deadline: None }
    }

    pub(super) fn timed_out(&self) -> bool {
        self.timed_out
    }

    pub(super) fn into_inner(self) -> S {
        self.stream
    }

    /// The outcome of a write or a flush, or an error if it has to wait past the deadline.
    fn in_time<T>(
        &mut self,
        outcome: Poll<io::Result<T>>,
        context: &mut Context<'_>,
    ) -> Poll<io::Result<T>> {
        if outcome.is_ready() {
            return outcome;
        }
        let deadline = self.write_deadline.get_or_insert_with(|| Box::pin(sleep(self.limit)));
        deadline.as_mut().poll(context).map(|()| Err(io::ErrorKind::TimedOut.into()))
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
        let written = Pin::new(&mut self.stream).poll_write(context, bytes);
        self.in_time(written, context)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let written = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
        self.in_time(written, context)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let flushed = Pin::new(&mut self.stream).poll_flush(context);
        self.write_deadline.take_if(|_| flushed.is_ready());
        self.in_time(flushed, context)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}
