//! Seeded data, and a model that says what an index should answer.

use std::collections::BTreeMap;

use pilotfish_model::{IndexOptions, Quantization, Similarity};
use pilotfish_vector::{Backend, Neighbour, Query, Slot, VectorIndex};
use rand::rngs::StdRng;
use rand::{Rng, SeedableRng};

#[cfg(feature = "usearch")]
pub(crate) const BACKENDS: [Backend; 2] = [Backend::Native, Backend::Usearch];
#[cfg(not(feature = "usearch"))]
pub(crate) const BACKENDS: [Backend; 1] = [Backend::Native];
pub(crate) const SIMILARITIES: [Similarity; 3] =
    [Similarity::Cosine, Similarity::Euclidean, Similarity::DotProduct];
pub(crate) const QUANTIZATIONS: [Quantization; 5] =
    [Quantization::F32, Quantization::F16, Quantization::Bf16, Quantization::I8, Quantization::B1];

/// Row counts on either side of the change from a list to a graph.
pub(crate) const SIZES: [usize; 2] = [40, 1500];

pub(crate) fn options(dimensions: usize, similarity: Similarity) -> IndexOptions {
    IndexOptions { similarity, ..IndexOptions::new(dimensions) }
}

/// Runs `check` on a small and a large index of every backend.
pub(crate) fn on_each(options: IndexOptions, check: impl Fn(Subject, Source)) {
    for backend in BACKENDS {
        for size in SIZES {
            println!("{backend}, {size} rows, {options:?}");
            let mut source = Source::new(options.dimensions, 7);
            check(Subject::new(backend, options, &source.vectors(size)), source);
        }
    }
}

/// Draws vectors that, like embeddings, fill few of their many dimensions.
pub(crate) struct Source {
    pub(crate) random: StdRng,
    axes: Vec<Vec<f32>>,
}

impl Source {
    pub(crate) fn new(dimensions: usize, seed: u64) -> Self {
        let mut random = StdRng::seed_from_u64(seed);
        let axes =
            (0..12).map(|_| (0..dimensions).map(|_| normal(&mut random)).collect()).collect();
        Self { random, axes }
    }

    pub(crate) fn vector(&mut self) -> Vec<f32> {
        let noise = |_| self.random.random_range(-0.1..0.1);
        let mut vector: Vec<f32> = (0..self.axes[0].len()).map(noise).collect();
        for axis in &self.axes {
            let weight = 0.3 * normal(&mut self.random);
            vector.iter_mut().zip(axis).for_each(|(value, along)| *value += weight * along);
        }
        vector
    }

    pub(crate) fn vectors(&mut self, count: usize) -> Vec<Vec<f32>> {
        (0..count).map(|_| self.vector()).collect()
    }
}

/// Roughly normal.
pub(crate) fn normal(random: &mut StdRng) -> f32 {
    (0..3).map(|_| random.random_range(-1.0..1.0)).sum()
}

pub(crate) fn query(vector: &[f32], limit: usize) -> Query<'_> {
    Query { vector, limit, beam: None, exact: false }
}

pub(crate) fn search(index: &dyn VectorIndex, query: &Query<'_>) -> Vec<Neighbour> {
    let mut results = vec![Neighbour { slot: Slot(u32::MAX), distance: f32::NAN }];
    index.search(query, None, &mut results).unwrap();
    assert_well_formed(&results);
    results
}

pub(crate) fn slots(results: &[Neighbour]) -> Vec<u32> {
    results.iter().map(|result| result.slot.0).collect()
}

/// Finite, nearest first, and each slot once.
pub(crate) fn assert_well_formed(results: &[Neighbour]) {
    assert!(results.iter().all(|result| result.distance.is_finite()), "{results:?}");
    assert!(results.is_sorted_by(|a, b| a.distance <= b.distance), "{results:?}");
    let mut slots = slots(results);
    slots.sort_unstable();
    assert!(slots.is_sorted_by(|a, b| a < b), "a slot came twice: {results:?}");
}

/// An index, and the vectors that it should hold.
pub(crate) struct Subject {
    pub(crate) backend: Backend,
    pub(crate) index: Box<dyn VectorIndex>,
    pub(crate) options: IndexOptions,
    pub(crate) rows: BTreeMap<u32, Vec<f32>>,
}

impl Subject {
    pub(crate) fn new(backend: Backend, options: IndexOptions, vectors: &[Vec<f32>]) -> Self {
        let index = backend.create(&options).unwrap();
        let mut subject = Self { backend, index, options, rows: BTreeMap::new() };
        (0..).zip(vectors).for_each(|(slot, vector)| subject.upsert(slot, vector));
        subject
    }

