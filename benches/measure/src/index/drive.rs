//! Filling and searching an index, as every scenario does.

use std::collections::HashSet;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::Instant;

use pilotfish_model::IndexOptions;
use pilotfish_vector::{Backend, IndexError, Query, Slot, VectorIndex};

use crate::Dataset;

/// What every scenario starts from.
pub(super) struct Bench {
    pub(super) data: Dataset,
    pub(super) options: IndexOptions,
    pub(super) engine: Backend,
    pub(super) threads: usize,
}

/// One search for each query.
pub(super) struct Pass {
    pub(super) qps: f64,
    /// The slots that each query found.
    pub(super) found: Vec<Vec<u32>>,
}

impl Pass {
    /// The share of the best `k` that the results hold, by each query's `correct` slots.
    pub(super) fn recall(&self, correct: &[Vec<u32>], k: usize) -> f64 {
        let share = |(found, correct): (&Vec<u32>, &Vec<u32>)| {
            let right: HashSet<_> = found.iter().filter(|slot| correct.contains(slot)).collect();
            right.len().min(k) as f64 / k.min(correct.len()).max(1) as f64
        };
        self.found.iter().zip(correct).map(share).sum::<f64>() / correct.len() as f64
    }
}

impl Bench {
    pub(super) fn rows(&self) -> usize {
        self.data.train.rows().len()
    }

    /// Runs `step` on each number below `count`, nearly in order, on the bench's threads.
    pub(super) fn in_parallel(
        &self,
        count: usize,
        step: impl Fn(usize) -> Result<(), IndexError> + Sync,
    ) -> Result<(), IndexError> {
        let next = AtomicUsize::new(0);
        let numbers = || std::iter::repeat_with(|| next.fetch_add(1, Relaxed));
        let work = || numbers().take_while(|number| *number < count).try_for_each(&step);
        thread::scope(|scope| {
            let workers: Vec<_> = (0..self.threads).map(|_| scope.spawn(work)).collect();
            workers.into_iter().try_for_each(joined)
        })
    }

    pub(super) fn put(
        &self,
        index: &dyn VectorIndex,
        slot: usize,
        row: usize,
    ) -> Result<(), IndexError> {
        index.upsert(Slot(slot as u32), self.data.train.row(row))
    }

    /// An index whose slots hold these rows, in order.
    pub(super) fn build(&self, rows: &[usize]) -> Result<Box<dyn VectorIndex>, IndexError> {
        let index = self.engine.create(&self.options)?;
        self.in_parallel(rows.len(), |slot| self.put(&*index, slot, rows[slot]))?;
        Ok(index)
    }

    /// Searches for every query in turn, on this thread, as `like` says.
    pub(super) fn pass(
        &self,
        index: &dyn VectorIndex,
        like: Query<'_>,
    ) -> Result<Pass, IndexError> {
        let queries = self.data.queries.vectors.rows();
        let mut found: Vec<Vec<u32>> =
            queries.clone().map(|_| Vec::with_capacity(like.limit)).collect();
        let (mut results, start) = (Vec::new(), Instant::now());
        for (vector, found) in queries.zip(&mut found) {
            index.search(&Query { vector, ..like }, None, &mut results)?;
            found.extend(results.iter().map(|result| result.slot.0));
        }
        Ok(Pass { qps: found.len() as f64 / start.elapsed().as_secs_f64(), found })
    }
}

/// A query that lacks only its vector.
pub(super) fn asking(limit: usize, beam: Option<usize>) -> Query<'static> {
    Query { vector: &[], limit, beam, exact: false }
}

pub(super) fn joined<T>(worker: thread::ScopedJoinHandle<'_, T>) -> T {
    worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
