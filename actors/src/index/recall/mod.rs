//! The actor that measures live recall on a sample of real searches, and chooses the beam of an
//! index that has a target.
//!
//! A `trial` repeats a search, the `truth` says which rows it should have found, and the `tuner`
//! chooses the beam.

mod estimate;
mod trial;
mod truth;
mod tuner;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;
use pilotfish_model::Quantization;
use pilotfish_store::{Request, Searcher};
use tokio::sync::Notify;
use tokio::time::Instant;

pub use self::estimate::RecallEstimate;
use self::trial::{Sample, Trial};
use self::truth::Truth;
use self::tuner::{Choice, Tuner};
use crate::handle::IndexHandle;

/// The figure is the mean of this many searches, which puts its standard error under 0.01.
const WINDOW: usize = 400;

const LEAST_REST: Duration = Duration::from_millis(10);

/// An index that has yet to settle on a beam may spend this many times its share of a core.
const HASTE: f64 = 10.0;

/// Catches the next search whenever the actor is ready for one.
#[derive(Default)]
pub(crate) struct Sampler {
    is_wanted: AtomicBool,
    caught: Mutex<Option<Sample>>,
    has_caught: Notify,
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
    index: Arc<IndexHandle>,
    /// The recall and the doubt of the latest samples.
    window: VecDeque<(f64, f64)>,
    tuner: Option<Tuner>,
}

impl RecallMeter {
    pub(crate) fn new(index: Arc<IndexHandle>) -> Self {
        let tuner = index.target_recall().map(Tuner::new);
        Self { index, window: VecDeque::new(), tuner }
    }

    pub(crate) async fn run(mut self) {
        let settings = self.index.settings().clone();
        if settings.recall_budget == 0.0 {
            let text = "it has a target recall, which needs a --recall-budget above 0";
            return self.show(self.tuner.as_ref().map(|_| text.to_owned()));
        }
        loop {
            let sample = self.index.sampler.next().await;
            let began = Instant::now();
            // A search with an `ef` of its own says nothing of what the index's beam should be.
            let climb = self.tuner.is_some() && sample.beam.is_none();
            let index = self.index.clone();
            let repeat = move || sample.repeat(index.declared(), index.search_beam(), climb);
            let trial = tokio::task::spawn_blocking(repeat).await;
            let (computing, mut reads) = (began.elapsed(), 0);
            if let Ok(Ok(trial)) = trial {
                self.judge(trial, &mut reads).await;
            }

            let is_hasty = climb && self.tuner.as_ref().is_some_and(|tuner| !tuner.is_settled());
            let share = (settings.recall_budget * if is_hasty { HASTE } else { 1.0 }).min(1.0);
            let for_computing = Duration::try_from_secs_f64(computing.as_secs_f64() / share);
            let for_reads = Duration::from_secs(reads.into()) / settings.recall_read_rate.max(1);
            let period = for_computing.unwrap_or(Duration::MAX).max(for_reads);
            tokio::time::sleep(period.saturating_sub(began.elapsed()).max(LEAST_REST)).await;
        }
    }

    async fn judge(&mut self, trial: Trial, reads: &mut u32) -> Option<()> {
        let (truth, doubt) = if trial.sample.is_quantized() {
            Truth::read(&trial, &*self.index.build()?, reads).await?
        } else {
            (Truth::as_stored(&trial)?, 0.0)
        };
        self.window.push_back((truth.recall(&trial.found), doubt));
        self.window.drain(..self.window.len().saturating_sub(WINDOW));
        let estimate = RecallEstimate::of(self.window.iter().map(|(recall, _)| *recall))?;
        let doubt = self.window.iter().map(|(_, it)| it).sum::<f64>() / estimate.samples as f64;
        {
            let mut status = self.index.report.status.lock();
            status.recall = Some(estimate.doubted_by(doubt));
            status.recall_trials += 1;
        }

        let tuner = self.tuner.as_mut()?;
        tuner.add(trial.curve(&truth)?);
        let Choice { beam, shortfall } = tuner.choose()?;
        self.index.set_search_beam(beam);
        let quantization = trial.sample.searcher.definition().options.quantization;
        let shortfall = shortfall.zip(self.index.target_recall());
        self.show(shortfall.map(|(most, target)| out_of_reach(target, most, quantization)));
        Some(())
    }

    /// Says why the target is not met. That may last for good, so it is kept apart from the index's
    /// other problems, which it must not hide.
    fn show(&self, problem: Option<String>) {
        let earlier =
            std::mem::replace(&mut self.index.report.status.lock().problem, problem.clone());
        if let (None, Some(problem)) = (earlier, problem) {
            tracing::warn!("index {}: {problem}", self.index.name());
        }
    }
}

fn out_of_reach(target: f64, most: f64, quantization: Quantization) -> String {
    let (cause, remedy) = match quantization {
        Quantization::F32 => ("its graph".to_owned(), "a larger maximum_node_connections"),
        _ => (
            format!("quantization {quantization}"),
            "a finer quantization, or with rescoring and more oversampling",
        ),
    };
    format!(
        "the target recall of {target} is out of reach: {cause} gives {most:.2} at the widest \
         beam; create the index with {remedy}"
    )
}
