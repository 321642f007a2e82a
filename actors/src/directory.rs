//! The indexes that exist, published for lock-free reading.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use arc_swap::ArcSwap;
use pilotfish_model::{
    DefinitionError, Filter, IndexDefinition, IndexName, Similarity, TableName, excerpt,
};
use pilotfish_read::{Load, Shard};
use pilotfish_store::{FilterError, Searcher, route};

use crate::handle::IndexHandle;
use crate::problems::Problems;

/// How far the service has started.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum NodeStatus {
    /// Nothing has been tried yet, or the service is stopping.
    #[default]
    Initializing,
    /// The schema has not been read yet.
    ConnectingToDb,
    /// Indexes found at the start are being built.
    Bootstrapping,
    /// The indexes found at the start are built, or cannot be. Later ones do not change this.
    Serving,
}

/// An index that can answer a search.
#[derive(Clone)]
pub struct Serving {
    /// The index, which may be another than the one named.
    pub handle: Arc<IndexHandle>,
    /// The index's rows. After [`IndexHandle::catch_up`], take them from the handle again.
    pub searcher: Arc<Searcher>,
}

impl Serving {
    fn of(handle: &Arc<IndexHandle>) -> Option<Self> {
        handle.searcher().map(|searcher| Self { handle: handle.clone(), searcher })
    }
}

/// Why no index can answer.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum Unavailable {
    #[error("this Pilotfish node is starting or stopping")]
    NodeStarting,
    #[error("{index} is {progress:.1}% built{}", problem.as_ref().map(|it| format!(": {it}")).unwrap_or_default())]
    Building { index: IndexName, progress: f64, problem: Option<String> },
    #[error(
        "there is no vector index {0}, nor a full-text one; one just created takes about a second to be noticed"
    )]
    Unknown(IndexName),
    #[error("index {index} cannot be served: {why}")]
    Refused { index: IndexName, why: DefinitionError },
    #[error(transparent)]
    Filter(#[from] FilterError),
}

/// The service's indexes and state. Clones share them.
#[derive(Clone, Default)]
pub struct Directory(Arc<Shared>);

#[derive(Default)]
struct Shared {
    shard: Shard,
    listing: ArcSwap<Listing>,
    draining: AtomicBool,
    problems: Problems,
    load: Arc<Load>,
    runtime: OnceLock<tokio::runtime::Handle>,
    memory_limit: OnceLock<u64>,
}

#[derive(Clone, Default)]
struct Listing {
    status: NodeStatus,
    indexes: BTreeMap<IndexName, Listed>,
}

#[derive(Clone)]
struct Listed {
    handle: Arc<IndexHandle>,
    /// The other indexes that may answer in its place: on the same column, and ranking alike.
    siblings: Vec<Arc<IndexHandle>>,
}

impl Directory {
    /// An empty directory, for indexes that hold only this shard's rows.
    pub fn of_shard(shard: Shard) -> Self {
        Self(Arc::new(Shared { shard, ..Shared::default() }))
    }

    /// The part of every table that these indexes hold.
    pub fn shard(&self) -> Shard {
        self.0.shard
    }

    /// How far the service has started.
    pub fn node_status(&self) -> NodeStatus {
        let draining = self.0.draining.load(Relaxed);
        if draining { NodeStatus::Initializing } else { self.0.listing.load().status }
    }

    /// What is going wrong with the service as a whole, such as a database that is down.
    pub fn problem(&self) -> Option<String> {
        self.0.problems.oldest().map(|(_, text)| text)
    }

    /// Refuses searches from now on, in the way that sends coordinators to another node.
    pub fn drain(&self) {
        self.0.draining.store(true, Relaxed);
    }

    /// How many tasks the actors are running.
    pub fn tasks(&self) -> usize {
        self.0.runtime.get().map_or(0, |runtime| runtime.metrics().num_alive_tasks())
    }

    /// The bytes that all indexes may take, if there is a limit.
    pub fn memory_limit(&self) -> Option<u64> {
        self.0.memory_limit.get().copied().filter(|&limit| limit < u64::MAX)
    }

    /// What has been asked of the database.
    pub fn load(&self) -> &Arc<Load> {
        &self.0.load
    }

    /// Every index, by name.
    pub fn indexes(&self) -> Vec<Arc<IndexHandle>> {
        self.0.listing.load().indexes.values().map(|listed| listed.handle.clone()).collect()
    }

    /// The index of this name, whatever its state.
    pub fn index(&self, name: &IndexName) -> Result<Arc<IndexHandle>, Unavailable> {
        Ok(self.0.listing.load().find(name)?.handle.clone())
    }

    /// Just the index of this name, for a peer that has chosen it. A node that drains still gives
    /// it, so that shards that are stopped together can finish one another's searches.
    pub fn serving(&self, name: &IndexName) -> Result<Serving, Unavailable> {
        let listing = self.0.listing.load();
        let handle = &listing.find(name)?.handle;
        Serving::of(handle).ok_or_else(|| listing.why_not(handle))
    }

    /// The serving index, with the named one's column and similarity function, that suits the
    /// filter best.
    pub fn route(&self, name: &IndexName, filter: &Filter) -> Result<Serving, Unavailable> {
        self.route_among(name, filter, |_| true)
    }

