//! What is known of each row of one table, merged from the log and from reads of the table.
//!
//! [`Rows`] takes [`Change`](pilotfish_model::Change)s and
//! [`Observation`](pilotfish_model::Observation)s of any number of columns, in any order and any
//! number of times. Each index that subscribes gets the [`Edit`](pilotfish_model::Edit)s that keep
//! it equal to the table. Nothing here does I/O or reads a clock.
//!
//! Timestamps settle nearly everything. Where they cannot (a tie, a write older than the
//! tombstones still remembered, a log without values) it does not guess: it queues the row, and
//! the caller *re-reads* it from the table. `cell.rs` has the rules.
//!
//! A subscriber that cannot take an edit, being slow or out of memory, holds no other back. The
//! edit is withheld and the row is marked *dirty* for that subscriber, until a re-read or a scan
//! brings its vector by again. A new subscriber starts with every row dirty.

mod catch_up;
mod cell;
mod column;
mod compaction;
mod expiry;
mod facts;
mod log;
mod numbers;
mod position;
mod read;
mod reread_queue;
mod restore;
mod row_mut;
mod row_set;
mod rows;
mod snapshot;
mod subscription;
mod table;
mod tombstones;

pub use catch_up::Need;
pub use cell::SETTLE;
pub use facts::{RowFacts, TargetState};
pub use rows::Rows;
pub use snapshot::SavedRows;
pub use subscription::{Capacity, Interest, Lag, Output, Subscriber};
