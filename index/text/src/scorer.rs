//! A query's weights, and the score of one document by its own terms.
//!
//! Each clause scores an `f32`, and those are added as `f64`, which is all but exact. So a score does
//! not depend on the order of adding, and is the same on every path and on every shard.

use std::ops::Range;

use crate::bm25::{Saturation, Statistics};
use crate::dictionary::TermId;
use crate::index::TextIndex;
use crate::max_score;
use crate::query::{Clause, Group, Phrase, Query};

/// So many that few words share one with a term of a usual query.
const REMAINDERS: usize = 512;

/// Takes the results of a search, in any order.
pub trait Collector {
    /// No document that scores less is wanted. It never falls.
    fn threshold(&self) -> f32;

    /// How many of the best documents are wanted, besides any that tie with the last.
    fn limit(&self) -> usize;

    /// Whether a document may be a result.
    fn accepts(&mut self, document: u32) -> bool;

    /// Takes a match that was accepted. It may score less than the threshold.
    fn collect(&mut self, document: u32, score: f32);
}

/// A query, ready to be scored by one set of statistics.
pub struct Weights {
    /// With each phrase's weight multiplied by its terms'.
    pub(crate) query: Query,
    pub(crate) saturation: Saturation,
    /// For each term, the most that it can add to a score. It is zero for one that only excludes.
    pub(crate) limits: Vec<f32>,
    /// The terms that every match has.
    pub(crate) required: Vec<usize>,
    /// A document with no term of the query can match.
    has_wildcard: bool,
}

impl Weights {
    /// Weighs a query's terms.
    pub fn new(mut query: Query, statistics: &Statistics) -> Self {
        let (mut limits, mut required) = (vec![0.0; query.terms.len()], Vec::new());
        let has_wildcard = weigh(&mut query.root, statistics, &mut limits);
        find_required(&query.root, &mut required);
        Self { query, saturation: statistics.saturation(), limits, required, has_wildcard }
    }

    /// About how many postings a search reads at most, of an index with these statistics.
    pub fn cost(&self, own: &Statistics) -> usize {
        let driver = self.required.iter().map(|&term| own.frequencies[term]).min();
        match driver.filter(|_| !self.has_wildcard) {
            Some(rarest) => {
                rarest as usize * (4 * own.total_length / own.documents.max(1) + 1) as usize
            }
            None if self.has_wildcard => 4 * (own.total_length + own.documents) as usize,
            None => own.frequencies.iter().sum::<u64>() as usize,
        }
    }

    /// Gives the collector every match in a range of numbers that can reach its threshold.
    pub fn search(&self, index: &TextIndex, numbers: Range<u32>, collector: &mut impl Collector) {
        if self.has_wildcard {
            self.search_among(index, numbers, collector);
        } else {
            max_score::search(self, index, numbers, collector);
        }
    }

    /// Gives the collector the matches among these documents, whose terms it reads one by one.
    pub fn search_among(
        &self,
        index: &TextIndex,
        documents: impl IntoIterator<Item = u32>,
        collector: &mut impl Collector,
    ) {
        let mut scorer = Scorer::new(self, index);
        for document in documents {
            if index.contains(document)
                && collector.accepts(document)
                && let Some(score) = scorer.score(document)
            {
                collector.collect(document, score);
            }
        }
    }

    /// Whether a score is just the sum of what each term scores with its limit for a weight.
    pub(crate) fn is_sum_of_terms(&self) -> bool {
        let root = &self.query.root;
        let is_term = |it: &Clause| matches!(it, Clause::Phrase(phrase) if phrase.terms.len() == 1);
        root.must_not.is_empty()
            && root.scoring().all(is_term)
            && root.scoring().count() == self.limits.iter().filter(|it| **it > 0.0).count()
    }
}

/// Returns whether the group has a wildcard.
fn weigh(group: &mut Group, statistics: &Statistics, limits: &mut [f32]) -> bool {
    group.scoring_mut().fold(false, |has_wildcard, clause| match clause {
        Clause::All(_) => true,
        Clause::Group(group) => weigh(group, statistics, limits) || has_wildcard,
        Clause::Phrase(Phrase { terms, weight, .. }) => {
            let boost = std::mem::take(weight);
            for &(term, _) in &*terms {
                *weight += boost * statistics.weight(term);
                limits[term] += boost * statistics.weight(term);
            }
            has_wildcard
        }
    })
}

