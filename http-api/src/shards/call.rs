//! Getting one shard's answer from whichever of its replicas gives it first.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use pilotfish_actors::{NodeStatus, Shard};
use pilotfish_model::IndexDefinition;
use pilotfish_store::Statistics;
use reqwest::{Method, RequestBuilder, StatusCode};
use tokio::time::timeout;

use super::peer::{Health, Peer, PeerError};
use super::set::Shards;
use crate::error::{ApiError, ShardError};
use crate::wire::report::version;
use crate::wire::{Reason, hits, statistics};

/// How long a replica has for an ordinary search before the next replica is called too.
const HEDGE_SOON: Duration = Duration::from_millis(20);

/// How long a replica has before the next is called too, when the work is expected to take long or
/// the next is not healthy. So replicas that are all overloaded are not sent every search twice.
const HEDGE_LATE: Duration = Duration::from_millis(500);

/// The most peers that one error message names.
const PEERS_NAMED: usize = 4;

/// An operation on one version of an index, which can be sent to any replica of any shard.
pub(crate) struct ShardRequest<'a> {
    index: &'a IndexDefinition,
    version: String,
    operation: Operation,
}

/// What a peer is to do with its part of an index.
pub(crate) enum Operation {
    Search { body: Bytes, call: SearchCall, is_quick: bool },
    Statistics { body: Bytes, call: SearchCall },
    Verify { body: Bytes },
    Explain { key: String },
}

/// What a node adds to the body of a search that it passes on.
#[derive(Clone)]
pub(crate) struct SearchCall {
    /// It is an operator's search.
    pub(crate) inspect: bool,
    /// It is fresh, whatever its body says.
    pub(crate) fresh: bool,
    /// Its keys will be written as JSON.
    pub(crate) json_keys: bool,
    /// Which of a hybrid request's searches it is.
    pub(crate) leg: Option<usize>,
    /// Those of all the shards, for a keyword search.
    pub(crate) statistics: Option<Statistics>,
}

impl SearchCall {
    fn query(&self) -> Vec<(&'static str, String)> {
        let flags =
            [("inspect", self.inspect), ("fresh", self.fresh), ("json_keys", self.json_keys)];
        let flags = flags.into_iter().filter(|it| it.1).map(|(name, it)| (name, it.to_string()));
        let leg = self.leg.map(|leg| ("leg", leg.to_string()));
        flags
            .chain(leg)
            .chain(self.statistics.as_ref().map(|it| ("statistics", statistics::write(it))))
            .collect()
    }
}

impl<'a> ShardRequest<'a> {
    pub(crate) fn new(index: &'a IndexDefinition, operation: Operation) -> Self {
        Self { index, version: version(index), operation }
    }

    pub(super) fn health_of(&self, peer: &Peer) -> Health {
        peer.health(&self.index.name, &self.version)
    }

    /// Fails if the answer to a search is no list of rows: another server's empty 200 must not pass
    /// for a shard without matches.
    fn check(&self, answer: Bytes) -> Result<Bytes, PeerError> {
        match self.operation {
            Operation::Search { .. } if !answer.starts_with(hits::MAGIC) => {
                Err(PeerError::InvalidResponse("it is not a list of rows".into()))
            }
            _ => Ok(answer),
        }
    }

    fn hedge_delay(&self, next: Health) -> Duration {
        match (&self.operation, next) {
            (Operation::Search { is_quick: true, .. }, Health::Healthy) => HEDGE_SOON,
            (Operation::Statistics { call, .. }, Health::Healthy) if !call.fresh => HEDGE_SOON,
            _ => HEDGE_LATE,
        }
    }
}

impl Shards {
    /// Gets a shard's answer, calling its replicas in the order of their health. A probe may be out
    /// of date, so even unhealthy replicas are tried before the shard is given up.
    pub(crate) async fn call(
        &self,
        shard: Shard,
        request: &ShardRequest<'_>,
    ) -> Result<Bytes, ApiError> {
        let mut replicas: Vec<_> =
            self.replicas(shard).map(|peer| (request.health_of(peer), peer)).collect();
        replicas.sort_by_cached_key(|(health, peer)| (*health, peer.last_called()));
        // One that is behind its table must not win a race against one that is merely slow.
        let rank = |health: Health| health.max(Health::Demoted);
        let mut failures = Vec::new();
        for equals in replicas.chunk_by(|one, other| rank(one.0) == rank(other.0)) {
            if let Some(answer) = self.race(shard, request, equals, &mut failures).await {
                return answer;
            }
        }
        Err(self.shard_error(shard, &failures))
    }

