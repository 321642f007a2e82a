//! The best documents, by MaxScore (Turtle and Flood, 1995) with a bound for each block.
//!
//! Documents are taken a *window* of numbers at a time. In each, the terms with the lowest bounds
//! cannot reach the threshold between them, so only the other, *essential* terms are read in full.
//! The rest are looked up for the documents that are still in the running.
//!
//! The sum over a document's terms bounds the score of any query. Where it is not the score itself,
//! as with phrases and exclusions, the documents that get through are scored from the forward index.

use std::cell::Cell;
use std::collections::BinaryHeap;
use std::ops::Range;

use crate::block::{BLOCK, Block};
use crate::bm25::Saturation;
use crate::cursor::Cursor;
use crate::index::TextIndex;
use crate::scorer::{Collector, Scorer, Weights};

/// Windows double from the first, which gives the threshold an early rise where no floor is known, up
/// to the largest, whose sums fit the second-level cache.
const FIRST_WINDOW: usize = 2048;
const WINDOW: usize = 16_384;

/// How many postings can be read in the time that it takes to look one document up.
const LOOKUP_COST: usize = 2;

/// Keeps rounding from ruling out a document that ties with the threshold.
const MARGIN: f64 = 1.0 - 1e-5;

pub(crate) fn search(
    weights: &Weights,
    index: &TextIndex,
    numbers: Range<u32>,
    collector: &mut impl Collector,
) {
    thread_local!(static SUMS: Cell<Option<Box<[f64]>>> = const { Cell::new(None) });

    let scoring = (0..weights.limits.len()).filter(|&term| weights.limits[term] > 0.0);
    let blocks = |term: usize| {
        let id = index.dictionary.find(&weights.query.terms[term]);
        id.map_or(&[][..], |id| index.dictionary.postings(id).blocks())
    };
    let mut cursors = Vec::with_capacity(weights.limits.len());
    cursors.extend(scoring.clone().map(|term| Cursor::new(blocks(term))));
    let terms = scoring.zip(&mut cursors).map(|(term, cursor)| Term {
        cursor,
        weight: weights.limits[term],
        is_required: weights.required.contains(&term),
        bound: 0.0,
        blocks: 0,
    });
    let mut window = Window {
        terms: terms.collect(),
        lengths: &index.lengths,
        saturation: weights.saturation,
        sums: SUMS.take().unwrap_or_else(|| vec![0.0; WINDOW].into()),
        candidates: Vec::with_capacity(BLOCK),
    };
    let mut scorer = (!weights.is_sum_of_terms()).then(|| Scorer::new(weights, index));
    let floor = scorer.is_none().then(|| window.floor(&numbers, collector)).flatten();
    let threshold = |least: f32| f64::from(least.max(floor.unwrap_or(0.0))) * MARGIN;
    let is_rough = floor.is_none() && scorer.is_none();
    let (mut next, mut width) = (numbers.start, if is_rough { FIRST_WINDOW } else { WINDOW / 2 });
    while let Some(start) = window.first_from(next).filter(|start| *start < numbers.end) {
        next = numbers.end.min(start.saturating_add(width as u32));
        width = WINDOW.min(2 * width);
        window.find_candidates(start..next, threshold(collector.threshold()));
        let candidates = window.candidates.drain(..);
        match &mut scorer {
            Some(scorer) => score_best_first(scorer, candidates, collector),
            None => {
                for (document, sum) in candidates {
                    if sum >= threshold(collector.threshold()) && collector.accepts(document) {
                        collector.collect(document, sum as f32);
                    }
                }
            }
        }
    }
    SUMS.set(Some(window.sums));
}

/// Reading a document's terms is dear, and in this order few are read that do not make the answer.
fn score_best_first(
    scorer: &mut Scorer<'_>,
    candidates: impl Iterator<Item = (u32, f64)>,
    collector: &mut impl Collector,
) {
    // No sum is negative, so their bits order them.
    let mut open: BinaryHeap<_> =
        candidates.map(|(document, sum)| (sum.to_bits(), document)).collect();
    while let Some((sum, document)) = open.pop()
        && f64::from_bits(sum) >= f64::from(collector.threshold()) * MARGIN
    {
        if collector.accepts(document)
            && let Some(score) = scorer.score(document)
        {
            collector.collect(document, score);
        }
    }
}

struct Term<'a, 'b> {
    /// Borrowed, because it is large and terms are sorted for each window.
    cursor: &'b mut Cursor<'a>,
    weight: f32,
    is_required: bool,
    /// The most that it scores in the window.
    bound: f64,
    /// How many of its blocks reach into the window.
    blocks: usize,
}

struct Window<'a, 'b> {
    terms: Vec<Term<'a, 'b>>,
    lengths: &'a [u32],
    saturation: Saturation,
    /// Zero between windows.
    sums: Box<[f64]>,
    /// Ascending documents, and their sums so far.
    candidates: Vec<(u32, f64)>,
}

