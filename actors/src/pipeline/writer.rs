//! The actor that applies edits to the index.

use std::sync::Arc;

use pilotfish_model::Edit;
use pilotfish_store::{ApplyError, Searcher};
use tokio::sync::{mpsc, oneshot};

use super::{Ending, Exit, Pool, Stopped};
use crate::IndexHandle;

/// Enough to keep the build threads busy, and short enough for another index to get its turn.
const BATCH: usize = 256;
const MAILBOX: usize = 4;

enum Message {
    Apply(Vec<Edit>),
    Flush(Vec<oneshot::Sender<()>>),
}

pub(super) struct Writer(mpsc::Sender<Message>);

impl Writer {
    /// Waits while the mailbox is full, so that a slow index slows its readers.
    pub(super) async fn apply(&self, edits: Vec<Edit>) -> Result<(), Stopped> {
        let mut edits = edits.into_iter();
        while edits.len() > 0 {
            self.send(Message::Apply(edits.by_ref().take(BATCH).collect())).await?;
        }
        Ok(())
    }

    /// Has the replies sent once all earlier edits can be seen by searches.
    pub(super) async fn flush(&self, replies: Vec<oneshot::Sender<()>>) -> Result<(), Stopped> {
        self.send(Message::Flush(replies)).await
    }

    async fn send(&self, message: Message) -> Result<(), Stopped> {
        self.0.send(message).await.map_err(|_| Stopped)
    }
}

pub(super) fn start(
    pool: Pool,
    searcher: Arc<Searcher>,
    handle: Arc<IndexHandle>,
) -> (Writer, impl Future<Output = Ending>) {
    let (sender, inbox) = mpsc::channel(MAILBOX);
    (Writer(sender), run(inbox, pool, searcher, handle))
}

async fn run(
    mut inbox: mpsc::Receiver<Message>,
    pool: Pool,
    searcher: Arc<Searcher>,
    handle: Arc<IndexHandle>,
) -> Ending {
    let mut left_out = None;
    loop {
        // Small batches that have queued up go as one, since each costs the threads a wake-up.
        let (mut edits, mut replies) = (Vec::new(), Vec::new());
        let mut next = Some(inbox.recv().await.ok_or(Stopped)?);
        while let Some(message) = next {
            match message {
                Message::Apply(more) => edits.extend(more),
                Message::Flush(more) => replies.extend(more),
            }
            next = (edits.len() < BATCH).then(|| inbox.try_recv().ok()).flatten();
        }
        let searcher = searcher.clone();
        let applied = if edits.is_empty() {
            Ok(Ok(()))
        } else {
            pool.run(move || searcher.apply(edits)).await
        };
        match applied {
            Ok(Ok(())) => {}
            // Building again would meet the same value, so the other rows go on without this one.
            Ok(Err(error @ (ApplyError::Value { .. } | ApplyError::NoVector(_)))) => {
                left_out.get_or_insert_with(|| {
                    let text = format!("a row was left out; `pilotfish verify` names it: {error}");
                    tracing::warn!("{text}");
                    handle.problems.show(text)
                });
            }
            Ok(Err(error)) => return Ok(Exit::Failed(error.to_string())),
            Err(panic) => return Ok(Exit::Failed(panic.to_string())),
        }
        replies.into_iter().for_each(|reply| _ = reply.send(()));
    }
}
