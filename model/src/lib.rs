//! CQL values and their order, keys, index definitions, filters and changes. No I/O.

mod backoff;
mod bytes;
mod change;
mod cql_type;
mod definition;
mod edit;
mod embedding;
mod filter;
mod key;
mod key_text;
mod name;
mod options;
mod predicate;
mod projection;
mod schema;
mod time;
mod value;

pub use backoff::Backoff;
pub use bytes::SmallBytes;
pub use change::{Action, Bound, Change, LiveCell, Observation, Value};
pub use cql_type::{CqlType, TypeError, UserTypes};
pub use definition::{Column, ColumnKind, IndexDefinition};
pub use edit::{Edit, Put};
pub use embedding::{Embedding, Rejection, first_not_finite};
pub use filter::{Filter, Operator, Restriction};
pub use key::{PrimaryKey, RowId};
pub use key_text::KeyError;
pub use name::{IndexName, TableName, quote};
pub use options::{IndexOptions, Quantization, Similarity, UnknownChoice};
pub use predicate::{BindError, Comparison, Predicate};
pub use projection::{ColumnId, Projection, TableSchema};
pub use schema::{DefinitionError, SchemaColumn, SchemaIndex};
pub use time::{Moment, Now, Timestamp};
pub use value::{ValueError, excerpt};
