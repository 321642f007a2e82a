//! All that Pilotfish asks of a database.

use std::error::Error;
use std::ops::Range;
use std::sync::Arc;

use pilotfish_model::{Column, PrimaryKey, Projection, SchemaIndex, TableName, Timestamp};
use uuid::Uuid;

use crate::entry::{Entry, StreamId};
use crate::page::{Cursor, Page};
use crate::slice::Slice;
use crate::tokens::TokenRange;

/// A database that can only be read. Each call is about one round trip.
#[async_trait::async_trait]
pub trait Database: Send + Sync {
    /// The latest `count` rows of the cluster's history, newest first.
    async fn history(&self, count: usize) -> Result<Vec<HistoryRow>, ReadError>;

    /// Every custom index whose table can be seen too.
    async fn indexes(&self) -> Result<Vec<SchemaIndex>, ReadError>;

    /// Whether all nodes that can be reached have the same schema.
    async fn schema_is_agreed(&self) -> bool;

    /// The time from which each of a table's stream sets is in force.
    async fn stream_sets(&self, table: &TableName) -> Result<Vec<Timestamp>, ReadError>;

    /// The streams of the set that is in force from `opened` on.
    async fn streams(
        &self,
        table: &TableName,
        opened: Timestamp,
    ) -> Result<Vec<StreamId>, ReadError>;

    /// A page of a query's rows: the first, or the one that an earlier page points to.
    async fn page(&self, query: Query<'_>, from: Option<&Cursor>) -> Result<Page, ReadError>;
}

/// One change to the cluster.
#[derive(Clone, Debug)]
pub struct HistoryRow {
    /// Names the state that the change led to.
    pub state: Uuid,
    /// What the change was, if the database says.
    pub description: Option<String>,
}

/// A read of a table or of its log.
#[derive(Clone, Copy)]
pub struct Query<'a> {
    /// The table, and the columns to be read besides its key.
    pub projection: &'a Projection,
    /// Which rows are read, and what each has.
    pub select: Select<'a>,
    /// The most rows in a page.
    pub page_size: u32,
}

/// The rows that a [`Query`] reads, and the order of the columns in each.
#[derive(Clone, Copy)]
pub enum Select<'a> {
    /// The table's rows in token order: the token, the key, and then each column's value, write
    /// time and TTL. [`Detail::Timestamps`] leaves out the values of vectors. A multi-cell column
    /// has a list of write times and one of TTLs.
    Tokens(TokenRange, Detail),
    /// Some rows of the partition with this token, laid out as for [`Tokens`](Self::Tokens).
    Slice(i64, &'a Slice, Detail),
    /// The first row of the table that has this key or partition key: each column's value, write
    /// time and TTL.
    Key(&'a PrimaryKey),
    /// The log's rows in a window of time: the stream, the time, the row's number in its entry,
    /// whether it is the last, the operation, the TTL, the key, and then each column's value and
    /// whether it was deleted; of a multi-cell column, also the keys of the elements that were.
    LogWindow(&'a [StreamId], &'a Range<Timestamp>),
    /// The log's rows in a window of time, each with only its stream and its time.
    LogNames(&'a [StreamId], &'a Range<Timestamp>),
    /// The rows of some entries of one stream, laid out as for [`LogWindow`](Self::LogWindow).
    LogEntries(&'a [Entry]),
}

impl<'a> Select<'a> {
    /// The streams whose window of the log is read, if one is.
    pub fn streams(self) -> &'a [StreamId] {
        match self {
            Self::LogWindow(streams, _) | Self::LogNames(streams, _) => streams,
            _ => &[],
        }
    }
}

/// How much of each row a scan fetches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// The value, write time and TTL of every column.
    Values,
    /// Only the write time and TTL of vectors, and everything of the other columns.
    Timestamps,
}

impl Detail {
    /// Whether a scan in this detail fetches the column's values.
    pub fn has_value_of(self, column: &Column) -> bool {
        self == Self::Values || !column.is_digested()
    }
}

/// Why a read failed.
#[derive(Clone, Debug, thiserror::Error)]
pub enum ReadError {
    /// The database gave up, or a limit of its own refused so large a page.
    #[error("{0}")]
    TooLarge(Arc<dyn Error + Send + Sync>),
    /// The database timed out, and asking for less at a time could help.
    #[error("{0}")]
    TooHeavy(Arc<dyn Error + Send + Sync>),
    /// The database could not be reached, or refused.
    #[error("{0}")]
    Failed(Arc<dyn Error + Send + Sync>),
    /// The answer does not fit the statement.
    #[error("the database's answer has an unexpected form: {0}")]
    Malformed(String),
    /// The table's log has no streams.
    #[error("the database lists no CDC streams for the table; its keyspace must use tablets")]
    NoStreams,
}

impl ReadError {
    pub(crate) fn malformed(cause: impl ToString) -> Self {
        Self::Malformed(cause.to_string())
    }
}
