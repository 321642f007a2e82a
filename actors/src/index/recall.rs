//! The actor that measures live recall, by repeating a sample of real searches exactly.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use pilotfish_model::Predicate;
use pilotfish_store::{Request, Searcher};
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::status::IndexReport;
use crate::workers::{Work, Workers};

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
    searcher: Arc<Searcher>,
    vector: Vec<f32>,
    limit: usize,
    predicate: Predicate,
    beam: Option<usize>,
}

impl Sampler {
    pub(crate) fn offer(&self, searcher: &Arc<Searcher>, request: &Request) {
        // The plain load keeps the cache line shared among the threads that search.
        if self.is_wanted.load(Relaxed) && !request.exact && self.is_wanted.swap(false, Relaxed) {
            let Request { vector, limit, predicate, beam, .. } = *request;
            let (searcher, vector, predicate) =
                (searcher.clone(), vector.to_vec(), predicate.clone());
            *self.caught.lock() = Some(Sample { searcher, vector, limit, predicate, beam });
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

pub(crate) struct RecallMeter {
    pub(crate) sampler: Arc<Sampler>,
    pub(crate) report: Arc<IndexReport>,
    pub(crate) workers: Arc<dyn Workers>,
    /// The share of one core that it may use.
    pub(crate) budget: f64,
}

impl RecallMeter {
    pub(crate) async fn run(self) {
        let mut recalls = VecDeque::with_capacity(WINDOW + 1);
        loop {
            let sample = self.sampler.next().await;
            let began = Instant::now();
            recalls.extend(
                self.workers.run(Work::Blocking, move || sample.recall()).await.ok().flatten(),
            );
            recalls.drain(..recalls.len().saturating_sub(WINDOW));
            let mean = recalls.iter().sum::<f64>() / recalls.len() as f64;
            {
                let mut status = self.report.status.lock();
                status.recall = Some(mean).filter(|mean| mean.is_finite());
                status.recall_samples = recalls.len();
            }

            let rest = Duration::try_from_secs_f64(began.elapsed().as_secs_f64() / self.budget);
            tokio::time::sleep(rest.unwrap_or(Duration::MAX).max(LEAST_REST)).await;
        }
    }
}

impl Sample {
    /// Both searches are run anew, so that writes since the first cannot count as misses. A row
    /// that ties with the last true neighbour is as good as it.
    fn recall(&self) -> Option<f64> {
        let Self { searcher, vector, limit, predicate, beam } = self;
        let request = Request { predicate, beam: *beam, ..Request::new(vector, *limit) };
        let (mut found, mut truth) = (Vec::new(), Vec::new());
        searcher.search(&Request { exact: true, ..request }, &mut truth).ok()?;
        searcher.search(&request, &mut found).ok()?;
        let farthest = truth.last()?.distance;
        let good = found.iter().filter(|hit| hit.distance <= farthest).count();
        Some(good.min(truth.len()) as f64 / truth.len() as f64)
    }
}
