//! The actor that applies edits to one store, in short jobs on the build threads, and does the
//! store's upkeep in between.

mod queue;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use pilotfish_model::{Edit, IndexDefinition, PrimaryKey};
use pilotfish_store::{ApplyError, IndexError, Store};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use self::queue::{Queue, Sequence};
use crate::error::FlushReply;
use crate::memory::Budget;
use crate::problems::{Problem, Problems};
use crate::workers::{Work, Workers};

/// How long a job should take. Another index's edits wait behind two of them on each thread.
const JOB_TIME: Duration = Duration::from_millis(4);

/// Upkeep takes every thread that has no edits, so the next edit waits for a job of it.
const UPKEEP_TIME: Duration = Duration::from_millis(1);

const LARGEST_JOB: usize = 256;

/// One job runs on each thread and one waits for it, so that no thread waits for this actor.
const JOBS_PER_THREAD: usize = 2;

enum Message {
    Apply(Vec<Edit>),
    Flush(FlushReply),
    FreeMemory,
}

/// What the writer tells of its work.
pub(crate) enum Progress {
    /// It has got through this many more edits.
    Applied(usize),
    /// The system gave no room for these rows. No flush is answered until this has been `noted`.
    Refused { keys: Vec<PrimaryKey>, cause: IndexError, noted: oneshot::Sender<()> },
}

/// Its mailbox needs no bound, because the merger counts the edits that wait in it.
pub(crate) struct Writer(mpsc::UnboundedSender<Message>);

impl Writer {
    /// Gives the handle and the actor. The actor ends when the handle is dropped, or with the reason
    /// if the store fails.
    pub(super) fn new(
        (workers, budget): (Arc<dyn Workers>, Arc<Budget>),
        index: Arc<IndexDefinition>,
        store: Arc<Store>,
        problems: Problems,
        report: impl Fn(Progress) + Send,
    ) -> (Self, impl Future<Output = Option<String>>) {
        let (mailbox, inbox) = mpsc::unbounded_channel();
        let (queue, flushes, left_out, refusal) = Default::default();
        let actor = Actor {
            workers,
            budget,
            index,
            store,
            problems,
            queue,
            flushes,
            job_size: 1,
            left_out,
            refusal,
        };
        (Self(mailbox), actor.run(inbox, report))
    }

    pub(crate) fn apply(&self, edits: Vec<Edit>) {
        _ = self.0.send(Message::Apply(edits));
    }

    /// Has the reply sent once all earlier edits can be seen by searches.
    pub(crate) fn flush(&self, reply: FlushReply) {
        _ = self.0.send(Message::Flush(reply));
    }

    /// Has the store give back what memory it can, even at some cost.
    pub(crate) fn free_memory(&self) {
        _ = self.0.send(Message::FreeMemory);
    }
}

struct Actor {
    workers: Arc<dyn Workers>,
    budget: Arc<Budget>,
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
    /// Why the system last gave no room for a row.
    refusal: Option<IndexError>,
}

/// What a job did.
struct Outcome {
    job: Sequence,
    took: Duration,
    errors: Vec<(PrimaryKey, ApplyError)>,
}

impl Actor {
    async fn run(
        mut self,
        mut inbox: mpsc::UnboundedReceiver<Message>,
        report: impl Fn(Progress),
    ) -> Option<String> {
        let (threads, mut jobs) = (self.workers.threads(), FuturesUnordered::new());
        let mut upkeep = FuturesUnordered::new();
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
            // One job of upkeep runs however many edits wait, or it could be put off for ever.
            while upkeep.len() < threads.saturating_sub(jobs.len()).max(1)
                && self.store.needs_upkeep()
            {
                let (store, room) = (self.store.clone(), self.budget.room_to_compact());
                upkeep.push(self.workers.run(Work::Edits(&self.index), move || tend(&store, room)));
            }
            let done_until = self.queue.done_until();
            while let Some((_, reply)) = self.flushes.pop_front_if(|(end, _)| *end <= done_until) {
                _ = reply.send(Ok(()));
            }
            let (count, refused) = tokio::select! {
                biased;
                Some(outcome) = jobs.next() => match outcome.map_err(|panic| panic.to_string()).and_then(|it| self.finish(it)) {
                    Ok(finished) => finished,
                    Err(cause) => return Some(cause),
                },
                message = inbox.recv() => (self.receive(message?), Vec::new()),
                Some(outcome) = upkeep.next() => match outcome {
                    Ok(Ok(())) => continue,
                    Ok(Err(error)) => return Some(error.to_string()),
                    Err(panic) => return Some(panic.to_string()),
                },
            };
            if let Some(cause) = self.refusal.clone().filter(|_| !refused.is_empty()) {
                let (noted, wait) = oneshot::channel();
                report(Progress::Refused { keys: refused, cause, noted });
                _ = wait.await;
            }
            if count > 0 {
                report(Progress::Applied(count));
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
            Message::FreeMemory => {
                self.store.free_memory();
                0
            }
        }
    }

