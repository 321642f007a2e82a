//! One peer: what it last said of itself, and a call to it.

use std::collections::HashMap;
use std::error::Error;
use std::fmt;
use std::time::{Duration, Instant};

use bytes::Bytes;
use parking_lot::Mutex;
use pilotfish_actors::Shard;
use pilotfish_model::{IndexName, excerpt};
use reqwest::{Method, RequestBuilder, StatusCode, Url};
use serde::de::DeserializeOwned;
use tokio::sync::watch;

use super::dialer::Dialer;
use crate::wire::report::{ShardIndex, ShardReport};
use crate::wire::{self, IndexState, IndexStatus, NodeState, Reason};

/// Two probes of this length end before a coordinator's usual five seconds do.
pub(super) const PROBE_PATIENCE: Duration = Duration::from_secs(2);

/// How long a replica that was slow or failed is asked only after its twins.
const PASSED_OVER_FOR: Duration = Duration::from_secs(1);

/// Longer than any of our own refusals, and far shorter than a proxy's error page.
const LONGEST_MESSAGE: usize = 1000;

pub(super) struct Peer {
    url: Url,
    view: watch::Sender<View>,
    passed_over_until: Mutex<Instant>,
    /// Replicas of equal standing take turns by this.
    last_asked: Mutex<Instant>,
}

struct View {
    /// It is kept while the peer is down, so that the peer is tried as soon as it may be back.
    known: Option<Known>,
    /// Why the last probe failed.
    failure: Option<Failure>,
}

struct Known {
    id: String,
    shard: Shard,
    status: NodeState,
    indexes: HashMap<IndexName, ShardIndex>,
}

/// How good a choice a replica is for one index; the best sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Standing {
    Good,
    /// It was slow or failed a moment ago.
    PassedOver,
    /// It has the index, but that is behind its table, or the node is starting or stopping.
    Reserve,
    /// It could not have answered when it was last probed.
    Doubtful,
}

/// Why a peer gave no answer.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(super) enum Failure {
    #[error("it has not answered yet")]
    Unprobed,
    #[error("it is starting or stopping")]
    NotServing,
    #[error("it does not answer")]
    Silent,
    #[error("it cannot be reached ({0})")]
    Unreachable(String),
    #[error("it holds shard {theirs}, but this node holds {own}; give all nodes the same N")]
    OtherSet { theirs: Shard, own: Shard },
    #[error("{message}")]
    Refused { status: StatusCode, reason: Option<Reason>, message: String },
    #[error("its answer is not Pilotfish's ({0}); check --peers")]
    Foreign(String),
}

impl Peer {
    pub(super) fn new(url: Url) -> Self {
        let view = watch::Sender::new(View { known: None, failure: Some(Failure::Unprobed) });
        let now = Instant::now();
        Self { url, view, passed_over_until: now.into(), last_asked: now.into() }
    }

