//! A real database, read over CQL.

mod session;
mod statements;
mod system_schema;

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use pilotfish_model::{SchemaIndex, TableName, Timestamp};
use scylla::deserialize::row::ColumnIterator;
use scylla::frame::response::result::ColumnType;
use scylla::serialize::SerializationError;
use scylla::serialize::row::SerializeRow;
use scylla::serialize::value::SerializeValue;
use scylla::serialize::writers::{CellWriter, WrittenCellProof};
use scylla::value::{CqlTimestamp, CqlTimeuuid};

pub use self::session::Load;
use self::session::Session;
use crate::config::{ConnectError, DbConfig};
use crate::database::{Database, HistoryRow, Query, ReadError, Select};
use crate::entry::{StreamId, least_time};
use crate::page::{Cursor, Page};

/// ScyllaDB, or Cassandra with Pilotfish's plugin.
pub struct Cql(Session);

impl Cql {
    /// Opens a session that counts its work in `load`.
    pub async fn connect(config: &DbConfig, load: Arc<Load>) -> Result<Self, ConnectError> {
        Ok(Self(Session::connect(config, load).await?))
    }

    /// The datacenter whose nodes it reads from.
    pub fn datacenter(&self) -> &str {
        &self.0.datacenter
    }
}

#[async_trait::async_trait]
impl Database for Cql {
    async fn history(&self, count: usize) -> Result<Vec<HistoryRow>, ReadError> {
        let rows: Vec<(CqlTimeuuid, _)> = self.0.all(&statements::history(count), ()).await?;
        let row = |(state, description): (CqlTimeuuid, _)| HistoryRow {
            state: state.into(),
            description,
        };
        Ok(rows.into_iter().map(row).collect())
    }

    async fn indexes(&self) -> Result<Vec<SchemaIndex>, ReadError> {
        system_schema::indexes(&self.0).await
    }

    async fn schema_is_agreed(&self) -> bool {
        matches!(self.0.driver.check_schema_agreement().await, Ok(Some(_)))
    }

    async fn stream_sets(&self, table: &TableName) -> Result<Vec<Timestamp>, ReadError> {
        let values = (&table.keyspace, &table.table);
        let rows: Vec<(CqlTimestamp,)> = self.0.all(statements::STREAM_SETS, values).await?;
        Ok(rows.into_iter().map(|(opened,)| Timestamp(opened.0.saturating_mul(1000))).collect())
    }

    async fn streams(
        &self,
        table: &TableName,
        opened: Timestamp,
    ) -> Result<Vec<StreamId>, ReadError> {
        let values = (&table.keyspace, &table.table, CqlTimestamp(opened.0 / 1000));
        // ScyllaDB lists them in another order than it pages by, so a page could repeat for ever.
        let rows: Vec<(Vec<u8>,)> = self.0.unpaged(statements::STREAMS, values).await?;
        rows.into_iter().map(|(id,)| id[..].try_into().map_err(ReadError::malformed)).collect()
    }

    async fn page(&self, query: Query<'_>, from: Option<&Cursor>) -> Result<Page, ReadError> {
        let key = (statements::text(query), Some(query.projection.table.id));
        let mut statement = self.0.prepare(key).await?;
        statement.set_page_size(query.page_size.clamp(1, i32::MAX as u32) as i32);
        let (values, streams) = bind(query.select);
        self.0.load.stream_reads.fetch_add(from.map_or(streams as u64, |_| 0), Relaxed);
        let (result, next) = self.0.page(&statement, values, from).await?;

        let width = result.column_specs().len();
        let mut cells = Vec::with_capacity(width * result.rows_num());
        for row in result.rows::<ColumnIterator>().map_err(ReadError::malformed)? {
            for column in row.map_err(ReadError::malformed)? {
                cells.push(
                    column.map_err(ReadError::malformed)?.slice.map(|slice| slice.to_bytes()),
                );
            }
        }
        Ok(Page { cells, width, next })
    }
}

/// A statement's bound values, and how many partitions of the log they name.
fn bind(select: Select<'_>) -> (Box<dyn SerializeRow + Send + Sync + '_>, usize) {
    let time = |at| CqlTimeuuid::from_bytes(least_time(at));
    match select {
        Select::Tokens(range, _) => (Box::new((range.first, range.last)), 0),
        Select::Slice(token, slice, _) => {
            let bounds =
                slice.from.values().chain(slice.to.values()).map(|it| Box::new(Raw(it)) as _);
            let tokens = [token; 2].map(|it| Box::new(it) as Box<dyn SerializeValue + Send + Sync>);
            (Box::new(tokens.into_iter().chain(bounds).collect::<Vec<_>>()), 0)
        }
        Select::Key(key) => (Box::new(key.values().map(Raw).collect::<Vec<_>>()), 0),
        Select::LogWindow([stream], window) | Select::LogNames([stream], window) => {
            (Box::new((stream, time(window.start), time(window.end))), 1)
        }
        Select::LogWindow(streams, &Range { start, end })
        | Select::LogNames(streams, &Range { start, end }) => {
            (Box::new((streams, time(start), time(end))), streams.len())
        }
        Select::LogEntries(entries) => {
            let times = entries.iter().map(|entry| CqlTimeuuid::from_bytes(entry.time()));
            (Box::new((entries.first().map(|entry| entry.stream), times.collect::<Vec<_>>())), 1)
        }
    }
}

/// A bound value that is already in its wire form.
struct Raw<'a>(&'a [u8]);

impl SerializeValue for Raw<'_> {
    fn serialize<'b>(
        &self,
        _: &ColumnType,
        writer: CellWriter<'b>,
    ) -> Result<WrittenCellProof<'b>, SerializationError> {
        writer.set_value(self.0).map_err(SerializationError::new)
    }
}
