//! An index of the sample for each quantization, searched at each beam.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use pilotfish_actors::RecallEstimate;
use pilotfish_model::{IndexOptions, Quantization};
use pilotfish_vector::{Backend, IndexError, Neighbour, Query, Slot, VectorIndex};
use rayon::prelude::*;

use super::sample::Sample;
use super::stage;

pub(super) struct Sweep<'a> {
    /// All but the quantization and the beam.
    pub(super) options: IndexOptions,
    pub(super) sample: &'a Sample,
    pub(super) queries: &'a [Arc<[f32]>],
    pub(super) limit: usize,
}

/// What one quantization gives.
pub(super) struct Curve {
    pub(super) quantization: Quantization,
    /// The vectors and the graph of the whole table.
    pub(super) memory_bytes: u64,
    /// By ascending beam.
    pub(super) points: Vec<Point>,
}

#[derive(Clone, Copy)]
pub(super) struct Point {
    pub(super) beam: usize,
    pub(super) recall: RecallEstimate,
    pub(super) median_seconds: f64,
    pub(super) p99_seconds: f64,
}

/// One query's true neighbours, and the distance of the last.
struct Truth {
    slots: HashSet<Slot>,
    farthest: f32,
}

impl Sweep<'_> {
    /// Holds one index at a time.
    pub(super) fn run(
        &self,
        quantizations: impl Iterator<Item = Quantization>,
        beams: &[usize],
    ) -> Result<Vec<Curve>, IndexError> {
        let unquantized = self.build(Quantization::F32)?;
        let truths = self.truths(&*unquantized)?;
        let (mut unquantized, mut curves) = (Some(unquantized), Vec::new());
        for quantization in quantizations {
            let built = unquantized.take().filter(|_| quantization == Quantization::F32);
            let index = built.map_or_else(|| self.build(quantization), Ok)?;
            let bar = stage(&format!("Searching at {quantization}"), beams.len());
            let points = bar.wrap_iter(beams.iter()).map(|&it| self.measure(&*index, it, &truths));
            let per_row = Backend::Native.bytes_per_row(&self.options_at(quantization)) as u64;
            let memory_bytes = per_row.saturating_mul(self.sample.table_rows);
            let points = points.filter_map(Result::transpose).collect::<Result<_, _>>()?;
            curves.push(Curve { quantization, memory_bytes, points });
        }
        Ok(curves)
    }

    fn options_at(&self, quantization: Quantization) -> IndexOptions {
        IndexOptions { quantization, ..self.options }
    }

    fn build(&self, quantization: Quantization) -> Result<Box<dyn VectorIndex>, IndexError> {
        let bar = stage(&format!("Building at {quantization}"), self.sample.vectors.len());
        let index = Backend::Native.create(&self.options_at(quantization))?;
        // In order, as a service numbers its rows.
        (0..).zip(&self.sample.vectors).par_bridge().try_for_each(|(slot, vector)| {
            bar.inc(1);
            index.upsert(Slot(slot), vector)
        })?;
        Ok(index)
    }

    fn truths(&self, unquantized: &dyn VectorIndex) -> Result<Vec<Truth>, IndexError> {
        let bar = stage("Finding the true neighbours", self.queries.len());
        let truth = |vector: &Arc<[f32]>| {
            let (query, mut found) =
                (Query { vector, limit: self.limit, beam: None, exact: true }, Vec::new());
            unquantized.search(&query, None, &mut found)?;
            bar.inc(1);
            let farthest = found.last().map_or(f32::INFINITY, |last| last.distance);
            Ok(Truth { slots: found.iter().map(|it| it.slot).collect(), farthest })
        };
        self.queries.par_iter().map(truth).collect()
    }

    /// Searches on one thread. `None` without queries.
    fn measure(
        &self,
        index: &dyn VectorIndex,
        beam: usize,
        truths: &[Truth],
    ) -> Result<Option<Point>, IndexError> {
        let (mut answers, mut times) = (Vec::new(), Vec::new());
        for vector in self.queries {
            let query = Query { vector, limit: self.limit, beam: Some(beam), exact: false };
            let (mut found, began) = (Vec::with_capacity(self.limit), Instant::now());
            index.search(&query, None, &mut found)?;
            times.push(began.elapsed().as_secs_f64());
            answers.push(found);
        }
        times.sort_by(f64::total_cmp);
        let judged = self.queries.iter().zip(truths).zip(&answers);
        let recalls = judged.map(|((query, truth), found)| self.recall(query, truth, found));
        Ok(RecallEstimate::of(recalls).map(|recall| Point {
            beam,
            recall,
            median_seconds: times[times.len() / 2],
            p99_seconds: times[times.len() * 99 / 100],
        }))
    }

    /// A row that ties with the last true neighbour is as good as it.
    fn recall(&self, query: &[f32], truth: &Truth, found: &[Neighbour]) -> f64 {
        let options = self.options_at(Quantization::F32);
        let ties = |Slot(slot): Slot| {
            let vector = &self.sample.vectors[slot as usize];
            Backend::Native.distance(&options, query, vector).is_ok_and(|it| it <= truth.farthest)
        };
        let right = found.iter().filter(|it| truth.slots.contains(&it.slot) || ties(it.slot));
        right.count() as f64 / self.limit as f64
    }
}
