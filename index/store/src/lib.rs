//! Keys, filters and partitions around the vector index.
//!
//! A [`Store`] is one graph with its rows: any number of threads search it and apply edits to it at
//! once. It is made of *partitions*, one for a global index and one for each value of a local
//! index's partition columns. A partition pairs a vector index with a *table* of keys and filter
//! columns.
//!
//! Indexes that differ only in their filter columns share a store, and each has a [`Searcher`] on
//! it. A searcher prepares a [`Request`] into a [`Plan`], which knows its cost and can be run.

mod cells;
mod column;
mod compacting;
mod condition;
mod error;
mod fusion;
mod groups;
mod layout;
mod local;
mod partition;
mod plan;
mod planner;
mod positions;
mod ranges;
mod ranked;
mod request;
mod route;
mod row;
mod searcher;
mod selection;
mod snapshot;
mod store;
mod strings;
mod stripes;
mod suggestion;
mod table;
mod terms;
mod text;
mod upkeep;
mod yielding;

pub use error::{ApplyError, FilterError, SearchError};
pub use fusion::fuse;
pub use pilotfish_text::{Highlighter, Query, QueryError, Statistics, Weights};
pub use pilotfish_vector::{Backend, IndexError, LoadError, allocator};
pub use plan::Plan;
pub use request::{Hit, Request, sort_hits};
pub use route::route;
pub use searcher::{Held, Searcher};
pub use selection::{Cursor, Selection};
pub use snapshot::SavedStore;
pub use store::Store;
pub use text::{TextPlan, TextRequest};
