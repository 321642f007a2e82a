//! Reading the indexed table's rows.

use std::sync::Arc;

use pilotfish_model::{
    IndexDefinition, LiveCell, Now, Observation, PrimaryKey, SmallBytes, Timestamp,
};
use scylla::response::PagingState;
use scylla::statement::prepared::PreparedStatement;

use crate::wire::{self, Columns, Raw};
use crate::{Db, ReadError, Scan, TokenRange, statements};

/// Rows without their vectors are small, and a throttled reader wants small steps.
const TIMESTAMPS_PAGE: i32 = 500;

/// How much of each row a scan fetches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Detail {
    /// All that the index holds.
    Vectors,
    /// The same, but of the vector only its write time and TTL.
    Timestamps,
}

/// Reads one index's table.
pub struct TableReader {
    pub(crate) db: Db,
    pub(crate) index: Arc<IndexDefinition>,
    scan_vectors: PreparedStatement,
    scan_timestamps: PreparedStatement,
    row: PreparedStatement,
    partition: PreparedStatement,
}

impl TableReader {
    /// Prepares the statements.
    pub async fn new(db: Db, index: Arc<IndexDefinition>) -> Result<Self, ReadError> {
        let mut scan_vectors = db.prepare(&statements::scan(&index, Detail::Vectors)).await?;
        scan_vectors.set_page_size(wire::page_size(index.options.dimensions));
        let mut scan_timestamps = db.prepare(&statements::scan(&index, Detail::Timestamps)).await?;
        scan_timestamps.set_page_size(TIMESTAMPS_PAGE);
        let row = db.prepare(&statements::row(&index, index.key_columns.len())).await?;
        let partition = db.prepare(&statements::row(&index, index.partition_key_length())).await?;
        Ok(Self { db, index, scan_vectors, scan_timestamps, row, partition })
    }

    /// Begins to read the rows of a token range.
    pub fn scan(&self, range: TokenRange, detail: Detail) -> Scan<'_> {
        let statement = match detail {
            Detail::Vectors => &self.scan_vectors,
            Detail::Timestamps => &self.scan_timestamps,
        };
        Scan::new(self, statement.clone(), range, detail)
    }

    /// Reads one row or, given only a partition key, that partition's static cells.
    pub async fn read(&self, key: PrimaryKey) -> Result<Observation, ReadError> {
        let sent = Now::read();
        let values: Vec<Raw> = key.values().map(Raw).collect();
        let is_whole = values.len() == self.index.key_columns.len();
        let statement = if is_whole { &self.row } else { &self.partition };
        let mut next = Some(PagingState::start());
        while let Some(from) = next {
            let page = self.db.page(statement, &values, from).await?;
            if let Some(row) = page.rows()?.next() {
                return self.observation(key, Columns(row?), Detail::Vectors, sent);
            }
            next = page.next;
        }
        Ok(Observation::absent(key, sent.moment, self.index.value_columns.len()))
    }

    pub(crate) fn observation(
        &self,
        key: PrimaryKey,
        mut columns: Columns,
        detail: Detail,
        sent: Now,
    ) -> Result<Observation, ReadError> {
        let vector = match detail {
            Detail::Vectors => Some(wire::vector(columns.bytes()?.unwrap_or_default())),
            Detail::Timestamps => None,
        };
        let vector = cell(vector, &mut columns, sent)?;
        let values = self.index.value_columns.iter().map(|_| {
            let value = SmallBytes::from(columns.bytes()?.unwrap_or_default());
            cell(value, &mut columns, sent)
        });
        let values = values.collect::<Result<_, _>>()?;
        Ok(Observation { key, started: sent.moment, vector, values })
    }
}

/// Reads the write time and TTL that follow a value. A null cell has no write time.
fn cell<T>(value: T, columns: &mut Columns, sent: Now) -> Result<Option<LiveCell<T>>, ReadError> {
    let written = columns.fixed()?.map(i64::from_be_bytes).map(Timestamp);
    let seconds_left = columns.fixed()?.map(u32::from_be_bytes);
    let expires = seconds_left.map(|left| sent.wall.seconds().saturating_add(left));
    Ok(written.map(|written| LiveCell { value, written, expires }))
}
