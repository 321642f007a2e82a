//! Okapi BM25, with the constants and the inverse document frequency that Lucene has.

use crate::block::Impact;

const K1: f32 = 1.2;
const B: f32 = 0.75;

/// What the scores of one query need to know of all the documents.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    /// How many documents there are.
    pub documents: u64,
    /// How many terms they have in all, repeats included.
    pub total_length: u64,
    /// How many of them have each of the query's terms.
    pub frequencies: Vec<u64>,
}

impl Statistics {
    /// Adds those of other documents, for the same query.
    pub fn add(&mut self, other: &Self) {
        self.documents = self.documents.saturating_add(other.documents);
        self.total_length = self.total_length.saturating_add(other.total_length);
        self.frequencies.resize(self.frequencies.len().max(other.frequencies.len()), 0);
        let pairs = self.frequencies.iter_mut().zip(&other.frequencies);
        pairs.for_each(|(ours, theirs)| *ours = ours.saturating_add(*theirs));
    }

    /// The most that one of the query's terms can score.
    pub(crate) fn weight(&self, term: usize) -> f32 {
        let having = self.frequencies.get(term).copied().unwrap_or(0).min(self.documents);
        let odds = ((self.documents - having) as f64 + 0.5) / (having as f64 + 0.5);
        odds.ln_1p() as f32 * (K1 + 1.0)
    }

    pub(crate) fn saturation(&self) -> Saturation {
        let mean_length = self.total_length.max(1) as f64 / self.documents.max(1) as f64;
        Saturation { per_length: K1 * B / mean_length as f32 }
    }
}

/// What share of its weight a term scores in a document.
#[derive(Clone, Copy)]
pub(crate) struct Saturation {
    per_length: f32,
}

impl Saturation {
    const FIXED: f32 = K1 * (1.0 - B);

    #[inline]
    pub(crate) fn of(self, count: u32, length: u32) -> f32 {
        count as f32 / (count as f32 + Self::FIXED + self.per_length * length as f32)
    }

    /// No posting with this impact has more, but for rounding.
    #[inline]
    pub(crate) fn bound(self, impact: Impact) -> f32 {
        let [once, repeated] = self.bounds(impact);
        once.max(repeated)
    }

    /// The same, for the postings whose count is one and for the others.
    #[inline]
    pub(crate) fn bounds(
        self,
        Impact { least_length, most_count, least_ratio }: Impact,
    ) -> [f32; 2] {
        let once = Self::FIXED + self.per_length * f32::from(least_length);
        let repeated = Self::FIXED / f32::from(most_count) + self.per_length * least_ratio;
        [once, repeated].map(|it| 1.0 / (1.0 + it))
    }
}
