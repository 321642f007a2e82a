//! The running system: it finds vector indexes, builds them, and keeps them equal to their tables.
//!
//! [`Service`] runs the actors on threads of its own. `discovery` watches the schema, and the
//! `supervisor` runs one set of `table` actors for each indexed table. Those feed one set of `index`
//! actors for each graph. What can be searched is published in the [`Directory`], so a search
//! crosses no mailbox.

mod config;
mod context;
mod directory;
mod discovery;
mod error;
mod groups;
mod handle;
mod index;
mod memory;
mod polling;
mod priority;
mod problems;
#[cfg(test)]
mod sample;
mod service;
#[cfg(test)]
mod simulation;
mod snapshot;
mod status;
mod supervisor;
mod table;
mod trimmer;
mod workers;

pub use config::{Config, IndexSettings};
pub use directory::{Directory, NodeStatus, Serving, Unavailable};
pub use error::RequestError;
pub use handle::IndexHandle;
pub use index::explain::{Explanation, Verdict};
pub use index::recall::RecallEstimate;
pub use index::verify::{Findings, Verification};
pub use pilotfish_read::Shard;
pub use polling::Polling;
pub use service::{Service, StartError};
pub use snapshot::{FolderError, fuzzing};
pub use status::{Distribution, IndexState, IndexStatus, ReaderStatus, RejectedRow};
