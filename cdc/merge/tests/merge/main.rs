//! The merge, against hand-made histories and against a plain model of CQL.

mod costs;
mod cql;
mod histories;
mod mirror;
mod rules;
mod snapshots;
