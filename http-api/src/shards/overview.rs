//! The overview of a whole set of shards, from that of each node.

use std::collections::BTreeSet;

use futures::future::join_all;
use pilotfish_actors::Shard;
use pilotfish_model::IndexName;
use reqwest::Method;

use super::peer::{PROBE_TIMEOUT, Peer, PeerError, from_json};
use super::set::Shards;
use crate::wire::report::version;
use crate::wire::{IndexOverview, IndexState, NodeOverview, Overview};

/// The most rejected rows shown for an index: as many as one node shows.
const REJECTIONS_SHOWN: usize = 10;

/// A peer's part of one index.
struct Part<'a> {
    peer: &'a Peer,
    shard: Shard,
    index: &'a IndexOverview,
}

impl Shards {
    /// Adds the peers' figures to this node's. A shard that gives none is named as a problem.
    pub(crate) async fn overview(&self, mut whole: Overview) -> Overview {
        let peers = self.distinct_peers();
        let answers = join_all(peers.iter().map(|peer| self.overview_of(peer))).await;
        let theirs: Vec<_> = peers.into_iter().zip(answers).collect();

        let mut nodes = vec![(Some(self.own()), node(Some(self.own()), &whole))];
        nodes.extend(theirs.iter().map(|(peer, answer)| (peer.shard(), peer_node(peer, answer))));
        nodes.sort_by_key(|(shard, _)| (shard.is_none(), *shard));
        whole.nodes = nodes.into_iter().map(|(_, node)| node).collect();
        whole.problem = whole.problem.or_else(|| Some(self.why_missing(self.missing().next()?)));

        for index in whole.indexes.iter_mut().filter(|it| it.status != IndexState::Refused) {
            let name = IndexName { keyspace: index.keyspace.clone(), index: index.index.clone() };
            let Ok(handle) = self.directory.index(&name) else { continue };
            let Ok(version) = handle.definition().map(|it| version(it)) else { continue };
            let parts = theirs.iter().filter_map(|(peer, answer)| {
                // A part of another version is no part of this index.
                peer.progress(&name, &version)?;
                let is_it =
                    |it: &&IndexOverview| it.keyspace == name.keyspace && it.index == name.index;
                let index = answer.as_ref().ok()?.indexes.iter().find(is_it)?;
                Some(Part { peer, shard: peer.shard()?, index })
            });
            self.add_parts(index, parts.collect());
            let progress = self.progress(&handle);
            (index.status, index.build_progress) = (progress.status, progress.build_progress);
        }
        whole
    }

    async fn overview_of(&self, peer: &Peer) -> Result<Overview, PeerError> {
        peer.failure().map_or(Ok(()), Err)?;
        let request = self.client.request_with_token(Method::GET, peer.route(&["overview"]));
        from_json(&peer.call(request.timeout(2 * PROBE_TIMEOUT)).await?)
    }

    fn why_missing(&self, shard: Shard) -> String {
        let failure = |peer: &Peer| peer.failure().unwrap_or(PeerError::NotServing);
        let failures: Vec<_> = self.replicas(shard).map(|peer| (peer, failure(peer))).collect();
        self.describe(shard, &failures)
    }

    /// Adds the peers' parts to an index's figures. Rows count once for each shard; work and
    /// trouble count on every replica.
    fn add_parts(&self, whole: &mut IndexOverview, mut parts: Vec<Part>) {
        parts.sort_by_key(|part| part.index.status != IndexState::Serving);
        let mut counted = BTreeSet::from([self.own()]);
        let mut recalls = Vec::from_iter(whole.recall.map(|mean| (mean, whole.recall_margin)));
        for Part { peer, shard, index: part } in parts {
            if counted.insert(shard) {
                whole.count += part.count;
                whole.filter_columns.retain(|column| part.filter_columns.contains(column));
                whole.memory_bytes += part.memory_bytes;
                whole.remembered += part.remembered;
                whole.rejected += part.rejected;
                whole.rejected_sample.extend(part.rejected_sample.iter().cloned());
                whole.seconds_left = longer(whole.seconds_left, part.seconds_left);
            }
            whole.searches += part.searches;
            for (total, count) in whole.latency_counts.iter_mut().zip(&part.latency_counts) {
                *total += count;
            }
            whole.restarts += part.restarts;
            whole.reconciled += part.reconciled;
            whole.behind |= part.behind;
            whole.lag_seconds = longer(whole.lag_seconds, part.lag_seconds);
            recalls.extend(part.recall.map(|mean| (mean, part.recall_margin)));
            whole.recall_samples += part.recall_samples;
            if let (None, Some(problem)) = (&whole.problem, &part.problem) {
                whole.problem = Some(format!("on {peer}, of shard {shard}: {problem}"));
            }
        }
        whole.rejected_sample.truncate(REJECTIONS_SHOWN);
        (whole.recall, whole.recall_margin) = mean_of(recalls);
        if let Some(shard) = self.others().find(|shard| !counted.contains(shard)) {
            let left_out = format!("these figures leave out shard {shard}, which gave none");
            whole.problem = Some(match whole.problem.take() {
                Some(problem) => format!("{problem}; {left_out}"),
                None => left_out,
            });
        }
    }
}

/// The mean of the nodes' recalls, and its margin. A node with too few samples for a margin counts
/// only if all are like that.
fn mean_of(mut recalls: Vec<(f64, Option<f64>)>) -> (Option<f64>, Option<f64>) {
    if recalls.iter().any(|(_, margin)| margin.is_some()) {
        recalls.retain(|(_, margin)| margin.is_some());
    }
    let nodes = recalls.len() as f64;
    let sum = recalls.iter().map(|(mean, _)| *mean).reduce(|sum, mean| sum + mean);
    let margin = recalls.iter().filter_map(|(_, margin)| *margin).reduce(f64::hypot);
    (sum.map(|sum| sum / nodes), margin.map(|margin| margin / nodes))
}

fn longer(one: Option<f64>, other: Option<f64>) -> Option<f64> {
    one.into_iter().chain(other).reduce(f64::max)
}

fn node(shard: Option<Shard>, overview: &Overview) -> NodeOverview {
    NodeOverview {
        url: None,
        shard: shard.map(|shard| shard.to_string()),
        status: Some(overview.status),
        problem: overview.problem.clone(),
        count: Some(overview.indexes.iter().map(|index| index.count).sum()),
        memory_bytes: Some(overview.indexes.iter().map(|index| index.memory_bytes).sum()),
    }
}

fn peer_node(peer: &Peer, answer: &Result<Overview, PeerError>) -> NodeOverview {
    let url = Some(peer.to_string());
    match answer {
        Ok(overview) => NodeOverview { url, ..node(peer.shard(), overview) },
        Err(failure) => NodeOverview {
            url,
            shard: peer.shard().map(|shard| shard.to_string()),
            status: peer.status(),
            problem: Some(failure.to_string()),
            count: None,
            memory_bytes: None,
        },
    }
}
