//! A keyword search, ready to run on any thread.

use std::sync::Arc;

use parking_lot::RwLockReadGuard;
use pilotfish_model::{Column, Predicate};
use pilotfish_text::{Query, Statistics, Weights};

use super::Texts;
use super::best::Best;
use crate::condition::Conjunction;
use crate::planner::Candidates;
use crate::positions::Positions;
use crate::request::Hit;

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
        let mut best = Best::new(self.limit, &self.conditions, &self.key_columns, hits);
        let mut contents = self.texts.read();
        let listed = self.is_scan.then(|| Candidates::narrowest(&contents.table, &self.conditions));
        if let Some(slots) = listed.flatten().map(|it| it.list(&contents.table)) {
            for some in slots.chunks(LONG_SEARCH / ROW_COST) {
                RwLockReadGuard::bump(&mut contents);
                let documents = some.iter().map(|it| it.0);
                best.collect_from(&contents.table, |collector| {
                    self.weights.search_among(&contents.index, documents, collector);
                });
            }
        } else {
            let span = contents.table.span();
            let stretch = span.div_ceil(self.cost.div_ceil(LONG_SEARCH).max(1) as u32).max(1);
            for start in (0..span).step_by(stretch as usize) {
                RwLockReadGuard::bump(&mut contents);
                best.collect_from(&contents.table, |collector| {
                    self.weights.search(
                        &contents.index,
                        start..span.min(start + stretch),
                        collector,
                    );
                });
            }
        }
        drop(contents);
        best.finish()
    }
}
