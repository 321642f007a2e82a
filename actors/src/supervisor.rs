//! The actor that keeps the directory, and one follower for each table, in line with the schema.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use pilotfish_model::{IndexDefinition, IndexName, SaiIndex};
use pilotfish_read::{Clock, Database};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use crate::config::Config;
use crate::context::Context;
use crate::directory::{Directory, NodeStatus};
use crate::discovery::{Catalog, Discovery, Found};
use crate::groups::{GroupTasks, Member, Members, group};
use crate::handle::IndexHandle;
use crate::memory::Budget;
use crate::snapshot::Folder;
use crate::table::follower::Follower;
use crate::workers::Workers;

const STARTUP_CHECK: Duration = Duration::from_millis(20);

/// An index that has been failing this long no longer holds back the others.
const STUCK: Duration = Duration::from_secs(5);

/// What a service has before it reaches its database.
pub(crate) struct Resources {
    pub(crate) workers: Arc<dyn Workers>,
    pub(crate) clock: Clock,
    pub(crate) folder: Option<Arc<Folder>>,
    pub(crate) budget: Arc<Budget>,
    pub(crate) stopping: CancellationToken,
}

/// Runs all the actors. It ends once the service is stopping and every index has been saved.
pub(crate) async fn run(
    config: Config,
    db: Arc<dyn Database>,
    resources: Resources,
    directory: Directory,
) {
    let Resources { workers, clock, folder, budget, stopping } = resources;
    let (discovery, catalogs, cues) =
        Discovery::new(db.clone(), clock.clone(), directory.problems().clone());
    let discovering = discovery.run(config.discovery_interval);
    let context = Arc::new(Context { config, db, clock, workers, folder, budget, cues, stopping });
    let supervisor = Supervisor {
        context,
        directory,
        listed: BTreeMap::new(),
        followers: GroupTasks::default(),
    };
    tokio::select! {
        biased;
        () = supervisor.run(catalogs) => {}
        never = discovering => match never {},
    }
}

struct Supervisor {
    context: Arc<Context>,
    directory: Directory,
    listed: BTreeMap<IndexName, Listed>,
    followers: GroupTasks,
}

struct Listed {
    found: Found,
    /// `None` for an index that is refused.
    member: Option<Member>,
    adoptions: Vec<Member>,
    _measuring_recall: Option<AbortOnDropHandle<()>>,
}

impl Listed {
    /// Has one adoption for each SAI index on the table, keeping those that it has. A full-text index
    /// cannot list filter columns, so it also has one for each of the `others` that does.
    fn adopt(&mut self, sai: &[SaiIndex], others: &[Arc<IndexDefinition>]) {
        let Some(host) = &self.member else { return };
        let index = &*host.definition;
        let of_sai =
            sai.iter().filter(|it| it.table_id == index.table_id).map(|it| it.beside(index));
        let lenders = others.iter().filter(|other| {
            index.text.is_some()
                && other.table_id == index.table_id
                && !other.value_columns.is_empty()
        });
        let lent =
            lenders.map(|it| index.adoption(it.fields(), it.version.unwrap_or_default().as_u128()));
        let adoptions = of_sai.chain(lent).map(|definition| {
            let known = self.adoptions.iter().find(|it| *it.definition == definition);
            known.cloned().unwrap_or_else(|| host.adoption(definition))
        });
        self.adoptions = adoptions.collect();
    }
}

impl Supervisor {
    async fn run(mut self, mut catalogs: watch::Receiver<Catalog>) {
        // The indexes that the node's own start waits for.
        let mut awaited: Option<Vec<IndexName>> = None;
        loop {
            let is_starting = awaited.as_ref().is_some_and(|names| !names.is_empty());
            tokio::select! {
                biased;
                () = self.context.stopping.cancelled() => return self.followers.finish().await,
                Ok(()) = catalogs.changed() => {
                    let catalog = catalogs.borrow_and_update().clone();
                    self.follow(&catalog);
                    if awaited.is_none() {
                        awaited = Some(catalog.indexes.into_keys().collect());
                        self.directory.set_node_status(NodeStatus::Bootstrapping);
                    }
                }
                () = tokio::time::sleep(STARTUP_CHECK), if is_starting => {}
                // A follower restarts its own actors, so this only reaps those that were ended.
                _ = self.followers.panic() => {}
            }
            if let Some(names) = &mut awaited {
                names.retain(|name| holds_back_the_start(&self.directory, name));
                if names.is_empty() && self.directory.node_status() == NodeStatus::Bootstrapping {
                    self.directory.set_node_status(NodeStatus::Serving);
                    tracing::info!("serving");
                }
            }
        }
    }

