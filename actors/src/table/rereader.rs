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
        let mut due = self.merger.next_rereads(Vec::new(), Vec::new()).await?;
        loop {
            let (projection, keys) = due;
            let (found, mut failures) = self.table.read_rows(&projection, keys).await;
            // Any other row that could not be read stays due.
            let unreadable = failures.extract_if(.., |(_, error)| error.is_of_the_rows());
            let next = self.merger.next_rereads(found, unreadable.map(|(key, _)| key).collect());
            due = match failures.pop() {
                Some((_, error)) => tokio::join!(biased; next, retry.failed(error)).0?,
                None => {
                    retry.succeeded();
                    next.await?
                }
            };
        }
    }
}
