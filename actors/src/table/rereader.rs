//! The actor that reads from the table the rows that the log left in doubt.

use std::sync::Arc;

use super::actors::{Actors, Ending};
use super::context::TableContext;
use super::merger::Merger;

pub(super) struct Rereader {
    table: Arc<TableContext>,
    merger: Merger,
}

impl Rereader {
    pub(super) fn spawn(actors: &mut Actors, table: Arc<TableContext>, merger: Merger) {
        actors.spawn(Self { table, merger }.run());
    }

    async fn run(self) -> Ending {
        let mut retry = self.table.report.problems.retry("read a row from the table");
        let mut due = self.merger.next_rereads(Vec::new()).await?;
        loop {
            let (projection, keys) = due;
            // A row that cannot be read stays due, and does not hold back the rest of its batch.
            let (found, failure) = self.table.read_rows(&projection, keys).await;
            let Some(error) = failure else {
                retry.succeeded();
                due = self.merger.next_rereads(found).await?;
                continue;
            };
            let (next, ()) =
                tokio::join!(biased; self.merger.next_rereads(found), retry.failed(error));
            due = next?;
        }
    }
}
