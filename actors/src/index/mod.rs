//! The actors of one graph, which the indexes that differ only in their filter columns share.
//!
//! The `indexer` runs one `builder` after another. A builder subscribes to the table's merger, has
//! the table scanned for whatever its graph lacks, and says when each index may serve. Its `gate`
//! holds out the indexes that cannot be built, its `writer` applies the edits, and its `saver` writes
//! snapshots.

pub(crate) mod build;
mod builder;
pub(crate) mod explain;
mod gate;
pub(crate) mod indexer;
pub(crate) mod memory_limit;
pub(crate) mod recall;
mod saver;
mod stale;
pub(crate) mod verify;
pub(crate) mod writer;
