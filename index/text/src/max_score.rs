//! The best documents, by MaxScore (Turtle and Flood, 1995) with a bound for each block.
//!
//! Documents are taken a *window* of numbers at a time. In each, the terms with the lowest bounds
//! cannot reach the threshold between them, so only the other, *essential* terms are read in full.
//! The rest are looked up for the documents that are still in the running.
//!
//! The sum over a document's terms bounds the score of any query. Where it is not the score itself,
//! as with phrases and exclusions, the documents that get through are scored from the forward index.

use std::ops::Range;

use crate::block::{Block, Unpacked};
use crate::bm25::Saturation;
use crate::index::TextIndex;
use crate::scorer::{Collector, Scorer, Weights};

/// A window's sums fit the fastest cache.
const WINDOW: usize = 2048;

/// Keeps rounding from ruling out a document that ties with the threshold.
const MARGIN: f64 = 1.0 - 1e-5;

pub(crate) fn search(
    weights: &Weights,
    index: &TextIndex,
    numbers: Range<u32>,
    collector: &mut impl Collector,
) {
    let cursors =
        (0..weights.limits.len()).filter(|&term| weights.limits[term] > 0.0).map(|term| {
            let id = index.dictionary.find(&weights.query.terms[term]);
            Box::new(Cursor {
                blocks: id.map_or(&[], |id| index.dictionary.postings(id).blocks()),
                weight: weights.limits[term],
                is_required: weights.required.contains(&term),
                ..Cursor::EMPTY
            })
        });
    let mut window = Window {
        cursors: cursors.collect(),
        lengths: &index.lengths,
        saturation: weights.saturation,
        sums: vec![0.0; WINDOW],
        candidates: Vec::new(),
    };
    let mut scorer = (!weights.is_sum_of_terms()).then(|| Scorer::new(weights, index));
    let mut next = numbers.start;
    while let Some(start) = window.first_from(next).filter(|start| *start < numbers.end) {
        next = numbers.end.min(start.saturating_add(WINDOW as u32));
        window.find_candidates(start..next, f64::from(collector.threshold()) * MARGIN);
        for (document, sum) in window.candidates.drain(..) {
            if sum >= f64::from(collector.threshold()) * MARGIN
                && collector.accepts(document)
                && let Some(score) =
                    scorer.as_mut().map_or(Some(sum as f32), |it| it.score(document))
            {
                collector.collect(document, score);
            }
        }
    }
}

struct Window<'a> {
    #[expect(clippy::vec_box, reason = "they are large, and are sorted for each window")]
    cursors: Vec<Box<Cursor<'a>>>,
    lengths: &'a [u32],
    saturation: Saturation,
    /// Zero between windows.
    sums: Vec<f64>,
    /// Ascending documents, and their sums so far.
    candidates: Vec<(u32, f64)>,
}

impl Window<'_> {
    /// Moves on to a number. No document from there to the one that is returned matches.
    fn first_from(&mut self, number: u32) -> Option<u32> {
        let (mut any, mut all) = (None::<u32>, number);
        for cursor in &mut self.cursors {
            let next = cursor.advance(number);
            any = any.into_iter().chain(next).min();
            if cursor.is_required {
                all = all.max(next?);
            }
        }
        any.map(|any| any.max(all))
    }

    fn find_candidates(&mut self, numbers: Range<u32>, threshold: f64) {
        self.cursors.iter_mut().for_each(|it| it.set_bound(numbers.clone(), self.saturation));
        self.cursors.sort_unstable_by(|one, other| other.bound.total_cmp(&one.bound));
        let total: f64 = self.cursors.iter().map(|cursor| cursor.bound).sum();
        if total < threshold {
            return;
        }
        let required = self.cursors.iter().enumerate().filter(|(_, it)| it.is_required);
        let rarest = required.min_by_key(|(_, it)| it.blocks.len()).map(|(at, _)| at);
        rarest.into_iter().for_each(|at| self.cursors[..=at].rotate_right(1));

        let (mut rest, mut touched) = (total, [0_u64; WINDOW / 64]);
        let mut cursors = self.cursors.iter_mut().peekable();
        let mut is_essential = true;
        while let Some(cursor) = cursors.next_if(|_| is_essential) {
            // A document in a block with a lower bound cannot make it, whatever else it has.
            let (least, weight) = (threshold - (total - cursor.bound), cursor.weight);
            let is_wanted =
                |it: &Block| f64::from(weight * self.saturation.bound(it.impact)) >= least;
            cursor.read(numbers.clone(), is_wanted, |document, count| {
                let at = (document - numbers.start) as usize % WINDOW;
                let share = self.saturation.of(count, self.lengths[document as usize]);
                self.sums[at] += f64::from(weight * share);
                touched[at / 64] |= 1 << (at % 64);
            });
            rest -= cursor.bound;
            is_essential = rarest.is_none() && rest >= threshold;
        }
        for (word, mut bits) in touched.into_iter().enumerate() {
            while bits != 0 {
                let at = 64 * word + bits.trailing_zeros() as usize;
                let sum = std::mem::take(&mut self.sums[at]);
                if sum + rest >= threshold {
                    self.candidates.push((numbers.start + at as u32, sum));
                }
                bits &= bits - 1;
            }
        }
        for cursor in cursors {
            rest -= cursor.bound;
            self.candidates.retain_mut(|(document, sum)| {
                let count = cursor.count_in(*document);
                if let Some(count) = count {
                    let share = self.saturation.of(count, self.lengths[*document as usize]);
                    *sum += f64::from(cursor.weight * share);
                }
                (count.is_some() || !cursor.is_required) && *sum + rest.max(0.0) >= threshold
            });
        }
    }
}

