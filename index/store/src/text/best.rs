//! The best rows of a keyword search so far.
//!
//! Most rows that are collected are beaten later. So a row is first held by its slot, and only those
//! that are still in the running when the table is let go have their keys read and compared.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use pilotfish_model::Column;
use pilotfish_text::Collector;
use pilotfish_vector::Slot;

use crate::condition::Conjunction;
use crate::request::{Hit, keep_nearest, sort_hits};
use crate::table::Table;

/// So many rows wait for their keys at most.
const BATCH: usize = 512;

pub(super) struct Best<'a> {
    limit: usize,
    conditions: &'a Conjunction,
    key_columns: &'a [Column],
    hits: &'a mut Vec<Hit>,
    /// The highest scores, as many as the limit, with the least on top. Their bits order them.
    scores: BinaryHeap<Reverse<u32>>,
    threshold: f32,
    /// How many states of the table it has collected from. Only in two can it meet a row twice.
    states: usize,
}

impl<'a> Best<'a> {
    pub(super) fn new(
        limit: usize,
        conditions: &'a Conjunction,
        key_columns: &'a [Column],
        hits: &'a mut Vec<Hit>,
    ) -> Self {
        let scores = BinaryHeap::with_capacity(limit.min(BATCH));
        Self { limit, conditions, key_columns, hits, scores, threshold: 0.0, states: 0 }
    }

    /// Takes what `search` finds in one state of the table.
    pub(super) fn collect_from(&mut self, table: &Table, search: impl FnOnce(&mut Batch<'_, 'a>)) {
        self.states += 1;
        let mut batch = Batch { best: self, table, found: Vec::with_capacity(BATCH / 8) };
        search(&mut batch);
        batch.read_keys();
    }

    /// Leaves the hits in order. Returns whether they are as many as they can be.
    pub(super) fn finish(mut self) -> bool {
        self.cut_back();
        self.hits.len() == self.limit || self.scores.len() < self.limit
    }

    fn note(&mut self, score: f32) {
        if self.scores.len() < self.limit {
            self.scores.push(Reverse(score.to_bits()));
        } else if let Some(mut least) = self.scores.peek_mut() {
            least.0 = score.to_bits();
        }
        if self.scores.len() == self.limit {
            self.threshold = self.scores.peek().map_or(f32::MAX, |least| f32::from_bits(least.0));
        }
    }

    fn cut_back(&mut self) {
        self.hits.retain(|hit| -hit.distance >= self.threshold);
        if self.states > 1 {
            return keep_nearest(self.hits, self.limit, self.key_columns);
        }
        sort_hits(self.hits, self.key_columns);
        self.hits.truncate(self.limit);
    }
}

/// Collects from one state of the table.
pub(super) struct Batch<'a, 'b> {
    best: &'a mut Best<'b>,
    table: &'a Table,
    found: Vec<(Slot, f32)>,
}

impl Batch<'_, '_> {
    fn read_keys(&mut self) {
        let Self { best, table, found } = self;
        found.retain(|(_, score)| *score >= best.threshold);
        let hit =
            |(slot, score): (Slot, f32)| Some(Hit { key: table.key(slot)?, distance: -score });
        best.hits.reserve(found.len());
        best.hits.extend(found.drain(..).filter_map(hit));
        if best.hits.len() / 2 > best.limit.max(BATCH) {
            best.cut_back();
        }
    }
}

impl Collector for Batch<'_, '_> {
    fn threshold(&self) -> f32 {
        self.best.threshold
    }

    fn limit(&self) -> usize {
        self.best.limit
    }

    fn accepts(&mut self, document: u32) -> bool {
        self.best.conditions.passes(&self.table.row(Slot(document)))
    }

    fn collect(&mut self, document: u32, score: f32) {
        if score >= self.best.threshold {
            self.best.note(score);
            self.found.push((Slot(document), score));
            if self.found.len() == BATCH {
                self.read_keys();
            }
        }
    }
}
