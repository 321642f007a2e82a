//! Getting one shard's answer from whichever of its replicas gives it first.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use bytes::Bytes;
use futures::StreamExt;
use futures::stream::FuturesUnordered;
use pilotfish_actors::{NodeStatus, Shard};
use pilotfish_model::IndexDefinition;
use reqwest::{Method, RequestBuilder, StatusCode};
use tokio::time::timeout;

use super::peer::{Failure, Peer, Standing};
use super::set::Shards;
use crate::refusal::{Refusal, Unanswered};
use crate::wire::report::version;
use crate::wire::{Reason, hits};

/// How long a replica has for an ordinary search before its twin is asked too.
const HEDGE_SOON: Duration = Duration::from_millis(20);

/// The same for work that is expected to take long, or when the twin is no better. So replicas
/// that are all overloaded are not sent every search twice.
const HEDGE_LATE: Duration = Duration::from_millis(500);

const PEERS_NAMED: usize = 4;

/// What is asked of a shard about an index.
pub(crate) struct Question<'a> {
    index: &'a IndexDefinition,
    version: String,
    call: Call,
}

pub(crate) enum Call {
    Search { body: Bytes, inspect: bool, fresh: bool, is_quick: bool },
    Verify { body: Bytes },
    Explain { key: String },
}

impl<'a> Question<'a> {
    pub(crate) fn new(index: &'a IndexDefinition, call: Call) -> Self {
        Self { index, version: version(index), call }
    }

    pub(super) fn standing_of(&self, peer: &Peer) -> Standing {
        peer.standing(&self.index.name, &self.version)
    }

    /// Another server's empty 200 must not pass for a shard without matches.
    fn check(&self, answer: Bytes) -> Result<Bytes, Failure> {
        match self.call {
            Call::Search { .. } if !answer.starts_with(hits::MARK) => {
                Err(Failure::Foreign("it is not a list of rows".into()))
            }
            _ => Ok(answer),
        }
    }

    fn patience(&self, twin: Standing) -> Duration {
        match (&self.call, twin) {
            (Call::Search { is_quick: true, .. }, Standing::Good) => HEDGE_SOON,
            _ => HEDGE_LATE,
        }
    }
}

impl Shards {
    /// Asks the replicas in the order of their standing. A probe may be out of date, so even those
    /// that it found wanting are tried before the shard is given up.
    pub(crate) async fn ask(
        &self,
        shard: Shard,
        question: &Question<'_>,
    ) -> Result<Bytes, Refusal> {
        let mut replicas: Vec<_> =
            self.replicas(shard).map(|peer| (question.standing_of(peer), peer)).collect();
        replicas.sort_by_cached_key(|(standing, peer)| (*standing, peer.last_asked()));
        // One that is behind its table must not win a race against one that is merely slow.
        let rank = |standing: Standing| standing.max(Standing::PassedOver);
        let mut failures = Vec::new();
        for equals in replicas.chunk_by(|one, other| rank(one.0) == rank(other.0)) {
            if let Some(answer) = self.race(shard, question, equals, &mut failures).await {
                return answer;
            }
        }
        Err(self.unanswered(shard, &failures))
    }

    /// Asks the first replica, and the next as well whenever one fails or is slow.
    async fn race<'a>(
        &self,
        shard: Shard,
        question: &Question<'_>,
        replicas: &[(Standing, &'a Peer)],
        failures: &mut Vec<(&'a Peer, Failure)>,
    ) -> Option<Result<Bytes, Refusal>> {
        let (mut unasked, mut calls) = (replicas.iter().peekable(), FuturesUnordered::new());
        loop {
            let latest = unasked.next().map(|(_, peer)| *peer);
            if let Some(peer) = latest {
                peer.take_turn();
                let call = peer.call(self.request(peer, shard, question));
                calls.push(async move { (peer, call.await.and_then(|it| question.check(it))) });
            }
            let ended = match unasked.peek() {
                Some((twin, _)) => timeout(question.patience(*twin), calls.next()).await,
                None => Ok(calls.next().await),
            };
            let Ok(ended) = ended else {
                latest.inspect(|peer| peer.pass_over());
                self.hedges.fetch_add(1, Relaxed);
                continue;
            };
            match ended? {
                (_, Ok(answer)) => return Some(Ok(answer)),
                // The request is at fault, and every replica would say the same.
                (
                    _,
                    Err(Failure::Refused {
                        status: status @ StatusCode::BAD_REQUEST, message, ..
                    }),
                ) => {
                    return Some(Err(Unanswered { status: Ok(status), message }.into()));
                }
                (peer, Err(failure)) => {
                    peer.pass_over();
                    failures.push((peer, failure));
                }
            }
        }
    }

    pub(super) fn request(&self, peer: &Peer, shard: Shard, question: &Question) -> RequestBuilder {
        let route = |route| {
            let name = &question.index.name;
            let mut url = peer.route(&["indexes", &name.keyspace, &name.index, route]);
            (url.query_pairs_mut())
                .append_pair("shard", &shard.to_string())
                .append_pair("version", &question.version);
            url
        };
        match &question.call {
            Call::Search { body, inspect, fresh, .. } => {
                let request = self.dialer.request(Method::POST, route("ann")).body(body.clone());
                match (inspect, fresh) {
                    (true, _) => request.query(&[("inspect", true)]),
                    (false, true) => request.query(&[("fresh", true)]),
                    (false, false) => request,
                }
            }
            Call::Verify { body } => {
                self.dialer.operator_request(Method::POST, route("verify")).body(body.clone())
            }
            Call::Explain { key } => {
                self.dialer.operator_request(Method::GET, route("explain")).query(&[("key", key)])
            }
        }
    }

    /// The refusal for a shard whose replicas failed in these ways.
    pub(super) fn unanswered(&self, shard: Shard, failures: &[(&Peer, Failure)]) -> Refusal {
        let passing = failures.iter().find_map(|(_, failure)| match *failure {
            Failure::Refused { reason: Some(reason), .. } => {
                (reason != Reason::NodeBootstrapping).then_some(Err(reason))
            }
            // It has yet to notice a new index.
            Failure::Refused { status: StatusCode::NOT_FOUND, .. } => {
                Some(Err(Reason::IndexBuilding))
            }
            Failure::Refused { status, .. } => {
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
        Unanswered { status, message: self.describe(shard, failures) }.into()
    }

    pub(super) fn describe(&self, shard: Shard, failures: &[(&Peer, Failure)]) -> String {
        let list = |failures: &[(&Peer, Failure)]| {
            let named = failures.iter().take(PEERS_NAMED);
            named.map(|(peer, why)| format!("{peer}: {why}")).collect::<Vec<_>>().join("; ")
        };
        if !failures.is_empty() {
            return format!("shard {shard} is unavailable: {}", list(failures));
        }
        // Any peer that has not shown itself to be of this set may be the one meant to hold it.
        let strangers: Vec<_> = (self.peers.iter())
            .filter(|peer| !peer.shard().is_some_and(|theirs| theirs.is_in_set_of(shard)))
            .filter_map(|peer| Some((peer, peer.failure()?)))
            .collect();
        match &strangers[..] {
            [] => format!("shard {shard} is unavailable: no node in --peers holds it"),
            _ => format!(
                "shard {shard} is unavailable: no peer is known to hold it; {}",
                list(&strangers)
            ),
        }
    }
}
