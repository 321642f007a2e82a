//! The full-text indexes that answer the `:` restrictions of a filter.

use std::time::Duration;

use pilotfish_actors::{Directory, IndexHandle, Serving, Unavailable};
use pilotfish_model::{Filter, IndexDefinition, Predicate};
use pilotfish_store::{FilterError, Searcher};

use crate::error::ApiError;

/// One index for each column that a filter looks for words in.
pub(super) struct Matchers(Vec<Serving>);

impl Matchers {
    pub(super) fn of(
        directory: &Directory,
        handle: &IndexHandle,
        filter: &Filter,
    ) -> Result<Self, Unavailable> {
        let each =
            filter.word_columns().into_iter().map(|it| directory.text_index(handle.table(), it));
        each.collect::<Result<_, _>>().map(Self)
    }

    /// Waits until they reflect every acknowledged write. The table has had none for `quiet`.
    pub(super) async fn catch_up(&mut self, quiet: Duration) -> Result<(), ApiError> {
        for serving in &mut self.0 {
            super::local::catch_up(serving, quiet).await?;
        }
        Ok(())
    }

    /// The filter's JSON ends here.
    pub(super) fn bind(
        &self,
        filter: &Filter,
        index: &IndexDefinition,
    ) -> Result<Predicate, ApiError> {
        filter.bind_with(index, &|column, text| {
            let is_its = |it: &&Searcher| it.definition().vector_column == column;
            let searcher = self.0.iter().map(|it| &*it.searcher).find(is_its);
            Ok(searcher.ok_or(Unavailable::Filter(FilterError::NoIndex))?.rows_with(text)?)
        })
    }
}
