//! Answering a query: by a walk where that is quicker, by a scan where not, and then re-ranking.

use super::beam::COPIES;
use super::gauge::Gauge;
use super::node::{Near, Node};
use super::visited::Visited;
use super::walk::{Freely, Guide};
use super::{Native, Scratch};
use crate::api::take_accepted;
use crate::exact::{self, Scored};
use crate::{Accept, Query};

/// About how many nodes a walk measures for each place in its beam.
const VISITS_PER_PLACE: usize = 8;
/// How many nodes a scan measures in the time that a walk measures one.
const SCAN_ADVANTAGE: usize = 2;
/// How many nodes a scan measures before it re-ranks.
const SCAN_BLOCK: usize = 2048;
/// A scan re-ranks every node that is within this many deviations of being a result.
const SCAN_CAUTION: f64 = 2.5;

/// Walks through the nodes that a predicate refuses, until a scan would have been quicker.
struct Filter<'a> {
    accept: &'a mut dyn Accept,
    budget: usize,
    vectors_on_disk: bool,
}

impl Guide for Filter<'_> {
    fn accepts(&mut self, node: Node) -> bool {
        self.accept.accepts(node.slot())
    }

    fn before_reading_vectors(&mut self) {
        // In memory, a read takes less time than the filter would to take its lock again.
        if self.vectors_on_disk {
            self.accept.release();
        }
    }

    fn is_done(&self, visited: &Visited) -> bool {
        visited.nodes().len() > self.budget
    }
}

impl Native {
    /// Leaves at least the best `query.limit` accepted nodes in `scratch.scored`.
    pub(super) fn find(
        &self,
        scratch: &mut Scratch,
        query: &Query<'_>,
        mut accept: Option<&mut dyn Accept>,
    ) {
        let width = query.beam.unwrap_or(self.options.search_beam).max(query.limit);
        // Keeping a very wide beam sorted costs more than the measuring.
        let cost = width.saturating_mul(VISITS_PER_PLACE + width / 512);
        if !query.exact && query.limit <= self.tree.count() && cost < self.scan_cost() {
            self.find_by_walk(scratch, query.limit, width, &mut accept);
            if scratch.scored.len() >= query.limit {
                return;
            }
        }
        self.scan(scratch, query, self.nodes(), accept);
    }

    /// How many nodes a walk measures in the time of a scan, which also steps over empty slots.
    fn scan_cost(&self) -> usize {
        let filled = self.tree.count();
        filled / SCAN_ADVANTAGE + (self.bound() as usize).saturating_sub(filled) / 32
    }

    fn find_by_walk(
        &self,
        scratch: &mut Scratch,
        limit: usize,
        width: usize,
        accept: &mut Option<&mut dyn Accept>,
    ) {
        let Scratch { gauge, walk, batch, scored, .. } = scratch;
        // Codes misplace some results, so the beam keeps a few nodes more than it expands.
        let capacity = width.max(limit + limit / 4 + 4);
        let mut copies = COPIES;
        loop {
            for layer in (1..=walk.begin(self, gauge, capacity, copies)).rev() {
                walk.explore(self, gauge, layer, 1, &mut Freely);
            }
            match accept {
                None => walk.explore(self, gauge, 0, width, &mut Freely),
                Some(accept) => {
                    let mut filter = Filter {
                        accept: &mut **accept,
                        budget: self.scan_cost(),
                        vectors_on_disk: self.points.vectors.rows.is_on_disk(),
                    };
                    walk.sift(self, &mut filter);
                    walk.explore(self, gauge, 0, width, &mut filter);
                    filter.accept.release();
                    if filter.is_done(&walk.visited) {
                        return;
                    }
                }
            }
            if copies < limit && walk.beam.lacks_copies(limit) {
                copies = limit;
            } else if walk
                .beam
                .around(capacity)
                .is_some_and(|far| gauge.is_blurred(&self.points, far))
            {
                gauge.precise = true;
            } else {
                break;
            }
        }
        batch.clear();
        batch.extend(walk.beam.iter());
        // Who pays for a wider beam wants to lose less to the codes as well.
        let caution = 0.8 + 0.4 * (width as f64 / limit as f64).ln();
        self.rerank(gauge, batch, limit, caution, scored);
    }

    /// Leaves the best `query.limit` of the accepted `nodes` in `scratch.scored`.
    pub(super) fn scan(
        &self,
        scratch: &mut Scratch,
        query: &Query<'_>,
        nodes: impl Iterator<Item = Node>,
        mut accept: Option<&mut dyn Accept>,
    ) {
        let mut nodes = nodes.map(Near::unmeasured);
        let Scratch { gauge, batch, scored, .. } = scratch;
        gauge.precise = false;
        scored.clear();
        // A small first block gives the others a score to beat.
        let (mut worst, mut block) = (f64::INFINITY, SCAN_BLOCK / 16);
        loop {
            batch.clear();
            let count = block.max(query.limit);
            take_accepted(&mut nodes, count, |near| near.node.slot(), &mut accept, batch);
            if batch.is_empty() {
                return;
            }
            if let Some(codes) = self.points.codes.as_ref().filter(|_| !query.exact) {
                gauge.screen(&self.points, codes, batch, worst, 1.5 * SCAN_CAUTION);
                self.rerank(gauge, batch, query.limit, SCAN_CAUTION, scored);
            } else {
                self.score(gauge, batch, scored);
            }
            block = (4 * block).min(SCAN_BLOCK);
            exact::keep_best(scored, query.limit);
            if scored.len() == query.limit {
                worst = scored.iter().map(|(score, _)| *score).fold(f64::MIN, f64::max);
            }
        }
    }

    /// Scores those of `batch` that may be among its best `limit`, if each estimate is off by no
    /// more than `caution` deviations.
    fn rerank(
        &self,
        gauge: &Gauge,
        batch: &mut [Near],
        limit: usize,
        caution: f64,
        scored: &mut Vec<Scored>,
    ) {
        let mut listed = batch.len().min(limit);
        if batch.len() > limit {
            if !batch.is_sorted_by_key(|near| near.gap) {
                batch.select_nth_unstable(limit);
            }
            let margin = |near: &Near| caution * gauge.deviation(&self.points, *near);
            let highest = |near: &Near| near.gap.score() + margin(near);
            let worst = batch[..limit].iter().map(highest).fold(f64::MIN, f64::max);
            for place in limit..batch.len() {
                if batch[place].gap.score() - margin(&batch[place]) < worst {
                    batch.swap(listed, place);
                    listed += 1;
                }
            }
        }
        let before = scored.len();
        self.score(gauge, &batch[..listed], scored);
        if scored.len() - before < listed {
            // Some were removed meanwhile, and any of the others may take their places.
            self.score(gauge, &batch[listed..], scored);
        }
    }

    /// Compares the query with the stored vectors of `batch`.
    fn score(&self, gauge: &Gauge, batch: &[Near], scored: &mut Vec<Scored>) {
        let (form, vectors) = (&self.points.form, &self.points.vectors);
        let ahead = vectors.rows.lead();
        batch.iter().take(ahead).for_each(|near| vectors.prefetch(near.node));
        for (place, near) in batch.iter().enumerate() {
            if let Some(later) = batch.get(place + ahead) {
                vectors.prefetch(later.node);
            }
            let score = vectors.read(near.node, |row| gauge.exact.score(form, row));
            scored.extend(score.map(|score| (score, near.node.slot())));
        }
    }
}