    /// The URL of a route under `/api/v1/shard`.
    pub(super) fn route(&self, segments: &[&str]) -> Url {
        let mut url = self.url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(["api", "v1", "shard"]).extend(segments);
        }
        url
    }

    /// Waits for as long as the peer answers its probes, since a search or a comparison may take
    /// any time. A frozen process or a lost machine refuses nothing, and is found out by those.
    pub(super) async fn call(&self, request: RequestBuilder) -> Result<Bytes, Failure> {
        let mut view = self.view.subscribe();
        tokio::select! {
            biased;
            _ = view.wait_for(|view| view.failure == Some(Failure::Silent)) => Err(Failure::Silent),
            answer = send(request) => answer,
        }
    }

    pub(super) async fn probe(&self, dialer: &Dialer, own: Shard) {
        let attempt = async || {
            let request = dialer.request(Method::GET, self.route(&[]));
            tokio::time::timeout(PROBE_PATIENCE, send(request)).await
        };
        // One timeout may be this node's own stall, or that of one connection.
        let answer = match attempt().await {
            Ok(answer) => answer,
            Err(_) => match attempt().await {
                // A machine that has vanished may also have lost its route or its name.
                Err(_) | Ok(Err(Failure::Unreachable(_))) => Err(Failure::Silent),
                Ok(answer) => answer,
            },
        };
        let (known, failure) = match answer.and_then(|body| Known::read(&body)) {
            Ok(known) => {
                let theirs = known.shard;
                (
                    Some(known),
                    (!theirs.is_in_set_of(own)).then_some(Failure::OtherSet { theirs, own }),
                )
            }
            Err(failure) => (None, Some(failure)),
        };
        if failure != self.failure() {
            match (&failure, &known) {
                (Some(failure), _) => tracing::warn!("peer {self}: {failure}"),
                (None, Some(known)) => tracing::info!("peer {self} holds shard {}", known.shard),
                (None, None) => {}
            }
        }
        self.view.send_modify(|view| *view = View { known: known.or(view.known.take()), failure });
    }

    pub(super) fn failure(&self) -> Option<Failure> {
        self.view.borrow().failure.clone()
    }

    pub(super) fn id(&self) -> Option<String> {
        Some(self.view.borrow().known.as_ref()?.id.clone())
    }

    pub(super) fn is(&self, id: &str) -> bool {
        self.view.borrow().known.as_ref().is_some_and(|known| known.id == id)
    }

    pub(super) fn shard(&self) -> Option<Shard> {
        Some(self.view.borrow().known.as_ref()?.shard)
    }

    pub(super) fn status(&self) -> Option<NodeState> {
        Some(self.view.borrow().current()?.status)
    }

    pub(super) fn is_serving(&self) -> bool {
        self.status() == Some(NodeState::Serving)
    }

    pub(super) fn progress(&self, index: &IndexName, version: &str) -> Option<IndexStatus> {
        Some(self.view.borrow().current()?.part(index, version)?.progress)
    }

    pub(super) fn standing(&self, index: &IndexName, version: &str) -> Standing {
        let view = self.view.borrow();
        let Some(known) = view.current() else { return Standing::Doubtful };
        match known.part(index, version).filter(|it| it.progress.status == IndexState::Serving) {
            None => Standing::Doubtful,
            Some(part) if part.behind || known.status != NodeState::Serving => Standing::Reserve,
            Some(_) if Instant::now() < *self.passed_over_until.lock() => Standing::PassedOver,
            Some(_) => Standing::Good,
        }
    }

    pub(super) fn pass_over(&self) {
        *self.passed_over_until.lock() = Instant::now() + PASSED_OVER_FOR;
    }

    pub(super) fn last_asked(&self) -> Instant {
        *self.last_asked.lock()
    }

    pub(super) fn take_turn(&self) {
        *self.last_asked.lock() = Instant::now();
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.url.origin().ascii_serialization())
    }
}

impl View {
    fn current(&self) -> Option<&Known> {
        self.known.as_ref().filter(|_| self.failure.is_none())
    }
}

impl Known {
    fn read(body: &[u8]) -> Result<Self, Failure> {
        let ShardReport { id, shard, status, indexes } = from_json(body)?;
        let shard = shard.parse().map_err(|_| Failure::Foreign(excerpt(&shard)))?;
        let named = |part: ShardIndex| {
            (IndexName { keyspace: part.keyspace.clone(), index: part.index.clone() }, part)
        };
        Ok(Self { id, shard, status, indexes: indexes.into_iter().map(named).collect() })
    }

    fn part(&self, index: &IndexName, version: &str) -> Option<&ShardIndex> {
        self.indexes.get(index).filter(|part| part.version == version)
    }
}

pub(super) fn from_json<T: DeserializeOwned>(body: &[u8]) -> Result<T, Failure> {
    serde_json::from_slice(body).map_err(|error| Failure::Foreign(excerpt(&error.to_string())))
}

async fn send(request: RequestBuilder) -> Result<Bytes, Failure> {
    let response = request.send().await.map_err(unreachable)?;
    let status = response.status();
    let body = response.bytes().await.map_err(unreachable)?;
    if status == StatusCode::OK {
        return Ok(body);
    }
    let (reason, message) = match serde_json::from_slice(&body) {
        Ok(wire::Unavailable { reason, message }) => (Some(reason), message),
        Err(_) if body.is_empty() => (None, format!("it answers with HTTP status {status}")),
        Err(_) => (None, String::from_utf8_lossy(&body).chars().take(LONGEST_MESSAGE).collect()),
    };
    Err(Failure::Refused { status, reason, message })
}

/// The outer layers of the error say only that a request failed.
fn unreachable(error: reqwest::Error) -> Failure {
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    Failure::Unreachable(causes.last().map(ToString::to_string).unwrap_or_default())
}
