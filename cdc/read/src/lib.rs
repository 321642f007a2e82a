//! All reading from the database: the schema, an indexed table, and its CDC log.
//!
//! Nothing here writes, sleeps or retries. A read that fails can be called again and loses
//! nothing; when to do so is the caller's choice.
//!
//! [`Database`] is all that is asked of a database, a page at a time. [`Cql`] asks a real one, and
//! `cql/statements.rs` has the text of its every statement.

mod clock;
mod config;
mod cql;
mod database;
mod datacenter;
mod decode;
mod entry;
mod history;
mod log;
mod page;
mod scan;
mod shard;
mod slice;
mod table;
mod tls;
mod tokens;

pub use clock::Clock;
pub use config::{ConnectError, DbConfig, Login, ReadLevel, UnknownLevel};
pub use cql::{Cql, Load};
pub use database::{Database, Detail, HistoryRow, Query, ReadError, Select};
pub use datacenter::datacenters;
pub use entry::{Entry, StreamId};
pub use history::{History, News};
pub use log::{Found, LogReader, MalformedRows, Sink, Span};
pub use page::{Cursor, Page};
pub use scan::{Scan, Unread};
pub use shard::{BadShard, Shard};
pub use slice::Slice;
pub use table::read_row;
pub use tls::{ClientCertificate, TlsFileError};
pub use tokens::TokenRange;
