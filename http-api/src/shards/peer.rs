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

use super::client::PeerClient;
use crate::wire::report::{ShardIndex, ShardReport};
use crate::wire::{self, IndexState, IndexStatus, NodeState, Reason};

/// How long a probe may take. Two in a row end before a coordinator's usual five seconds do.
pub(super) const PROBE_TIMEOUT: Duration = Duration::from_secs(2);

/// How long a replica that was slow or failed is called only after the healthy ones.
const DEMOTED_FOR: Duration = Duration::from_secs(1);

/// The most characters kept of a peer's error: more than any of Pilotfish's own has, and far fewer
/// than a proxy's error page.
const LONGEST_MESSAGE: usize = 1000;

pub(super) struct Peer {
    url: Url,
    probed: watch::Sender<Probed>,
    demoted_until: Mutex<Instant>,
    /// When the peer was last called. Replicas of equal health take turns by it.
    last_called: Mutex<Instant>,
}

/// What the probes of a peer have found.
struct Probed {
    /// The peer's last report. It is kept while the peer is down, so that the peer is tried as soon
    /// as it may be back.
    report: Option<Report>,
    /// Why the last probe failed.
    failure: Option<PeerError>,
}

/// What a peer says of itself, parsed.
struct Report {
    id: String,
    shard: Shard,
    status: NodeState,
    indexes: HashMap<IndexName, ShardIndex>,
}

/// How good a choice a replica is for one index; the best sorts first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Health {
    Healthy,
    /// The replica was slow or failed a moment ago.
    Demoted,
    /// The replica has the index, but that is behind its table, or the node is starting or
    /// stopping.
    Degraded,
    /// The replica could not have answered when it was last probed.
    Unavailable,
}

/// Why a peer gave no answer.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub(super) enum PeerError {
    #[error("it has not answered yet")]
    Unprobed,
    #[error("it is starting or stopping")]
    NotServing,
    #[error("it does not answer")]
    Unresponsive,
    #[error("it cannot be reached ({0})")]
    Unreachable(String),
    #[error("it holds shard {theirs}, but this node holds {own}; give all nodes the same N")]
    OtherSet { theirs: Shard, own: Shard },
    #[error("{message}")]
    Refused { status: StatusCode, reason: Option<Reason>, message: String },
    #[error("its answer is not Pilotfish's ({0}); check --peers")]
    InvalidResponse(String),
}

impl Peer {
    pub(super) fn new(url: Url) -> Self {
        let probed =
            watch::Sender::new(Probed { report: None, failure: Some(PeerError::Unprobed) });
        let now = Instant::now();
        Self { url, probed, demoted_until: now.into(), last_called: now.into() }
    }

