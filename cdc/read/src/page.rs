//! Rows as the bytes that travel. Keys must go back byte for byte, and the driver's own value type
//! would spend an enum on each component of a vector.

use std::sync::Arc;

use bytes::Bytes;

/// Where a query goes on. Only the database that gave it can read it.
pub type Cursor = Arc<[u8]>;

/// One page of a query's rows.
pub struct Page {
    /// The wire bytes of each column, or `None` for a null, one row after another.
    pub cells: Vec<Option<Bytes>>,
    /// How many columns each row has.
    pub width: usize,
    /// Only this says whether more follows: a page may be short, or even empty.
    pub next: Option<Cursor>,
}
