//! This node's peers, and what their probes say of each shard.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::time::Duration;

use futures::future::join_all;
use pilotfish_actors::{Directory, IndexHandle, NodeStatus, Shard};
use pilotfish_model::{Filter, IndexDefinition};

use super::client::PeerClient;
use super::owners;
use super::peer::{Health, Peer};
use crate::config::ServerConfig;
use crate::serve_error::ServeError;
use crate::wire::report::version;
use crate::wire::{IndexState, IndexStatus};

const PROBE_INTERVAL: Duration = Duration::from_millis(250);

/// A set of shards, as one of its nodes sees it.
pub(crate) struct Shards {
    pub(super) directory: Directory,
    /// What this process calls itself in its reports.
    id: String,
    pub(super) peers: Vec<Peer>,
    pub(super) client: Arc<PeerClient>,
    have_formed: AtomicBool,
    pub(crate) parts_answered: AtomicU64,
    pub(crate) hedges: AtomicU64,
}

impl Shards {
    /// The set that this node belongs to, or `None` for a node that needs no other and knows none.
    pub(crate) fn new(
        config: &ServerConfig,
        directory: &Directory,
        id: &str,
    ) -> Result<Option<Self>, ServeError> {
        if directory.shard() == Shard::WHOLE && config.peers.urls.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self {
            directory: directory.clone(),
            id: id.to_owned(),
            peers: config.peers.urls.iter().cloned().map(Peer::new).collect(),
            client: Arc::new(PeerClient::new(config)?),
            have_formed: AtomicBool::new(false),
            parts_answered: AtomicU64::new(0),
            hedges: AtomicU64::new(0),
        }))
    }

    /// Keeps the peers' states and the certificates current, for as long as the server runs.
    pub(crate) async fn watch(self: Arc<Self>) {
        let probes = self.peers.iter().map(|peer| self.keep_probing(peer));
        tokio::join!(join_all(probes), self.client.clone().watch());
    }

    async fn keep_probing(&self, peer: &Peer) {
        loop {
            peer.probe(&self.client, self.own()).await;
            self.have_formed();
            tokio::time::sleep(PROBE_INTERVAL).await;
        }
    }

    pub(crate) fn reload_certificates(&self) {
        self.client.reload();
    }

    /// Whether all shards have ever served at one time. Until then coordinators are sent elsewhere,
    /// as to an older set. From then on they are not, because they would hide which shard is
    /// missing, and would also withhold the searches that do not need it.
    pub(crate) fn have_formed(&self) -> bool {
        let is_serving = || self.directory.node_status() == NodeStatus::Serving;
        if !self.have_formed.load(Relaxed)
            && is_serving()
            && self.missing().next().is_none()
            && !self.have_formed.swap(true, Relaxed)
        {
            tracing::info!("every shard is serving; this node holds {}", self.own());
        }
        self.have_formed.load(Relaxed)
    }

    /// The other shards of which no replica serves.
    pub(crate) fn missing(&self) -> impl Iterator<Item = Shard> {
        self.others().filter(|&shard| !self.replicas(shard).any(Peer::is_serving))
    }

    /// Whether every other shard has a replica that has built this index.
    pub(crate) fn others_serve(&self, index: &IndexDefinition) -> bool {
        let version = version(index);
        let serves = |peer: &Peer| peer.health(&index.name, &version) < Health::Unavailable;
        self.others().all(|shard| self.replicas(shard).any(serves))
    }

    /// Whether another replica of this node's shard has built this index and is in step with its
    /// table.
    pub(crate) fn own_replica_serves(&self, index: &IndexDefinition) -> bool {
        let mut replicas = self.replicas(self.own()).filter(|peer| !peer.is(&self.id));
        replicas.any(|peer| peer.health(&index.name, &version(index)) <= Health::Demoted)
    }

    /// The shards that a search must call. There is always one, so that a bad request is refused.
    pub(crate) fn owners(&self, index: &IndexDefinition, filter: &Filter) -> BTreeSet<Shard> {
        match owners::fixed_by(filter, index, self.own()) {
            Some(owners) if owners.is_empty() => [self.own()].into(),
            Some(owners) => owners,
            None => self.own().set().collect(),
        }
    }

    /// How far the whole index is, by the furthest replica of each other shard at its last probe.
    pub(crate) fn progress(&self, index: &IndexHandle) -> IndexStatus {
        let mut whole = IndexStatus::from(&index.status());
        let Ok(version) = index.definition().map(|definition| version(definition)) else {
            return whole;
        };
        let stage = |state| match state {
            IndexState::Refused | IndexState::Initializing => 0,
            IndexState::Bootstrapping => 1,
            IndexState::Serving => 2,
        };
        for shard in self.others() {
            let parts = self.replicas(shard).filter_map(|it| it.progress(index.name(), &version));
            let furthest = parts.max_by_key(|it| (stage(it.status), it.build_progress as u8));
            let state = furthest.map_or(IndexState::Initializing, |part| part.status);
            whole.status = std::cmp::min_by_key(whole.status, state, |&state| stage(state));
            whole.count += furthest.map_or(0, |part| part.count);
            whole.build_progress += furthest.map_or(0.0, |part| part.build_progress);
        }
        whole.build_progress /= self.own().set().len() as f64;
        whole
    }

    pub(super) fn own(&self) -> Shard {
        self.directory.shard()
    }

    pub(super) fn others(&self) -> impl Iterator<Item = Shard> {
        let own = self.own();
        own.set().filter(move |&shard| shard != own)
    }

    /// The peers that held this shard when they last answered.
    pub(super) fn replicas(&self, shard: Shard) -> impl Iterator<Item = &Peer> {
        self.peers.iter().filter(move |peer| peer.shard() == Some(shard))
    }

    /// The peers without this node, and each once, however many addresses the list has for it.
    pub(super) fn distinct_peers(&self) -> Vec<&Peer> {
        let mut seen = BTreeSet::from([self.id.clone()]);
        self.peers.iter().filter(|peer| peer.id().is_none_or(|id| seen.insert(id))).collect()
    }
}
