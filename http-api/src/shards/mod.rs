//! The other nodes of a set of shards, and how their answers make up a whole one.
//!
//! Nodes share no state and elect nothing. Each probes every peer to learn which shard it holds
//! and its health. That only says which to call first: the peer itself checks, on every call, that
//! it holds the shard and the version of the index that the caller wants.

mod call;
mod client;
mod operator;
mod overview;
mod owners;
mod peer;
mod set;

pub(crate) use self::call::{Operation, SearchCall, ShardRequest};
pub(crate) use self::set::Shards;
