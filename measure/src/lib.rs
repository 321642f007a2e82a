//! Data sets and the measurements behind the bench commands.

mod dataset;
pub mod index;

pub use dataset::{Dataset, DatasetError, Matrix};
