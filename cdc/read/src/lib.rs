//! All reading over CQL: the schema, the indexed table, and its CDC log.
//!
//! Nothing here writes, sleeps or retries. A read that fails can be called again and loses
//! nothing; when to do so is the caller's choice. `statements.rs` has the text of every statement.

mod config;
mod db;
mod log;
mod scan;
mod schema;
mod shard;
mod statements;
mod table;
mod tokens;
mod wire;

pub use config::{ConnectError, DbConfig, Login, ReadLevel, UnknownLevel};
pub use db::{Db, Load, ReadError};
pub use log::{Found, LogReader, Sink};
pub use scan::Scan;
pub use schema::{News, SchemaReader};
pub use shard::{BadShard, Shard};
pub use table::{Detail, TableReader};
pub use tokens::TokenRange;
