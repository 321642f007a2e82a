//! The index, against ScyllaDB's conformance cases and against a plain BM25.

mod contract;
mod fixture;
mod highlights;
mod histories;
mod sentences;