fn find_required(group: &Group, required: &mut Vec<usize>) {
    let is_only_choice = group.must.is_empty() && group.should.len() == 1;
    for clause in if is_only_choice { &group.should } else { &group.must } {
        match clause {
            Clause::All(_) => {}
            Clause::Phrase(phrase) => required.extend(phrase.terms.iter().map(|(term, _)| term)),
            Clause::Group(group) => find_required(group, required),
        }
    }
}

/// Scores documents from the forward index.
pub(crate) struct Scorer<'a> {
    weights: &'a Weights,
    index: &'a TextIndex,
    /// The query's terms that the index has, in the order of their numbers there.
    known: Vec<(TermId, usize)>,
    /// Whether one of those has a number with this remainder, which spares most words the search.
    may_be_known: [bool; REMAINDERS],
    /// Where the current document has each of the query's terms.
    positions: Vec<Vec<u32>>,
    length: u32,
}

impl<'a> Scorer<'a> {
    pub(crate) fn new(weights: &'a Weights, index: &'a TextIndex) -> Self {
        let terms = weights.query.terms.iter().enumerate();
        let known = terms.filter_map(|(at, term)| Some((index.dictionary.find(term)?, at)));
        let mut known: Vec<_> = known.collect();
        known.sort_unstable();
        let mut may_be_known = [false; REMAINDERS];
        known.iter().for_each(|(id, _)| may_be_known[*id as usize % REMAINDERS] = true);
        let positions = vec![Vec::new(); weights.limits.len()];
        Self { weights, index, known, may_be_known, positions, length: 0 }
    }

    /// The score of a document that is held, if it matches.
    pub(crate) fn score(&mut self, document: u32) -> Option<f32> {
        self.positions.iter_mut().for_each(Vec::clear);
        for (position, id) in (0..).zip(self.index.forward.get(document)) {
            let id = id.filter(|id| self.may_be_known[*id as usize % REMAINDERS]);
            if let Some(Ok(at)) = id.map(|id| self.known.binary_search_by_key(&id, |it| it.0)) {
                self.positions[self.known[at].1].push(position);
            }
        }
        self.length = self.index.lengths[document as usize];
        self.of_group(&self.weights.query.root).map(|score| score as f32)
    }

    fn of_group(&self, Group { must, should, must_not }: &Group) -> Option<f64> {
        let required: f64 = must.iter().map(|it| self.of_clause(it)).sum::<Option<_>>()?;
        let optional = should.iter().filter_map(|it| self.of_clause(it)).reduce(|sum, it| sum + it);
        let matches = (optional.is_some() || !must.is_empty())
            && must_not.iter().all(|it| self.of_clause(it).is_none());
        matches.then(|| required + optional.unwrap_or(0.0))
    }

    fn of_clause(&self, clause: &Clause) -> Option<f64> {
        match clause {
            Clause::All(score) => Some((*score).into()),
            Clause::Group(group) => self.of_group(group),
            Clause::Phrase(phrase) => {
                let count = Some(self.count(phrase)).filter(|count| *count > 0)?;
                Some((phrase.weight * self.weights.saturation.of(count, self.length)).into())
            }
        }
    }

    /// How often the document has a phrase, which is never more often than any of its terms.
    fn count(&self, Phrase { terms, slop, .. }: &Phrase) -> u32 {
        let fewest = terms.iter().map(|(term, _)| self.positions[*term].len()).min().unwrap_or(0);
        let goes_on_from = |start: &&u32| {
            let step = |(last, slack): (u32, u32), pair: &[(usize, u32)]| {
                let (wanted, all) = (last + pair[1].1 - pair[0].1, &self.positions[pair[1].0]);
                let at = all.partition_point(|it| *it < wanted);
                let around = all[at.saturating_sub(2)..all.len().min(at + 1)].iter();
                let next =
                    *around.filter(|it| **it != last).min_by_key(|it| it.abs_diff(wanted))?;
                Some((next, slack.checked_sub(next.abs_diff(wanted))?))
            };
            terms.windows(2).try_fold((**start, *slop), step).is_some()
        };
        self.positions[terms[0].0].iter().filter(goes_on_from).take(fewest).count() as u32
    }
}
