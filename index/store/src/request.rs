//! A search and its results.

use std::collections::HashSet;

use pilotfish_model::{Column, Predicate, PrimaryKey};

/// What to search for.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// The query vector: finite, and of the index's dimension.
    pub vector: &'a [f32],
    /// The most results wanted.
    pub limit: usize,
    /// What every result must satisfy.
    pub predicate: &'a Predicate,
    /// HNSW's `ef`; `None` takes the index's own.
    pub beam: Option<usize>,
    /// Compare the query with every matching row, at the stored precision.
    pub exact: bool,
}

impl<'a> Request<'a> {
    /// A search with no filter and the index's own settings.
    pub fn new(vector: &'a [f32], limit: usize) -> Self {
        static EVERY_ROW: Predicate = Predicate::TRUE;
        Self { vector, limit, predicate: &EVERY_ROW, beam: None, exact: false }
    }
}

/// One result of a search.
#[derive(Clone, Debug, PartialEq)]
pub struct Hit {
    /// The row's primary key.
    pub key: PrimaryKey,
    /// The row's distance from the query, always finite.
    /// [`IndexOptions::score`](pilotfish_model::IndexOptions::score) gives its similarity score.
    pub distance: f32,
}

/// Sorts hits nearest first, and those at one distance in the [order](PrimaryKey::sort_key) of
/// their keys.
pub fn sort_hits(hits: &mut [Hit], key_columns: &[Column]) {
    hits.sort_by(|left, right| left.distance.total_cmp(&right.distance));
    for tied in hits.chunk_by_mut(|left, right| left.distance == right.distance) {
        tied.sort_by_cached_key(|hit| hit.key.sort_key(key_columns));
    }
}

/// Sorts hits, and keeps the nearest `limit` rows. One that changed can have been found twice.
pub(crate) fn keep_nearest(hits: &mut Vec<Hit>, limit: usize, key_columns: &[Column]) {
    sort_hits(hits, key_columns);
    let mut seen = HashSet::with_capacity(limit.min(hits.len()));
    hits.retain(|hit| seen.len() < limit && seen.insert(hit.key.clone()));
}
