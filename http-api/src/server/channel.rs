//! A connection that has been upgraded to carry many searches at once.
//!
//! Its searches run on the worker that reads it, and answers that are ready together go out in one
//! write. So a busy caller pays for a system call and a wake-up once in several searches. A search
//! that waits, being fresh or long, holds up no other.

use std::io;
use std::time::Instant;

use bytes::{Buf, Bytes, BytesMut};
use futures::{StreamExt, stream};
use http::StatusCode;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::body::Permit;
use super::connection::Shared;
use crate::app::App;
use crate::error::ApiError;
use crate::search::{self, Purpose};
use crate::wire::frame::{self, HEADER_BYTES};
use crate::{limits, wire};

/// With this many searches in progress, no more frames are read.
const MOST_SEARCHES: usize = 1024;

/// The first answer of a write waits for the searches of the others, so a write has few.
const ANSWERS_PER_WRITE: usize = 8;

const READ_BYTES: usize = 64 << 10;

struct Frame<'a> {
    number: u32,
    contents: Bytes,
    _permit: Permit<'a>,
}

/// Answers searches until the caller closes its end, or the server is stopping. A frame that is too
/// large or too slow ends the channel, since the next one could not be found.
pub(super) async fn serve(
    shared: &Shared,
    connection: impl AsyncRead + AsyncWrite + Send,
    stopping: &CancellationToken,
) -> io::Result<()> {
    let (input, mut output) = tokio::io::split(connection);
    let searches = stream::unfold((input, BytesMut::new()), |(mut input, mut buffer)| async move {
        let frame = read_frame(shared, &mut input, &mut buffer).await?;
        Some((answer(&shared.app, frame), (input, buffer)))
    });
    let answers = searches.take_until(stopping.cancelled()).buffer_unordered(MOST_SEARCHES);
    let mut answers = answers.ready_chunks(ANSWERS_PER_WRITE).boxed();
    while let Some(ready) = answers.next().await {
        let mut out = Vec::with_capacity(ready.iter().map(|(.., body)| body.len() + 16).sum());
        // The bodies are kept until their copy is sent, so that it counts against their memory.
        for (number, status, body) in &ready {
            frame::write_answer(*number, *status, body, &mut out);
        }
        let writing = async {
            output.write_all(&out).await?;
            output.flush().await
        };
        timeout(shared.head_timeout, writing).await??;
    }
    Ok(())
}

async fn read_frame<'a>(
    shared: &'a Shared,
    input: &mut (impl AsyncRead + Unpin),
    buffer: &mut BytesMut,
) -> Option<Frame<'a>> {
    fill(input, buffer, HEADER_BYTES).await?;
    let (length, number) = (buffer.get_u32() as usize, buffer.get_u32());
    if length > limits::BODY_BYTES {
        return None;
    }
    let _permit = shared.bodies.reserve(length).await;
    timeout(shared.head_timeout, fill(input, buffer, length)).await.ok()??;
    Some(Frame { number, contents: buffer.split_to(length).freeze(), _permit })
}

/// Reads until the buffer has this many bytes, unless the input ends or fails first.
async fn fill(
    input: &mut (impl AsyncRead + Unpin),
    buffer: &mut BytesMut,
    wanted: usize,
) -> Option<()> {
    while buffer.len() < wanted {
        if buffer.capacity() - buffer.len() < READ_BYTES / 4 {
            buffer.reserve(READ_BYTES);
        }
        input.read_buf(buffer).await.ok().filter(|&read| read > 0)?;
    }
    Some(())
}

async fn answer(
    app: &App,
    Frame { number, contents, _permit }: Frame<'_>,
) -> (u32, StatusCode, Bytes) {
    let (status, body) = match search(app, contents).await {
        Ok(hits) => (StatusCode::OK, hits),
        Err(error) => refusal(&error),
    };
    app.metrics.answered(status);
    (number, status, body)
}

async fn search(app: &App, contents: Bytes) -> Result<Bytes, ApiError> {
    let started = Instant::now();
    let _permit = app.scheduler.admit().await?;
    let (patience, name, body) = frame::read_search(contents)?;
    let write = search::written(app, |found| Ok(frame::write_hits(found)));
    // A caller that gives up keeps its channel, so only this drops its search from a queue.
    let finding = timeout(patience, search::find(app, &name, body, Purpose::Query, write));
    let (handle, hits) = finding.await.map_err(|_| ApiError::TimedOut(patience))??;
    if hits.len() + size_of::<u16>() > limits::FRAME_BYTES {
        return Err(ApiError::AnswerTooLarge);
    }
    app.metrics.searched(&handle, started.elapsed());
    Ok(hits)
}

/// The status and the body that the route for JSON would give.
fn refusal(error: &ApiError) -> (StatusCode, Bytes) {
    let message = error.to_string();
    match error.status() {
        Ok(status) => (status, message.into()),
        Err(reason) => {
            let body = serde_json::to_vec(&wire::Unavailable { reason, message });
            (StatusCode::SERVICE_UNAVAILABLE, body.unwrap_or_default().into())
        }
    }
}
