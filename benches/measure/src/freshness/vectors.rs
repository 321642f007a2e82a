//! The vectors that the benchmark writes.

use rand::seq::IndexedRandom;

/// Where the written vectors come from.
pub enum Vectors {
    /// Sums of two of these real embeddings, which cost about as much to index as real ones.
    Mixed(Vec<Vec<f32>>),
    /// Noise of this many dimensions. It has no near neighbours, and is several times dearer.
    Uniform(usize),
}

impl Vectors {
    pub(super) fn dimensions(&self) -> usize {
        match self {
            Self::Mixed(embeddings) => embeddings.first().map_or(0, Vec::len),
            Self::Uniform(dimensions) => *dimensions,
        }
    }

    pub(super) fn draw(&self) -> Vec<f32> {
        let Self::Mixed(embeddings) = self else {
            return (0..self.dimensions()).map(|_| rand::random_range(-1.0..1.0)).collect();
        };
        let mut vector = vec![0.0; self.dimensions()];
        for (embedding, weight) in embeddings.choose_multiple(&mut rand::rng(), 2).zip([1.0, 0.7]) {
            vector.iter_mut().zip(embedding).for_each(|(sum, value)| *sum += weight * value);
        }
        vector
    }
}