    pub(crate) fn upsert(&mut self, slot: u32, vector: &[f32]) {
        self.index.upsert(Slot(slot), vector).unwrap();
        self.rows.insert(slot, vector.to_vec());
    }

    pub(crate) fn remove(&mut self, slot: u32) {
        self.index.remove(Slot(slot)).unwrap();
        self.rows.remove(&slot);
    }

    pub(crate) fn search(&self, vector: &[f32], limit: usize) -> Vec<Neighbour> {
        search(&*self.index, &query(vector, limit))
    }

    pub(crate) fn saved(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.index.save(&mut bytes).unwrap();
        bytes
    }

    /// Every row is there and reachable, the graph's invariants hold, and rows find themselves.
    pub(crate) fn assert_healthy(&self) {
        assert_eq!((self.index.count(), self.index.unreachable()), (self.rows.len(), vec![]));
        // Loading refuses a bad link, and changes any chain of parents that is broken.
        let (saved, mut again) = (self.saved(), Vec::new());
        self.backend.load(&self.options, &mut &saved[..]).unwrap().save(&mut again).unwrap();
        assert!(saved == again, "loading had to repair the spanning tree");
        if self.options.similarity != Similarity::DotProduct {
            let lost = self.rows.values().filter(|row| self.search(row, 1)[0].distance > 1e-6);
            assert!(lost.count() <= self.rows.len() / 1000, "{:?}", self.options);
        }
    }

    pub(crate) fn has_plain_signs(&self) -> bool {
        self.options.quantization == Quantization::B1
            && (self.backend == Backend::Usearch || self.options.dimensions < 64)
    }

    /// Whether it is the native `b1`, whose distances are only estimates.
    pub(crate) fn is_rough(&self) -> bool {
        self.options.quantization == Quantization::B1 && !self.has_plain_signs()
    }

    /// The distance by its definition, but without the `1 -` of a dot product, which hides small ones.
    pub(crate) fn score(&self, left: &[f32], right: &[f32]) -> f64 {
        let sum = |term: fn(f64, f64) -> f64| {
            left.iter().zip(right).map(|(a, b)| term((*a).into(), (*b).into())).sum::<f64>()
        };
        match self.options.similarity {
            _ if self.has_plain_signs() => sum(|a, b| ((a > 0.0) != (b > 0.0)).into()),
            Similarity::Cosine => {
                1.0 - sum(|a, b| a * b) / (sum(|a, _| a * a) * sum(|_, b| b * b)).sqrt()
            }
            Similarity::Euclidean => sum(|a, b| (a - b) * (a - b)),
            Similarity::DotProduct => -sum(|a, b| a * b),
        }
    }

    /// The share of the ten nearest accepted rows that `found` holds. A tie with the tenth counts.
    pub(crate) fn recall_of(
        &self,
        vector: &[f32],
        found: &[Neighbour],
        accept: impl Fn(u32) -> bool,
    ) -> f64 {
        let accepted = self.rows.iter().filter(|(slot, _)| accept(**slot));
        let mut scores: Vec<f64> = accepted.map(|(_, row)| self.score(vector, row)).collect();
        let wanted = scores.len().min(10);
        assert_eq!(found.len(), wanted);
        assert!(found.iter().all(|result| accept(result.slot.0)));
        let last = *scores.select_nth_unstable_by(wanted - 1, f64::total_cmp).1;
        let tie = if self.options.similarity == Similarity::Cosine { 1e-12 } else { 0.0 };
        let near = |slot: &&u32| self.score(vector, &self.rows[slot]) <= last + tie;
        slots(found).iter().filter(near).count() as f64 / wanted as f64
    }

    /// Mean recall@10 of scans of all the rows.
    pub(crate) fn scan_recall(&self, queries: &[Vec<f32>]) -> f64 {
        let (all, mut found) = (self.index.slots(), Vec::new());
        let recall = |vector: &Vec<f32>| {
            self.index.search_among(&query(vector, 10), &all, &mut found).unwrap();
            assert_well_formed(&found);
            self.recall_of(vector, &found, |_| true)
        };
        queries.iter().map(recall).sum::<f64>() / queries.len() as f64
    }

    /// Mean recall@10.
    pub(crate) fn recall(&self, queries: &[Vec<f32>], beam: Option<usize>) -> f64 {
        let recall = |vector: &Vec<f32>| {
            let found = search(&*self.index, &Query { beam, ..query(vector, 10) });
            self.recall_of(vector, &found, |_| true)
        };
        queries.iter().map(recall).sum::<f64>() / queries.len() as f64
    }
}