impl Window<'_, '_> {
    /// A score that enough documents reach by one term alone, in the best block of the weightiest term.
    /// It spares the first windows from taking every document that they meet.
    fn floor(&self, numbers: &Range<u32>, collector: &mut impl Collector) -> Option<f32> {
        let limit = collector.limit().max(1);
        let is_enough = |block: &&Block| block.len() >= limit;
        let required = self.terms.iter().filter(|term| term.is_required).count();
        let terms = self.terms.iter().filter(|term| {
            required == usize::from(term.is_required)
                && term.cursor.blocks.first().filter(is_enough).is_some()
        });
        let term = terms.max_by(|one, other| one.weight.total_cmp(&other.weight))?;
        let blocks = term.cursor.blocks.iter();
        let block = blocks
            .filter(|block| numbers.start <= block.first && block.last < numbers.end)
            .max_by_key(|block| self.saturation.bound(block.impact).to_bits())
            .filter(is_enough)?;
        let (mut shares, mut found) = ([0; BLOCK], 0);
        for (document, count) in block.unpack().postings() {
            shares[found] = self.saturation.of(count, self.lengths[document as usize]).to_bits();
            found += usize::from(collector.accepts(document));
        }
        let share = *shares[..found].select_nth_unstable(found.checked_sub(limit)?).1;
        Some(term.weight * f32::from_bits(share))
    }

    /// Moves on to a number. No document from there to the one that is returned matches.
    fn first_from(&mut self, number: u32) -> Option<u32> {
        let (mut any, mut all) = (None::<u32>, number);
        for term in &mut self.terms {
            let next = term.cursor.advance(number);
            any = any.into_iter().chain(next).min();
            if term.is_required {
                all = all.max(next?);
            }
        }
        any.map(|any| any.max(all))
    }

    fn find_candidates(&mut self, numbers: Range<u32>, threshold: f64) {
        let Self { terms, lengths, saturation, sums, candidates } = self;
        let (lengths, saturation, sums) = (*lengths, *saturation, &mut sums[..WINDOW]);
        terms.iter_mut().for_each(|term| term.enter(&numbers, saturation));
        let total: f64 = terms.iter().map(|term| term.bound).sum();
        if total < threshold || terms.iter().any(|term| term.is_required && term.blocks == 0) {
            return;
        }
        terms.sort_unstable_by(|one, other| other.bound.total_cmp(&one.bound));
        let present = terms.partition_point(|term| term.blocks > 0);
        let terms = &mut terms[..present];
        let (essential, optional) = split(terms, total, threshold);
        let mut rest: f64 = optional.iter().map(|term| term.bound).sum();

        let score = |weight: f32, document: u32, count: u32| {
            f64::from(weight * saturation.of(count, lengths[document as usize]))
        };
        // A posting with a lower bound cannot make it, whatever else it has.
        let can_make_it = |&Term { weight, bound, .. }: &Term| {
            let least = threshold - (total - bound);
            move |block: &Block| {
                let bounds = (0..).zip(saturation.bounds(block.impact));
                bounds.filter(|(_, it)| f64::from(weight * it) >= least).map(|(it, _)| it).next()
            }
        };
        let mut offer = |document, sum| {
            if sum + rest >= threshold {
                candidates.push((document, sum));
            }
        };
        if let [only] = essential {
            let (wanted, weight) = (can_make_it(only), only.weight);
            let visit = |document, count| offer(document, score(weight, document, count));
            only.cursor.read(numbers, wanted, visit);
        } else {
            let mut touched = [0_u64; WINDOW / 64];
            for term in essential {
                let (wanted, weight) = (can_make_it(term), term.weight);
                term.cursor.read(numbers.clone(), wanted, |document, count| {
                    let at = (document - numbers.start) as usize % WINDOW;
                    sums[at] += score(weight, document, count);
                    touched[at / 64] |= 1 << (at % 64);
                });
            }
            for (word, &(mut bits)) in touched[..numbers.len().div_ceil(64)].iter().enumerate() {
                while bits != 0 {
                    let at = 64 * word + bits.trailing_zeros() as usize;
                    offer(numbers.start + at as u32, std::mem::take(&mut sums[at]));
                    bits &= bits - 1;
                }
            }
        }
        for term in optional {
            rest -= term.bound;
            let mut kept = 0;
            for at in 0..candidates.len() {
                let (document, sum) = candidates[at];
                let count = term.cursor.count_in(document);
                let sum = sum + count.map_or(0.0, |count| score(term.weight, document, count));
                candidates[kept] = (document, sum);
                let may_match = count.is_some() || !term.is_required;
                kept += usize::from(may_match & (sum + rest.max(0.0) >= threshold));
            }
            candidates.truncate(kept);
        }
    }
}

/// Parts terms, which fall by their bounds, into those to read in full and those to look up.
fn split<'c, 'a, 'b>(
    terms: &'c mut [Term<'a, 'b>],
    total: f64,
    threshold: f64,
) -> (&'c mut [Term<'a, 'b>], &'c mut [Term<'a, 'b>]) {
    let required = terms.iter().enumerate().filter(|(_, term)| term.is_required);
    if let Some((rarest, _)) = required.min_by_key(|(_, term)| term.blocks) {
        terms[..=rarest].rotate_right(1);
        return terms.split_at_mut(1);
    }
    let (mut rest, mut read) = (total, 0);
    let essential = terms.iter().take_while(|term| {
        let is_read = rest >= threshold || term.blocks * LOOKUP_COST <= read;
        (rest, read) = (rest - term.bound, read + term.blocks);
        is_read
    });
    let count = essential.count();
    terms.split_at_mut(count)
}

impl Term<'_, '_> {
    fn enter(&mut self, numbers: &Range<u32>, saturation: Saturation) {
        let is_present = self.cursor.advance(numbers.start).is_some_and(|next| next < numbers.end);
        let blocks =
            self.cursor.blocks.iter().take_while(|it| is_present && it.first < numbers.end);
        let shares = blocks.map(|block| saturation.bound(block.impact));
        let (count, share) = shares.fold((0, 0.0_f32), |all, it| (all.0 + 1, all.1.max(it)));
        (self.blocks, self.bound) = (count, (self.weight * share).into());
    }
}
