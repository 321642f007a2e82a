//! The actor that applies edits to one store, in short jobs on the build threads.

mod queue;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use pilotfish_model::{Edit, IndexDefinition};
use pilotfish_store::{ApplyError, Store};
use tokio::sync::mpsc;
use tokio::time::Instant;

use self::queue::{Queue, Sequence};
use crate::error::FlushReply;
use crate::problems::{Problem, Problems};
use crate::workers::{Work, Workers};

/// How long a job should take. Another index's edits wait behind two of them on each thread.
const JOB_TIME: Duration = Duration::from_millis(4);

const LARGEST_JOB: usize = 256;

/// One job runs on each thread and one waits for it, so that no thread waits for this actor.
const JOBS_PER_THREAD: usize = 2;

enum Message {
    Apply(Vec<Edit>),
    Flush(FlushReply),
}

/// Its mailbox needs no bound, because the merger counts the edits that wait in it.
pub(crate) struct Writer(mpsc::UnboundedSender<Message>);

impl Writer {
    /// Gives the handle and the actor. The actor calls `applied` with the size of each batch of edits
    /// that it finishes. It ends when the handle is dropped, or with the reason if the store fails.
    pub(super) fn new(
        workers: Arc<dyn Workers>,
        index: Arc<IndexDefinition>,
        store: Arc<Store>,
        problems: Problems,
        applied: impl Fn(usize) + Send,
    ) -> (Self, impl Future<Output = Option<String>>) {
        let (mailbox, inbox) = mpsc::unbounded_channel();
        let (queue, flushes) = Default::default();
        let actor =
            Actor { workers, index, store, problems, queue, flushes, job_size: 1, left_out: None };
        (Self(mailbox), actor.run(inbox, applied))
    }

    pub(crate) fn apply(&self, edits: Vec<Edit>) {
        _ = self.0.send(Message::Apply(edits));
    }

    /// Has the reply sent once all earlier edits can be seen by searches.
    pub(crate) fn flush(&self, reply: FlushReply) {
        _ = self.0.send(Message::Flush(reply));
    }
}

struct Actor {
    workers: Arc<dyn Workers>,
    /// One of the indexes that share the store.
    index: Arc<IndexDefinition>,
    store: Arc<Store>,
    problems: Problems,
    queue: Queue,
    /// Each with the sequence of the first edit that it does not wait for.
    flushes: VecDeque<(Sequence, FlushReply)>,
    /// How many edits take about [`JOB_TIME`], going by the last job.
    job_size: usize,
    left_out: Option<Problem>,
}

/// What a job did.
struct Outcome {
    job: Sequence,
    took: Duration,
    errors: Vec<ApplyError>,
}

impl Actor {
    async fn run(
        mut self,
        mut inbox: mpsc::UnboundedReceiver<Message>,
        applied: impl Fn(usize),
    ) -> Option<String> {
        let (threads, mut jobs) = (self.workers.threads(), FuturesUnordered::new());
        loop {
            // A few edits are spread over the threads, so that they show sooner.
            let size = self.job_size.min(self.queue.waiting().div_ceil(threads));
            while jobs.len() < JOBS_PER_THREAD * threads
                && let Some((job, edits)) = self.queue.start(size)
            {
                let store = self.store.clone();
                jobs.push(
                    self.workers.run(Work::Edits(&self.index), move || apply(&store, job, edits)),
                );
            }
            let done_until = self.queue.done_until();
            while let Some((_, reply)) = self.flushes.pop_front_if(|(end, _)| *end <= done_until) {
                _ = reply.send(Ok(()));
            }
            let count = tokio::select! {
                biased;
                Some(outcome) = jobs.next() => match outcome.map_err(|panic| panic.to_string()).and_then(|it| self.finish(it)) {
                    Ok(count) => count,
                    Err(cause) => return Some(cause),
                },
                message = inbox.recv() => self.receive(message?),
            };
            if count > 0 {
                applied(count);
            }
        }
    }

    /// Returns how many edits were folded into others, and so are done with.
    fn receive(&mut self, message: Message) -> usize {
        match message {
            Message::Apply(edits) => {
                edits.into_iter().map(|edit| usize::from(!self.queue.push(edit))).sum()
            }
            Message::Flush(reply) => {
                self.flushes.push_back((self.queue.end(), reply));
                0
            }
        }
    }

    /// Returns how many edits the job had, or why the store has failed. Every error is weighed, so
    /// that a bad value hides no full disk.
    fn finish(&mut self, Outcome { job, took, errors }: Outcome) -> Result<usize, String> {
        for error in errors {
            if !error.is_of_one_row() {
                return Err(error.to_string());
            }
            // Building again would meet the same value, so the other rows go on without this one.
            self.left_out.get_or_insert_with(|| {
                let text = format!("a row was left out; `pilotfish verify` names it: {error}");
                tracing::warn!("{text}");
                self.problems.show(text)
            });
        }
        let count = self.queue.finish(job);
        // It grows slowly, since a run of cheap edits says little of the next.
        let fitting = (count as f64 * JOB_TIME.div_duration_f64(took)) as usize;
        self.job_size = fitting.clamp(1, LARGEST_JOB.min(2 * self.job_size));
        Ok(count)
    }
}

fn apply(store: &Store, job: Sequence, edits: Vec<Edit>) -> Outcome {
    let began = Instant::now();
    let errors = edits.into_iter().filter_map(|edit| store.apply(edit).err()).collect();
    Outcome { job, took: began.elapsed(), errors }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use pilotfish_model::{IndexOptions, PrimaryKey, Put, RowId};
    use pilotfish_store::Backend;

    use super::*;
    use crate::sample::definition;
    use crate::workers::ThreadPool;

    #[tokio::test]
    async fn a_bad_value_does_not_hide_a_full_disk() {
        let index = Arc::new(IndexDefinition { options: IndexOptions::new(512), ..definition() });
        let store =
            Store::new(&index, Backend::NativeOnDisk(Path::new("/no/such/folder"))).unwrap();
        let (workers, problems) = (Arc::new(ThreadPool::new(1).unwrap()), Problems::default());
        let (writer, writing) = Writer::new(workers, index, store.into(), problems.clone(), drop);
        let edit = |id: u32| {
            // The 257th row makes a graph, whose vectors need a file. The one before has a bad key.
            let key = PrimaryKey::new([&id.to_be_bytes()[usize::from(id == 256)..]]);
            let vector = (0..512).map(|at| ((id + 1) * (at + 1) % 997) as f32).collect();
            Edit {
                row: RowId(id),
                key,
                put: Some(Put { values: vec![None], vector: Some(vector) }),
            }
        };
        writer.apply((0..400).map(edit).collect());
        assert!(writing.await.unwrap().contains("on disk"));
    }
}
