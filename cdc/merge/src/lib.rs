//! What is known of each row, merged from the log and from reads of the table.
//!
//! [`Rows`] takes [`Change`](pilotfish_model::Change)s and
//! [`Observation`](pilotfish_model::Observation)s in any order, any number of times, and gives the
//! [`Edit`](pilotfish_model::Edit)s that keep a vector index equal to the table. It does no I/O
//! and reads no clock.
//!
//! Timestamps settle nearly everything. Where they cannot (a tie, a write older than the
//! tombstones still remembered, a log without values) it does not guess: it *doubts* the row, and
//! the caller reads that row from the table. `cell.rs` has the rules.

mod cell;
mod doubts;
mod facts;
mod log;
mod numbers;
mod position;
mod read;
mod rejection;
mod rows;
mod snapshot;
mod store;
mod tombstones;
mod upkeep;

pub use cell::SETTLE;
pub use facts::{RowFacts, VectorState};
pub use rejection::Rejection;
pub use rows::{Output, Rows};
