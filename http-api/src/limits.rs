//! The most that a request may ask for. [`Filter`](pilotfish_model::Filter) has those of filters.

/// The most bytes in a request's line and headers. A key to explain travels in the line.
pub const HEADER_BYTES: usize = 64 << 10;

/// The most bytes in one body: enough for the longest vector beside the longest list of UUIDs that
/// a filter may hold.
pub const BODY_BYTES: usize = 4 << 20;

/// The most bytes in the body for `/highlight`, which has the whole texts of up to 1,000 rows.
pub const HIGHLIGHT_BYTES: usize = 32 << 20;

/// The most searches that are fused.
pub const FUSED: usize = 8;

/// The most bytes in an answer on a channel. The plugin ends a channel that brings it a longer one.
pub(crate) const FRAME_BYTES: usize = 64 << 20;

/// The most bytes in all the large bodies that are held at one time.
pub const ALL_BODIES_BYTES: usize = 64 << 20;

/// The most bytes in all the large answers that wait to be sent at one time.
pub const ALL_ANSWERS_BYTES: usize = 128 << 20;

/// The most values in all the filters that are held at one time. Each takes many times its text.
pub const ALL_FILTER_VALUES: usize = 1 << 20;

/// The greatest depth of arrays and objects inside one another.
pub const NESTING: usize = 64;

/// The most components of a query vector, as in ScyllaDB.
pub const DIMENSIONS: usize = 16_000;

/// The highest `limit` and `ef`: ScyllaDB's highest `LIMIT` times its highest oversampling.
pub const RESULTS: usize = 100_000;
