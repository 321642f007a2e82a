//! Which rows a search returns when its limit cuts through several at one distance.
//!
//! The vector index knows no keys, and keeps any of them. So it is asked for more, and the tied rows
//! with the least keys are kept. A walk misses many copies of one vector, so only an exact search can
//! do that. Any other is repeated as one if a tie fills most of its answer, and a scan is cheap.

use std::collections::{BinaryHeap, HashSet};

use parking_lot::RwLock;
use pilotfish_model::{Column, Quantization};
use pilotfish_vector::{IndexError, Neighbour, Query, Slot, VectorIndex};

use super::{Search, Strategy};
use crate::table::Table;

/// About a millisecond of scanning stored vectors, counted in their components.
const CHEAP_SCAN: usize = 4_000_000;

/// How far past its limit a search looks for the end of a tie.
const LOOKAHEAD: usize = 256;

/// A search whose tie goes on further measures every match again, this many at a time.
const BLOCK: usize = 2048;

impl Strategy {
    /// Replaces `found` with the nearest rows that passed when they were tested.
    pub(crate) fn run(
        self,
        table: &RwLock<Table>,
        vectors: &dyn VectorIndex,
        search: Search,
        found: &mut Vec<Neighbour>,
    ) -> Result<(), IndexError> {
        let Search { options, key_columns, query, conditions } = search;
        if !query.exact {
            self.find(table, vectors, search, found)?;
            if !is_mostly_one_tie(found, search)
                || vectors.count() > CHEAP_SCAN / options.dimensions.max(128)
            {
                return Ok(());
            }
        }
        let query = Query { exact: true, ..query };
        let wider = Query { limit: query.limit.saturating_add(LOOKAHEAD), ..query };
        self.find(table, vectors, Search { query: wider, ..search }, found)?;
        let cut = found.get(query.limit).map(|first_past| first_past.distance);
        if let Some(distance) = cut.filter(|&cut| cut == found[query.limit - 1].distance) {
            let start = found.partition_point(|it| it.distance < distance);
            let mut tie = Tie::new(distance, &found[..start], query.limit, key_columns);
            if found.get(wider.limit - 1).is_some_and(|it| it.distance == distance) {
                let (every_one, mut measured) = (Query { limit: BLOCK, ..query }, Vec::new());
                for block in self.matches(table, conditions).chunks(BLOCK) {
                    vectors.search_among(&every_one, block, &mut measured)?;
                    tie.offer(table, &measured);
                }
            } else {
                tie.offer(table, found);
            }
            tie.fill(&mut found[start..query.limit]);
        }
        found.truncate(query.limit);
        Ok(())
    }
}

/// Under `b1` distances may be small whole numbers, among which it is the rule and not worth a search.
fn is_mostly_one_tie(found: &[Neighbour], Search { options, query, .. }: Search) -> bool {
    let last = query.limit - 1;
    options.quantization != Quantization::B1
        && last > 0
        && found.get(last).is_some_and(|it| it.distance == found[last / 2].distance)
}

/// The rows with the least keys among those at one distance.
struct Tie<'a> {
    distance: f32,
    /// The results before the tie. One whose vector has just changed must not come twice.
    nearer: HashSet<Slot>,
    places: usize,
    key_columns: &'a [Column],
    least: BinaryHeap<(Vec<u8>, Slot)>,
}

impl<'a> Tie<'a> {
    fn new(distance: f32, nearer: &[Neighbour], limit: usize, key_columns: &'a [Column]) -> Self {
        let (places, nearer) = (limit - nearer.len(), nearer.iter().map(|it| it.slot).collect());
        Self { distance, nearer, places, key_columns, least: BinaryHeap::new() }
    }

    fn offer(&mut self, table: &RwLock<Table>, rows: &[Neighbour]) {
        let is_tied =
            |it: &&Neighbour| it.distance == self.distance && !self.nearer.contains(&it.slot);
        for &Neighbour { slot, .. } in rows.iter().filter(is_tied) {
            let Some(key) = table.read().key(slot) else { continue };
            self.least.push((key.sort_key(self.key_columns), slot));
            if self.least.len() > self.places {
                self.least.pop();
            }
        }
    }

    /// If rows have gone meanwhile and too few are left, the places keep the rows that they have: a
    /// short list would say that there are no more matches.
    fn fill(self, places: &mut [Neighbour]) {
        if self.least.len() == places.len() {
            places.iter_mut().zip(self.least).for_each(|(place, (_, slot))| place.slot = slot);
        }
    }
}
