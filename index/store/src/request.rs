//! A search and its results.

use pilotfish_model::{Filter, PrimaryKey};
use pilotfish_vector::Query;

/// What to search for.
#[derive(Clone, Copy, Debug)]
pub struct Request<'a> {
    /// Finite, and of the index's dimension.
    pub vector: &'a [f32],
    /// The most results wanted.
    pub limit: usize,
    /// What every result must satisfy.
    pub filter: &'a Filter,
    /// HNSW's `ef`; `None` takes the index's own.
    pub beam: Option<usize>,
    /// Compare the query with every matching row, at the stored precision.
    pub exact: bool,
}

impl<'a> Request<'a> {
    /// A search with no filter and the index's own settings.
    pub fn new(vector: &'a [f32], limit: usize) -> Self {
        static EVERY_ROW: Filter = Filter { restrictions: Vec::new(), allow_filtering: false };
        Self { vector, limit, filter: &EVERY_ROW, beam: None, exact: false }
    }

    pub(crate) fn query(&self) -> Query<'a> {
        Query { vector: self.vector, limit: self.limit, beam: self.beam, exact: self.exact }
    }
}

/// One result of a search.
#[derive(Clone, Debug, PartialEq)]
pub struct Hit {
    /// The row's primary key.
    pub key: PrimaryKey,
    /// Always finite. [`IndexOptions::score`](pilotfish_model::IndexOptions::score) gives the
    /// similarity score that goes with it.
    pub distance: f32,
}
