//! The actor that reads from the table the rows that the log left in doubt.

use std::sync::Arc;

use futures::{StreamExt, stream};
use pilotfish_model::{Observation, PrimaryKey};
use pilotfish_read::ReadError;

use super::{Ending, Pipeline, Stopped};

/// Rows read by key at a time, and how many of those reads are in flight.
pub(super) const BATCH: usize = 256;
const PARALLELISM: usize = 32;

impl Pipeline {
    pub(super) async fn reread_doubted_rows(self: Arc<Self>) -> Ending {
        let mut doubted = self.monitor.doubted();
        let mut retry = self.handle.problems.retry("read a row from the table");
        loop {
            doubted.changed().await.map_err(|_| Stopped)?;
            let keys =
                self.monitor.with(|rows, now| rows.due_for_reading(now.moment, BATCH)).await?;
            if keys.is_empty() {
                continue;
            }
            // A row that cannot be read stays due, and does not hold back the rest of its batch.
            let (found, failure) = self.read_rows(keys).await;
            let merge = self.monitor.with(|rows, now| {
                found.into_iter().for_each(|row| _ = rows.observe(row, now));
            });
            merge.await?;
            match failure {
                None => _ = retry.succeeded(),
                Some(error) => retry.failed(error).await,
            }
        }
    }

    /// The rows that could be read, and one of the failures.
    pub(super) async fn read_rows(
        &self,
        keys: Vec<PrimaryKey>,
    ) -> (Vec<Observation>, Option<ReadError>) {
        let reads = stream::iter(keys).map(|key| self.table.read(key));
        let mut reads = reads.buffer_unordered(PARALLELISM);
        let (mut found, mut failure) = (Vec::new(), None);
        while let Some(result) = reads.next().await {
            match result {
                Ok(row) => found.push(row),
                Err(error) => failure = Some(error),
            }
        }
        (found, failure)
    }
}