    /// Returns how many edits the job had and the rows that found no room, or why the store has
    /// failed. Every error is weighed, so that a bad value hides no full disk.
    fn finish(
        &mut self,
        Outcome { job, took, errors }: Outcome,
    ) -> Result<(usize, Vec<PrimaryKey>), String> {
        let mut refused = Vec::new();
        for (key, error) in errors {
            match error {
                ApplyError::Index(cause) if cause.is_lack_of_room() => {
                    self.refusal = Some(cause);
                    refused.push(key);
                }
                // The edit that brought its vector was refused.
                ApplyError::NoVector(_) if self.refusal.is_some() => refused.push(key),
                error if error.is_of_one_row() => self.leave_out(&error),
                error => return Err(error.to_string()),
            }
        }
        let count = self.queue.finish(job);
        // It grows slowly, since a run of cheap edits says little of the next.
        let fitting = (count as f64 * JOB_TIME.div_duration_f64(took)) as usize;
        self.job_size = fitting.clamp(1, LARGEST_JOB.min(2 * self.job_size));
        self.queue.shrink();
        Ok((count, refused))
    }

    /// Building again would meet the same value, so the other rows go on without this one.
    fn leave_out(&mut self, error: &ApplyError) {
        self.left_out.get_or_insert_with(|| {
            let text = format!("a row was left out; `pilotfish verify` names it: {error}");
            tracing::warn!("{text}");
            self.problems.show(text)
        });
    }
}

fn apply(store: &Store, job: Sequence, edits: Vec<Edit>) -> Outcome {
    let began = Instant::now();
    let failed = |edit: Edit| Some((edit.key.clone(), store.apply(edit).err()?));
    let errors = edits.into_iter().filter_map(failed).collect();
    Outcome { job, took: began.elapsed(), errors }
}

fn tend(store: &Store, room: u64) -> Result<(), IndexError> {
    let (began, room) = (Instant::now(), room.try_into().unwrap_or(usize::MAX));
    let goes_on = |_: &usize| store.needs_upkeep() && began.elapsed() < UPKEEP_TIME;
    (0..LARGEST_JOB).take_while(goes_on).try_for_each(|_| store.tend(room))
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use pilotfish_model::{IndexOptions, Put, RowId};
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
        let (sender, mut progress) = mpsc::unbounded_channel();
        let (resources, report) =
            ((workers as _, Budget::new(None)), move |it| _ = sender.send(it));
        let (writer, writing) =
            Writer::new(resources, index, store.into(), problems.clone(), report);
        let edit = |id: u32| {
            // The 257th row makes a graph, whose vectors need a file. The one before has a bad key.
            let key = PrimaryKey::new([&id.to_be_bytes()[usize::from(id == 256)..]]);
            let vector = (0..512).map(|at| ((id + 1) * (at + 1) % 997) as f32).collect();
            Edit {
                row: RowId(id),
                key,
                put: Some(Put { values: vec![None], vector: Some(Vec::into(vector)) }),
            }
        };
        writer.apply((0..400).map(edit).collect());
        tokio::spawn(writing);
        let (mut applied, mut refused) = (0, 0);
        while applied < 400 {
            match progress.recv().await.unwrap() {
                Progress::Applied(edits) => applied += edits,
                Progress::Refused { keys, cause, .. } => {
                    assert!(cause.to_string().contains("on disk"));
                    refused += keys.len();
                }
            }
        }
        assert_eq!(refused, 400 - 257);
        assert!(problems.oldest().unwrap().1.contains("a row was left out"));
    }
}
