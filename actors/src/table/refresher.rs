//! The actor that reads the log for fresh searches. Those that wait together share one read.

use std::time::Duration;

use pilotfish_merge::Subscriber;
use pilotfish_model::Timestamp;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::actors::{Actors, Ending};
use super::merger::Merger;
use super::tailer::Tailer;
use crate::error::{FlushReply, RequestError, Stopped};

const MAILBOX: usize = 4096;

/// A read that this many searches share shows a load under which the reads themselves slow the
/// database. The next one then waits a little, and so serves more.
const CROWD: usize = 8;
const LONGEST_PAUSE: Duration = Duration::from_millis(10);

struct Refresh {
    subscriber: Subscriber,
    since: Timestamp,
    reply: FlushReply,
}

#[derive(Clone)]
pub(crate) struct Refresher(mpsc::Sender<Refresh>);

impl Refresher {
    pub(super) fn spawn(actors: &mut Actors, merger: Merger, tailer: Tailer) -> Self {
        let (mailbox, inbox) = mpsc::channel(MAILBOX);
        actors.spawn(Actor { merger, tailer }.run(inbox));
        Self(mailbox)
    }

    /// Waits until a subscriber reflects every write acknowledged by now and stamped from `since` on.
    pub(crate) async fn refresh(
        &self,
        subscriber: Subscriber,
        since: Timestamp,
    ) -> Result<(), RequestError> {
        let (reply, done) = oneshot::channel();
        self.0.send(Refresh { subscriber, since, reply }).await.map_err(|_| Stopped)?;
        done.await.map_err(Stopped::from)?
    }
}

struct Actor {
    merger: Merger,
    tailer: Tailer,
}

impl Actor {
    async fn run(self, mut inbox: mpsc::Receiver<Refresh>) -> Ending {
        let mut waiting = Vec::new();
        while inbox.recv_many(&mut waiting, MAILBOX).await > 0 {
            waiting.retain(|refresh| !refresh.reply.is_closed());
            let Some(since) = waiting.iter().map(|refresh| refresh.since).min() else { continue };
            let (began, is_crowded) = (Instant::now(), waiting.len() >= CROWD);
            let read = self.tailer.read_since(since).await;
            // Each waits for its own index's writer from here on, so a slow one holds up no other.
            for Refresh { subscriber, reply, .. } in waiting.drain(..) {
                match &read {
                    Ok(()) => self.merger.port(subscriber).flush_in_step(reply),
                    Err(error) => _ = reply.send(Err(error.clone())),
                }
            }
            if is_crowded {
                tokio::time::sleep((began.elapsed() / 2).min(LONGEST_PAUSE)).await;
            }
        }
        Err(Stopped)
    }
}