    /// The URL of a route under `/api/v1/shard`.
    pub(super) fn route(&self, segments: &[&str]) -> Url {
        let mut url = self.url.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(["api", "v1", "shard"]).extend(segments);
        }
        url
    }

    /// Sends a request, and waits for as long as the peer answers its probes, since a search or a
    /// comparison may take any time. A frozen process or a lost machine refuses nothing, and only
    /// the probes find it out.
    pub(super) async fn call(&self, request: RequestBuilder) -> Result<Bytes, PeerError> {
        let mut probed = self.probed.subscribe();
        let unresponsive = |probed: &Probed| probed.failure == Some(PeerError::Unresponsive);
        tokio::select! {
            biased;
            _ = probed.wait_for(unresponsive) => Err(PeerError::Unresponsive),
            answer = send(request) => answer,
        }
    }

    pub(super) async fn probe(&self, client: &PeerClient, own: Shard) {
        let attempt = async || {
            let request = client.request(Method::GET, self.route(&[]));
            tokio::time::timeout(PROBE_TIMEOUT, send(request)).await
        };
        // One timeout may be this node's own stall, or that of one connection.
        let answer = match attempt().await {
            Ok(answer) => answer,
            Err(_) => match attempt().await {
                // A machine that has vanished may also have lost its route or its name.
                Err(_) | Ok(Err(PeerError::Unreachable(_))) => Err(PeerError::Unresponsive),
                Ok(answer) => answer,
            },
        };
        let (report, failure) = match answer.and_then(|body| Report::read(&body)) {
            Ok(report) => {
                let theirs = report.shard;
                (
                    Some(report),
                    (!theirs.is_in_set_of(own)).then_some(PeerError::OtherSet { theirs, own }),
                )
            }
            Err(failure) => (None, Some(failure)),
        };
        if failure != self.failure() {
            match (&failure, &report) {
                (Some(failure), _) => tracing::warn!("peer {self}: {failure}"),
                (None, Some(report)) => tracing::info!("peer {self} holds shard {}", report.shard),
                (None, None) => {}
            }
        }
        self.probed.send_modify(|probed| {
            *probed = Probed { report: report.or(probed.report.take()), failure }
        });
    }

    pub(super) fn failure(&self) -> Option<PeerError> {
        self.probed.borrow().failure.clone()
    }

    pub(super) fn id(&self) -> Option<String> {
        Some(self.probed.borrow().report.as_ref()?.id.clone())
    }

    pub(super) fn is(&self, id: &str) -> bool {
        self.probed.borrow().report.as_ref().is_some_and(|report| report.id == id)
    }

    pub(super) fn shard(&self) -> Option<Shard> {
        Some(self.probed.borrow().report.as_ref()?.shard)
    }

    pub(super) fn status(&self) -> Option<NodeState> {
        Some(self.probed.borrow().current()?.status)
    }

    pub(super) fn is_serving(&self) -> bool {
        self.status() == Some(NodeState::Serving)
    }

    pub(super) fn progress(&self, index: &IndexName, version: &str) -> Option<IndexStatus> {
        Some(self.probed.borrow().current()?.part(index, version)?.progress)
    }

    pub(super) fn health(&self, index: &IndexName, version: &str) -> Health {
        let probed = self.probed.borrow();
        let Some(report) = probed.current() else { return Health::Unavailable };
        match report.part(index, version).filter(|it| it.progress.status == IndexState::Serving) {
            None => Health::Unavailable,
            Some(part) if part.behind || report.status != NodeState::Serving => Health::Degraded,
            Some(_) if Instant::now() < *self.demoted_until.lock() => Health::Demoted,
            Some(_) => Health::Healthy,
        }
    }

    pub(super) fn demote(&self) {
        *self.demoted_until.lock() = Instant::now() + DEMOTED_FOR;
    }

    pub(super) fn last_called(&self) -> Instant {
        *self.last_called.lock()
    }

    pub(super) fn note_call(&self) {
        *self.last_called.lock() = Instant::now();
    }
}

impl fmt::Display for Peer {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.url.origin().ascii_serialization())
    }
}

impl Probed {
    fn current(&self) -> Option<&Report> {
        self.report.as_ref().filter(|_| self.failure.is_none())
    }
}

impl Report {
    fn read(body: &[u8]) -> Result<Self, PeerError> {
        let ShardReport { id, shard, status, indexes } = from_json(body)?;
        let shard = shard.parse().map_err(|_| PeerError::InvalidResponse(excerpt(&shard)))?;
        let named = |part: ShardIndex| {
            (IndexName { keyspace: part.keyspace.clone(), index: part.index.clone() }, part)
        };
        Ok(Self { id, shard, status, indexes: indexes.into_iter().map(named).collect() })
    }

    fn part(&self, index: &IndexName, version: &str) -> Option<&ShardIndex> {
        self.indexes.get(index).filter(|part| part.version == version)
    }
}

pub(super) fn from_json<T: DeserializeOwned>(body: &[u8]) -> Result<T, PeerError> {
    serde_json::from_slice(body)
        .map_err(|error| PeerError::InvalidResponse(excerpt(&error.to_string())))
}

async fn send(request: RequestBuilder) -> Result<Bytes, PeerError> {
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
    Err(PeerError::Refused { status, reason, message })
}

/// Keeps the innermost cause, since the outer ones say only that a request failed.
fn unreachable(error: reqwest::Error) -> PeerError {
    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    PeerError::Unreachable(causes.last().map(ToString::to_string).unwrap_or_default())
}
