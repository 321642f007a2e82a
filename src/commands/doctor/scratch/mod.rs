//! The whole loop, in a keyspace made for it: write through CQL, let Pilotfish read that, and
//! search through the coordinator. Every statement here names a table of that keyspace.
//!
//! A row's `id` is also its place on a line, so the rows nearest to any point are known.

mod changes;
mod filters;
mod keys;
mod types;

use std::fmt::Display;
use std::time::Duration;

use futures::{StreamExt, stream};
use pilotfish_model::quote;
use scylla::client::session::Session;
use scylla::errors::{DbError, ExecutionError, RequestAttemptError};
use scylla::value::Row;
use tokio::time::{Instant, sleep};

use super::release::Product;
use super::report::Outcome::{Fail, Pass};
use super::report::{Finding, Report};

/// How long a new index or a TRUNCATE may take to show in searches, and how long a write.
const BUILD_PATIENCE: Duration = Duration::from_secs(45);
const WRITE_PATIENCE: Duration = Duration::from_secs(15);

const RETRY_PERIOD: Duration = Duration::from_millis(100);
const CHECKS_AT_ONCE: usize = 8;

/// The longest name of a keyspace.
const MAX_NAME: usize = 48;

#[derive(Debug, thiserror::Error)]
pub(super) enum ScratchError {
    #[error("a keyspace's name has 1 to {MAX_NAME} letters, digits and underscores")]
    BadName,
    #[error(
        "keyspace {0} exists; give --scratch-keyspace a new name, since it is dropped at the end"
    )]
    Exists(String),
    #[error("cannot create keyspace {name}: {cause}; that takes CREATE on all keyspaces")]
    Refused { name: String, cause: String },
    #[error("creating keyspace {name} failed: {cause}; if it exists all the same, drop it")]
    Failed { name: String, cause: Box<ExecutionError> },
}

/// Why a check failed.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("{cause}, in {statement:.120}")]
    Statement { statement: String, cause: String },
    #[error("{search} gives the rows {found:?}, not {wanted:?}")]
    Rows { search: String, found: Vec<i32>, wanted: Vec<i32> },
}

pub(super) fn keyspace_name(text: &str) -> Result<String, ScratchError> {
    let is_plain = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
    let is_valid = is_plain && (1..=MAX_NAME).contains(&text.len());
    is_valid.then(|| text.to_owned()).ok_or(ScratchError::BadName)
}

/// A keyspace that this process has created.
pub(super) struct Scratch<'a> {
    session: &'a Session,
    /// Quoted.
    keyspace: String,
    product: Product,
}

impl<'a> Scratch<'a> {
    /// Fails if the keyspace exists, so that nobody else's is ever dropped.
    pub(super) async fn create(
        session: &'a Session,
        name: &str,
        product: Product,
    ) -> Result<Self, ScratchError> {
        let keyspace = quote(name);
        let create = format!(
            "CREATE KEYSPACE {keyspace} WITH replication = {{'class': 'NetworkTopologyStrategy', \
             'replication_factor': 1}} AND tablets = {{'enabled': true}}"
        );
        match session.query_unpaged(create, ()).await {
            Ok(_) => Ok(Self { session, keyspace, product }),
            Err(ExecutionError::LastAttemptError(RequestAttemptError::DbError(
                DbError::AlreadyExists { .. },
                _,
            ))) => Err(ScratchError::Exists(name.to_owned())),
            Err(ExecutionError::LastAttemptError(RequestAttemptError::DbError(
                DbError::Unauthorized,
                cause,
            ))) => Err(ScratchError::Refused { name: name.to_owned(), cause }),
            Err(cause) => Err(ScratchError::Failed { name: name.to_owned(), cause: cause.into() }),
        }
    }

