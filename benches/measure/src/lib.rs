//! Data sets and the measurements behind the bench commands.

mod dataset;
pub mod freshness;
pub mod index;
pub mod sweep;

pub use dataset::{Dataset, DatasetError, Matrix, Queries};
