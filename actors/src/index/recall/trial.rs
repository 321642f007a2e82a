//! One sampled search, repeated exactly and at other beams.

use std::sync::Arc;

use pilotfish_model::{DeclaredOptions, Predicate, Quantization};
use pilotfish_store::{Hit, Request, SearchError, Searcher};

use super::truth::{MOST_NEIGHBOURS, MOST_READS, Truth};
use super::tuner::{Curve, LADDER};

/// A search that a client made.
pub(super) struct Sample {
    pub(super) searcher: Arc<Searcher>,
    pub(super) vector: Vec<f32>,
    pub(super) limit: usize,
    pub(super) predicate: Predicate,
    /// The search's own `ef`.
    pub(super) beam: Option<usize>,
}

/// What a sample finds. All its searches are run anew and together, so that writes since the
/// client's cannot count as misses.
pub(super) struct Trial {
    pub(super) sample: Sample,
    /// How many rows the client gets, after the coordinator has cut down what it oversampled.
    pub(super) wanted: usize,
    /// The nearest rows by the vectors as the index stores them.
    pub(super) exact: Vec<Hit>,
    /// What the coordinator has to choose from.
    pub(super) found: Vec<Hit>,
    /// The same at the first beams of the [`LADDER`], as far as the one that misses nothing.
    ladder: Vec<Vec<Hit>>,
}

impl Sample {
    /// Whether the index holds the table's vectors only roughly.
    pub(super) fn is_quantized(&self) -> bool {
        self.searcher.definition().options.quantization != Quantization::F32
    }

    /// Searches with the index's beam, and with `climb` at the beams of the ladder too.
    pub(super) fn repeat(
        self,
        declared: &DeclaredOptions,
        index_beam: usize,
        climb: bool,
    ) -> Result<Trial, SearchError> {
        let Self { searcher, vector, limit, predicate, beam } = &self;
        let request = Request { predicate, beam: *beam, ..Request::new(vector, *limit) };
        let wanted = declared.limit_behind(*limit).min(MOST_NEIGHBOURS);
        let kept = if declared.is_rescored() && self.is_quantized() { *limit } else { wanted };
        let search = |index_beam| {
            let mut hits = Vec::new();
            searcher.prepare_with_beam(&request, index_beam)?.run(&mut hits)?;
            hits.truncate(kept);
            Ok::<_, SearchError>(hits)
        };

        let (mut exact, depth) = (Vec::new(), if self.is_quantized() { MOST_READS } else { 0 });
        searcher.search(&Request { exact: true, limit: kept.max(depth), ..request }, &mut exact)?;
        let found = search(index_beam)?;
        let farthest = |hits: &[Hit]| hits.iter().take(kept).next_back().map(|hit| hit.distance);
        let mut ladder = Vec::new();
        // No beam is narrower than the limit, so those up to it all find the same.
        for beam in LADDER.into_iter().skip(first_rung(*limit)).filter(|_| climb) {
            let hits = search(beam)?;
            let misses_nothing = farthest(&hits) <= farthest(&exact);
            ladder.push(hits);
            if misses_nothing {
                break;
            }
        }
        Ok(Trial { wanted: wanted.min(exact.len()), sample: self, exact, found, ladder })
    }
}

impl Trial {
    /// The recall at each beam, if the ladder was climbed.
    pub(super) fn curve(&self, truth: &Truth) -> Option<Curve> {
        let recalls: Vec<_> = self.ladder.iter().map(|hits| truth.recall(hits) as f32).collect();
        let (first, last) = (first_rung(self.sample.limit), recalls.len().checked_sub(1)?);
        Some(std::array::from_fn(|rung| recalls[rung.saturating_sub(first).min(last)]))
    }
}

/// The widest rung that is no wider than the limit.
fn first_rung(limit: usize) -> usize {
    LADDER.partition_point(|&beam| beam <= limit).saturating_sub(1)
}
