//! The largest input that is accepted.

/// The longest row of a text file. Neither database takes a larger write by default.
pub(crate) const MAX_ROW_BYTES: usize = 16 << 20;

/// The most components that the database allows in an indexed vector.
pub const MAX_DIMENSIONS: usize = 16_000;

/// The most columns beside the vector. It stops JSON whose keys are data.
pub(crate) const MAX_COLUMNS: usize = 1000;
