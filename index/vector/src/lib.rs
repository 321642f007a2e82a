//! Vectors in, neighbours out.
//!
//! [`Backend::create`] makes a [`VectorIndex`]. It starts as a plain list that is scanned, and moves
//! its vectors into the backend's graph when there are enough of them.

pub mod allocator;
mod api;
mod backend;
mod exact;
mod flat;
mod floats;
mod format;
mod growing;
mod kernels;
mod native;
mod node;
mod stream;
mod sync;
#[cfg(feature = "usearch")]
mod usearch;

pub use api::{Accept, Exported, IndexError, Neighbour, Query, Slot, VectorIndex};
pub use backend::{Backend, UnknownBackend};
pub use kernels::{CodeWidth, Kernels};
pub use stream::LoadError;
