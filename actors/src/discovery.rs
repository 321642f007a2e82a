//! The actor that notices indexes being created, dropped and replaced.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use pilotfish_model::{
    DeclaredOptions, DefinitionError, IndexDefinition, IndexName, Moment, SaiIndex, TableName,
};
use pilotfish_read::{Clock, Database, History, ReadError};
use tokio::sync::watch;

use crate::problems::Problems;

/// The schema is also read without a cue, in case the history was read from a node that was ahead.
const REREAD_INTERVAL: Duration = Duration::from_secs(10);

/// How long nodes may disagree on the schema before an index is dropped all the same.
const DISAGREEMENT_PATIENCE: Duration = Duration::from_secs(30);

/// What the schema has that concerns a vector service.
#[derive(Clone, Default)]
pub(crate) struct Catalog {
    /// The indexes that are meant for it.
    pub(crate) indexes: BTreeMap<IndexName, Found>,
    /// Cassandra's own indexes, whose columns a search may filter on.
    pub(crate) sai: Vec<SaiIndex>,
}

/// An index in the schema. Any difference makes it another index.
#[derive(Clone, PartialEq)]
pub(crate) struct Found {
    pub(crate) table: TableName,
    pub(crate) definition: Result<Arc<IndexDefinition>, DefinitionError>,
    pub(crate) declared: DeclaredOptions,
}

/// What the cluster's history suggests that the actors of each table look into.
#[derive(Clone)]
pub(crate) struct Cues {
    /// Changes whenever a table's streams may have.
    pub(crate) change: watch::Receiver<()>,
    /// Changes when some table may have been truncated, to a moment before that was requested.
    pub(crate) truncation: watch::Receiver<Moment>,
}

pub(crate) struct Discovery {
    db: Arc<dyn Database>,
    clock: Clock,
    history: History,
    problems: Problems,
    catalog: watch::Sender<Catalog>,
    change: watch::Sender<()>,
    truncation: watch::Sender<Moment>,
    last_poll: Moment,
    /// When the schema must be read again.
    reread: Moment,
    disagreeing_since: Option<Moment>,
}

impl Discovery {
    /// The catalog first changes when the schema has been read, even if it has no index.
    pub(crate) fn new(
        db: Arc<dyn Database>,
        clock: Clock,
        problems: Problems,
    ) -> (Self, watch::Receiver<Catalog>, Cues) {
        let (catalog, change, truncation, last_poll, reread) = Default::default();
        let discovery = Self {
            db,
            clock,
            history: History::default(),
            problems,
            catalog,
            change,
            truncation,
            last_poll,
            reread,
            disagreeing_since: None,
        };
        let catalogs = discovery.catalog.subscribe();
        let cues = Cues {
            change: discovery.change.subscribe(),
            truncation: discovery.truncation.subscribe(),
        };
        (discovery, catalogs, cues)
    }

    pub(crate) async fn run(mut self, interval: Duration) -> Infallible {
        let doing = "read the cluster's history and schema (this needs ScyllaDB, or Cassandra \
                     with Pilotfish's plugin, and the indexing grant)";
        let mut retry = self.problems.retry(doing);
        loop {
            match self.poll().await {
                Ok(()) => {
                    retry.succeeded();
                    retry = self.problems.retry("read the schema");
                }
                Err(error) => retry.failed(error).await,
            }
            tokio::time::sleep(self.clock.until_tick(interval)).await;
        }
    }

    async fn poll(&mut self) -> Result<(), ReadError> {
        let now = self.clock.moment();
        let news = self.history.news(&*self.db).await?;
        let previous_poll = std::mem::replace(&mut self.last_poll, now);
        if news.truncation {
            self.truncation.send_replace(previous_poll);
        }
        if news.changed {
            self.change.send_replace(());
            self.reread = now;
        }
        if self.reread <= now && self.publish(now).await? {
            self.reread = now + REREAD_INTERVAL;
        }
        Ok(())
    }

    /// Each node has its own copy of the schema, and one that lags must not cost us an index that
    /// took hours to build. Returns false while something is held back for that reason.
    async fn publish(&mut self, now: Moment) -> Result<bool, ReadError> {
        let mut found = read(&*self.db).await?;
        let known = self.catalog.borrow().indexes.clone();
        let lost = known.iter().filter(|(name, index)| found.indexes.get(name) != Some(index));
        let disputed: Vec<_> = lost.map(|(_, index)| index.table.clone()).collect();
        let mut settled = disputed.is_empty();
        if !settled {
            let since = *self.disagreeing_since.get_or_insert(now);
            settled = now.since(since) > DISAGREEMENT_PATIENCE || self.db.schema_is_agreed().await;
            if settled {
                found = read(&*self.db).await?;
            } else {
                // A new index must not take over columns that were unlogged since the old one went.
                found.indexes.retain(|_, index| !disputed.contains(&index.table));
                found.sai = self.catalog.borrow().sai.clone();
                found.indexes.extend(known);
            }
        }
        self.disagreeing_since.take_if(|_| settled);
        self.catalog.send_replace(found);
        Ok(settled)
    }
}

async fn read(db: &dyn Database) -> Result<Catalog, ReadError> {
    let all = db.indexes().await?;
    let sai = all.iter().filter_map(SaiIndex::from_schema).collect();
    let indexes = all.into_iter().filter_map(|index| {
        let definition = IndexDefinition::from_schema(&index).transpose()?.map(Arc::new);
        let (definition, declared) = match DeclaredOptions::from_schema(&index) {
            Ok(declared) => (definition, declared),
            Err(why) => (definition.and(Err(why)), DeclaredOptions::default()),
        };
        Some((index.name, Found { table: index.table, definition, declared }))
    });
    Ok(Catalog { indexes: indexes.collect(), sai })
}
