//! Why a load stopped.

use std::io;
use std::path::PathBuf;

use super::throttle::RETRY_TIMEOUT;
use crate::db::DbError;
use crate::read::ReadError;

/// Why a load stopped. The rows written so far stay.
#[derive(Debug, thiserror::Error)]
#[expect(missing_docs, reason = "each message says it")]
pub enum LoadError {
    #[error(transparent)]
    Input(#[from] ReadError),
    #[error("the input changed while it was being read; run the command again when it is complete")]
    InputChanged,
    #[error("cannot keep the keys in a temporary file ({0}); set TMPDIR to a folder with room")]
    TempFile(io::Error),
    #[error("cannot write {} ({cause}); name another file with --rejects", path.display())]
    Rejects { path: PathBuf, cause: io::Error },
    #[error("{} is part of the input; name another file with --rejects", .0.display())]
    RejectsIsInput(PathBuf),
    #[error(
        "the database refused `{}`: {cause}\nVector indexes need ScyllaDB 2025.4 or later (2026.1 \
         for filtering columns and local indexes), or Cassandra with Pilotfish's plugin; \
         --dry-run shows the whole CQL",
        statement.lines().next().unwrap_or_default().trim_end_matches(" (")
    )]
    Statement { statement: String, cause: DbError },
    #[error(
        "the rows are in the table, but the database did not create the index {0}. ScyllaDB before \
         2026.2 takes one global index on a column; drop the other, and run the command again"
    )]
    IndexNotCreated(String),
    #[error("the table was dropped during the load")]
    TableGone,
    #[error(
        "the table already has other rows under these row numbers; to add to them, pass \
         --row-numbers=FIRST with the first free id, or to replace them, --row-numbers"
    )]
    NumbersTaken,
    #[error(
        "the database took no write for {seconds} s ({0}); run the same command again to resume",
        seconds = RETRY_TIMEOUT.as_secs()
    )]
    Unavailable(DbError),
    #[error("the database refuses every row: {0}")]
    AllRefused(DbError),
    #[error("the database answered: {0}")]
    Db(#[from] DbError),
    #[error(
        "the rows are in the table, but searches do not find them: {0}\nIs `pilotfish serve` \
         running, and the database pointed at it? --no-wait skips this check"
    )]
    NotSearchable(String),
}
