//! The running system: it finds vector indexes, builds them, and keeps them equal to their tables.
//!
//! [`Service`] runs the actors on threads of its own. `discovery` watches the schema, and `engine`
//! runs one `pipeline` for each index and restarts it if it fails. What can be searched is
//! published in the [`Directory`], so a search crosses no mailbox.

mod config;
mod directory;
mod discovery;
mod engine;
mod handle;
mod memory;
mod pipeline;
mod priority;
mod problems;
#[cfg(test)]
mod sample;
mod service;
mod snapshot;
mod status;
mod tick;

pub use config::{Config, IndexSettings};
pub use directory::{Directory, NodeStatus, Serving, Unavailable};
pub use handle::{IndexHandle, RequestError};
pub use pilotfish_read::Shard;
pub use pipeline::{Explanation, Findings, Verdict, Verification};
pub use service::{Service, StartError};
pub use snapshot::FolderError;
pub use status::{Distribution, IndexState, IndexStatus, ReaderStatus, RejectedRow};
