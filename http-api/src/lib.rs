//! The HTTP side of Pilotfish: the routes that coordinators and operators call, their JSON, TLS,
//! the metrics and the status page.
//!
//! [`Server`] answers from a [`Directory`](pilotfish_actors::Directory) of indexes. A request goes
//! through `server` (sockets, limits, the allow-list), then `routes`; a search goes on to `ann`.
//! On a node that holds one shard, `shards` gets the rest of each answer from its peers.

mod access;
mod ann;
mod config;
pub mod limits;
mod metrics;
mod refusal;
mod routes;
mod server;
mod shards;
pub mod wire;

pub use config::{MutualTls, Peers, ServerConfig, Threads, TlsConfig, Token, WeakToken};
pub use server::{ServeError, Server, TlsError};
