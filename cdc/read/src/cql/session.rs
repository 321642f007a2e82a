//! The driver's session, and the one way in which a statement is sent.

use std::collections::HashMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use parking_lot::Mutex;
use scylla::deserialize::row::DeserializeRow;
use scylla::errors::{DbError, ExecutionError, RequestAttemptError};
use scylla::response::PagingState;
use scylla::response::query_result::QueryRowsResult;
use scylla::serialize::row::SerializeRow;
use scylla::statement::prepared::PreparedStatement;
use tokio::sync::OnceCell;
use uuid::Uuid;

use crate::config::{ConnectError, DbConfig};
use crate::database::ReadError;
use crate::page::Cursor;

/// With more prepared statements than this, most are of dropped tables, and all are forgotten.
const MOST_PREPARED: usize = 16_384;

/// As the driver reads the system tables itself, so no guardrail that lets it connect refuses this.
const SYSTEM_PAGE: i32 = 1024;

/// What the service has asked of the database.
#[derive(Debug, Default)]
pub struct Load {
    statements: AtomicU64,
    pub(super) stream_reads: AtomicU64,
}

impl Load {
    /// Statements sent, a page each.
    pub fn statements(&self) -> u64 {
        self.statements.load(Relaxed)
    }

    /// Partitions of CDC logs that statements named.
    pub fn stream_reads(&self) -> u64 {
        self.stream_reads.load(Relaxed)
    }
}

/// A statement's text, and the id of its table unless that is a system table. The same text means
/// another statement once a table has been dropped and created again.
type StatementKey = (String, Option<Uuid>);

pub(super) struct Session {
    pub(super) driver: scylla::client::session::Session,
    pub(super) datacenter: String,
    pub(super) load: Arc<Load>,
    prepared: Mutex<HashMap<StatementKey, Arc<OnceCell<PreparedStatement>>>>,
}

impl Session {
    pub(super) async fn connect(config: &DbConfig, load: Arc<Load>) -> Result<Self, ConnectError> {
        // Routing needs only replication and partitioners. The driver's copy of the rest can lag.
        let builder = config.builder()?.fetch_full_schema_metadata(false);
        let (driver, datacenter) = config.open(builder).await?;
        Ok(Self { driver, datacenter, load, prepared: Mutex::default() })
    }

    pub(super) async fn prepare(&self, key: StatementKey) -> Result<PreparedStatement, ReadError> {
        let cell = {
            let mut prepared = self.prepared.lock();
            if prepared.len() > MOST_PREPARED {
                prepared.clear();
            }
            prepared.entry(key.clone()).or_default().clone()
        };
        let prepared = cell.get_or_try_init(|| self.driver.prepare(key.0)).await;
        let mut prepared = prepared.map_err(|error| ReadError::Failed(Arc::new(error)))?.clone();
        prepared.set_is_idempotent(true);
        Ok(prepared)
    }

    pub(super) async fn page(
        &self,
        statement: &PreparedStatement,
        values: impl SerializeRow,
        from: Option<&Cursor>,
    ) -> Result<(QueryRowsResult, Option<Cursor>), ReadError> {
        self.load.statements.fetch_add(1, Relaxed);
        let from = from.cloned().map_or_else(PagingState::start, PagingState::new_from_raw_bytes);
        let answer = self.driver.execute_single_page(statement, values, from).await;
        let (result, paging) = answer.map_err(classify)?;
        let next = match paging.into_paging_control_flow() {
            ControlFlow::Continue(state) => state.as_bytes_slice().cloned(),
            ControlFlow::Break(()) => None,
        };
        Ok((result.into_rows_result().map_err(ReadError::malformed)?, next))
    }

    /// Every row of a system table's result, in one answer.
    pub(super) async fn unpaged<R: for<'page> DeserializeRow<'page, 'page>>(
        &self,
        text: &str,
        values: impl SerializeRow,
    ) -> Result<Vec<R>, ReadError> {
        let statement = self.prepare((text.to_owned(), None)).await?;
        self.load.statements.fetch_add(1, Relaxed);
        let result = self.driver.execute_unpaged(&statement, values).await.map_err(classify)?;
        let result = result.into_rows_result().map_err(ReadError::malformed)?;
        let rows = result.rows().map_err(ReadError::malformed)?;
        rows.map(|row| row.map_err(ReadError::malformed)).collect()
    }

    /// Every row of a system table's result, which is known to be small.
    pub(super) async fn all<R: for<'page> DeserializeRow<'page, 'page>>(
        &self,
        text: &str,
        values: impl SerializeRow,
    ) -> Result<Vec<R>, ReadError> {
        let mut statement = self.prepare((text.to_owned(), None)).await?;
        statement.set_page_size(SYSTEM_PAGE);
        let (mut rows, mut from) = (Vec::new(), None);
        loop {
            let (page, next) = self.page(&statement, &values, from.as_ref()).await?;
            for row in page.rows().map_err(ReadError::malformed)? {
                rows.push(row.map_err(ReadError::malformed)?);
            }
            from = next;
            if from.is_none() {
                return Ok(rows);
            }
        }
    }
}

fn classify(error: ExecutionError) -> ReadError {
    let ExecutionError::LastAttemptError(RequestAttemptError::DbError(cause, message)) = &error
    else {
        let timed_out = matches!(error, ExecutionError::RequestTimeout(_));
        return if timed_out {
            ReadError::TooHeavy(Arc::new(error))
        } else {
            ReadError::Failed(Arc::new(error))
        };
    };
    match cause {
        DbError::ReadTimeout { .. } => ReadError::TooHeavy(Arc::new(error)),
        DbError::ReadFailure { .. } => ReadError::TooLarge(Arc::new(error)),
        // Cassandra gives a guardrail's refusal no code of its own.
        DbError::Invalid if message.contains("Guardrail page_size") => {
            ReadError::TooLarge(Arc::new(error))
        }
        _ => ReadError::Failed(Arc::new(error)),
    }
}
