//! What a load reports while it runs.

use super::rows::Row;

/// What the user may be shown while a load runs.
#[derive(Clone, Copy, Debug)]
pub enum Event<'a> {
    /// This CQL is being run.
    Statement(&'a str),
    /// An interrupted run had dealt with this many rows.
    Resuming(u64),
    /// This many rows have been loaded or rejected.
    Settled(u64),
    /// A row was loaded, or in a dry run would be.
    Loaded(&'a Row),
    /// Where a rejected row is, and what is wrong with it.
    Rejected(&'a str),
    /// Something is likely to be a mistake.
    Warning(&'a str),
    /// Why searches do not find the rows yet.
    Waiting(&'a str),
}
