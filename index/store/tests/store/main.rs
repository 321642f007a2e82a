//! The searcher, as its callers see it.

mod brute_force;
mod concurrency;
mod contract;
mod edges;
mod edits;
mod fields;
mod fixture;
mod planning;
mod predicates;
mod routing;
mod selections;
mod snapshots;
mod statics;
mod texts;
mod upkeep;
