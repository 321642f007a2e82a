//! A keyword search, ready to run on any thread.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use parking_lot::RwLockReadGuard;
use pilotfish_model::{Column, Predicate, PrimaryKey};
use pilotfish_text::{Collector, Query, Statistics, Weights};
use pilotfish_vector::Slot;

use super::Texts;
use crate::condition::Conjunction;
use crate::planner::Candidates;
use crate::positions::Positions;
use crate::request::{Hit, keep_nearest};
use crate::table::Table;

/// How many postings can be read in the time that it takes to score one row by its own terms.
const ROW_COST: usize = 50;

/// A few milliseconds of reading postings, if none could be passed over.
const LONG_SEARCH: usize = 1_000_000;

/// What to search a full-text index for.
#[derive(Clone, Copy, Debug)]
pub struct TextRequest<'a> {
    /// Read with the index's analyzer.
    pub query: &'a Query,
    /// Those of the whole index, if this store holds only a shard of it.
    pub statistics: Option<&'a Statistics>,
    /// The most results wanted.
    pub limit: usize,
    /// What every result must satisfy.
    pub predicate: &'a Predicate,
}

/// A prepared keyword search. Each run sees the rows as they are then.
pub struct TextPlan {
    texts: Arc<Texts>,
    key_columns: Arc<[Column]>,
    weights: Weights,
    limit: usize,
    conditions: Conjunction,
    /// In postings.
    cost: usize,
    /// The filter leaves so few rows that they are scored one by one.
    is_scan: bool,
}

impl TextPlan {
    pub(crate) fn new(texts: Arc<Texts>, positions: &Positions, request: &TextRequest<'_>) -> Self {
        let TextRequest { query, statistics, limit, predicate } = *request;
        let (conditions, contents) = (Conjunction::compile(predicate, positions), texts.read());
        let own = contents.index.statistics(query);
        let weights = Weights::new(query.clone(), statistics.unwrap_or(&own));
        let candidates = Candidates::narrowest(&contents.table, &conditions);
        let (read, scan) =
            (weights.cost(&own), candidates.map_or(usize::MAX, |it| it.count * ROW_COST));
        drop(contents);
        let key_columns = positions.key_columns.clone();
        Self {
            texts,
            key_columns,
            weights,
            limit,
            conditions,
            cost: read.min(scan),
            is_scan: scan < read,
        }
    }

    /// Whether it may take over a millisecond or so, and is best kept off an I/O thread.
    pub fn is_long(&self) -> bool {
        self.cost + self.limit.min(self.cost) * ROW_COST > LONG_SEARCH
    }

    /// How the search will be answered, in words.
    pub fn describe(&self) -> String {
        match self.is_scan {
            true => format!("score the {} rows that a column's index lists", self.cost / ROW_COST),
            false => {
                "read the terms' postings, passing over those that score too little".to_owned()
            }
        }
    }

    /// Replaces `hits` with the best `min(limit, matching rows)` rows, best first and then in key
    /// order. A hit's distance is its score, negated.
    pub fn run(&self, hits: &mut Vec<Hit>) {
        // A row that is deleted and written again meanwhile can be met twice, and take two places.
        while !self.try_run(hits) {}
    }

    /// Returns whether the answer is as long as it can be.
    fn try_run(&self, hits: &mut Vec<Hit>) -> bool {
        hits.clear();
        let mut best = Best { plan: self, hits, scores: BinaryHeap::new(), threshold: 0.0 };
        let mut contents = self.texts.read();
        let listed = self.is_scan.then(|| Candidates::narrowest(&contents.table, &self.conditions));
        if let Some(slots) = listed.flatten().map(|it| it.list(&contents.table)) {
            for some in slots.chunks(LONG_SEARCH / ROW_COST) {
                RwLockReadGuard::bump(&mut contents);
                let collector = &mut Collecting(&mut best, &contents.table);
                self.weights.search_among(&contents.index, some.iter().map(|it| it.0), collector);
            }
        } else {
            let span = contents.table.span();
            let stretch = span.div_ceil(self.cost.div_ceil(LONG_SEARCH).max(1) as u32).max(1);
            for start in (0..span).step_by(stretch as usize) {
                RwLockReadGuard::bump(&mut contents);
                let collector = &mut Collecting(&mut best, &contents.table);
                self.weights.search(&contents.index, start..span.min(start + stretch), collector);
            }
        }
        drop(contents);
        best.cut_back();
        best.hits.len() == self.limit || best.scores.len() < self.limit
    }
}

/// The best rows so far. It is cut back to the limit only now and then, which compares few keys.
struct Best<'a> {
    plan: &'a TextPlan,
    hits: &'a mut Vec<Hit>,
    /// The highest scores, as many as the limit, with the least on top. Their bits order them.
    scores: BinaryHeap<Reverse<u32>>,
    threshold: f32,
}

impl Best<'_> {
    fn add(&mut self, key: PrimaryKey, score: f32) {
        let limit = self.plan.limit;
        self.hits.push(Hit { key, distance: -score });
        self.scores.push(Reverse(score.to_bits()));
        if self.scores.len() > limit {
            self.scores.pop();
        }
        if self.scores.len() == limit {
            self.threshold = self.scores.peek().map_or(f32::MAX, |least| f32::from_bits(least.0));
        }
        if self.hits.len() / 2 > limit.max(256) {
            self.cut_back();
        }
    }

    fn cut_back(&mut self) {
        self.hits.retain(|hit| -hit.distance >= self.threshold);
        keep_nearest(self.hits, self.plan.limit, &self.plan.key_columns);
    }
}

/// Collects from one state of the table.
struct Collecting<'a, 'b>(&'a mut Best<'b>, &'a Table);

impl Collector for Collecting<'_, '_> {
    fn threshold(&self) -> f32 {
        self.0.threshold
    }

    fn accepts(&mut self, document: u32) -> bool {
        self.0.plan.conditions.passes(&self.1.row(Slot(document)))
    }

    fn collect(&mut self, document: u32, score: f32) {
        if let Some(key) = (score >= self.0.threshold).then(|| self.1.key(Slot(document))).flatten()
        {
            self.0.add(key, score);
        }
    }
}