    pub(super) async fn check(&self, report: &mut Report) {
        let failed = |check, failure: Failure| {
            Fail.of(check, format!("its table could not be made searchable: {failure}")).advise(
                format!(
                    "{}; Pilotfish's own role must be able to read {}",
                    self.product.how_to_reach_pilotfish(),
                    self.keyspace
                ),
            )
        };
        match keys::check(self).await {
            Ok(findings) => report.extend(findings),
            // The others would wait as long, and fail alike.
            Err(failure) => return report.add(failed("key", failure)),
        }
        report.extend(filters::check(self).await.unwrap_or_else(|it| vec![failed("filter", it)]));
        report.extend(changes::check(self).await.unwrap_or_else(|it| vec![failed("change", it)]));
    }

    pub(super) async fn remove(&self) -> Finding {
        match self.run(format!("DROP KEYSPACE {}", self.keyspace)).await {
            Ok(_) => Pass.of("scratch", format!("keyspace {} is dropped", self.keyspace)),
            Err(failure) => self.left_behind(failure),
        }
    }

    pub(super) fn left_behind(&self, cause: impl Display) -> Finding {
        Fail.of("scratch", format!("keyspace {} may be left: {cause}", self.keyspace))
            .advise(format!("DROP KEYSPACE IF EXISTS {}", self.keyspace))
    }

    fn table(&self, name: &str) -> String {
        format!("{}.{name}", self.keyspace)
    }

    /// Runs a statement, and gives the first column of its rows, which is `id`.
    async fn run(&self, statement: String) -> Result<Vec<i32>, Failure> {
        let ids = async {
            let result = self.session.query_unpaged(&*statement, ()).await?;
            let Ok(rows) = result.into_rows_result() else { return anyhow::Ok(Vec::new()) };
            let rows = rows.rows::<Row>()?.collect::<Result<Vec<_>, _>>()?;
            Ok(rows.iter().filter_map(|row| row.columns.first()?.as_ref()?.as_int()).collect())
        };
        ids.await.map_err(|cause| Failure::Statement { statement, cause: cause.to_string() })
    }

    async fn run_all(&self, statements: impl Iterator<Item = String>) -> Result<(), Failure> {
        let outcomes = at_once(statements.map(|statement| self.run(statement))).await;
        outcomes.into_iter().try_for_each(|outcome| outcome.map(drop))
    }

    async fn create_index(&self, table: &str, columns: &str) -> Result<(), Failure> {
        let options = "OPTIONS = {'similarity_function': 'euclidean'}";
        let create = format!(
            "CREATE CUSTOM INDEX ON {table} ({columns}) USING 'vector_index' WITH {options}"
        );
        self.run(create).await.map(drop)
    }

    /// Repeats a search until it gives just these rows, which are in ascending order.
    async fn finds(
        &self,
        search: String,
        wanted: &[i32],
        patience: Duration,
    ) -> Result<(), Failure> {
        let deadline = Instant::now() + patience;
        loop {
            let failure = match self.run(search.clone()).await {
                Ok(mut found) => {
                    found.sort_unstable();
                    if found == wanted {
                        return Ok(());
                    }
                    Failure::Rows { search: search.clone(), found, wanted: wanted.to_vec() }
                }
                Err(failure) => failure,
            };
            if Instant::now() > deadline {
                return Err(failure);
            }
            sleep(RETRY_PERIOD).await;
        }
    }

    /// Waits until the rows nearest to a place are just these.
    async fn nearest_are(
        &self,
        (table, place): (&str, i32),
        wanted: &[i32],
        patience: Duration,
    ) -> Result<(), Failure> {
        let limit = wanted.len();
        let search = format!("SELECT id FROM {table} ORDER BY v ANN OF [{place}, 0] LIMIT {limit}");
        self.finds(search, wanted, patience).await
    }
}

/// Runs a few at a time, and gives their outcomes in order.
async fn at_once<F: Future>(work: impl IntoIterator<Item = F>) -> Vec<F::Output> {
    stream::iter(work).buffered(CHECKS_AT_ONCE).collect().await
}

fn verdict(check: &'static str, name: &str, outcome: Result<(), Failure>) -> Finding {
    match outcome {
        Ok(()) => Pass.of(check, name),
        Err(failure) => Fail.of(check, format!("{name}: {failure}")),
    }
}
