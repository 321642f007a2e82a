//! Groups of flags that several subcommands share, and what each group configures.

mod db;
mod http;
mod index;
mod log;
mod service;
mod shard;
pub(crate) mod values;

pub(crate) use db::DbArgs;
pub(crate) use http::{HttpArgs, TlsArgs};
pub(crate) use index::IndexArgs;
pub(crate) use log::LogArgs;
pub(crate) use service::ServiceArgs;
pub(crate) use shard::ShardArgs;
