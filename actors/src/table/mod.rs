//! The actors that follow one table, for all its indexes. They start together and end together.
//!
//! ```text
//! tailer, sweepers (the log) ──────────┐          ┌─> writer ─> one graph
//! scanner, reconciler (the table) ─────┼─> merger ┼─> writer ─> another
//! rereader (rows that are in doubt) ───┘          └─> ...
//! ```
//!
//! A reader waits for the merger to acknowledge each page, which it does once the *quickest* index
//! that the page is for has room. A slower one is left behind, and catches up by itself. The
//! `watchdog` notices rows that vanish without a trace in the log, and the `refresher` serves
//! fresh searches. The `follower` starts them all.

mod actors;
pub(crate) mod context;
pub(crate) mod follower;
mod gap_filler;
pub(crate) mod handles;
pub(crate) mod merger;
pub(crate) mod pages;
mod reconciler;
mod refresher;
mod rereader;
pub(crate) mod restore;
pub(crate) mod scanner;
mod schedule;
mod sweeper;
mod tailer;
pub(crate) mod watchdog;
