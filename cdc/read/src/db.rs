//! The session, and the one way in which a statement is sent.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use scylla::client::session::Session;
use scylla::deserialize::row::DeserializeRow;
use scylla::errors::{DbError, ExecutionError, PrepareError, RequestAttemptError};
use scylla::response::PagingState;
use scylla::response::query_result::QueryRowsResult;
use scylla::serialize::row::SerializeRow;
use scylla::statement::prepared::PreparedStatement;

use crate::{ConnectError, DbConfig};

/// A session that only reads.
#[derive(Clone)]
pub struct Db {
    session: Arc<Session>,
    load: Arc<Load>,
}

/// What the service has asked of the database.
#[derive(Debug, Default)]
pub struct Load {
    statements: AtomicU64,
    stream_reads: AtomicU64,
}

impl Load {
    /// Statements sent, a page each.
    pub fn statements(&self) -> u64 {
        self.statements.load(Relaxed)
    }

    /// Partitions of CDC logs that those statements named.
    pub fn stream_reads(&self) -> u64 {
        self.stream_reads.load(Relaxed)
    }
}

/// Why a read failed.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "the messages say it")]
pub enum ReadError {
    #[error("{0}")]
    Prepare(Box<PrepareError>),
    #[error("{0}")]
    Execute(Box<ExecutionError>),
    #[error("the database's answer has an unexpected form: {0}")]
    Malformed(String),
    #[error("the database lists no CDC streams for the table; its keyspace must use tablets")]
    NoStreams,
}

impl ReadError {
    pub(crate) fn malformed(cause: impl ToString) -> Self {
        Self::Malformed(cause.to_string())
    }

    /// Whether asking for less at a time could help.
    pub(crate) fn is_too_heavy(&self) -> bool {
        let Self::Execute(error) = self else { return false };
        matches!(
            **error,
            ExecutionError::RequestTimeout(_)
                | ExecutionError::LastAttemptError(RequestAttemptError::DbError(
                    DbError::ReadTimeout { .. } | DbError::ReadFailure { .. },
                    _
                ))
        )
    }
}

/// One page of a result.
pub(crate) struct Page {
    rows: QueryRowsResult,
    /// Only this says whether more follows: a page may be short, or even empty.
    pub(crate) next: Option<PagingState>,
}

impl Page {
    pub(crate) fn rows<'page, R: DeserializeRow<'page, 'page>>(
        &'page self,
    ) -> Result<impl Iterator<Item = Result<R, ReadError>>, ReadError> {
        let rows = self.rows.rows::<R>().map_err(ReadError::malformed)?;
        Ok(rows.map(|row| row.map_err(ReadError::malformed)))
    }
}

impl Db {
    /// Opens a session that counts its work in `load`.
    pub async fn connect(config: &DbConfig, load: Arc<Load>) -> Result<Self, ConnectError> {
        // Routing needs only replication and partitioners. The driver's copy of the rest can lag.
        let builder = config.builder()?.fetch_full_schema_metadata(false);
        Ok(Self { session: Arc::new(config.open(builder).await?), load })
    }

    pub(crate) async fn prepare(&self, text: &str) -> Result<PreparedStatement, ReadError> {
        let prepared = self.session.prepare(text).await;
        let mut prepared = prepared.map_err(|error| ReadError::Prepare(error.into()))?;
        prepared.set_is_idempotent(true);
        Ok(prepared)
    }

    pub(crate) async fn page(
        &self,
        statement: &PreparedStatement,
        values: impl SerializeRow,
        from: PagingState,
    ) -> Result<Page, ReadError> {
        self.load.statements.fetch_add(1, Relaxed);
        let answer = self.session.execute_single_page(statement, values, from).await;
        let (result, paging) = answer.map_err(|error| ReadError::Execute(error.into()))?;
        let next = match paging.into_paging_control_flow() {
            ControlFlow::Continue(state) => Some(state),
            ControlFlow::Break(()) => None,
        };
        Ok(Page { rows: result.into_rows_result().map_err(ReadError::malformed)?, next })
    }

    /// Every row of a result that is known to be small.
    pub(crate) async fn all<R: for<'page> DeserializeRow<'page, 'page>>(
        &self,
        statement: &PreparedStatement,
        values: impl SerializeRow,
    ) -> Result<Vec<R>, ReadError> {
        let mut rows = Vec::new();
        let mut next = Some(PagingState::start());
        while let Some(from) = next {
            let page = self.page(statement, &values, from).await?;
            for row in page.rows()? {
                rows.push(row?);
            }
            next = page.next;
        }
        Ok(rows)
    }

    pub(crate) fn count_stream_reads(&self, streams: usize) {
        self.load.stream_reads.fetch_add(streams as u64, Relaxed);
    }

    /// Whether all nodes that can be reached have the same schema.
    pub async fn schema_is_agreed(&self) -> bool {
        matches!(self.session.check_schema_agreement().await, Ok(Some(_)))
    }
}
