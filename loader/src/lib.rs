//! Files of embeddings to table rows, and a first search of them.
//!
//! The input is read twice, and never held in memory:
//!
//! 1. `read` turns one file into records, and `input` puts the files in a row or side by side.
//! 2. `plan` reads them once, to infer the vector, the id and each column's type. It fits those to
//!    the table, or designs one, and gives the CQL.
//! 3. `load` reads them again, converts and writes each row, and waits for the index.
//!
//! `db` holds what is asked of the database, including the searches of `pilotfish query`.

mod choices;
mod convert;
mod cql;
mod db;
mod element;
mod input;
mod json;
mod limits;
mod literal;
mod load;
mod names;
mod plan;
mod query;
mod read;
mod record;
mod row_error;
mod vector;

pub use choices::{Choices, IdChoice};
pub use cql::{NameError, parse_name, parse_table_name};
pub use db::{DbError, Destination, MAX_PAGED, Table};
pub use element::Element;
pub use encoding_rs::Encoding;
pub use input::Input;
pub use limits::MAX_DIMENSIONS;
pub use literal::DecimalMark;
pub use load::{Event, LoadError, LoadOptions, LoadStats, Row, dry_run, load, until_searchable};
pub use names::printable;
pub use plan::{Plan, PlanError, first_vectors};
pub use query::{Answer, Condition, Hit, Query, QueryError, Target};
pub use read::{FileError, Format, LineCounts, Quoting, ReadError, ReadOptions, UnknownFormat};
pub use row_error::{ConvertError, RowError, VectorError};
pub use vector::parse_text as parse_vector;
