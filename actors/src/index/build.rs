//! One index's way to the actors that are building or following it, and how it compares with a row.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use pilotfish_merge::{Lag, RowFacts};
use pilotfish_model::{ColumnId, Embedding, LiveCell, Observation, Projection, Rejection, Value};
use pilotfish_store::{Held, Searcher};
use tokio::sync::watch;
use tokio::time::Instant;

use crate::error::{RequestError, Stopped};
use crate::problems::Problems;
use crate::table::handles::Table;
use crate::table::merger::{IndexPort, Standing};

/// One index on one subscription. Its requests fail once that has ended.
pub(crate) struct Build {
    pub(crate) table: Arc<Table>,
    pub(crate) port: IndexPort,
    pub(crate) searcher: Arc<Searcher>,
    pub(crate) standing: watch::Receiver<Standing>,
    /// The problems of the graph, which every index on it shows.
    pub(crate) problems: Problems,
    /// The actors' runtime, for long work that a server asks for.
    pub(crate) runtime: tokio::runtime::Handle,
    /// When the latest refresh that succeeded began, and how often the graph had been reset by then.
    pub(crate) refreshed: Mutex<Option<(Instant, u64)>>,
}

/// How an index differs from its table in one row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Fault {
    Missing,
    Stale,
    Surplus,
    Unreachable,
}

impl Build {
    /// Waits until the index reflects every write acknowledged by now and stamped within `reach`.
    pub(crate) async fn refresh(&self, reach: Duration) -> Result<(), RequestError> {
        let since = self.table.context.service.clock.wall() - reach;
        let began = Some((Instant::now(), self.standing.borrow().resets));
        self.table.refresher.refresh(self.port.id, since).await?;
        // The writer may have found no room for the rows that were just read.
        if self.standing.borrow().lag == Some(Lag::OutOfMemory) {
            return Err(RequestError::ShortOfMemory);
        }
        let mut refreshed = self.refreshed.lock();
        *refreshed = began.max(*refreshed);
        Ok(())
    }

    /// Whether a refresh that began within this time has succeeded, and nothing is lost since.
    pub(crate) fn is_refreshed_within(&self, time: Duration) -> bool {
        let Standing { lag, resets, .. } = *self.standing.borrow();
        let holds = |(began, then): (Instant, _)| began.elapsed() < time && then == resets;
        lag.is_none() && self.refreshed.lock().is_some_and(holds)
    }

    /// Compares the index with rows of the table, unless its columns are no longer followed.
    pub(super) fn comparer(&self) -> Result<Comparer<'_>, Stopped> {
        let (index, followed) = (self.searcher.definition(), self.table.context.log.projection());
        let target = followed.find(|column| *column == index.target()).ok_or(Stopped)?;
        let values = index.value_columns.iter().map(|column| followed.id_of(&column.name));
        let ids: Vec<_> = values.chain([Some(target)]).collect::<Option<_>>().ok_or(Stopped)?;
        Ok(Comparer {
            searcher: &self.searcher,
            target,
            projection: followed.only(|id| ids.contains(&id)),
        })
    }
}

/// Compares one index with rows that were read with its `projection`.
pub(super) struct Comparer<'a> {
    searcher: &'a Searcher,
    target: ColumnId,
    pub(super) projection: Projection,
}

impl Comparer<'_> {
    /// The row's cell in the indexed column.
    pub(super) fn target<'row>(&self, row: &'row Observation) -> Option<&'row LiveCell> {
        row.cell(self.target)
    }

    pub(super) fn embedding<'row>(&self, row: &'row Observation) -> Option<&'row Embedding> {
        match &self.target(row)?.value {
            Some(Value::Embedding(embedding)) => Some(embedding),
            _ => None,
        }
    }

    pub(super) fn rejection(&self, row: &Observation) -> Option<Rejection> {
        self.embedding(row)?.rejection(&self.searcher.definition().options)
    }

    /// How the index differs from a row as it was read.
    pub(super) fn fault(&self, row: &Observation, facts: Option<&RowFacts>) -> Option<Fault> {
        let target = self.target(row).and_then(|cell| cell.value.as_ref()?.indexed());
        let target = target.filter(|_| self.rejection(row).is_none());
        let held = facts.and_then(|facts| Some((facts.row?, &facts.key)));
        let held = held.filter(|(number, _)| self.searcher.store().key(*number).is_some());
        match (target, held) {
            (None, None) => None,
            (None, Some(_)) => Some(Fault::Surplus),
            (Some(_), None) => Some(Fault::Missing),
            (Some(target), Some((number, key))) => {
                let bytes = |name: &str| match &row.cell(self.projection.id_of(name)?)?.value {
                    Some(Value::Bytes(bytes)) => Some(bytes.clone()),
                    _ => None,
                };
                let columns = &self.searcher.definition().value_columns;
                let values: Vec<_> = columns.iter().map(|column| bytes(&column.name)).collect();
                let held = self.searcher.holds(number, key, &values, target);
                (held != Held::Same).then_some(Fault::Stale)
            }
        }
    }
}
