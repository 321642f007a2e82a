//! Keys, filters and partitions around the vector index.
//!
//! A [`Searcher`] is one index: any number of threads search it while one applies edits. It is
//! made of *partitions*, one for a global index and one for each value of a local index's
//! partition columns. A partition pairs a vector index with a *table* of keys and filter columns,
//! and its planner chooses between scanning a filter's matches and walking the graph.

mod batch;
mod cells;
mod condition;
mod error;
mod local;
mod partition;
mod planner;
mod ranked;
mod request;
mod route;
mod row;
mod searcher;
mod snapshot;
mod suggestion;
mod table;
mod turns;

pub use error::{ApplyError, FilterError, SearchError};
pub use pilotfish_vector::{Engine, IndexError, LoadError};
pub use request::{Hit, Request};
pub use route::route;
pub use searcher::{Held, Searcher};
