//! CQL values and their order, keys, index definitions, filters and changes. No I/O.

mod bytes;
mod cql_type;
mod definition;
mod edit;
mod key;
mod name;
mod options;

pub use bytes::SmallBytes;
pub use cql_type::CqlType;
pub use definition::{Column, ColumnKind, IndexDefinition};
pub use edit::Edit;
pub use key::{PrimaryKey, RowId};
pub use name::{IndexName, TableName, quote};
pub use options::{IndexOptions, Quantization, Similarity, UnknownChoice};
