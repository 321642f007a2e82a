//! `verify` and `explain` across shards.

use std::collections::BTreeMap;

use bytes::Bytes;
use futures::future::{try_join, try_join_all};
use pilotfish_actors::Shard;
use pilotfish_model::{IndexDefinition, PrimaryKey};

use super::call::{Operation, ShardRequest};
use super::peer::{Health, Peer, PeerError, from_json};
use super::set::Shards;
use crate::error::ApiError;
use crate::wire::{Explanation, Findings, Verification};

/// The most keys listed for one kind of finding: as many as one node lists.
const KEYS_NAMED: usize = 100;

impl Shards {
    /// Gets the explanation from the shard that holds the key's partition. `own` is this node's.
    pub(crate) async fn explain(
        &self,
        index: &IndexDefinition,
        key: &PrimaryKey,
        own: impl Future<Output = Result<Explanation, ApiError>>,
    ) -> Result<Explanation, ApiError> {
        let owner = self.own().owner_of(key.values().take(index.partition_key_length()));
        let mut found: Explanation = if owner == self.own() {
            own.await?
        } else {
            let request =
                ShardRequest::new(index, Operation::Explain { key: index.key_to_text(key) });
            let answer = self.call(owner, &request).await?;
            from_json(&answer).map_err(|why| ApiError::Failed(format!("shard {owner}: {why}")))?
        };
        found.detail += &format!(" (shard {owner})");
        Ok(found)
    }

    /// Has every replica that serves the index compare its part, since a search may go to any.
    pub(crate) async fn verify(
        &self,
        index: &IndexDefinition,
        body: Bytes,
        own: impl Future<Output = Result<Verification, ApiError>>,
    ) -> Result<Verification, ApiError> {
        let request = ShardRequest::new(index, Operation::Verify { body });
        let (peers, mut calls) = (self.distinct_peers(), Vec::new());
        let mut skipped = peers.clone();
        for shard in self.own().set() {
            let replicas = peers.iter().filter(|peer| peer.shard() == Some(shard));
            let (mut chosen, others): (Vec<&Peer>, Vec<&Peer>) =
                replicas.partition(|peer| request.health_of(peer) < Health::Unavailable);
            if chosen.is_empty() && shard != self.own() {
                // It has begun to serve since its last probe, or else it says why not.
                let likeliest = others.into_iter().min_by_key(|peer| peer.failure().is_some());
                chosen.push(likeliest.ok_or_else(|| self.shard_error(shard, &[]))?);
            }
            for peer in chosen {
                skipped.retain(|other| !std::ptr::eq(*other, peer));
                calls.push(self.verify_on(peer, shard, &request));
            }
        }
        let (theirs, own) = try_join(try_join_all(calls), own).await?;
        let why = |peer: &Peer| match peer.failure() {
            Some(failure) => format!("{peer}: {failure}"),
            None => format!("{peer}: it has not built this index"),
        };
        let skipped = skipped.into_iter().map(why).collect();
        Ok(Verification { skipped, ..total((self.own(), own), theirs) })
    }

    async fn verify_on(
        &self,
        peer: &Peer,
        shard: Shard,
        request: &ShardRequest<'_>,
    ) -> Result<(Shard, Verification), ApiError> {
        let answer = peer.call(self.http_request(peer, shard, request)).await;
        let error = |failure: PeerError| self.shard_error(shard, &[(peer, failure)]);
        Ok((shard, answer.and_then(|body| from_json(&body)).map_err(error)?))
    }
}

/// Adds up the replicas' verifications. The table's rows count once for each shard, and a fault
/// once for each replica that has it.
fn total(
    (own, mut whole): (Shard, Verification),
    theirs: Vec<(Shard, Verification)>,
) -> Verification {
    let mut of_table = BTreeMap::from([(own, (whole.rows, whole.rejected))]);
    for (shard, part) in theirs {
        of_table.entry(shard).or_insert((part.rows, part.rejected));
        whole.clean &= part.clean;
        whole.repaired |= part.repaired;
        whole.in_flight += part.in_flight;
        add(&mut whole.missing, part.missing);
        add(&mut whole.stale, part.stale);
        add(&mut whole.surplus, part.surplus);
        add(&mut whole.unreachable, part.unreachable);
    }
    whole.rows = of_table.values().map(|(rows, _)| rows).sum();
    whole.rejected = of_table.values().map(|(_, rejected)| rejected).sum();
    whole
}

fn add(whole: &mut Findings, part: Findings) {
    whole.count += part.count;
    whole.keys.extend(part.keys);
    whole.keys.truncate(KEYS_NAMED);
}