    fn follow(&mut self, catalog: &Catalog) {
        for (name, _) in self.listed.extract_if(.., |name, _| !catalog.indexes.contains_key(name)) {
            tracing::info!("index {name} was dropped");
            self.directory.remove(&name);
            self.context.folder.iter().for_each(|folder| folder.remove(&name));
        }
        for (name, found) in &catalog.indexes {
            if self.listed.get(name).is_none_or(|listed| listed.found != *found) {
                let listed = self.list(name, found);
                self.listed.insert(name.clone(), listed);
            }
        }
        let all: Vec<_> =
            catalog.indexes.values().flat_map(|found| found.definition.clone()).collect();
        self.listed.values_mut().for_each(|listed| listed.adopt(&catalog.sai, &all));
        let indexes = self.listed.values().flat_map(|listed| &listed.member);
        let adoptions = self.listed.values().flat_map(|listed| &listed.adoptions);
        let members = Members(indexes.chain(adoptions).cloned().collect());
        self.followers.update(group(&members, are_of_one_table), |members| {
            let span = tracing::info_span!("table", name = %members.borrow().0[0].definition.table);
            Follower::supervise(self.context.clone(), members).instrument(span)
        });
    }

    fn list(&self, name: &IndexName, found: &Found) -> Listed {
        let handle = Arc::new(match &found.definition {
            Ok(definition) => {
                IndexHandle::new(definition.clone(), self.context.config.settings_of(name))
                    .declaring(found.declared.clone())
            }
            Err(why) => {
                tracing::warn!("index {name} cannot be served: {why}");
                IndexHandle::refused(name.clone(), found.table.clone(), why.clone())
            }
        });
        self.directory.insert(handle.clone());
        let member = found.definition.clone().ok().map(|definition| Member {
            definition,
            handle,
            host: None,
        });
        let measuring = member
            .as_ref()
            .filter(|it| it.definition.text.is_none())
            .map(|it| it.handle.clone().measure_recall());
        let _measuring_recall = measuring.map(|meter| AbortOnDropHandle::new(tokio::spawn(meter)));
        Listed { found: found.clone(), member, adoptions: Vec::new(), _measuring_recall }
    }
}

fn are_of_one_table(one: &IndexDefinition, other: &IndexDefinition) -> bool {
    (one.table_id, &one.table, &one.key_columns)
        == (other.table_id, &other.table, &other.key_columns)
}

fn holds_back_the_start(directory: &Directory, name: &IndexName) -> bool {
    directory.index(name).is_ok_and(|index| {
        // A build that ends in failure shows its problem only until the next one begins.
        let is_failing = index.report.status.lock().restarts > 0
            || index.oldest_problem().is_some_and(|(lasted, _)| lasted > STUCK);
        // While the database is down every index fails, and coordinators should stay away.
        let is_stuck = is_failing && directory.problem().is_none();
        index.definition().is_ok() && index.searcher().is_none() && !is_stuck
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::IndexSettings;
    use crate::sample::definition;

    #[test]
    fn a_build_that_has_failed_holds_back_the_start_only_while_the_database_is_down() {
        let directory = Directory::default();
        let index = Arc::new(IndexHandle::new(definition().into(), IndexSettings::default()));
        directory.insert(index.clone());
        assert!(holds_back_the_start(&directory, index.name()));

        index.report.status.lock().restarts += 1;
        assert!(!holds_back_the_start(&directory, index.name()));
        let _shown = directory.problems().show("the database is down".to_owned());
        assert!(holds_back_the_start(&directory, index.name()));
    }
}
