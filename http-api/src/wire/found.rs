//! The rows of a search, before they are written out.

use std::sync::Arc;

use pilotfish_model::IndexDefinition;
use pilotfish_store::{Cursor, Hit, Statistics};

use super::cursor::After;
use super::request::SearchRequest;

/// A search's rows, best first.
pub(crate) struct Found {
    /// The index that answered, or the first of several.
    pub(crate) index: Arc<IndexDefinition>,
    pub(crate) hits: Vec<Hit>,
    is_fused: bool,
    /// How many rows earlier pages had, if the search is paged.
    passed: Option<u32>,
    /// What the rows were scored by, if it is a paged search of keywords.
    pub(crate) statistics: Option<Statistics>,
}

impl Found {
    pub(crate) fn new(
        index: Arc<IndexDefinition>,
        hits: Vec<Hit>,
        request: &SearchRequest,
        statistics: Option<Statistics>,
    ) -> Self {
        let passed =
            request.after.as_ref().map(|after| after.cursor.passed).or(request.paged.then_some(0));
        Self {
            index,
            hits,
            is_fused: !request.fuse.is_empty(),
            passed,
            statistics: passed.and(statistics),
        }
    }

    /// A row's similarity, BM25 or fused score.
    pub(crate) fn score(&self, hit: &Hit) -> f32 {
        if self.is_fused { -hit.distance } else { self.index.score(hit.distance) }
    }

    /// Where the next page begins, if the search is paged and has any row.
    pub(crate) fn cursor(&self) -> Option<After> {
        let (last, passed) =
            (self.hits.last()?, self.passed?.saturating_add(self.hits.len() as u32));
        let cursor = Cursor { passed, score: self.score(last), key: last.key.clone() };
        Some(After { cursor, statistics: self.statistics.clone() })
    }
}