    /// Like [`route`](Self::route), but where there is a choice, only among the indexes that are `eligible`.
    pub fn route_among(
        &self,
        name: &IndexName,
        filter: &Filter,
        eligible: impl Fn(&IndexDefinition) -> bool,
    ) -> Result<Serving, Unavailable> {
        if self.0.draining.load(Relaxed) {
            return Err(Unavailable::NodeStarting);
        }
        let listing = self.0.listing.load();
        let Listed { handle, siblings } = listing.find(name)?;
        if siblings.is_empty() {
            let only = Serving::of(handle).ok_or_else(|| listing.why_not(handle))?;
            route(&[only.searcher.definition()], filter)?;
            return Ok(only);
        }
        let serving = [handle].into_iter().chain(siblings).filter_map(Serving::of);
        let mut group: Vec<_> = serving.filter(|it| eligible(it.searcher.definition())).collect();
        if group.is_empty() {
            return Err(listing.why_not(handle));
        }
        let definitions: Vec<_> = group.iter().map(|it| &**it.searcher.definition()).collect();
        let would_answer = |other: &&Arc<IndexHandle>| {
            let suits = |it: &Arc<IndexDefinition>| eligible(it) && route(&[it], filter).is_ok();
            other.searcher().is_none() && other.definition().is_ok_and(suits)
        };
        // A refusal would advise creating the very index that is being built.
        let best = route(&definitions, filter).map_err(|refusal| {
            let awaited = [handle].into_iter().chain(siblings).find(would_answer);
            awaited.map_or(refusal.into(), |index| listing.why_not(index))
        })?;
        Ok(group.swap_remove(best))
    }

    /// The first full-text index on a column that serves.
    pub fn text_index(&self, table: &TableName, column: &str) -> Result<Serving, Unavailable> {
        let listing = self.0.listing.load();
        let is_on_it = |it: &Arc<IndexDefinition>| {
            it.text.is_some() && it.table == *table && it.vector_column == column
        };
        let mut handles = listing
            .indexes
            .values()
            .map(|it| &it.handle)
            .filter(|it| it.definition().is_ok_and(is_on_it));
        handles.clone().find_map(Serving::of).ok_or_else(|| match handles.next() {
            Some(handle) => listing.why_not(handle),
            None => FilterError::NoTextIndex(excerpt(column)).into(),
        })
    }

    /// Notes how far the service has started.
    pub fn set_node_status(&self, status: NodeStatus) {
        self.0.listing.rcu(|listing| Listing { status, indexes: listing.indexes.clone() });
    }

    /// Lists an index, in place of any of its name.
    pub fn insert(&self, handle: Arc<IndexHandle>) {
        self.relist(handle.name(), Some(&handle));
        let is_rival = |other: &&Arc<IndexHandle>| {
            on_one_column(&handle, other).is_some_and(|(one, other)| one != other)
        };
        if let Some(rival) = self.indexes().iter().find(is_rival) {
            tracing::warn!(
                "{} and {} rank one column by different similarity functions, so neither answers \
                 for the other; drop the one that is not wanted",
                handle.name(),
                rival.name()
            );
        }
    }

    /// Takes an index off the list.
    pub fn remove(&self, name: &IndexName) {
        self.relist(name, None);
    }

    fn relist(&self, name: &IndexName, new: Option<&Arc<IndexHandle>>) {
        self.0.listing.rcu(|listing| {
            let mut listing = Listing::clone(listing);
            listing.indexes.remove(name);
            let mut siblings = Vec::new();
            for other in listing.indexes.values_mut() {
                other.siblings.retain(|sibling| sibling.name() != name);
                if let Some(new) = new.filter(|new| rank_alike(new, &other.handle)) {
                    other.siblings.push(new.clone());
                    siblings.push(other.handle.clone());
                }
            }
            let listed = new.map(|new| (name.clone(), Listed { handle: new.clone(), siblings }));
            listing.indexes.extend(listed);
            listing
        });
    }

    pub(crate) fn problems(&self) -> &Problems {
        &self.0.problems
    }

    /// The directory of a service that is starting.
    pub(crate) fn of_service(
        runtime: tokio::runtime::Handle,
        memory_limit: u64,
        shard: Shard,
    ) -> Self {
        let (runtime, memory_limit) = (runtime.into(), memory_limit.into());
        let directory =
            Self(Arc::new(Shared { shard, runtime, memory_limit, ..Shared::default() }));
        directory.set_node_status(NodeStatus::ConnectingToDb);
        directory
    }
}

impl Listing {
    /// A 404 would fail the user's query, where a starting node only sends it to another.
    fn find(&self, name: &IndexName) -> Result<&Listed, Unavailable> {
        self.indexes.get(name).ok_or_else(|| match self.status {
            NodeStatus::Initializing | NodeStatus::ConnectingToDb => Unavailable::NodeStarting,
            NodeStatus::Bootstrapping | NodeStatus::Serving => Unavailable::Unknown(name.clone()),
        })
    }

    fn why_not(&self, handle: &IndexHandle) -> Unavailable {
        let index = handle.name().clone();
        match handle.definition() {
            Err(why) => Unavailable::Refused { index, why: why.clone() },
            Ok(_) if self.status != NodeStatus::Serving => Unavailable::NodeStarting,
            Ok(_) => {
                let status = handle.status();
                Unavailable::Building {
                    index,
                    progress: status.build_progress,
                    problem: status.problem,
                }
            }
        }
    }
}

fn rank_alike(one: &IndexHandle, other: &IndexHandle) -> bool {
    on_one_column(one, other).is_some_and(|(one, other)| one == other)
}

/// The similarity functions of two vector indexes, if they are on the same column.
fn on_one_column(one: &IndexHandle, other: &IndexHandle) -> Option<(Similarity, Similarity)> {
    let (one, other) = (one.definition().ok()?, other.definition().ok()?);
    (one.table == other.table && one.vector_column == other.vector_column && one.text.is_none())
        .then_some((one.options.similarity, other.options.similarity))
}
