//! The actor that measures live recall, by repeating a sample of real searches exactly.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use pilotfish_model::Filter;
use pilotfish_store::{Request, Searcher};
use tokio::sync::Notify;

use super::{Ending, Exit, Pipeline};

/// The figure is the mean of this many searches, which puts its standard error under 0.01.
const WINDOW: usize = 400;

const LEAST_REST: Duration = Duration::from_millis(10);

/// Catches the next search whenever the actor is ready for one.
#[derive(Default)]
pub(crate) struct Sampler {
    is_wanted: AtomicBool,
    caught: Mutex<Option<Sample>>,
    has_caught: Notify,
}

struct Sample {
    vector: Vec<f32>,
    limit: usize,
    filter: Filter,
    beam: Option<usize>,
}

impl Sampler {
    pub(crate) fn offer(&self, request: &Request) {
        // The plain load keeps the cache line shared among the threads that search.
        if self.is_wanted.load(Relaxed) && !request.exact && self.is_wanted.swap(false, Relaxed) {
            let Request { vector, limit, filter, beam, .. } = *request;
            let sample = Sample { vector: vector.to_vec(), limit, filter: filter.clone(), beam };
            *self.caught.lock() = Some(sample);
            self.has_caught.notify_one();
        }
    }

    async fn next(&self) -> Sample {
        self.is_wanted.store(true, Relaxed);
        loop {
            self.has_caught.notified().await;
            if let Some(sample) = self.caught.lock().take() {
                return sample;
            }
        }
    }
}

impl Pipeline {
    pub(super) async fn measure_recall(self: Arc<Self>) -> Ending {
        let budget = self.handle.settings().recall_budget;
        let mut recalls = VecDeque::with_capacity(WINDOW + 1);
        loop {
            let sample = self.handle.sampler.next().await;
            let searcher = self.searcher.clone();
            let began = Instant::now();
            // Not on the build threads, where a long exact search would hold up writes.
            let measured = tokio::task::spawn_blocking(move || sample.recall(&searcher)).await;
            recalls.extend(match measured {
                Ok(recall) => recall,
                Err(panic) => return Ok(Exit::from(panic)),
            });
            recalls.drain(..recalls.len().saturating_sub(WINDOW));
            let mean = recalls.iter().sum::<f64>() / recalls.len() as f64;
            {
                let mut status = self.handle.record();
                status.recall = Some(mean).filter(|mean| mean.is_finite());
                status.recall_samples = recalls.len();
            }

            let rest = Duration::try_from_secs_f64(began.elapsed().as_secs_f64() / budget);
            tokio::time::sleep(rest.unwrap_or(Duration::MAX).max(LEAST_REST)).await;
        }
    }
}

impl Sample {
    /// Both searches are run anew, so that writes since the first cannot count as misses. A row
    /// that ties with the last true neighbour is as good as it.
    fn recall(&self, searcher: &Searcher) -> Option<f64> {
        let request = Request {
            filter: &self.filter,
            beam: self.beam,
            ..Request::new(&self.vector, self.limit)
        };
        let (mut found, mut truth) = (Vec::new(), Vec::new());
        searcher.search(&Request { exact: true, ..request }, &mut truth).ok()?;
        searcher.search(&request, &mut found).ok()?;
        let farthest = truth.last()?.distance;
        let good = found.iter().filter(|hit| hit.distance <= farthest).count();
        Some(good.min(truth.len()) as f64 / truth.len() as f64)
    }
}