    /// Calls the first replica, and the next as well whenever one fails or is slow. `None` if all
    /// fail.
    async fn race<'a>(
        &self,
        shard: Shard,
        request: &ShardRequest<'_>,
        replicas: &[(Health, &'a Peer)],
        failures: &mut Vec<(&'a Peer, PeerError)>,
    ) -> Option<Result<Bytes, ApiError>> {
        let (mut untried, mut calls) = (replicas.iter().peekable(), FuturesUnordered::new());
        loop {
            let latest = untried.next().map(|(_, peer)| *peer);
            if let Some(peer) = latest {
                peer.note_call();
                let call = peer.call(self.http_request(peer, shard, request));
                calls.push(async move { (peer, call.await.and_then(|it| request.check(it))) });
            }
            let ended = match untried.peek() {
                Some((next, _)) => timeout(request.hedge_delay(*next), calls.next()).await,
                None => Ok(calls.next().await),
            };
            let Ok(ended) = ended else {
                latest.inspect(|peer| peer.demote());
                self.hedges.fetch_add(1, Relaxed);
                continue;
            };
            match ended? {
                (_, Ok(answer)) => return Some(Ok(answer)),
                // The request is at fault, and every replica would say the same.
                (
                    _,
                    Err(PeerError::Refused {
                        status: status @ StatusCode::BAD_REQUEST,
                        message,
                        ..
                    }),
                ) => {
                    return Some(Err(ShardError { status: Ok(status), message }.into()));
                }
                (peer, Err(failure)) => {
                    peer.demote();
                    failures.push((peer, failure));
                }
            }
        }
    }

    pub(super) fn http_request(
        &self,
        peer: &Peer,
        shard: Shard,
        request: &ShardRequest,
    ) -> RequestBuilder {
        let route = |route| {
            let name = &request.index.name;
            let mut url = peer.route(&["indexes", &name.keyspace, &name.index, route]);
            (url.query_pairs_mut())
                .append_pair("shard", &shard.to_string())
                .append_pair("version", &request.version);
            url
        };
        let post = |name, body: &Bytes, call: &SearchCall| {
            self.client
                .request_with_token(Method::POST, route(name))
                .query(&call.query())
                .body(body.clone())
        };
        match &request.operation {
            Operation::Search { body, call, .. } => post("ann", body, call),
            Operation::Statistics { body, call } => post("statistics", body, call),
            Operation::Verify { body } => {
                self.client.request_with_token(Method::POST, route("verify")).body(body.clone())
            }
            Operation::Explain { key } => {
                self.client.request_with_token(Method::GET, route("explain")).query(&[("key", key)])
            }
        }
    }

    /// The error for a shard whose replicas gave these failures.
    pub(super) fn shard_error(&self, shard: Shard, failures: &[(&Peer, PeerError)]) -> ApiError {
        let passing = failures.iter().find_map(|(_, failure)| match *failure {
            PeerError::Refused { reason: Some(reason), .. } => {
                (reason != Reason::NodeBootstrapping).then_some(Err(reason))
            }
            // It has yet to notice a new index.
            PeerError::Refused { status: StatusCode::NOT_FOUND, .. } => {
                Some(Err(Reason::IndexBuilding))
            }
            PeerError::Refused { status, .. } => {
                matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::CONFLICT)
                    .then_some(Ok(status))
            }
            _ => None,
        });
        let is_serving = self.have_formed() && self.directory.node_status() == NodeStatus::Serving;
        let status = match passing {
            _ if !is_serving => Err(Reason::NodeBootstrapping),
            Some(status) => status,
            None => Err(Reason::ShardMissing),
        };
        ShardError { status, message: self.describe(shard, failures) }.into()
    }

    pub(super) fn describe(&self, shard: Shard, failures: &[(&Peer, PeerError)]) -> String {
        let list = |failures: &[(&Peer, PeerError)]| {
            let named = failures.iter().take(PEERS_NAMED);
            named.map(|(peer, why)| format!("{peer}: {why}")).collect::<Vec<_>>().join("; ")
        };
        if !failures.is_empty() {
            return format!("shard {shard} is unavailable: {}", list(failures));
        }
        // Any peer that has not shown itself to be of this set may be the one meant to hold it.
        let unknown: Vec<_> = (self.peers.iter())
            .filter(|peer| !peer.shard().is_some_and(|theirs| theirs.is_in_set_of(shard)))
            .filter_map(|peer| Some((peer, peer.failure()?)))
            .collect();
        match &unknown[..] {
            [] => format!("shard {shard} is unavailable: no node in --peers holds it"),
            _ => format!(
                "shard {shard} is unavailable: no peer is known to hold it; {}",
                list(&unknown)
            ),
        }
    }
}
