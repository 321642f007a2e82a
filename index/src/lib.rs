//! Vectors in, neighbours out.

mod api;

pub use api::{Accept, IndexError, Neighbour, Query, Slot, VectorIndex};
