//! Texts in, BM25 rankings out.
//!
//! A [`TextIndex`] has no segments and no tombstones: a write edits the postings of its own terms in
//! place. So a change shows at once, and the statistics are always those of the documents that are held.
//!
//! | Module | Holds |
//! |---|---|
//! | `analyzer` | from text to terms |
//! | `query`, `syntax` | what is searched for, and how it is read from text |
//! | `index`, `dictionary`, `postings`, `block`, `forward` | the documents, by term and by number |
//! | `bm25`, `scorer`, `max_score`, `cursor` | a query's weights, one document's score, and the best documents |
//! | `highlight` | the part of a text that matches best |

mod analyzer;
mod block;
mod bm25;
mod cursor;
mod dictionary;
mod forward;
mod highlight;
mod index;
mod max_score;
mod postings;
mod query;
mod scorer;
mod syntax;

pub use analyzer::Document;
pub use bm25::Statistics;
pub use highlight::Highlighter;
pub use index::TextIndex;
pub use query::{Query, QueryError};
pub use scorer::{Collector, Weights};
