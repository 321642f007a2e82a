//! What the actors of one table share.

use std::sync::Arc;

use arc_swap::ArcSwap;
use futures::{StreamExt, stream};
use pilotfish_model::{Observation, PrimaryKey, Projection};
use pilotfish_read::{LogReader, ReadError, read_row};

use crate::config::IndexSettings;
use crate::context::Context;
use crate::status::TableReport;

/// Rows read by key at a time.
pub(crate) const READ_BATCH: usize = 256;

/// Reads by key in flight.
const READ_PARALLELISM: usize = 32;

pub(crate) struct TableContext {
    pub(crate) service: Arc<Context>,
    /// The settings that all the table's indexes can share.
    pub(crate) settings: ArcSwap<IndexSettings>,
    pub(crate) report: Arc<TableReport>,
    /// It also knows which columns are being followed.
    pub(crate) log: Arc<LogReader>,
}

impl TableContext {
    pub(crate) async fn read_row(
        &self,
        projection: &Projection,
        key: PrimaryKey,
    ) -> Result<Observation, ReadError> {
        read_row(&*self.service.db, &self.service.clock, projection, key).await
    }

    /// The rows that could be read, and why each of the others could not.
    pub(crate) async fn read_rows(
        &self,
        projection: &Projection,
        keys: Vec<PrimaryKey>,
    ) -> (Vec<Observation>, Vec<(PrimaryKey, ReadError)>) {
        let reads = stream::iter(keys).map(|key| async move {
            self.read_row(projection, key.clone()).await.map_err(|error| (key, error))
        });
        let mut reads = reads.buffer_unordered(READ_PARALLELISM);
        let (mut found, mut failures) = (Vec::new(), Vec::new());
        while let Some(result) = reads.next().await {
            match result {
                Ok(row) => found.push(row),
                Err(failure) => failures.push(failure),
            }
        }
        (found, failures)
    }
}