/// A place in one term's postings, which only moves forwards.
struct Cursor<'a> {
    /// The first is the current one.
    blocks: &'a [Block],
    weight: f32,
    is_required: bool,
    /// The most that the term scores in the window.
    bound: f64,
    /// Empty until the current block is needed.
    unpacked: Unpacked,
    has_repeats: bool,
    at: usize,
}

impl Cursor<'_> {
    const EMPTY: Self = Self {
        blocks: &[],
        weight: 0.0,
        is_required: false,
        bound: 0.0,
        unpacked: Unpacked::EMPTY,
        has_repeats: false,
        at: 0,
    };

    /// Passes over lower numbers, without unpacking. The next document is none before the one returned.
    #[inline]
    fn advance(&mut self, number: u32) -> Option<u32> {
        while self.blocks.first()?.last < number {
            self.next_block();
        }
        if self.unpacked.len == 0 {
            return Some(self.blocks[0].first.max(number));
        }
        while self.unpacked.documents[self.at] < number {
            self.at += 1;
        }
        Some(self.unpacked.documents[self.at])
    }

    fn next_block(&mut self) {
        self.blocks = &self.blocks[1..];
        (self.unpacked.len, self.has_repeats, self.at) = (0, false, 0);
    }

    fn set_bound(&mut self, numbers: Range<u32>, saturation: Saturation) {
        let is_absent = self.advance(numbers.start).is_none_or(|next| next >= numbers.end);
        let blocks = self.blocks.iter().take_while(|block| !is_absent && block.first < numbers.end);
        let share = blocks.map(|block| saturation.bound(block.impact)).fold(0.0, f32::max);
        self.bound = (self.weight * share).into();
    }

    /// Visits the postings of the window, but for those in blocks that are not wanted.
    #[inline]
    fn read(
        &mut self,
        Range { start, end }: Range<u32>,
        is_wanted: impl Fn(&Block) -> bool,
        mut visit: impl FnMut(u32, u32),
    ) {
        while let Some(block) = self.blocks.first().filter(|it| it.first < end && self.bound > 0.0)
        {
            if is_wanted(block) {
                self.unpack(true);
                self.advance(start);
                let Unpacked { len, documents, repeats } = &self.unpacked;
                let postings = documents[self.at..*len].iter().zip(&repeats[self.at..]);
                for (&document, repeats) in postings.take_while(|(it, _)| **it < end) {
                    visit(document, repeats + 1);
                    self.at += 1;
                }
            }
            if block.last >= end {
                return;
            }
            self.next_block();
        }
    }

    /// How often a document has the term, if it does.
    #[inline]
    fn count_in(&mut self, document: u32) -> Option<u32> {
        self.advance(document).filter(|next| *next == document)?;
        if self.unpacked.len == 0 {
            self.unpack(false);
            self.at =
                self.unpacked.documents[..self.unpacked.len].partition_point(|it| *it < document);
        }
        (self.unpacked.documents[self.at] == document).then(|| {
            self.unpack(true);
            self.unpacked.repeats[self.at] + 1
        })
    }

    #[inline]
    fn unpack(&mut self, needs_repeats: bool) {
        if self.unpacked.len == 0 {
            self.blocks[0].unpack_documents(&mut self.unpacked);
        }
        if needs_repeats && !std::mem::replace(&mut self.has_repeats, true) {
            self.blocks[0].unpack_repeats(&mut self.unpacked);
        }
    }
}
